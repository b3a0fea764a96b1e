//! Reading the director's reply, whole and as it streams.

use super::*;
use crate::content::plan::Directive;
use crate::content::plan::ResponseScanner;

fn streamed(reply: &str) -> String {
    let (mut filter, mut shown) = (ResponseScanner::default(), String::new());
    reply.chars().for_each(|c| filter.push(&c.to_string(), &mut shown));
    shown
}

#[test]
fn the_object_is_found_in_fences_and_after_thinking() {
    for reply in [
        r#"{"response": "yes"}"#,
        "```json\r\n{\"response\": \"yes\"}\r\n```",
        r#"<think>Maybe {"response": "no"} or {</think> {"response": "yes"}"#,
        r#"With {braces} in mind: {"analysis": {"response": "no"}, "tool_sequence": [], "response": "yes"} Done."#,
    ] {
        assert_eq!(Directive::read(reply).unwrap().response, "yes", "{reply}");
        assert_eq!(streamed(reply), "yes", "{reply}");
    }
}

#[test]
fn no_part_of_a_broken_or_unfinished_reply_is_taken() {
    for reply in [
        r#"{"tool_sequence": [{"tool": "a", "args": {"response": "inner"}}"#,
        r#"{"goal": oops, "x": {"tool_sequence": [{"tool": "a"}]}}"#,
        r#"<think>{"response": "draft"}"#,
        r#"{"tool_sequence": [{"args": {}}]}"#,
        r#"{"tool_sequence": "a"}"#,
        &"{".repeat(100_000),
    ] {
        assert!(Directive::read(reply).is_err(), "{reply:.80}");
    }
}

#[test]
fn an_answer_after_a_plan_is_not_streamed() {
    assert_eq!(streamed(r#"{"tool_sequence": [{"tool": "a"}], "response": "made up"}"#), "");
}

#[test]
fn any_text_streams_as_it_parses_and_no_cut_panics() {
    let mut random = fastrand::Rng::with_seed(7);
    let pieces =
        ["\\\"", "\\\\", "\\n", "\\u0000", "\\ud83d\\ude00", "\\/", "é", "😀", "{", "}", ":", ",", "</think>", "a"];
    for _ in 0..500 {
        let text: String = (0..random.usize(..12)).map(|_| random.choice(pieces).unwrap()).collect();
        let reply = format!(r#"{{"goal": "{text}", "response": "x{text}"}}"#);
        let response = serde_json::from_str::<Value>(&reply).unwrap()["response"].take();
        assert_eq!(response, streamed(&reply));
        assert_eq!(response, Directive::read(&reply).unwrap().response);

        let cut = &reply[..reply.floor_char_boundary(random.usize(..reply.len()))];
        assert!(response.as_str().unwrap().starts_with(&streamed(cut)) && Directive::read(cut).is_err(), "{cut}");
    }
}
