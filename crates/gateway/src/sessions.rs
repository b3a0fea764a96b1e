//! The console's sessions are cookies that any replica can open. The database knows only those that were ended.

use cogwheel_api::Problem;
use cogwheel_proto::v1::Session;

use crate::Gateway;

/// Calls go to the runtimes in turn, and during a rollout some of them may not know these.
const TRIES: usize = 16;

impl Gateway {
    pub async fn end_session(&self, session: &Session) -> Result<(), Problem> {
        let end =
            || self.oversee(session.clone(), |mut client, session| async move { client.end_session(session).await });
        if_known(end).await.map(drop)
    }

    pub async fn has_session_ended(&self, session: &Session) -> Result<bool, Problem> {
        let ask =
            || self.oversee(session.clone(), |mut client, session| async move { client.get_session(session).await });
        Ok(if_known(ask).await?.is_some_and(|state| state.has_ended))
    }
}

/// `None` while every runtime is of the release before.
async fn if_known<R, F: Future<Output = Result<R, Problem>>>(call: impl Fn() -> F) -> Result<Option<R>, Problem> {
    for _ in 0..TRIES {
        match call().await {
            Err(problem) if problem.code == "runtime_incompatible" => {}
            reply => return reply.map(Some),
        }
    }
    Ok(None)
}
