//! What a model reads of a tool's result: all of it, once, and without the bytes of files.

mod encoded;
mod words;

use std::borrow::Cow;

use words::Words;

/// `None` if that is `text` as it stands.
pub(crate) fn of(text: &str, structured_json: Option<&str>) -> Option<String> {
    let mut reading = encoded::left_out(text);
    if let Some(structured) = structured_json.map(encoded::left_out) {
        let (said, data) = (Words::of(&reading), Words::of(&structured));
        if !said.has_values_of(&data) {
            reading = if data.has_values_of(&said) { structured } else { format!("{reading}\n{structured}").into() };
        }
    }
    Some(reading).filter(|reading| reading != text).map(Cow::into_owned)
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
            ("| name | paid |\n| Ada | True |", json!({"rows": [{"name": "Ada", "paid": true, "due": null}]})),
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
        assert_eq!(reading("Found 1 row.", json!({"a": 1, "b": 1})), "Found 1 row.\n{\"a\":1,\"b\":1}");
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
    fn long_words_of_other_kinds_stay() {
        let hashes = format!("{}\n", "0123456789abcdef".repeat(4)).repeat(100);
        for text in ["GATTACA".repeat(1000), hashes, "aB3".repeat(600)] {
            assert_eq!(super::of(&text, None), None);
        }
    }
}
