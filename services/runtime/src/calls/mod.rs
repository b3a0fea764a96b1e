//! The runtime's side of a tool call: grants, results, and giving up on calls that nobody will finish.

mod challenges;

use std::sync::Arc;

use cogwheel_engine::CallId;
use cogwheel_proto::journal::{self, CallReported, signal};
use cogwheel_proto::v1::{
    self, CallReply, CallRequest, GrantRequest, ProxyMessage, ReportRequest, RuntimeMessage, TakeRequest, Verdict,
    call_request, proxy_message,
};
use cogwheel_store::{
    Blob, CallAttempt, Claim, Fate, GRANT_DEADLINE, Offer, OverdueCall, ReplicaId, Resolver, ThreadId,
};
use tokio::sync::mpsc;

use crate::catalogue::Catalogue;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::membership::Membership;
use crate::owner::Scheduler;
use crate::proxies::Proxies;
use crate::stored;

#[derive(Clone)]
pub struct Calls {
    pub(crate) host: Arc<Host>,
    pub(crate) membership: Arc<Membership>,
    pub(crate) proxies: Arc<Proxies>,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(crate) scheduler: Arc<Scheduler>,
}

impl Calls {
    /// The receiver gives what the proxy must be sent, and ends when it must attach again.
    pub fn attach(&self, hello: &v1::Hello) -> Result<(ProxyLink, mpsc::Receiver<RuntimeMessage>)> {
        let (connection, messages) = self.proxies.attach(parse_id(&hello.proxy_id)?, hello)?;
        Ok((ProxyLink { calls: self.clone(), connection }, messages))
    }

    /// Whether the proxy may run the call. A "no" is final.
    pub async fn grant(&self, request: GrantRequest) -> Result<bool> {
        self.membership.ensure_connected()?;
        let (call, proxy) = identify(request.call, &request.proxy_id)?;
        Ok(self.host.store.grant(call, proxy, self.host.tuning.proxy_lease()).await?)
    }

    /// What the proxy is to do with a call that it was offered. Any verdict is final.
    pub async fn take(&self, request: TakeRequest) -> Result<Verdict> {
        let (call, proxy) = identify(request.call, &request.proxy_id)?;
        let v1::Offer { thread_id, epoch, after } = request.offer.unwrap_or_default();
        let offer = Offer { call, claim: Claim { thread: ThreadId(thread_id), epoch }, after };
        let fate = match self.scheduler.take_offer(offer, proxy).await {
            Some(fate) => fate,
            None => {
                self.membership.ensure_connected()?;
                self.host.store.fate(offer, proxy).await?
            }
        };
        match fate {
            Fate::Undecided => Err(Error::Unavailable("the call is not committed yet".into())),
            Fate::Granted => Ok(Verdict::Granted),
            Fate::Open => Ok(Verdict::Open),
            Fate::Void => Ok(Verdict::Void),
        }
    }

    pub(crate) async fn answer(self, CallRequest { id, kind }: CallRequest) -> CallReply {
        let verdict = match kind {
            Some(call_request::Kind::Grant(request)) => {
                self.grant(request).await.map(|is_granted| if is_granted { Verdict::Granted } else { Verdict::Void })
            }
            Some(call_request::Kind::Take(request)) => self.take(request).await,
            Some(call_request::Kind::Report(request)) => self.report(request).await.map(|()| Verdict::default()),
            None => Err(Error::invalid("That request is of a later release.")),
        };
        match verdict {
            Ok(verdict) => CallReply { id, verdict: verdict.into(), error: None },
            Err(error) => CallReply { id, error: Some(error.to_string()), ..CallReply::default() },
        }
    }

    /// Returns once the result is committed, or is no longer wanted.
    pub async fn report(&self, request: ReportRequest) -> Result<()> {
        self.membership.ensure_connected()?;
        let status = match request.status() {
            v1::CallStatus::Unknown => journal::CallStatus::Unknown,
            v1::CallStatus::Ok => journal::CallStatus::Ok,
            v1::CallStatus::Error => journal::CallStatus::Error,
            v1::CallStatus::Denied => journal::CallStatus::Denied,
            v1::CallStatus::Cancelled => journal::CallStatus::Cancelled,
        };
        let (call, proxy) = identify(request.call, &request.proxy_id)?;
        let mut report = CallReported {
            structured_json: request.structured_json,
            state_command_json: request.state_command_json,
            files: self.keep_files(call, request.files).await?,
            elicitation: request.elicitation.map(elicitation),
            is_reply: request.is_reply,
            ..reported(call, status, request.content)
        };
        if let Some(challenge) = request.challenge {
            self.ask_for_consent(call, challenge, &mut report).await?;
        }
        // A parked call goes on, and so keeps its grant.
        if report.elicitation.as_ref().is_some_and(|elicitation| elicitation.turn > 0) {
            let signal = stored::encode_signal(call.run, signal::Kind::Report(report));
            self.scheduler.notify_owner(self.host.store.tell(call.run, signal).await?);
            return Ok(());
        }
        // The owner can commit the result together with what follows from it, which saves the trip through the inbox.
        if self.scheduler.hand_report(call.run, report.clone()).await {
            return Ok(());
        }
        self.deliver(call, Resolver::Proxy { id: proxy, attempt: call.attempt }, report).await
    }

