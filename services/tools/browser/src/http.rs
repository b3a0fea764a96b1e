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
    let builder = outbound::builder(url, None).map_err(|error| error.to_string())?;
    let request = match body {
        Some(body) => {
            builder.redirect(outbound::redirects_for_posts()).build().map_err(describe)?.post(url.clone()).json(body)
        }
        None => builder.build().map_err(describe)?.get(url.clone()),
    };
    let response = request.timeout(TIMEOUT).send().await;
    let response = response.and_then(reqwest::Response::error_for_status).map_err(describe)?;
    if response.status().is_redirection() {
        return Err(format!("it answered {}; give the address that it redirects to", response.status()));
    }
    let reply = outbound::read(response, MAX_REPLY_BYTES).await.map_err(|error| match error {
        ReadError::TooLarge => format!("the reply has more than {MAX_REPLY_BYTES} bytes"),
        ReadError::Broken(error) => describe(error),
    })?;
    Ok(serde_json::from_slice(&reply).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use axum::http::StatusCode;
    use axum::response::Redirect;
    use axum::routing::any;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_post_never_turns_into_a_get() {
        let router = Router::new()
            .route("/", any(async |body: String| body))
            .route("/kept", any(async || Redirect::temporary("/")))
            .route("/found", any(async || (StatusCode::FOUND, [("location", "/")])));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        tokio::spawn(axum::serve(listener, router).into_future());
        let notice = json!({"text": "Help."});

        assert_eq!(request(&url.join("/kept").unwrap(), Some(&notice)).await.unwrap(), notice);
        assert!(request(&url.join("/found").unwrap(), Some(&notice)).await.unwrap_err().contains("302"));
    }
}
