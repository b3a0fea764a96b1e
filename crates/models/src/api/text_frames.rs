//! Recognises a frame that holds a piece of the answer and nothing else. Nearly all frames are such, and building a
//! `Value` of each would be most of a stream's cost.
//!
//! A field of the type `()` must be absent or null. Any frame that does not fit is left to its format's decoder.

use std::borrow::Cow;

use serde::Deserialize;

use crate::Api;

/// A frame with more than this around its text is not worth keeping.
const MAX_WRAPPING_BYTES: usize = 1 << 10;

/// Reads the frames of one stream.
pub(crate) struct TextFrames {
    api: Api,
    /// What came before and after the JSON string in the last frame of text. Many servers change nothing else.
    wrapping: Option<(Box<str>, Box<str>)>,
}

impl TextFrames {
    pub(crate) fn new(api: Api) -> Self {
        Self { api, wrapping: None }
    }

    pub(crate) fn read<'a>(&mut self, frame: &'a str) -> Option<Cow<'a, str>> {
        if let Some(text) = self.text_in_known_wrapping(frame) {
            return Some(text);
        }
        let text = text_in(self.api, frame)?;
        if let Cow::Borrowed(text) = &text {
            self.wrapping = wrapping(frame, text);
        }
        Some(text)
    }

    fn text_in_known_wrapping<'a>(&self, frame: &'a str) -> Option<Cow<'a, str>> {
        let (before, after) = self.wrapping.as_ref()?;
        let Text(text) = serde_json::from_str(frame.strip_prefix(&**before)?.strip_suffix(&**after)?).ok()?;
        Some(text)
    }
}

/// What is outside the quotes around `text`, which is a slice of `frame`.
fn wrapping(frame: &str, text: &str) -> Option<(Box<str>, Box<str>)> {
    let (before, rest) = frame.split_at_checked(text.as_ptr().addr().checked_sub(frame.as_ptr().addr())?)?;
    let (before, after) = (before.strip_suffix('"')?, rest.get(text.len()..)?.strip_prefix('"')?);
    (before.len() + after.len() <= MAX_WRAPPING_BYTES).then(|| (before.into(), after.into()))
}

fn text_in(api: Api, frame: &str) -> Option<Cow<'_, str>> {
    match api {
        Api::OpenAi => {
            let Chunk { choices: [choice], object, .. } = serde_json::from_str(frame).ok()?;
            (object != Some("error")).then_some(choice.delta.content)
        }
        Api::OpenAiResponses => {
            let Event { r#type, delta: Text(text), .. } = serde_json::from_str(frame).ok()?;
            (r#type == "response.output_text.delta").then_some(text)
        }
        Api::Anthropic => {
            let Event::<BlockDelta> { r#type, delta, .. } = serde_json::from_str(frame).ok()?;
            ((r#type, delta.r#type) == ("content_block_delta", "text_delta")).then_some(delta.text)
        }
        // Gemini's frames are few and long, and Ollama serves one machine's worth.
        Api::Gemini | Api::Ollama => None,
    }
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: [Choice<'a>; 1],
    object: Option<&'a str>,
    #[serde(default, rename = "usage", alias = "x_groq", alias = "error", alias = "type", alias = "response")]
    _other_news: (),
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Delta<'a>,
    #[serde(default, rename = "finish_reason", alias = "error")]
    _other_news: (),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Cow<'a, str>,
    #[serde(rename = "role")]
    _role: Option<&'a str>,
}

#[derive(Deserialize)]
struct Event<'a, D> {
    r#type: &'a str,
    delta: D,
    #[serde(default, rename = "error", alias = "response")]
    _other_news: (),
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct BlockDelta<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    text: Cow<'a, str>,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn text(api: Api, frame: &Value) -> Option<String> {
        text_in(api, &frame.to_string()).map(Cow::into_owned)
    }

    #[test]
    fn only_a_string_is_taken_for_text_in_a_known_wrapping() {
        let frame = |inner: &str| format!(r#"{{"id":"a","choices":[{{"delta":{{"content":{inner}}}}}]}}"#);
        let mut frames = TextFrames::new(Api::OpenAi);
        assert_eq!(frames.read(&frame(r#""a""#)).as_deref(), Some("a"));
        assert_eq!(frames.text_in_known_wrapping(&frame(r#""b\n""#)).as_deref(), Some("b\n"));
        for inner in [r#""b","reasoning_content":"Hm.""#, "null", r#""\ud83e""#, ""] {
            assert_eq!(frames.read(&frame(inner)), None, "{inner}");
        }
    }

    #[test]
    fn a_frame_that_says_more_than_text_is_left_to_its_decoder() {
        let choice = json!({"index": 0, "delta": {"content": "a\n"}, "logprobs": null, "finish_reason": null});
        let chunk = json!({"id": "c", "object": "chat.completion.chunk", "choices": [choice], "usage": null});
        let block = json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "a\n"}});
        let event = json!({"type": "response.output_text.delta", "sequence_number": 4, "delta": "a\n"});
        let cases = [
            (Api::OpenAi, &chunk, "", json!({"usage": {"prompt_tokens": 1}})),
            (Api::OpenAi, &chunk, "", json!({"x_groq": {"usage": {}}})),
            (Api::OpenAi, &chunk, "", json!({"error": "overloaded"})),
            (Api::OpenAi, &chunk, "", json!({"object": "error"})),
            (Api::OpenAi, &chunk, "/choices/0", json!({"finish_reason": "length"})),
            (Api::OpenAi, &chunk, "/choices/0", json!({"error": {"code": 502}})),
            (Api::OpenAi, &chunk, "/choices/0/delta", json!({"tool_calls": [{"index": 0}]})),
            (Api::OpenAi, &chunk, "/choices/0/delta", json!({"reasoning_content": "Hm."})),
            (Api::Anthropic, &block, "/delta", json!({"type": "thinking_delta"})),
            (Api::Anthropic, &block, "", json!({"error": "overloaded"})),
            (Api::OpenAiResponses, &event, "", json!({"type": "response.refusal.delta"})),
        ];
        for (api, plain, place, more) in cases {
            assert_eq!(text(api, plain).as_deref(), Some("a\n"), "{plain}");
            let mut frame = plain.clone();
            frame.pointer_mut(place).unwrap().as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            assert_eq!(text(api, &frame), None, "{frame}");
        }
    }
}
