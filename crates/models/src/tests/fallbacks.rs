//! What a server refuses is given up, and is remembered only if that helped.

use super::*;

#[tokio::test]
async fn refused_features_are_given_up_one_by_one_and_remembered() {
    let provider = Provider::new(Api::OpenAi).await.with(|endpoint| endpoint.max_output_tokens = Some(50));
    let answers = [
        refusal(422, json!({"detail": [{"loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}]})),
        objection("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        objection("This response_format type is unavailable now"),
        provider.hello(),
    ];
    provider.call(&for_a_plan(), answers).await.unwrap();

    let body = provider.body_of(&for_a_plan()).await;
    assert!(body.get("stream_options").is_none() && body.get("max_tokens").is_none(), "{body}");
    assert_eq!(body["max_completion_tokens"], 50);
    assert_eq!(body["response_format"], json!({"type": "json_object"}));

    provider.call(&for_a_plan(), [objection("response_format is not supported"), provider.hello()]).await.unwrap();
    assert!(provider.body_of(&for_a_plan()).await.get("response_format").is_none());
}

#[tokio::test]
async fn a_vague_refusal_is_blamed_on_structured_output_until_that_has_worked() {
    let provider = Provider::new(Api::OpenAi).await;
    let error = provider.call(&for_a_plan(), [objection("No."), objection("No.")]).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Rejected);
    assert!(provider.last().body.get("response_format").is_none());

    assert_eq!(provider.body_of(&for_a_plan()).await["response_format"]["type"], "json_schema");
    provider.call(&for_a_plan(), [objection("No.")]).await.unwrap_err();
}

#[tokio::test]
async fn a_users_setting_is_never_given_up() {
    let provider = Provider::new(Api::Anthropic).await;
    provider.call(&greeting(), [objection("max_tokens: 16384 > 8192"), provider.hello()]).await.unwrap();
    assert_eq!(provider.last().body["max_tokens"], 4096);

    let provider = provider.with(|it| (it.max_output_tokens, it.temperature) = (Some(9000), Some(0.1)));
    for message in ["max_tokens: 9000 > 8192", "temperature is not supported"] {
        assert!(provider.call(&greeting(), [objection(message)]).await.unwrap_err().detail.contains(message));
    }
}

#[tokio::test]
async fn a_strict_chat_template_gets_alternating_roles_and_no_system_message() {
    let provider = Provider::new(Api::OpenAi).await;
    let mut request = greeting();
    request.messages.push(Message::User("Anyone?".into()));
    assert_eq!(provider.body_of(&request).await["messages"].as_array().unwrap().len(), 3);

    let answers =
        [refusal(500, "Conversation roles must alternate"), objection("System role not supported"), provider.hello()];
    provider.call(&request, answers).await.unwrap();
    assert_eq!(provider.last().body["messages"], json!([{"role": "user", "content": "Be brief.\n\nHi\n\nAnyone?"}]));
}

#[tokio::test]
async fn a_stale_signature_does_not_wedge_its_thread_nor_affect_others() {
    let provider = Provider::new(Api::Gemini).await;
    let part = json!({"functionCall": {"id": "a", "name": "get_a"}, "thoughtSignature": "old"});
    let frame = json!({"candidates": [{"content": {"parts": [part]}, "finishReason": "STOP"}]});
    let request = continued(with_tools(), provider.call(&with_tools(), [ok(provider.wire(&[frame]))]).await.unwrap());
    let signature = |body: Value| body["contents"][1]["parts"][0]["thoughtSignature"].clone();

    provider.call(&request, [objection("Corrupted thought signature."), provider.hello()]).await.unwrap();
    assert_eq!(signature(provider.last().body), "skip_thought_signature_validator");
    assert_eq!(signature(provider.body_of(&request).await), "old");
}

#[tokio::test]
async fn an_outage_is_not_taken_for_a_refusal() {
    let provider = Provider::new(Api::OpenAi).await;
    for answer in [refusal(500, "See our status page for more information."), refusal(503, "The schema store is down.")]
    {
        assert_eq!(provider.call(&for_a_plan(), [answer]).await.unwrap_err().kind, ErrorKind::Unavailable);
    }
}
