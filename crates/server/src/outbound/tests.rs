//! The address rule is tested as a rule. Nothing here connects beyond its own loopback servers.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;

use super::*;

fn check(url: &str) -> Result<(), OutboundError> {
    check_url(&url.parse().unwrap())
}

#[test]
fn a_link_local_address_is_refused_however_it_is_written() {
    let hosts = ["169.254.0.1", "0xa9fe0001", "2851995649", "[fe80::1]", "[::ffff:169.254.0.1]", "[64:ff9b::a9fe:1]"];
    for host in hosts {
        assert!(matches!(check(&format!("http://{host}/")), Err(OutboundError::LinkLocal(_))), "{host}");
    }
    for host in ["127.0.0.1", "10.0.0.1", "169.253.255.255", "[::1]", "[fd00::1]", "tools.example"] {
        assert!(check(&format!("https://{host}/")).is_ok(), "{host}");
    }
    assert!(matches!(check("file:///notes"), Err(OutboundError::Scheme)));
}

#[test]
fn a_name_keeps_only_its_permitted_addresses() {
    let (local, private): (SocketAddr, SocketAddr) = ("169.254.0.1:0".parse().unwrap(), "10.0.0.1:0".parse().unwrap());
    assert_eq!(permitted("tools.example", [local, private].into_iter()).unwrap(), [private]);
    let error = permitted("tools.example", [local].into_iter()).unwrap_err().to_string();
    assert!(error.starts_with("tools.example (169.254.0.1) is a link-local address"), "{error}");
}

#[test]
fn a_bundle_without_a_certificate_is_refused() {
    let url = "https://tools.example".parse().unwrap();
    assert!(matches!(builder(&url, Some("ca.pem")), Err(OutboundError::CaBundle)));
}

async fn start(router: Router) -> Url {
    let listener = crate::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://localhost:{}", listener.local_addr().unwrap().port());
    tokio::spawn(axum::serve(listener, router).into_future());
    url.parse().unwrap()
}

#[tokio::test]
async fn redirects_stay_within_the_origin() {
    let other = start(Router::new().route("/", get(async || "elsewhere"))).await;
    let away = Redirect::temporary(other.as_str());
    let router = Router::new()
        .route("/", get(async || "here"))
        .route("/moved", get(async || Redirect::temporary("/")))
        .route("/loop", get(async || Redirect::temporary("/loop")))
        .route("/away", get(move || async move { away }));
    let url = start(router).await;
    let client = client(&url, None).unwrap();
    let fetch = |path| client.get(url.join(path).unwrap()).send();

    assert_eq!(fetch("/moved").await.unwrap().text().await.unwrap(), "here");
    assert!(causes(&fetch("/loop").await.unwrap_err()).contains("more than 5 times"));
    assert!(causes(&fetch("/away").await.unwrap_err()).contains("redirects to another origin"));
}

#[tokio::test]
async fn a_body_is_read_up_to_its_limit() {
    let url = start(Router::new().route("/", get(async || "here"))).await;
    let client = client(&url, None).unwrap();
    let fetch = || client.get(url.clone()).send();

    assert_eq!(read(fetch().await.unwrap(), 4).await.unwrap(), b"here");
    assert!(matches!(read(fetch().await.unwrap(), 3).await, Err(ReadError::TooLarge)));
}
