//! Grants and reports over gRPC.

use std::sync::Arc;
use std::time::Duration;

use cogwheel_proto::v1::call_request::Kind;
use cogwheel_proto::v1::{CallAttempt, GrantRequest, Offer, ReportRequest, TakeRequest, Verdict};
use cogwheel_server::{Link, Runtimes};
use prost::Message;
use tonic::{Response, Status};

use super::exchange::Exchange;
use crate::executor::{Ledger, NoAnswer, Outcome};

/// A larger report has a call of its own, so that it holds up no other, and counts against the runtime's budget.
const MAX_STREAMED_BYTES: usize = 64 << 10;

pub(crate) struct RuntimeLedger {
    pub(super) runtimes: Runtimes,
    pub(super) proxy_id: String,
}

/// A runtime to which this proxy is attached.
pub(crate) struct Attachment {
    pub(super) link: Link,
    pub(super) exchange: Exchange,
}

impl RuntimeLedger {
    async fn ask(&self, request: Kind, via: Option<&Arc<Attachment>>) -> Result<Verdict, NoAnswer> {
        let is_small = !matches!(&request, Kind::Report(report) if report.encoded_len() > MAX_STREAMED_BYTES);
        match via.filter(|_| is_small).and_then(|via| via.exchange.ticket()) {
            Some(ticket) => ticket.ask(request).await,
            // It is rare, and would make every call's future large.
            None => Box::pin(self.ask_alone(request, via.map(|via| &via.link))).await,
        }
    }

    async fn ask_alone(&self, request: Kind, via: Option<&Link>) -> Result<Verdict, NoAnswer> {
        match via {
            Some(link) => {
                call(link.clone(), request).await.map(Response::into_inner).map_err(|s| NoAnswer(s.message().into()))
            }
            None => {
                let asking = self.runtimes.call_holding(Duration::ZERO, |link| call(link, request.clone()));
                asking.await.map_err(|problem| NoAnswer(problem.detail))
            }
        }
    }
}

async fn call(link: Link, request: Kind) -> Result<Response<Verdict>, Status> {
    let mut calls = link.calls();
    Ok(match request {
        Kind::Grant(grant) => {
            calls.grant(grant).await?.map(|it| if it.granted { Verdict::Granted } else { Verdict::Void })
        }
        Kind::Take(take) => calls.take(take).await?.map(|reply| reply.verdict()),
        Kind::Report(report) => calls.report(report).await?.map(|_| Verdict::default()),
    })
}

impl Ledger for RuntimeLedger {
    type Replica = Arc<Attachment>;

    async fn grant(&self, call: &CallAttempt, via: Option<&Self::Replica>) -> Result<bool, NoAnswer> {
        let grant = GrantRequest { call: Some(call.clone()), proxy_id: self.proxy_id.clone() };
        Ok(self.ask(Kind::Grant(grant), via).await? == Verdict::Granted)
    }

    async fn take(&self, call: &CallAttempt, offer: Offer, via: Option<&Self::Replica>) -> Result<Verdict, NoAnswer> {
        let take = TakeRequest { call: Some(call.clone()), proxy_id: self.proxy_id.clone(), offer: Some(offer) };
        self.ask(Kind::Take(take), via).await
    }

    async fn report(&self, call: &CallAttempt, outcome: &Outcome, via: Option<&Self::Replica>) -> Result<(), NoAnswer> {
        let report = ReportRequest {
            call: Some(call.clone()),
            proxy_id: self.proxy_id.clone(),
            status: outcome.status.into(),
            content: outcome.content.clone(),
            structured_json: outcome.structured_json.clone(),
            state_command_json: outcome.state_command_json.clone(),
            files: outcome.files.clone(),
            elicitation: outcome.elicitation.clone(),
            is_reply: outcome.is_reply,
            challenge: outcome.challenge.as_deref().cloned(),
        };
        self.ask(Kind::Report(report), via).await.map(drop)
    }
}
