//! What a message may have besides its text.

use cogwheel_proto::journal::{Attachment, Errand, History, PastMessage};

use super::*;

fn wanting_a_count() -> Extras {
    let schema = json!({"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]});
    Extras { output_schema_json: Some(schema.to_string()), ..Extras::default() }
}

#[test]
fn structured_output_is_repaired_once() {
    let mut bench = Bench::new("director-drives");
    bench.say_with("count", wanting_a_count()).plan(json!([look("a")])).report(CallStatus::Ok, "[]");
    assert!(bench.request().output_schema.is_some());
    assert!(bench.reply(r#"{"count": "none"}"#).prompt().contains("/count: "));
    assert_eq!(bench.reply("```json\n{\"count\": 0}\n```").conclusion().output_json(), Some(r#"{"count": 0}"#));

    bench.say_with("count", wanting_a_count()).reply(json!({"response": {"count": 2}}));
    assert_eq!(bench.conclusion().output_json(), Some(r#"{"count":2}"#));
    assert_eq!(bench.say("plain").reply(json!({"response": "2"})).conclusion().output_json(), None);
}

#[test]
fn a_run_that_cannot_give_structured_output_fails() {
    let mut bench = Bench::new("tool-loop");
    bench.say_with("count", wanting_a_count()).reply("two").reply("{}");
    assert!(bench.conclusion().ended.failure.unwrap().detail.contains(r#""count" is a required property"#));
    assert_eq!((bench.failure_code().as_str(), bench.conclusion().output_json()), ("invalid_output", None));
}

#[test]
fn a_file_is_referred_to_and_never_copied() {
    let mut bench = Bench::new("tool-loop");
    bench.agent.model.as_mut().unwrap().reads_images = true;
    let note = Attachment { name: "a.txt".into(), text: Some("x".repeat(9000) + "END"), ..Attachment::default() };
    let picture =
        Attachment { name: "b.png".into(), media_type: "image/png".into(), blob_id: vec![7], ..Attachment::default() };
    bench.say_with("look", Extras { attachments: vec![note, picture], ..Extras::default() });
    assert!(bench.prompt().contains("attachment-1") && !bench.prompt().contains("END"));
    assert!(bench.call(&[("read_result", r#"{"id": "attachment-1", "offset": 8000}"#)]).prompt().contains("END"));
    bench.reply("Seen.").assert_snapshot_is_faithful();
    assert!(bench.thread.snapshot().unwrap().encoded_len() < 10_000);

    assert_eq!(bench.say("and now?").shown_files(), [[7]]);
    bench.reply("Still.").agent.model.as_mut().unwrap().reads_images = false;
    assert!(bench.say("and now?").prompt().contains("cannot be shown here"));
}

#[test]
fn an_import_replaces_the_history() {
    let mut bench = Bench::new("tool-loop");
    let said = [(false, "Welcome."), (true, "a"), (true, "b"), (false, "c"), (true, "d")];
    let history =
        Some(History { messages: said.map(|(from_user, text)| PastMessage { from_user, text: text.into() }).into() });
    bench.say("old").reply("Old.").say_with("", Extras { history, errand: Errand::Import.into(), ..Extras::default() });
    bench.assert_snapshot_is_faithful();
    let (user, assistant) = (|text: &str| chat::Message::User(text.into()), chat::Message::assistant);
    let expected =
        [assistant("Welcome."), user("a\n\nb"), assistant("c"), user("d"), assistant("[No response.]"), user("e")];
    assert_eq!(bench.say("e").request().messages, expected);
}

#[test]
fn thinking_is_shown_apart_from_the_answer() {
    let mut bench = Bench::new("tool-loop");
    bench.say("hi").finish_model_call(
        "Hello.",
        Ok(Reply { text: "Hello.".into(), thinking: "Greet.".into(), ..Reply::default() }),
    );
    assert_eq!((bench.fields("thinking", "text"), bench.shown()), (vec!["Greet.".into()], "Hello.".into()));
}
