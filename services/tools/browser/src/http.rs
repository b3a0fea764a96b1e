//! The server's own two requests: to a browser's debugging port, and to the CAPTCHA handler.

use std::time::Duration;

use cogwheel_server::outbound::{self, ReadError};
use serde_json::Value;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 64 << 10;

/// A POST of `body`, or else a GET. A reply that is not JSON is null. No error holds the URL, which may have a key.
pub(crate) async fn request(url: &Url, body: Option<&Value>) -> Result<Value, String> {
    let describe = |error: reqwest::Error| outbound::causes(&error.without_url());
    let client = outbound::client(url, None).map_err(|error| error.to_string())?;
    let request = match body {
        Some(body) => client.post(url.clone()).json(body),
        None => client.get(url.clone()),
    };
    let response = request.timeout(TIMEOUT).send().await;
    let response = response.and_then(reqwest::Response::error_for_status).map_err(describe)?;
    let reply = outbound::read(response, MAX_REPLY_BYTES).await.map_err(|error| match error {
        ReadError::TooLarge => format!("the reply has more than {MAX_REPLY_BYTES} bytes"),
        ReadError::Broken(error) => describe(error),
    })?;
    Ok(serde_json::from_slice(&reply).unwrap_or_default())
}
