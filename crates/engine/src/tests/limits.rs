//! The limits of a run, each at its value and one past it.

use std::time::Duration;

use cogwheel_chat::ErrorKind;
use cogwheel_proto::journal::Attachment;

use super::*;

const MIB: usize = 1 << 20;

/// In either graph.
fn ask_for_reads(graph: &str, count: usize) -> Bench {
    let mut bench = Bench::new(graph);
    match graph {
        "tool-loop" => bench.say("Go").call(&vec![("bank__look", ""); count]),
        _ => bench.say("Go").plan((0..count).map(|number| look(&number.to_string())).collect()),
    };
    bench
}

#[test]
fn a_reply_may_ask_for_64_calls_of_which_16_run_at_once() {
    for graph in ["director-drives", "tool-loop"] {
        assert_eq!([16, 17].map(|count| ask_for_reads(graph, count).calls.len()), [16, 16]);

        let mut bench = ask_for_reads(graph, 64);
        for left in (1..=64).rev() {
            assert_eq!(bench.calls.len(), left.min(16));
            bench.report(CallStatus::Ok, "x");
        }
        assert_eq!(bench.fields("tool_result", "status"), ["ok"; 64]);

        let bench = ask_for_reads(graph, 65);
        assert!(bench.calls.is_empty() && bench.prompt().contains("more than 64"), "{graph}");
    }
}

/// Whether a step runs whose arguments are `{"at": RESULT}`.
fn is_filled_in(result: String) -> bool {
    let mut bench = Bench::new("director-drives");
    bench.say("Go").plan(json!([look("a"), {"tool": "bank__look", "args": {"at": {"$from": "a"}}}]));
    !bench.report(CallStatus::Ok, result).calls.is_empty()
}

#[test]
fn references_fill_in_16_mib_nested_120_deep() {
    let with_quotes = |bytes: usize| "x".repeat(bytes - 2);
    assert_eq!([16 * MIB, 16 * MIB + 1].map(|bytes| is_filled_in(with_quotes(bytes))), [true, false]);
    let inside_arguments = |depth: usize| format!("{}1{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert_eq!([120, 121].map(|depth| is_filled_in(inside_arguments(depth))), [true, false]);
}

#[test]
fn an_event_holds_8_mib_of_a_result() {
    let is_cut = |bytes: usize| {
        let mut bench = ask_for_reads("tool-loop", 1);
        let content = bench.report(CallStatus::Ok, "x".repeat(bytes)).fields("tool_result", "content").remove(0);
        assert!(content.as_str().unwrap().len() <= 8 * MIB);
        content.as_str().unwrap().ends_with("more bytes]")
    };
    assert_eq!([8 * MIB, 8 * MIB + 1].map(is_cut), [false, true]);
}

#[test]
fn an_expression_has_2000_bytes_64_levels_and_1000_digits() {
    let status = |expression: String| {
        let mut bench = Bench::new("tool-loop");
        bench.say("Go").call(&[("calculate", &json!({"expression": expression}).to_string())]);
        bench.fields("tool_result", "status").remove(0)
    };
    type OfSize = fn(usize) -> String;
    let cases: [(OfSize, usize); 4] = [
        (|bytes| format!("{:bytes$}", "1"), 2000),
        (|levels| format!("{}1{}", "(".repeat(levels - 1), ")".repeat(levels - 1)), 64),
        (|digits| "9".repeat(digits), 1000),
        (|digits| format!("0.{}", "9".repeat(digits)), 1000),
    ];
    for (expression, limit) in cases {
        assert_eq!([limit, limit + 1].map(expression).map(status), ["ok", "error"], "{:.20}", expression(limit));
    }
}

#[test]
fn a_retry_after_of_ten_minutes_is_waited_for() {
    let goes_on = |seconds| {
        let retry_after = Some(Duration::from_secs(seconds));
        let error = ModelError { retry_after, ..ModelError::new(ErrorKind::Unavailable, "busy") };
        Bench::new("tool-loop").say("Go").finish_model_call("", Err(error)).thread.run().is_some()
    };
    assert_eq!([600, 601].map(goes_on), [true, false]);
}

#[test]
fn a_round_has_a_quarter_of_the_room_and_a_message_is_whole() {
    // Of 8,000 tokens, a quarter is kept for the reply. The rest is 18,000 bytes.
    let is_whole = |bytes: usize| {
        let result = "x".repeat(bytes);
        ask_for_reads("tool-loop", 1).report(CallStatus::Ok, &result).prompt().contains(&result)
    };
    assert_eq!([4500, 4501].map(is_whole), [true, false]);

    let message = "x".repeat(18_001);
    assert!(Bench::new("tool-loop").say(&message).prompt().contains(&message));
}

#[test]
fn the_interpreter_has_half_of_the_room() {
    let is_whole = |bytes: usize| {
        let (mut bench, result) = (ask_for_reads("director-drives", 1), "x".repeat(bytes));
        assert_eq!(bench.report(CallStatus::Ok, &result).asker(), Some("interpreter"));
        bench.prompt().contains(&result)
    };
    assert_eq!([9000, 9001].map(is_whole), [true, false]);
}

#[test]
fn the_reply_has_at_most_8192_tokens_by_default_and_never_more_than_half_the_context() {
    // Each with the tokens that are left for the request.
    let cases: [(u32, Option<u32>, usize); 4] = [
        (32_752, None, 24_564),
        (32_784, None, 24_592),
        (40_000, Some(19_996), 20_004),
        (40_000, Some(20_004), 20_000),
    ];
    for (context_tokens, max_output_tokens, left) in cases {
        let is_whole = |bytes: usize| {
            let (mut bench, result) = (Bench::new("tool-loop"), "x".repeat(bytes));
            bench.agent.model = Some(Model { context_tokens, max_output_tokens, ..Model::default() });
            bench.say("Go").call(&[("bank__look", "")]).report(CallStatus::Ok, &result).prompt().contains(&result)
        };
        let quarter = left * 3 / 4;
        assert_eq!([quarter, quarter + 1].map(is_whole), [true, false], "{context_tokens}, {max_output_tokens:?}");
    }
}

#[test]
fn a_request_shows_the_latest_20_pictures_of_15_mib() {
    let shown = |earlier: Vec<usize>, latest: usize| {
        let message = |first_id: u8, sizes: Vec<usize>| {
            let picture = |(id, size)| Attachment {
                media_type: "image/png".into(),
                size: size as u64,
                blob_id: vec![id],
                ..Default::default()
            };
            Extras { attachments: (first_id..).zip(sizes).map(picture).collect(), ..Extras::default() }
        };
        let mut bench = Bench::new("tool-loop");
        bench.agent.model = Some(Model { context_tokens: 1_000_000, reads_images: true, ..Model::default() });
        bench.say_with("Look", message(1, earlier)).reply("Seen.").say_with("Again", message(0, vec![latest]));
        bench.shown_files().len()
    };
    assert_eq!([19, 20].map(|count| shown(vec![1; count], 1)), [20, 20]);
    assert_eq!([MIB, MIB + 1].map(|bytes| shown(vec![bytes], 14 * MIB)), [2, 1]);
}