    /// Their ids follow from the attempt, so a repeated report stores nothing twice.
    async fn keep_files(&self, call: CallAttempt, files: Vec<v1::File>) -> Result<Vec<journal::File>> {
        let keep = |(place, v1::File { name, media_type, data })| {
            let id = stored::derived_id(&format!("file {place} of {}-{}-{}", call.run, call.number, call.attempt));
            let file = journal::File {
                id: id.into(),
                name: name.clone(),
                media_type: media_type.clone(),
                size: data.len() as u64,
            };
            (file, Blob { id, name, media_type, data: data.into() })
        };
        let (files, blobs): (Vec<_>, Vec<_>) = files.into_iter().enumerate().map(keep).unzip();
        if !blobs.is_empty() {
            self.host.store.put_blobs(call.run, blobs).await?;
        }
        Ok(files)
    }

    pub(crate) async fn give_up_overdue(&self) -> Result<()> {
        for OverdueCall { call, proxy } in self.host.store.overdue_calls().await? {
            let report = match proxy {
                Some(_) => {
                    reported(call, journal::CallStatus::Unknown, "The MCP proxy that was running it is gone.".into())
                }
                None => {
                    let why = format!(
                        "The tool did not run: no MCP proxy took the call within {} s.",
                        GRANT_DEADLINE.as_secs()
                    );
                    reported(call, journal::CallStatus::Error, why)
                }
            };
            tracing::warn!(run = %call.run, call = call.number, why = report.content, "giving up a tool call");
            self.deliver(call, Resolver::Overdue { proxy, attempt: call.attempt }, report).await?;
        }
        Ok(())
    }

    async fn deliver(&self, call: CallAttempt, by: Resolver, report: CallReported) -> Result<()> {
        let resolution = stored::resolution(call.run, call.number, by, signal::Kind::Report(report));
        self.scheduler.notify_owner(self.host.store.resolve(resolution).await?);
        Ok(())
    }
}

/// The inbound half of a proxy's stream. Dropping it detaches the proxy.
pub struct ProxyLink {
    calls: Calls,
    connection: u64,
}

impl ProxyLink {
    /// After an error, drop the link.
    pub async fn receive(&self, message: ProxyMessage) -> Result<()> {
        match message.kind {
            Some(proxy_message::Kind::Listing(listing)) => self.calls.catalogue.record_listing(listing).await?,
            Some(proxy_message::Kind::Heartbeat(beat)) => self.calls.proxies.heard(self.connection, beat.accepting),
            Some(proxy_message::Kind::Forgotten(answer)) => self.calls.proxies.forgotten(answer),
            Some(proxy_message::Kind::Hello(_)) | None => {}
        }
        Ok(())
    }
}

impl Drop for ProxyLink {
    fn drop(&mut self) {
        self.calls.proxies.detach(self.connection);
    }
}

fn reported(call: CallAttempt, status: journal::CallStatus, content: String) -> CallReported {
    CallReported {
        number: call.number,
        attempt: call.attempt,
        status: status.into(),
        content,
        structured_json: None,
        ..Default::default()
    }
}

fn elicitation(reported: v1::Elicitation) -> journal::Elicitation {
    let v1::Elicitation { questions_json, request_state, turn, wait_seconds } = reported;
    journal::Elicitation { questions_json, request_state, turn, wait_seconds }
}

fn identify(call: Option<v1::CallAttempt>, proxy_id: &str) -> Result<(CallAttempt, ReplicaId)> {
    let v1::CallAttempt { call_id, attempt } = call.unwrap_or_default();
    let CallId { run_id, number } =
        call_id.parse().map_err(|_| Error::invalid("That is not the id of a tool call."))?;
    Ok((CallAttempt { run: run_id, number, attempt }, parse_id(proxy_id)?))
}

fn parse_id(proxy_id: &str) -> Result<ReplicaId> {
    proxy_id.parse().map(ReplicaId).map_err(|_| Error::invalid("A proxy's id is a UUID."))
}
