//! Signed paths that each open one run's events, file or table, because a browser sends no header for those.

use cogwheel_api::{Caller, Download, FileSummary, Problem, RunResult, ShownEvents};
use cogwheel_server::ClusterToken;
use jiff::Timestamp;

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

    pub(crate) fn sign_result(&self, token: &ClusterToken, mut run: RunResult) -> RunResult {
        self.sign_downloads(token, &mut run.files, &mut run.csv_urls);
        RunResult { events_url: self.events_url(token), ..run }
    }

    pub(crate) fn sign_downloads(&self, token: &ClusterToken, files: &mut [FileSummary], csv_urls: &mut [String]) {
        for path in files.iter_mut().map(|file| &mut file.url).chain(csv_urls) {
            *path += &self.query(token, &download_purpose(path));
        }
    }

    fn events_url(&self, token: &ClusterToken) -> String {
        format!("/api/runs/{}/events{}", self.run_id, self.query(token, &events_purpose(&self.run_id)))
    }

    fn query(&self, token: &ClusterToken, purpose: &str) -> String {
        let Caller { namespace, name, role, end_user, agents } = &self.caller;
        let payload = serde_json::json!([self.expires_at, namespace, name, role, end_user, agents]).to_string();
        format!("?signature={}", token.sign(purpose, payload.as_bytes()))
    }

    pub(crate) fn verify(
        token: &ClusterToken,
        run_id: &str,
        download: Option<&Download>,
        signature: &str,
        now: Timestamp,
    ) -> Result<Self, Problem> {
        const REMEDY: &str = "Fetch the run's result for a new one.";
        let purpose = download.map_or_else(|| events_purpose(run_id), |it| download_purpose(&it.path(run_id)));
        let payload = token.verify(&purpose, signature);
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
fn events_purpose(run_id: &str) -> String {
    format!("events-url {run_id}")
}

fn download_purpose(path: &str) -> String {
    format!("download {path}")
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
        let url = pass.events_url(&token);
        let signature = url.strip_prefix("/api/runs/one/events?signature=").unwrap();

        let verify =
            |run_id, seconds| RunPass::verify(&token, run_id, None, signature, at(seconds)).map_err(|p| p.code);
        assert_eq!(verify("one", 25 * HOUR - 1), Ok(pass.clone()));
        assert_eq!(verify("one", 25 * HOUR), Err("signature_expired".into()));
        assert_eq!(verify("two", HOUR), Err("invalid_signature".into()));

        let mut urls = [Download::Table(0).path("one")];
        pass.sign_downloads(&token, &mut [], &mut urls);
        let signature = urls[0].strip_prefix("/api/runs/one/tables/0?signature=").unwrap();
        let opens = |index, seconds| {
            RunPass::verify(&token, "one", Some(&Download::Table(index)), signature, at(seconds)).is_ok()
        };
        assert_eq!([opens(0, 25 * HOUR - 1), opens(0, 25 * HOUR), opens(1, HOUR)], [true, false, false]);
    }
}
