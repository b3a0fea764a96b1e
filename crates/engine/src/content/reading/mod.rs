//! What a model reads of a tool's result: all of it, once, and without the bytes of files.

mod encoded;
mod words;

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::value::RawValue;
use words::Words;

/// `None` if that is `text` as it stands.
pub(crate) fn of(text: &str, structured_json: Option<&str>) -> Option<String> {
    let mut reading = encoded::left_out(text);
    if let Some(structured) = structured_json.map(encoded::left_out) {
        let (said, data) = (Words::of(&reading), Words::of(&unwrapped(&structured)));
        if !said.has_all_of(&data) {
            reading = if data.has_values_of(&said) { structured } else { format!("{reading}\n{structured}").into() };
        }
    }
    Some(reading).filter(|reading| reading != text).map(Cow::into_owned)
}

/// Frameworks put a text or a list into an object of one field, because MCP wants an object.
fn unwrapped(json: &str) -> Cow<'_, str> {
    let fields: HashMap<&str, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    let only = fields.values().next().filter(|_| fields.len() == 1).map_or(json, |value| value.get());
    match serde_json::from_str::<String>(only) {
        Ok(text) => text.into(),
        Err(_) if only.starts_with('[') && only != "[]" => only.into(),
        Err(_) => json.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn reading(text: &str, structured: Value) -> String {
        super::of(text, Some(&structured.to_string())).unwrap_or_else(|| text.into())
    }

    #[test]
    fn data_that_the_text_has_is_not_repeated() {
        for (text, structured) in [
            ("Line one\nLine two", json!({"result": "Line one\nLine two"})),
            (
                "{\"n\": 1, \"city\": \"K\\u00f6ln\"}\n{\"n\": 2}",
                json!({"result": [{"n": 1, "city": "Köln"}, {"n": 2}]}),
            ),
            ("Found it: {\"note\": \"a\\nb\"}", json!({"note": "a\nb"})),
            ("| name | paid |\n| Ada | True |", json!({"rows": [{"name": "Ada", "paid": true}]})),
            (r#"print("a\nb")"#, json!({"content": r#"print("a\nb")"#})),
            (r#"{"city": "K\u00f6ln"}"#, json!({"result": r#"{"city": "K\u00f6ln"}"#})),
        ] {
            assert_eq!(reading(text, structured), text);
        }
    }

    #[test]
    fn text_that_the_data_has_is_not_repeated() {
        let structured = json!({"answer": "It is late", "minutes": 12});
        assert_eq!(reading("It is late", structured.clone()), structured.to_string());
    }

    #[test]
    fn a_summary_is_followed_by_its_data() {
        for (text, structured) in [
            ("Found a and b: 1", json!({"a": 1, "b": 1})),
            ("Balance change: 42", json!({"change": -42})),
            ("Query ran.", json!({"orders": []})),
            ("It is Ann", json!({"blocked_by": "Ann", "approved_by": null})),
        ] {
            assert_eq!(reading(text, structured.clone()), format!("{text}\n{structured}"));
        }
    }

    #[test]
    fn encoded_files_are_only_named() {
        let file = "iVBORw0KGgo+AA/B".repeat(256);
        let said = reading("A chart.", json!({"png": file, "width": 640}));
        assert_eq!(said, "A chart.\n{\"png\":\"[3072 bytes in base64, not shown]\",\"width\":640}");

        let lines: Vec<_> = file.as_bytes().chunks(76).map(|line| str::from_utf8(line).unwrap()).collect();
        let wrapped = format!("Attached:\r\n{}==\r\nThe end", lines.join("\r\n"));
        assert_eq!(super::of(&wrapped, None).unwrap(), "Attached:\r\n[3072 bytes in base64, not shown]\r\nThe end");
    }

    #[test]
    fn so_are_files_in_other_spellings_and_many_small_ones() {
        let file = "iVBORw0KGgo+AA/B".repeat(256);
        let lines: Vec<_> = file.as_bytes().chunks(60).map(|line| str::from_utf8(line).unwrap()).collect();
        let escaped = format!("\"{}\"", file.replace('/', r"\/"));
        for text in [escaped, json!(lines.join("\n")).to_string(), json!(vec![&file[..1400]; 20]).to_string()] {
            assert!(!super::of(&text, None).unwrap().contains("iVBOR"), "{text:.100}");
        }
    }

    #[test]
    fn long_words_of_other_kinds_stay() {
        let hashes = format!("{}\n", "0123456789abcdef".repeat(4)).repeat(100);
        for text in ["GATTACA".repeat(1000), hashes, "aB3".repeat(600)] {
            assert_eq!(super::of(&text, None), None);
        }
    }
}
