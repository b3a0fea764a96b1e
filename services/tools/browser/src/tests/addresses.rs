//! The address rules, in the browser. What must not be reached is a second server of the test's own.

use std::{
    io::ErrorKind,
    net::{TcpListener, UdpSocket},
};

use serde_json::json;

use super::{Client, PATIENCE, Site, exists};

#[tokio::test]
async fn a_host_that_is_not_listed_is_reached_in_no_way() {
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (other, stun) = (tcp.local_addr().unwrap(), udp.local_addr().unwrap());
    let site = Site::start().await;
    let client = Client::of(&site, &[]).await;

    // Nothing is refused here, so Chromium has sent nothing of its own through the context.
    assert_eq!(client.open(&site.url("/sign-in")).await.json["step"].get("notes"), None);
    client.fails("navigate", json!({"url": format!("http://{other}/")}), "address_refused").await;

    let page = format!(
        "<a href='http://{other}/'>Away</a><a href='http://{other}/' target=_blank>Aside</a>
        <iframe src='http://{other}/'></iframe><img src='http://{other}/'><script>
        const worker = new Worker(URL.createObjectURL(new Blob([`fetch('http://{other}/').catch(() => postMessage(1))`])));
        const call = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{stun}'}}]}});
        call.createDataChannel('');
        call.setLocalDescription();
        Promise.allSettled([
          fetch('https://{other}/'),
          new Promise((done) => new WebSocket('ws://{other}/').onerror = done),
          new Promise((done) => worker.onmessage = done),
          new Promise((done) => call.onicecandidate = (event) => event.candidate || done()),
        ]).then(() => document.body.append(Object.assign(document.createElement('h1'), {{textContent: 'Tried'}})));
        </script>"
    );
    let tried = client.step("navigate", json!({"url": site.page(&page)}), exists("text=Tried")).await;
    tried.says(&format!("{other} is refused"));

    client.ok("click", json!({"selector": "text=Aside"})).await;
    let aside = json!({"tab": 2, "expect": exists("text=Arrived"), "within_seconds": PATIENCE});
    client.fails("switch_tab", aside, "address_refused").await;
    client.ok("close_tab", json!({})).await;

    client.fails("click", json!({"selector": "text=Away", "expect": exists("text=Arrived")}), "address_refused").await;
    client.fails("verify", json!({"predicate": {"not_exists": "role=alert"}}), "address_refused").await;
    let redirect = site.url(&format!("/redirect?to=http://{other}/"));
    client.fails("navigate", json!({"url": redirect}), "address_refused").await.says(&other.to_string());
    client.step("navigate", json!({"url": site.url("/sign-in")}), exists("name=Email")).await;

    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(udp.recv(&mut [0; 1]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
async fn loopback_is_refused_unless_it_is_named() {
    let (site, file) = (Site::start().await, tempfile::NamedTempFile::new().unwrap());
    let port = site.address.port();
    // Every public host, on a port that only the site has.
    let client = Client::with(&["--allow-host", &format!("*:{port}")]).await;
    for url in
        [site.url("/sign-in"), format!("http://localhost:{port}/sign-in"), format!("file://{}", file.path().display())]
    {
        client.fails("navigate", json!({"url": url}), "address_refused").await;
    }
    Client::with(&[]).await.fails("navigate", json!({"url": site.url("/sign-in")}), "address_refused").await;
    assert_eq!(site.requests(), [""; 0]);
}
