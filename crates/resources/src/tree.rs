//! A document before it has types: what YAML or JSON wrote, and on which line.

use serde_json::{Number, Value};

use crate::invalid::{Field, Step};

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// From 1. The value of a mapping's entry has the line of its key.
    pub(crate) line: usize,
    pub(crate) content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    /// Written without quotes, so the field decides whether `8080` is a number or text.
    Bare(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub(crate) fn is_null(&self) -> bool {
        matches!(&self.content, Content::Bare(word) if ["", "~", "null", "Null", "NULL"].contains(&word.as_str()))
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Bare(text) | Content::Text(text) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        let Content::Map(entries) = &self.content else { return None };
        entries.iter().find(|(name, _)| name == key).map(|(_, node)| node)
    }

    /// The line of a field, or of the nearest thing around it if it is missing.
    pub(crate) fn line_of(&self, field: &Field) -> usize {
        let mut node = self;
        for step in &field.0 {
            let inner = match (step, &node.content) {
                (Step::Key(key), _) => node.get(key),
                (Step::Index(index), Content::List(items)) => items.get(*index),
                (Step::Index(_), _) => None,
            };
            let Some(inner) = inner else { break };
            node = inner;
        }
        node.line
    }

    /// The value where no field says what to expect.
    pub(crate) fn guess(&self) -> Value {
        match &self.content {
            Content::Bare(_) if self.is_null() => Value::Null,
            Content::Bare(word) => match word.as_str() {
                "true" | "True" | "TRUE" => Value::Bool(true),
                "false" | "False" | "FALSE" => Value::Bool(false),
                _ => word.parse::<Number>().map_or_else(|_| word.as_str().into(), Value::Number),
            },
            Content::Text(text) => text.as_str().into(),
            Content::List(items) => items.iter().map(Self::guess).collect(),
            Content::Map(entries) => entries.iter().map(|(key, node)| (key.clone(), node.guess())).collect(),
        }
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        let content = match value {
            Value::Null | Value::Bool(_) | Value::Number(_) => Content::Bare(value.to_string()),
            Value::String(text) => Content::Text(text),
            Value::Array(items) => Content::List(items.into_iter().map(Self::from).collect()),
            Value::Object(entries) => {
                Content::Map(entries.into_iter().map(|(key, value)| (key, value.into())).collect())
            }
        };
        Self { line: 1, content }
    }
}
