//! Signed paths that open one run's events, because a browser's `EventSource` can send no header.

use cogwheel_api::{Caller, Problem, ShownEvents};
use cogwheel_server::ClusterToken;
use jiff::Timestamp;

const PURPOSE: &str = "events-url";
const HOUR: i64 = 3600;
const LIFETIME: i64 = 24 * HOUR;

/// Leave to read one run as one caller, until a given time.
#[derive(Debug, Clone, PartialEq)]
pub struct RunPass {
    pub caller: Caller,
    pub run_id: String,
    /// What following the run gives. It starts as `All`, and whoever admits a link sets what that link shows.
    pub shows: ShownEvents,
    expires_at: i64,
}

impl RunPass {
    /// It expires on the hour, so that asking twice for a finished run's result usually gives the same reply.
    pub(crate) fn new(caller: &Caller, run_id: &str, now: Timestamp) -> Self {
        let expires_at = (now.as_second() / HOUR + 1) * HOUR + LIFETIME;
        Self { caller: caller.clone(), run_id: run_id.to_owned(), shows: ShownEvents::All, expires_at }
    }

    pub(crate) fn url(&self, token: &ClusterToken) -> String {
        let Caller { namespace, name, role, end_user, agents } = &self.caller;
        let payload = serde_json::json!([self.expires_at, namespace, name, role, end_user, agents]).to_string();
        format!("/api/runs/{}/events?signature={}", self.run_id, token.sign(&purpose(&self.run_id), payload.as_bytes()))
    }

    pub(crate) fn verify(token: &ClusterToken, run_id: &str, signature: &str, now: Timestamp) -> Result<Self, Problem> {
        const REMEDY: &str = "Fetch the run's result for a new `events_url`.";
        let payload = token.verify(&purpose(run_id), signature);
        let (expires_at, namespace, name, role, end_user, agents) = payload
            .and_then(|payload| serde_json::from_slice(&payload).ok())
            .ok_or_else(|| Problem::new(401, "invalid_signature", format!("This link is not valid. {REMEDY}")))?;
        if now.as_second() >= expires_at {
            return Err(Problem::new(401, "signature_expired", format!("This link has expired. {REMEDY}")));
        }
        Ok(Self {
            caller: Caller { namespace, name, role, end_user, agents },
            run_id: run_id.to_owned(),
            shows: ShownEvents::All,
            expires_at,
        })
    }
}

/// The run is part of the purpose, which binds the signature to it without repeating it in the URL.
fn purpose(run_id: &str) -> String {
    format!("{PURPOSE} {run_id}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_opens_its_own_run_for_a_day() {
        let token = ClusterToken::random().unwrap();
        let at = |seconds: i64| Timestamp::from_second(1_000 * HOUR + seconds).unwrap();
        let (end_user, agents) = ("zoë & \"co\"".into(), vec!["billing".into()]);
        let caller = Caller { namespace: "shop".into(), name: "web".into(), role: 2, end_user, agents };
        let pass = RunPass::new(&caller, "one", at(HOUR - 1));
        let url = pass.url(&token);
        let signature = url.strip_prefix("/api/runs/one/events?signature=").unwrap();

        let verify = |run_id, seconds| RunPass::verify(&token, run_id, signature, at(seconds)).map_err(|p| p.code);
        assert_eq!(verify("one", 25 * HOUR - 1), Ok(pass));
        assert_eq!(verify("one", 25 * HOUR), Err("signature_expired".into()));
        assert_eq!(verify("two", HOUR), Err("invalid_signature".into()));
    }
}
