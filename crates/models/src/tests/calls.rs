//! The ways in which OpenAI-compatible servers stream tool calls.

use super::*;

/// Index, id, name and arguments. An empty text is left out.
type Fragment = (Option<u64>, &'static str, &'static str, &'static str);

const X: &str = r#"{"x":1}"#;
const Y: &str = r#"{"y":2}"#;

async fn check(fragments: &[Fragment], expected: &[(&str, &str)]) {
    let present = |text: &'static str| Some(text).filter(|text| !text.is_empty());
    let frames = fragments.iter().map(|&(index, id, name, arguments)| {
        let function = json!({"name": present(name), "arguments": present(arguments)});
        delta(json!({"tool_calls": [{"index": index, "id": present(id), "function": function}]}))
    });
    let frames: Vec<_> = frames.chain([finish_frame(Api::OpenAi, false)]).collect();
    let provider = Provider::new(Api::OpenAi).await;
    let reply = provider.call(&with_tools(), [ok(provider.wire(&frames))]).await.unwrap();
    let calls: Vec<_> = reply.calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect();
    assert_eq!(calls, expected, "{fragments:?}");
}

#[tokio::test]
async fn two_calls_stay_apart_under_every_mix_of_habits() {
    for indexes in [[Some(0), Some(1)], [Some(1), Some(2)], [Some(0), Some(0)], [None, None]] {
        for ids in [["a", "b"], ["a", "a"], ["", ""]] {
            for names in [["get_a", "get_b"], ["get_a", "get_a"]] {
                for (repeats, head) in [(false, 0), (false, 3), (false, 7), (true, 0), (true, 3)] {
                    let mut fragments = Vec::new();
                    for (n, arguments) in [X, Y].into_iter().enumerate() {
                        let (id, name) = if repeats { (ids[n], names[n]) } else { ("", "") };
                        fragments.push((indexes[n], ids[n], names[n], &arguments[..head]));
                        fragments.push((indexes[n], id, name, &arguments[head..]));
                    }
                    check(&fragments, &[(names[0], X), (names[1], Y)]).await;
                }
            }
        }
    }
}

#[tokio::test]
async fn interleaved_calls_go_by_index_or_else_by_id() {
    for [(first, a), (second, b)] in [[(Some(0), ""), (Some(1), "")], [(Some(0), "a"), (Some(0), "b")]] {
        let fragments =
            [(first, a, "get_a", "{"), (second, b, "get_b", "{"), (first, a, "", &X[1..]), (second, b, "", &Y[1..])];
        check(&fragments, &[("get_a", X), ("get_b", Y)]).await;
    }
}

#[tokio::test]
async fn one_call_stays_one() {
    let zero = Some(0);
    let nested = r#"{"x":{"y":{}}}"#;
    let repeated_name = [&nested[..5], &nested[5..10], &nested[10..], ""].map(|piece| (zero, "", "get_a", piece));
    check(&repeated_name, &[("get_a", nested)]).await;
    for fragments in [
        [(zero, "a", "get_a", "{"), (zero, "new-id", "", &X[1..])],
        [(zero, "a", "get_a", "{"), (Some(1), "", "", &X[1..])],
        [(zero, "a", "get", ""), (zero, "", "_a", X)],
        [(zero, "a", "", X), (zero, "", "get_a", "")],
        [(zero, "a", "get_a", "{}"), (zero, "", "", X)],
        [(zero, "a", "get_a", X), (zero, "a", "get_a", X)],
    ] {
        check(&fragments, &[("get_a", X)]).await;
    }
}

#[tokio::test]
async fn calls_without_arguments_get_an_empty_object() {
    check(&[(None, "", "get_a", ""), (None, "", "get_b", "")], &[("get_a", "{}"), ("get_b", "{}")]).await;
}

#[tokio::test]
async fn broken_arguments_are_passed_on_as_written() {
    check(&[(None, "a", "get_a", "{\"x\": 1"), (None, "b", "get_b", Y)], &[("get_a", "{\"x\": 1"), ("get_b", Y)]).await;
}
