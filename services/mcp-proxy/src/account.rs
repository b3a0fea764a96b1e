//! A call's way to a server as its own user. Whose account that is comes from the dispatch, and never from the arguments.

use std::sync::Arc;

use cogwheel_proto::v1::{
    self, CallStatus, Dispatch, Listing, SaveToolsRequest, TokenReply, TokenRequest, TokenVersion,
};
use cogwheel_server::{Link, Problem, Runtimes};
use rmcp::model::{ClientRequest, ServerResult};

use crate::executor::Outcome;
use crate::upstream::{Failure, Offer, Session, Upstream, Wait};
use crate::{meta, render};

pub(crate) struct Account<'a> {
    runtimes: &'a Runtimes,
    request: TokenRequest,
    id: String,
    session: Arc<Session>,
}

impl<'a> Account<'a> {
    /// `None` if the user has none at `url`. It asks each time, so an account that is deleted serves no further call.
    pub(crate) async fn of(
        call: &Dispatch,
        url: &str,
        upstream: &Upstream,
        runtimes: &'a Runtimes,
    ) -> Result<Option<Self>, Failure> {
        // An app that names no end user may be speaking for any of its customers.
        if call.has_no_user {
            return Ok(None);
        }
        let request = TokenRequest {
            namespace: call.namespace.clone(),
            identity: call.identity.clone(),
            end_user: call.end_user.clone(),
            server: call.server.clone(),
            url: url.into(),
            refused: None,
        };
        let TokenReply { version: Some(version), access_token } = token(runtimes, &request).await? else {
            return Ok(None);
        };
        let session = upstream.session(&version.account_id).await?;
        session.use_token(version.serial, &access_token);
        Ok(Some(Self { runtimes, request, id: version.account_id, session }))
    }

    /// What the server offers this user. The runtimes have it by the time that this returns.
    pub(crate) async fn offer(&self) -> Result<Arc<Offer>, Failure> {
        let offer = self.renewing(|| self.session.offer()).await?;
        let is_saved = self.session.saved.lock().as_ref().is_some_and(|saved| Arc::ptr_eq(saved, &offer));
        if !is_saved {
            let tools = offer.tools.iter().map(meta::listed).collect();
            let listing = Some(Listing { tools, instructions: offer.instructions.clone(), ..Listing::default() });
            let request = &SaveToolsRequest { account_id: self.id.clone(), listing };
            let save = |link: Link| async move { link.accounts().save_tools(request.clone()).await };
            self.runtimes.call(save).await.map_err(not_run)?;
            *self.session.saved.lock() = Some(offer.clone());
        }
        Ok(offer)
    }

    pub(crate) async fn request(&self, make: impl Fn() -> ClientRequest, wait: Wait) -> Result<ServerResult, Failure> {
        wait.ride_out(|| self.renewing(|| self.session.request(make()))).await
    }

    /// A tool that tells who is signed in may quote the token, even in a success.
    pub(crate) fn hide_tokens(&self, outcome: &mut Outcome) {
        let texts = [&mut outcome.content].into_iter().chain(&mut outcome.structured_json);
        texts.chain(&mut outcome.state_command_json).for_each(|text| *text = self.session.without_tokens(text));
    }

    /// A 401 comes before any action, so the request may be sent once more, with a new token.
    async fn renewing<T, F>(&self, send: impl Fn() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let challenge = match send().await {
            Err(Failure::Challenged(challenge)) => challenge,
            reply => return reply,
        };
        let Some(serial) = challenge.stale else { return Err(Failure::Challenged(challenge)) };
        let refused = Some(TokenVersion { account_id: self.id.clone(), serial });
        match token(self.runtimes, &TokenRequest { refused, ..self.request.clone() }).await? {
            TokenReply { version: Some(version), access_token } if version.account_id == self.id => {
                self.session.use_token(version.serial, &access_token);
                send().await
            }
            _ => Err(Failure::Challenged(challenge)),
        }
    }
}

/// The outcome of a call that failed, with the demand for a sign-in if it was that.
pub(crate) fn outcome(failure: &Failure, server: &str, account: Option<&Account<'_>>) -> Outcome {
    let challenge = match failure {
        Failure::Challenged(challenge) => Some(v1::Challenge {
            header: challenge.header.clone(),
            account_id: account.map(|account| account.id.clone()).unwrap_or_default(),
            server: server.into(),
        }),
        _ => None,
    };
    Outcome { challenge: challenge.map(Box::new), ..render::from_failure(failure) }
}

/// The outcome of the call that a model makes to get a server's tools.
pub(crate) fn signed_in(server: &str, offer: &Offer) -> Outcome {
    match offer.tools.len() {
        0 => Outcome::new(CallStatus::Error, format!("{server} offers this user no tools.")),
        _ => Outcome::new(CallStatus::Ok, format!("You now have the tools of {server}. Go on with the request.")),
    }
}

async fn token(runtimes: &Runtimes, request: &TokenRequest) -> Result<TokenReply, Failure> {
    runtimes.call(|link| async move { link.accounts().get_token(request.clone()).await }).await.map_err(not_run)
}

fn not_run(problem: Problem) -> Failure {
    Failure::NotRun(problem.detail)
}
