//! JSON that borrows its text. All of a thread's history is written for each request, and a `Value` of it would copy
//! every text and hash every key.

use std::borrow::Cow;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use serde_json::{Map, Value};

/// JSON that is already text.
pub(super) type Written = Arc<str>;

#[derive(Default)]
pub(super) enum Json<'a> {
    #[default]
    Null,
    Text(Cow<'a, str>),
    List(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
    Written(Written),
}

/// An object with these fields, each of anything that converts to [`Json`].
macro_rules! object {
    ($($field:literal: $value:expr),* $(,)?) => {
        $crate::api::json::Json::Object(vec![$(($field.into(), $crate::api::json::Json::from($value))),*])
    };
}
pub(super) use object;

impl<'a> Json<'a> {
    /// Empty unless it is a text.
    pub(super) fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            _ => "",
        }
    }

    pub(super) fn as_list(&self) -> Option<&[Self]> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    pub(super) fn get_mut(&mut self, field: &str) -> Option<&mut Self> {
        let Self::Object(fields) = self else { return None };
        fields.iter_mut().find(|known| known.0 == field).map(|known| &mut known.1)
    }

    /// Sets a field, if there is a value.
    pub(super) fn set(&mut self, field: &'static str, value: Option<impl Into<Self>>) {
        if let Some(value) = value {
            self[field] = value.into();
        }
    }

    /// Puts the provider's own fields back on an object.
    pub(super) fn with(mut self, extra: Map<String, Value>) -> Self {
        for (field, value) in extra {
            *self.entry(field.into()) = value.into();
        }
        self
    }

    fn entry(&mut self, field: Cow<'a, str>) -> &mut Self {
        match self {
            Self::Object(fields) => {
                let at = fields.iter().position(|known| known.0 == field).unwrap_or(fields.len());
                if at == fields.len() {
                    fields.push((field, Self::Null));
                }
                &mut fields[at].1
            }
            other => {
                *other = Self::Object(Vec::new());
                other.entry(field)
            }
        }
    }

    /// The very bytes that `serde_json` would write.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.room());
        self.write(&mut bytes);
        bytes
    }

    /// Enough for its bytes, unless its texts are thick with escapes.
    fn room(&self) -> usize {
        match self {
            Self::Null => 4,
            Self::Text(text) => text.len() + text.len() / 8 + 2,
            Self::List(items) => items.iter().map(|item| item.room() + 1).sum::<usize>() + 2,
            Self::Object(fields) => fields.iter().map(|(name, value)| name.len() + value.room() + 4).sum::<usize>() + 2,
            Self::Written(json) => json.len(),
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Text(text) => write_text(text, out),
            Self::List(items) => {
                out.push(b'[');
                for (at, item) in items.iter().enumerate() {
                    out.extend((at > 0).then_some(b','));
                    item.write(out);
                }
                out.push(b']');
            }
            Self::Object(fields) => {
                out.push(b'{');
                for (at, (name, value)) in fields.iter().enumerate() {
                    out.extend((at > 0).then_some(b','));
                    write_text(name, out);
                    out.push(b':');
                    value.write(out);
                }
                out.push(b'}');
            }
            Self::Written(json) => out.extend_from_slice(json.as_bytes()),
        }
    }
}

fn write_text(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    let mut rest = text.as_bytes();
    loop {
        let (plain, after) = rest.split_at(plain_bytes(rest));
        out.extend_from_slice(plain);
        let Some((&byte, after)) = after.split_first() else { break };
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(br"\n"),
            b'\r' => out.extend_from_slice(br"\r"),
            b'\t' => out.extend_from_slice(br"\t"),
            0x08 => out.extend_from_slice(br"\b"),
            0x0c => out.extend_from_slice(br"\f"),
            _ => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
        }
        rest = after;
    }
    out.push(b'"');
}

/// How many of the first bytes need no escape. A block is tested without a branch, which takes a few vector instructions.
fn plain_bytes(bytes: &[u8]) -> usize {
    const BLOCK: usize = 16;

    let needs_escape = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    let (blocks, _) = bytes.as_chunks::<BLOCK>();
    let plain = blocks.iter().take_while(|block| !block.iter().fold(false, |found, &byte| found | needs_escape(byte)));
    let skipped = plain.count() * BLOCK;
    skipped + bytes[skipped..].iter().take_while(|&&byte| !needs_escape(byte)).count()
}

/// Gives null for a field that is missing.
impl Index<&'static str> for Json<'_> {
    type Output = Self;

    fn index(&self, field: &'static str) -> &Self {
        static NULL: Json<'static> = Json::Null;

        let Self::Object(fields) = self else { return &NULL };
        match fields.iter().find(|known| known.0 == field) {
            Some((_, value)) => value,
            None => &NULL,
        }
    }
}

/// Adds a field that is missing.
impl IndexMut<&'static str> for Json<'_> {
    fn index_mut(&mut self, field: &'static str) -> &mut Self {
        self.entry(field.into())
    }
}

impl From<Value> for Json<'_> {
    fn from(value: Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::String(text) => text.into(),
            Value::Array(items) => items.into_iter().map(Self::from).collect(),
            Value::Object(fields) => fields.into(),
            Value::Bool(_) | Value::Number(_) => Self::Written(value.to_string().into()),
        }
    }
}

impl From<Map<String, Value>> for Json<'_> {
    fn from(fields: Map<String, Value>) -> Self {
        Self::Object(fields.into_iter().map(|(name, value)| (Cow::Owned(name), Self::from(value))).collect())
    }
}

impl<'a> FromIterator<Json<'a>> for Json<'a> {
    fn from_iter<I: IntoIterator<Item = Json<'a>>>(items: I) -> Self {
        Self::List(items.into_iter().collect())
    }
}

macro_rules! convert {
    ($($kind:ty => $convert:expr),* $(,)?) => {
        $(impl<'a> From<$kind> for Json<'a> {
            fn from(value: $kind) -> Self {
                $convert(value)
            }
        })*
    };
}

fn text<'a>(text: impl Into<Cow<'a, str>>) -> Json<'a> {
    Json::Text(text.into())
}

fn scalar<'a>(value: impl Into<Value>) -> Json<'a> {
    let value: Value = value.into();
    value.into()
}

convert! {
    &'a str => text,
    &'a String => text,
    String => text,
    Cow<'a, str> => Json::Text,
    Vec<Json<'a>> => Json::List,
    Written => Json::Written,
    bool => scalar,
    u32 => scalar,
    f64 => scalar,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A stored checksum tells whether a request is written again as it was sent.
    #[test]
    fn it_is_written_as_serde_json_writes_it() {
        let marks = (0..=0x7f_u8).map(char::from).chain(['å', '🦀']);
        let texts: Vec<String> =
            marks.flat_map(|mark| [0, 15, 16, 40].map(|at| format!("{0}{mark}{0}", "x".repeat(at)))).collect();
        let value = json!({"z\n": texts, "a": [null, true, 0.5, -7, "", [], {}]});
        assert_eq!(String::from_utf8(Json::from(value.clone()).to_bytes()).unwrap(), value.to_string());
    }

    #[test]
    fn a_field_that_is_set_again_keeps_its_place() {
        let mut json = object! {"a": "old", "b": true};
        json["c"]["d"] = "new".into();
        let extra = Map::from_iter([("a".to_owned(), Value::Null)]);
        assert_eq!(json.with(extra).to_bytes(), br#"{"a":null,"b":true,"c":{"d":"new"}}"#);
    }
}
