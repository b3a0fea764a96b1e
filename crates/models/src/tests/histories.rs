//! Conversations that a provider would refuse as they are.

use super::*;

fn after_calls(calls: Vec<ToolCall>) -> Request {
    continued(with_tools(), Reply { calls, ..Reply::default() })
}

#[tokio::test]
async fn roles_alternate_and_no_text_is_blank() {
    let user = |text: &str| Message::User(text.into());
    let messages = vec![
        Message::assistant("Welcome"),
        user("One"),
        Message::assistant(" \n"),
        user(""),
        user("Two"),
        Message::assistant("Bye"),
    ];
    let body = Provider::new(Api::Anthropic).await.body_of(&Request { messages, ..Request::default() }).await;
    let text = |text| json!({"type": "text", "text": text});
    assert_eq!(
        body["messages"],
        json!([
            {"role": "user", "content": [text("(continue)")]},
            {"role": "assistant", "content": [text("Welcome")]},
            {"role": "user", "content": [text("One"), text("Two")]},
            {"role": "assistant", "content": [text("Bye")]},
            {"role": "user", "content": [text("(continue)")]},
        ])
    );
    assert!(body.get("system").is_none() && body.get("tools").is_none(), "{body}");
}

#[tokio::test]
async fn calls_are_told_in_words_when_no_tools_are_offered() {
    let request = Request { tools: Vec::new(), ..after_calls(vec![call("the-id", "get_a", "{}")]) };
    for api in APIS {
        let body = Provider::new(api).await.body_of(&request).await.to_string();
        assert!(body.contains("[Called get_a with {}]") && body.contains(r"[Result of get_a]\n42"), "{body}");
        assert!(!body.contains("the-id"), "{body}");
    }
}

#[tokio::test]
async fn broken_arguments_are_not_sent_back() {
    for api in APIS {
        let body = Provider::new(api).await.body_of(&after_calls(vec![call("a", "get_a", r#"{"broken": "#)])).await;
        assert!(!body.to_string().contains("broken"), "{body}");
    }
}

#[tokio::test]
async fn unfit_ids_are_replaced_in_calls_and_results_alike() {
    let provider = Provider::new(Api::OpenAi).await;
    let request = after_calls(["fine", "functions.get_a:0", &"x".repeat(41)].map(|id| call(id, "get_a", "{}")).into());
    let check = |body: Value, ids: [&str; 3]| {
        for (n, id) in ids.into_iter().enumerate() {
            let messages = &body["messages"];
            assert_eq!([&messages[2]["tool_calls"][n]["id"], &messages[3 + n]["tool_call_id"]], [id, id]);
        }
    };
    check(provider.body_of(&request).await, ["fine", "c00000002", "c00000003"]);

    let objection = refusal(400, "Tool call id was fine but must be a-z, A-Z, 0-9, with a length of 9.");
    provider.call(&request, [objection, provider.hello()]).await.unwrap();
    check(provider.last().body, ["c00000001", "c00000002", "c00000003"]);
}

#[tokio::test]
async fn reasoning_keeps_its_place_when_the_text_was_changed() {
    let provider = Provider::new(Api::Anthropic).await;
    let thinking = json!({"type": "thinking", "thinking": "Hm", "signature": "s"});
    let content = json!([thinking, {"type": "text", "text": "One"}, thinking, {"type": "text", "text": "Two"}]);
    let message = json!({"type": "message", "content": content, "stop_reason": "end_turn"});
    let reply = provider.call(&greeting(), [ok(message.to_string())]).await.unwrap();
    let unmarked = |reply| Request { stable_messages: 0, ..continued(greeting(), reply) };
    assert_eq!(provider.body_of(&unmarked(reply.clone())).await["messages"][1]["content"], content);

    let body = provider.body_of(&unmarked(Reply { text: "åä".into(), ..reply })).await;
    assert_eq!(body["messages"][1]["content"], json!([thinking, {"type": "text", "text": "åä"}, thinking]));
}

#[tokio::test]
async fn a_name_that_gemini_refuses_is_changed_and_changed_back() {
    let provider = Provider::new(Api::Gemini).await;
    let request = Request { tools: vec![tool("1pass__get", json!({})), tool("_1pass__get", json!({}))], ..greeting() };
    let declared = provider.body_of(&request).await["tools"][0]["functionDeclarations"].clone();
    assert_eq!([&declared[0]["name"], &declared[1]["name"]], ["_1pass__get", "__1pass__get"]);

    let parts = [0, 1].map(|n| json!({"functionCall": {"name": declared[n]["name"]}}));
    let frame = json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]});
    let reply = provider.call(&request, [ok(provider.wire(&[frame]))]).await.unwrap();
    assert_eq!([&reply.calls[0].name, &reply.calls[1].name], ["1pass__get", "_1pass__get"]);
}

#[tokio::test]
async fn only_an_object_with_fields_keeps_its_spelling() {
    let provider = Provider::new(Api::OpenAi).await;
    let kept = [" {\n\"a\" : 1.0}", r#"{"a":"\u00e5"}"#].map(|text| (text, text));
    let dropped = ["{ }", "[1]", r#"{"a":1}}"#, r#"{"a":"\ud83e"}"#].map(|text| (text, "{}"));
    for (written, sent) in kept.into_iter().chain(dropped) {
        let body = provider.body_of(&after_calls(vec![call("a", "get_a", written)])).await;
        let mut messages = body["messages"].as_array().unwrap().iter();
        let found = messages.find_map(|message| message["tool_calls"][0]["function"]["arguments"].as_str());
        assert_eq!(found, Some(sent));
    }
}
