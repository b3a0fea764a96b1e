//! Who may call a public port, and as whom.

mod origin;
mod rate_limit;
mod tokens;

use std::num::NonZeroU32;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use cogwheel_proto::v1::{Caller, Role};
use http::header::AUTHORIZATION;
use http::{HeaderMap, Uri};

pub use self::origin::AllowedOrigin;
use self::rate_limit::RateLimit;
pub use self::tokens::Tokens;
use crate::{Problem, Secret, StartError};

pub const END_USER_HEADER: &str = "x-cogwheel-user";
pub const MAX_END_USER_BYTES: usize = 256;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct AccessArgs {
    /// Clients' tokens: a comma list of NAMESPACE:NAME:ROLE:SECRET, where ROLE is user, app or admin. A bare SECRET
    /// means default:admin:admin:SECRET
    #[arg(long, env = "COGWHEEL_TOKENS", value_name = "LIST", hide_env_values = true)]
    pub tokens: Option<Secret>,

    /// An origin whose web pages may call this server, such as https://app.example.com. May be repeated
    #[arg(long, env = "COGWHEEL_ALLOW_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    pub allow_origin: Vec<AllowedOrigin>,

    /// Requests a second that each identity may make to this replica. 0 means no limit
    #[arg(long, env = "COGWHEEL_RATE_LIMIT", value_name = "PER_SECOND", default_value_t = 0)]
    pub rate_limit: u32,
}

impl AccessArgs {
    /// For `serve`, which needs tokens.
    pub fn with_tokens(&self) -> Result<Access, StartError> {
        Ok(self.access(Some(Tokens::parse(self.tokens.as_ref())?)))
    }

    /// For `dev` on a loopback address, which asks for tokens only if it was given some.
    pub fn with_tokens_or_local(&self) -> Result<Access, StartError> {
        if self.tokens.as_ref().is_some_and(|tokens| tokens.entries().next().is_some()) {
            return self.with_tokens();
        }
        if self.allow_origin.contains(&AllowedOrigin::Any) {
            let reason = "without tokens, --allow-origin '*' would let every web page act as the admin";
            return Err(StartError(format!("{reason}. Name the origin, or set COGWHEEL_TOKENS.")));
        }
        Ok(self.access(None))
    }

    fn access(&self, tokens: Option<Tokens>) -> Access {
        let rate_limit = NonZeroU32::new(self.rate_limit).map(RateLimit::per_second);
        Access(Arc::new(Rules { tokens, origins: self.allow_origin.clone(), rate_limit }))
    }
}

/// The rules of a public port. Clones share one rate limit.
#[derive(Debug, Clone)]
pub struct Access(Arc<Rules>);

#[derive(Debug)]
struct Rules {
    /// Without tokens, every program on this machine is the admin, and web pages are kept out.
    tokens: Option<Tokens>,
    origins: Vec<AllowedOrigin>,
    rate_limit: Option<RateLimit>,
}

impl Access {
    pub fn tokens(tokens: Tokens) -> Self {
        AccessArgs::default().access(Some(tokens))
    }

    /// No tokens. Only for a port on a loopback address.
    pub fn local() -> Self {
        AccessArgs::default().access(None)
    }

    pub fn is_local(&self) -> bool {
        self.0.tokens.is_none()
    }

    pub fn allowed_origins(&self) -> &[AllowedOrigin] {
        &self.0.origins
    }

    /// Who sent this request. It counts against their rate limit.
    pub fn authenticate(&self, uri: &Uri, headers: &HeaderMap) -> Result<Caller, Problem> {
        self.check_site(uri, headers)?;
        let mut caller = match &self.0.tokens {
            None => tokens::default_admin(),
            Some(tokens) => tokens.caller(bearer(headers)?).ok_or_else(|| {
                Problem::new(401, "unauthorized", "This token is not one of the server's COGWHEEL_TOKENS.")
            })?,
        };
        self.count(&caller)?;
        caller.end_user = end_user(&caller, headers)?;
        Ok(caller)
    }

    /// Admits a caller for whom a signature vouches, unless their token has been withdrawn since.
    pub fn readmit(&self, caller: &Caller) -> Result<(), Problem> {
        if self.0.tokens.as_ref().is_some_and(|tokens| !tokens.knows(caller)) {
            return Err(Problem::new(401, "unauthorized", "The token that this link was made for has been withdrawn."));
        }
        self.count(caller)
    }

    /// Refuses a request from a web page, unless the page is this server's own or its origin is allowed.
    pub fn check_origin(&self, uri: &Uri, headers: &HeaderMap) -> Result<(), Problem> {
        origin::check_origin(uri, headers, &self.0.origins)
    }

    /// Without tokens, keeps web pages away from every route of `router`, also those that ask for no caller.
    pub fn guard(&self, router: Router) -> Router {
        if !self.is_local() {
            return router;
        }
        let access = self.clone();
        router.layer(from_fn(move |request: Request, next: Next| {
            let checked = access.check_site(request.uri(), request.headers());
            async move {
                match checked {
                    Ok(()) => next.run(request).await,
                    Err(problem) => problem.into_response(),
                }
            }
        }))
    }

    fn check_site(&self, uri: &Uri, headers: &HeaderMap) -> Result<(), Problem> {
        if self.is_local() {
            origin::check_loopback_host(uri, headers)?;
            self.check_origin(uri, headers)?;
        }
        Ok(())
    }

    fn count(&self, caller: &Caller) -> Result<(), Problem> {
        self.0.rate_limit.as_ref().map_or(Ok(()), |limit| limit.admit(caller))
    }
}

fn bearer(headers: &HeaderMap) -> Result<&str, Problem> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    match header.and_then(|value| value.split_once(' ')) {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => Ok(secret.trim()),
        _ => Err(Problem::new(401, "unauthorized", "Send a token, as `Authorization: Bearer SECRET`.")),
    }
}

/// A header that is empty or repeated is refused: guessing would mix up the threads of different people.
fn end_user(caller: &Caller, headers: &HeaderMap) -> Result<String, Problem> {
    let mut values = headers.get_all(END_USER_HEADER).iter();
    let Some(value) = values.next() else { return Ok(String::new()) };
    if caller.role() == Role::User {
        let detail = "Only a token with the role app or admin may send X-Cogwheel-User.";
        return Err(Problem::new(403, "forbidden", detail));
    }
    let fits = |id: &&str| (1..=MAX_END_USER_BYTES).contains(&id.len()) && !id.contains(char::is_control);
    match str::from_utf8(value.as_bytes()).ok().filter(fits) {
        Some(id) if values.next().is_none() => Ok(id.to_owned()),
        _ => Err(Problem::invalid(format!(
            "Send X-Cogwheel-User once, with 1 to {MAX_END_USER_BYTES} bytes of UTF-8 and no control characters."
        ))),
    }
}

#[cfg(test)]
mod tests;
