//! A notification, signed as the Standard Webhooks specification says.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use reqwest::header::CONTENT_TYPE;

use crate::{Endpoint, RemoteError};

/// Posts the JSON `body`. `id` must be the same at each try, so that the receiver can tell a repeat.
///
/// The receiver's secret is `whsec_` and the key in base64. Any other text is itself the key. Without a secret, the
/// post has no signature.
pub async fn deliver(receiver: &Endpoint, id: &str, body: &str) -> Result<(), RemoteError> {
    let timestamp = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let mut request = receiver
        .post(receiver.url().clone())
        .header(CONTENT_TYPE, "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", timestamp)
        .body(body.to_owned());
    if let Some(secret) = receiver.secret() {
        request = request.header("webhook-signature", signature(secret, id, timestamp, body)?);
    }
    receiver.send(request).await.map(drop)
}

/// The value of the header `webhook-signature`.
pub fn signature(secret: &str, id: &str, timestamp: u64, body: &str) -> Result<String, RemoteError> {
    let key = match secret.strip_prefix("whsec_") {
        Some(encoded) => STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).map_err(|_| {
            RemoteError::misconfigured("The webhook's secret starts with whsec_, but what follows is not base64.")
        })?,
        None => secret.as_bytes().to_vec(),
    };
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), format!("{id}.{timestamp}.{body}").as_bytes());
    Ok(format!("v1,{}", STANDARD.encode(tag)))
}
