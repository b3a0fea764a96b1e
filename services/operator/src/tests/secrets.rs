use cogwheel_resources::{Resource, Spec};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;

use super::*;

fn resolve(api_key: Value) -> Result<Resource, Verdict> {
    let data: [(_, &[u8]); 3] = [("saved", b"\xef\xbb\xbfhunter2\r\n"), ("blank", b"\n"), ("binary", b"hunter2\xff")];
    let data = data.into_iter().map(|(key, bytes)| (key.to_owned(), ByteString(bytes.to_vec())));
    let secret = Secret { data: Some(data.collect()), ..Secret::default() };
    let spec = json!({"provider": "openai", "model": "m", "temperature": 0.25, "apiKey": api_key});
    crate::secrets::resolve(&custom(Kind::Model, "main", spec).read()?, |name| (name == "keys").then(|| secret.clone()))
}

fn reference(name: &str, key: &str) -> Value {
    json!({"secretRef": {"name": name, "key": key}})
}

#[test]
fn a_reference_becomes_what_the_runtime_stores() {
    let resource = resolve(reference("keys", "saved")).unwrap();
    let Spec::Model(model) = &resource.spec else { panic!("not a model") };
    assert_eq!((model.api_key.as_ref().unwrap().expose(), model.temperature), (Some("hunter2"), Some(0.25)));
    // Otherwise the digests would never agree, and every pass would apply it again.
    assert_eq!(Resource::from_json(&resource.to_json()).unwrap().to_json(), resource.to_json());
}

#[test]
fn a_secret_that_cannot_be_used_is_named_and_never_shown() {
    for (api_key, reason, part) in [
        (reference("other", "saved"), Reason::SecretNotFound, "lacks the label cogwheel.dev/secret=true"),
        (reference("keys", "other"), Reason::SecretNotFound, r#"spec.apiKey: the Secret "keys" has no key "other""#),
        (reference("keys", "blank"), Reason::SecretNotFound, "is empty"),
        (reference("keys", "binary"), Reason::SecretNotFound, "is not UTF-8"),
        (json!({"fromEnv": "hunter2"}), Reason::Invalid, "spec.apiKey: the operator reads no `fromEnv`"),
        (json!({"secretKeyRef": {}}), Reason::Invalid, "did you mean `secretRef`?"),
    ] {
        let verdict = resolve(api_key).unwrap_err();
        assert_says(&verdict, reason, part);
        assert!(!verdict.message.contains("hunter2"), "{verdict:?}");
    }
}
