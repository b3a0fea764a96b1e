//! The bytes that each piece of a vocabulary stands for.

use std::collections::HashMap;

use serde_json::Value;

use super::splitter::steps;

pub(super) enum Spelling {
    /// Each byte is one printable character.
    ByteLevel(HashMap<char, u8>),
    /// Text as it is, with `▁` for a space, and `<0x0A>` for a lone byte.
    SentencePiece,
}

impl Spelling {
    pub(super) fn of(decoder: &Value) -> Option<Self> {
        steps(decoder, "decoders").into_iter().find_map(|step| match step["type"].as_str()? {
            "ByteLevel" => Some(Self::ByteLevel(byte_characters())),
            "ByteFallback" => Some(Self::SentencePiece),
            _ => None,
        })
    }

    /// Empty for a piece that stands for no bytes, which is then never written.
    pub(super) fn bytes(&self, piece: &str) -> Vec<u8> {
        match self {
            Self::ByteLevel(bytes) => {
                piece.chars().map(|c| bytes.get(&c).copied()).collect::<Option<_>>().unwrap_or_default()
            }
            Self::SentencePiece => {
                let hex = piece.strip_prefix("<0x").and_then(|rest| rest.strip_suffix('>'));
                let byte = hex.and_then(|hex| u8::from_str_radix(hex, 16).ok());
                byte.map_or_else(|| piece.replace('▁', " ").into_bytes(), |byte| vec![byte])
            }
        }
    }
}

fn byte_characters() -> HashMap<char, u8> {
    let (printable, others): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..=0xff));
    printable.into_iter().map(|byte| (char::from(byte), byte)).chain(('\u{100}'..).zip(others)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_both_notations() {
        assert_eq!(Spelling::of(&json!({"type": "ByteLevel"})).unwrap().bytes("ĠÃ©Ċ"), " é\n".as_bytes());
        let decoder = json!({"type": "Sequence", "decoders": [{"type": "Replace"}, {"type": "ByteFallback"}]});
        let pieces = Spelling::of(&decoder).unwrap();
        assert_eq!([pieces.bytes("▁é"), pieces.bytes("<0x0A>")], [" é".as_bytes(), b"\n"]);
        assert!(Spelling::of(&json!({"type": "WordPiece"})).is_none());
    }
}
