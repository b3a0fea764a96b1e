//! Checks that several kinds share.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZoneDatabase;
use url::{Host, Url};

use crate::invalid::{Field, Invalid, excerpt};
use crate::{HIDDEN, SecretValue, is_metadata_address};

pub(crate) const MAX_NAME_BYTES: usize = 63;
const MAX_URL_BYTES: usize = 8192;
const MAX_HEADERS: usize = 64;
const MAX_HEADER_BYTES: usize = 16 << 10;
const MAX_ENV_VARIABLES: usize = 256;
/// Linux refuses to start a program with an argument or a variable of 128 KiB.
const MAX_PROCESS_TEXT_BYTES: usize = 120 << 10;

/// Checks the name of a resource or a namespace. It is a DNS label, so it cannot hold the `__` of `server__tool`.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_allowed) && name.trim_matches('-') == name {
        return Ok(());
    }
    let repaired = Some(nearest_name(name)).filter(|new| name.is_ascii() && (1..=MAX_NAME_BYTES).contains(&new.len()));
    Err(format!(
        "`{}` is not a name: use 1 to {MAX_NAME_BYTES} lower-case letters, digits and inner hyphens{}",
        excerpt(name),
        repaired.map(|repaired| format!(", such as `{repaired}`")).unwrap_or_default(),
    ))
}

/// The letters and digits of `text`, joined as in a name. It may be empty, or too long.
pub(crate) fn nearest_name(text: &str) -> String {
    let lowered = text.to_lowercase();
    lowered.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

pub(crate) fn name(field: &Field, name: &str) -> Result<(), Invalid> {
    check_name(name).map_err(|reason| field.invalid(reason))
}

/// A word or a phrase that is used exactly as it is written.
pub(crate) fn line(field: &Field, text: &str, max_bytes: usize) -> Result<(), Invalid> {
    field.require(!text.is_empty(), "is empty")?;
    at_most(field, text.len(), max_bytes, "bytes")?;
    field.require(!text.contains(char::is_control), "holds a line break or another control character; remove it")?;
    field.require(text.trim() == text, "starts or ends with a space; remove it")
}

/// By the bundled zones, which are the ones that the engine has.
pub(crate) fn time_zone(field: &Field, name: &str) -> Result<(), Invalid> {
    let is_known = TimeZoneDatabase::bundled().get(name).is_ok();
    field.require(is_known, &format!("`{}` is not a time zone; give an IANA name such as Europe/Berlin", excerpt(name)))
}

pub(crate) fn url(field: &Field, text: &str) -> Result<(), Invalid> {
    line(field, text, MAX_URL_BYTES)?;
    not_hidden(field, text)?;
    let has_scheme = text
        .split_once("://")
        .is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https"));
    field.require(has_scheme, "must start with http:// or https://")?;
    let url = Url::parse(text).map_err(|error| field.invalid(format!("is not a URL: {error}")))?;
    // Host names are checked when they are resolved. This catches early what is plain to see.
    let is_link_local = match url.host() {
        Some(Host::Ipv4(ip)) => is_metadata_address(ip.into()),
        Some(Host::Ipv6(ip)) => is_metadata_address(ip.into()),
        Some(Host::Domain(_)) | None => false,
    };
    field.require(!is_link_local, "is a link-local address, where clouds serve credentials; Cogwheel never calls one")
}

pub(crate) fn headers(headers: &BTreeMap<String, SecretValue>) -> Result<(), Invalid> {
    const SET_BY_HTTP: [&str; 5] = ["connection", "content-length", "host", "transfer-encoding", "upgrade"];
    let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);

    at_most(&Field::spec("headers"), headers.len(), MAX_HEADERS, "entries")?;
    let mut seen = BTreeSet::new();
    for (name, value) in headers {
        // The name is not shown, because a typical mistake is a whole header, secret included, in its place.
        Field::spec("headers").require(
            (1..=256).contains(&name.len()) && name.chars().all(is_token),
            "has a name that HTTP does not allow; write each header as `Name: value`",
        )?;
        let field = Field::spec("headers").key(name);
        let name = name.to_ascii_lowercase();
        field.require(!SET_BY_HTTP.contains(&name.as_str()), "is set by the HTTP client; remove it")?;
        field.require(seen.insert(name), "is given twice, in different letter case; remove one")?;
        value.expose().map_or(Ok(()), |value| header_value(&field, value))?;
    }
    Ok(())
}

pub(crate) fn header_value(field: &Field, value: &str) -> Result<(), Invalid> {
    at_most(field, value.len(), MAX_HEADER_BYTES, "bytes")?;
    not_hidden(field, value)?;
    not_a_variable(field, value.strip_prefix("Bearer ").unwrap_or(value))?;
    field.require(
        value.chars().all(|c| c.is_ascii_graphic() || c == ' '),
        "holds a line break or another character that a header cannot carry; use printable ASCII",
    )
}

pub(crate) fn env(env: &BTreeMap<String, SecretValue>) -> Result<(), Invalid> {
    at_most(&Field::spec("env"), env.len(), MAX_ENV_VARIABLES, "entries")?;
    for (name, value) in env {
        Field::spec("env")
            .require(is_variable_name(name), "has a name that is not a variable's; write each as `NAME: value`")?;
        if let Some(value) = value.expose() {
            let field = Field::spec("env").key(name);
            process_text(&field, value)?;
            not_a_variable(&field, value)?;
        }
    }
    Ok(())
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    (1..=256).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

/// An argument or a variable's value for a child process.
pub(crate) fn process_text(field: &Field, text: &str) -> Result<(), Invalid> {
    at_most(field, text.len(), MAX_PROCESS_TEXT_BYTES, "bytes")?;
    not_hidden(field, text)?;
    field.require(!text.contains('\0'), "holds a NUL, which a program cannot be given; remove it")
}

pub(crate) fn ca_bundle(pem: Option<&str>) -> Result<(), Invalid> {
    ca_bundle_at(&Field::spec("caBundle"), pem)
}

pub(crate) fn ca_bundle_at(field: &Field, pem: Option<&str>) -> Result<(), Invalid> {
    let Some(pem) = pem else { return Ok(()) };
    field.require(!pem.contains("PRIVATE KEY-----"), "holds a private key; give only certificates")?;
    field.require(
        pem.contains("-----BEGIN CERTIFICATE-----"),
        "must be the certificates themselves, as PEM text that starts with -----BEGIN CERTIFICATE-----",
    )
}

/// Applying what `get` printed must not replace a working secret with its placeholder.
pub(crate) fn not_hidden(field: &Field, text: &str) -> Result<(), Invalid> {
    field.require(!text.contains(HIDDEN), &format!("holds `{HIDDEN}`, which stands for a secret; give the real value"))
}

/// Other programs expand `${NAME}`. Sent as it is, it would only show as a wrong key, much later.
fn not_a_variable(field: &Field, text: &str) -> Result<(), Invalid> {
    let name = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    field.require(
        !name.is_some_and(is_variable_name),
        "`${NAME}` is not expanded; write {fromEnv: NAME} as the whole value",
    )
}

pub(crate) fn at_most(field: &Field, size: usize, limit: usize, unit: &str) -> Result<(), Invalid> {
    if size <= limit { Ok(()) } else { Err(field.invalid(format!("has {size} {unit}, and the limit is {limit}"))) }
}
