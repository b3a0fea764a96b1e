//! JWTs from one OpenID Connect issuer.

mod claims;
mod keys;
mod sign_in;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use cogwheel_proto::v1::Caller;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Header, Validation};
use serde_json::Value;

use self::claims::Mapping;
use self::keys::{KeySet, Keys};
pub use self::sign_in::{Attempt, SignIn, SignInArgs};
use crate::{Problem, StartError};

/// How far the issuer's clock may differ from ours.
const LEEWAY_SECONDS: u64 = 60;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct OidcArgs {
    /// Also accept JWTs from this OpenID Connect issuer. Give it exactly as their `iss` claim does
    #[arg(long, env = "COGWHEEL_OIDC_ISSUER", value_name = "URL", requires = "oidc_audience")]
    pub oidc_issuer: Option<String>,

    /// What a JWT's `aud` claim must hold. In a comma list, any one will do
    #[arg(long, env = "COGWHEEL_OIDC_AUDIENCE", value_name = "LIST", value_delimiter = ',', requires = "oidc_issuer")]
    pub oidc_audience: Vec<String>,

    /// A PEM file of CAs to trust for the issuer, besides the system's
    #[arg(long, env = "COGWHEEL_OIDC_CA", value_name = "FILE", requires = "oidc_issuer")]
    pub oidc_ca: Option<PathBuf>,

    /// The claim that names the caller, who becomes oidc:VALUE [default: sub]
    #[arg(long, env = "COGWHEEL_OIDC_NAME_CLAIM", value_name = "CLAIM", requires = "oidc_issuer")]
    pub oidc_name_claim: Option<String>,

    /// The namespace of every caller with a JWT [default: default]
    #[arg(long, env = "COGWHEEL_OIDC_NAMESPACE", value_name = "NAME", requires = "oidc_issuer")]
    pub oidc_namespace: Option<String>,

    /// The claim that gives each caller's namespace instead
    #[arg(long, env = "COGWHEEL_OIDC_NAMESPACE_CLAIM", value_name = "CLAIM")]
    #[arg(requires = "oidc_issuer", conflicts_with = "oidc_namespace")]
    pub oidc_namespace_claim: Option<String>,

    /// The claim that gives the role, such as groups. A JWT that has no role is refused [default: everyone is a user]
    #[arg(long, env = "COGWHEEL_OIDC_ROLE_CLAIM", value_name = "CLAIM", requires = "oidc_issuer")]
    pub oidc_role_claim: Option<String>,

    /// Which values of that claim give which role, as a comma list of VALUE=ROLE [default: the roles' own names]
    #[arg(long, env = "COGWHEEL_OIDC_ROLES", value_name = "LIST", value_delimiter = ',', requires = "oidc_role_claim")]
    pub oidc_roles: Vec<String>,

    /// The claim that lists the agents which a caller may use, or * for all. A JWT without it is refused
    #[arg(long, env = "COGWHEEL_OIDC_AGENTS_CLAIM", value_name = "CLAIM", requires = "oidc_issuer")]
    pub oidc_agents_claim: Option<String>,
}

#[derive(Debug)]
pub(super) struct Oidc {
    pub(super) issuer: String,
    audiences: Vec<String>,
    mapping: Mapping,
    keys: Keys,
}

impl Oidc {
    /// Starts fetching the issuer's keys. It need not be up yet.
    pub(super) fn start(args: &OidcArgs) -> Result<Option<Self>, StartError> {
        let Some(issuer) = args.oidc_issuer.as_deref().map(str::trim) else { return Ok(None) };
        let audiences = args.oidc_audience.iter().map(|audience| audience.trim().to_owned());
        let audiences: Vec<_> = audiences.filter(|audience| !audience.is_empty()).collect();
        if audiences.is_empty() {
            let reason = "--oidc-issuer needs --oidc-audience, or a JWT for any other service would be accepted";
            return Err(StartError(reason.to_owned()));
        }
        let mapping = Mapping::new(args)?;
        Ok(Some(Self { issuer: issuer.to_owned(), audiences, mapping, keys: Keys::start(issuer, &args.oidc_ca)? }))
    }

    /// Whether a JWT could have given this caller.
    pub(super) fn could_name(&self, caller: &Caller) -> bool {
        caller.name.starts_with(claims::NAME_PREFIX)
    }

    pub(super) async fn caller(&self, token: &str) -> Result<Caller, Problem> {
        self.mapping.caller(&self.claims(token, &self.audiences).await?)
    }

    async fn claims(&self, token: &str, audiences: &[String]) -> Result<Value, Problem> {
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| unauthorized("This token is neither one of the server's COGWHEEL_TOKENS nor a signed JWT."))?;
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(unauthorized("This JWT is signed with a shared secret. Have the issuer use RS256 or ES256."));
        }
        if let Some(claims) = self.verify(token, &header, &self.keys.known(), audiences)? {
            return Ok(claims);
        }
        let keys = self.keys.fetched_again().await.ok_or_else(|| {
            let detail = "The OIDC issuer's keys cannot be fetched, so this JWT cannot be checked. Try again shortly.";
            Problem::new(503, "issuer_unavailable", detail).retry_after(5)
        })?;
        let claims = self.verify(token, &header, &keys, audiences)?;
        claims.ok_or_else(|| unauthorized("This JWT is not signed with a key of the issuer."))
    }

    /// The claims, or `None` if none of these keys signed them.
    fn verify(
        &self,
        token: &str,
        header: &Header,
        keys: &KeySet,
        audiences: &[String],
    ) -> Result<Option<Value>, Problem> {
        let mut rules = Validation::new(header.alg);
        rules.set_issuer(&[&self.issuer]);
        rules.set_audience(audiences);
        rules.set_required_spec_claims(&["iss", "aud", "exp"]);
        (rules.validate_nbf, rules.leeway) = (true, LEEWAY_SECONDS);
        for key in keys.fitting(header) {
            let fault = match jsonwebtoken::decode(token, key, &rules).map_err(|error| error.into_kind()) {
                Ok(verified) => return Ok(Some(verified.claims)),
                Err(ErrorKind::InvalidSignature) => continue,
                Err(ErrorKind::ExpiredSignature) => "has expired. Get a new one".to_owned(),
                Err(ErrorKind::ImmatureSignature) => "is not valid yet. Check the clocks".to_owned(),
                Err(ErrorKind::InvalidIssuer) => format!("is not from the issuer {}", self.issuer),
                Err(ErrorKind::InvalidAudience) => format!("is not for the audience {}", audiences.join(" or ")),
                Err(ErrorKind::MissingRequiredClaim(claim)) => format!("lacks the claim `{claim}`"),
                Err(_) => "is malformed".to_owned(),
            };
            return Err(unauthorized(format!("This JWT {fault}.")));
        }
        Ok(None)
    }
}

fn unauthorized(detail: impl Into<String>) -> Problem {
    Problem::new(401, "unauthorized", detail)
}
