use super::*;
use crate::HIDDEN;

const PEER: &str = "{name: p, secret: hunter2-hunter2-hunter2, callbackUrls: ['http://a/r']}";

#[test]
fn a_peers_secret_is_resolved_and_never_shown() {
    for spec in [
        "{remote: {protocol: a2a, url: 'http://a', secret: {fromEnv: KEY}}}",
        "{remote: {protocol: chat, url: 'http://a?key=hunter2'}, prompt: p}",
        "{remote: {protocol: callback, url: 'http://a', secret: s, callbackUrl: 'http://me:hunter2@b'}}",
        "{model: m, webhook: {url: 'http://a', secret: {fromEnv: KEY}}}",
        "{model: m, webhook: {url: 'http://a?key=hunter2', secret: whsec_a2V5}}",
        &format!("{{model: m, inbound: [{PEER}]}}"),
        "{model: m, inbound: [{name: p, secret: 0123456789abcdef, callbackUrls: ['http://a?key=hunter2']}]}",
    ] {
        let resource = resource("Agent", spec);
        assert_holds(&resource.to_json(), "hunter2");
        assert_eq!(Resource::from_json(&resource.to_json()).unwrap(), resource);
        let shown = resource.redacted().to_json();
        assert!(!format!("{shown} {resource:?}").contains("hunter2"), "{shown}");
        assert_holds(&Resource::from_json(&shown).unwrap_err().to_string(), HIDDEN);
    }
}

#[test]
fn a_tie_that_cannot_work_is_refused() {
    let inbound = |peers: &[&str]| format!("{{model: m, inbound: [{}]}}", peers.join(", "));
    for (spec, message) in [
        ("{remote: {protocol: a2a, url: a}}", "spec.remote.url: must start with http://"),
        ("{remote: {protocol: a2a, url: 'http://a'}, model: m}", "spec.model: has no use"),
        ("{remote: {protocol: a2a, url: 'http://a'}, prompt: p}", "spec.prompt: has no use"),
        ("{remote: {protocol: chat, url: 'http://a'}, agents: [b]}", "spec.agents: has no use"),
        ("{remote: {protocol: a2a, url: 'http://a', model: m}}", "needs `protocol: chat`"),
        ("{remote: {protocol: a2a, url: 'http://a', secret: ''}}", "spec.remote.secret: is empty"),
        ("{remote: {protocol: a2a, url: 'http://a', timeoutSeconds: 0}}", "spec.remote.timeoutSeconds"),
        ("{remote: {protocol: chat, url: 'http://a', callbackUrl: 'http://b'}}", "needs `protocol: callback`"),
        ("{remote: {protocol: callback, url: 'http://a', secret: s}}", "spec.remote.callbackUrl: is missing"),
        ("{remote: {protocol: callback, url: 'http://a', callbackUrl: 'http://b'}}", "spec.remote.secret: is missing"),
        ("{model: m, webhook: {url: 'http://a'}}", "secret"),
        ("{model: m, webhook: {url: 'http://a', secret: 'whsec_!'}}", "is not base64"),
        ("{model: m, webhook: {url: 'http://a', secret: s, events: []}}", "spec.webhook.events"),
        ("{model: m, webhook: {url: 'http://a', secret: s, caBundle: ca.pem}}", "spec.webhook.caBundle"),
        (&inbound(&[PEER, PEER]), "spec.inbound[1].name: is listed twice"),
        (&inbound(&[PEER, &PEER.replace("name: p", "name: q")]), "spec.inbound[1].secret: is another peer's"),
        (&inbound(&[&PEER.replace("hunter2-", "")]), "at least 16 characters"),
        (&inbound(&[&PEER.replace("'http://a/r'", "")]), "spec.inbound[0].callbackUrls"),
    ] {
        assert_holds(&refusal(document("Agent", spec)), message);
    }
}
