//! YAML text, of which JSON is a subset, as a tree that remembers its lines.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use crate::invalid::Field;
use crate::tree::{Content, Node};

const MAX_DEPTH: usize = 64;
/// Roughly the memory that one file may take once its aliases are expanded.
const MAX_WEIGHT: usize = 64 << 20;
const NODE_WEIGHT: usize = 128;

pub(crate) struct SyntaxError {
    pub(crate) line: usize,
    pub(crate) reason: String,
}

/// The documents of a file, without the empty ones.
pub(crate) fn documents(text: &str) -> Result<Vec<Node>, SyntaxError> {
    let mut reader = Reader { text, parser: Parser::new_from_str(text), anchors: HashMap::new(), weight: 0, line: 1 };
    let mut documents = Vec::new();
    loop {
        match reader.next_event()? {
            Event::StreamEnd { .. } => return Ok(documents),
            event if event.is_node() => documents.extend(Some(reader.node(event, 0)?).filter(|node| !node.is_null())),
            _ => {}
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    weight: usize,
    /// Of the latest event.
    line: usize,
}

impl<'a> Reader<'a> {
    fn next_event(&mut self) -> Result<Event<'a>, SyntaxError> {
        loop {
            match self.parser.next_event() {
                Some(Ok((Event::Comment { .. }, _))) => {}
                Some(Ok((event, span))) => {
                    self.line = span.start.line();
                    return Ok(event);
                }
                Some(Err(error)) => {
                    self.line = error.marker().line();
                    return Err(self.error(format!("not valid YAML: {}{}", error.info(), self.likely_cause())));
                }
                None => return Err(self.error("not valid YAML: it ends too early")),
            }
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Node, SyntaxError> {
        let (line, anchor) = (self.line, event.anchor_id());
        if event.tag().is_some_and(Tag::is_custom) {
            return Err(self.error("YAML tags have no meaning here; put text that starts with `!` in quotes"));
        }
        let is_tagged_text = event.tag().is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
        self.spend(depth, event.scalar().map_or(0, |(text, _)| text.len()))?;
        let content = match event {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } if !is_tagged_text => {
                Content::Bare(value.into())
            }
            Event::Scalar { value, .. } => Content::Text(value.into()),
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            Event::MappingStart { .. } => self.map(depth + 1)?,
            Event::Alias { anchor_id, .. } => {
                let copy = self.anchors.get(&anchor_id).cloned().ok_or_else(|| self.error("an alias holds itself"))?;
                self.spend_on_copy(&copy, depth)?;
                copy.content
            }
            _ => return Err(self.error("not valid YAML: a value is missing")),
        };
        let node = Node { line, content };
        if let Some(anchor) = anchor {
            self.spend_on_copy(&node, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Content, SyntaxError> {
        let mut items = Vec::new();
        loop {
            match self.next_event()? {
                Event::SequenceEnd { .. } => return Ok(Content::List(items)),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Content, SyntaxError> {
        let (mut entries, mut merged, mut keys) = (Vec::new(), Vec::new(), HashSet::new());
        loop {
            let key = match self.next_event()? {
                Event::MappingEnd { .. } => break,
                event => self.node(event, depth)?,
            };
            let is_merge = matches!(&key.content, Content::Bare(word) if word == "<<");
            let (Content::Bare(name) | Content::Text(name)) = key.content else {
                return Err(self.error("a key must be text; put a value that starts with `{{` in quotes"));
            };
            if !keys.insert(name.clone()) {
                let is_next_resource = depth == 1 && ["apiVersion", "kind"].contains(&name.as_str());
                let remedy = if is_next_resource { "put a line of `---` between resources" } else { "remove one" };
                return Err(self.error(format!("`{}` is given twice; {remedy}", Field::root().key(&name))));
            }
            let event = self.next_event()?;
            let value = Node { line: key.line, ..self.node(event, depth)? };
            if is_merge {
                self.merge(value, &mut merged)?;
            } else {
                entries.push((name, value));
            }
        }
        entries.extend(merged.into_iter().filter(|(name, _)| keys.insert(name.clone())));
        Ok(Content::Map(entries))
    }

    fn merge(&self, value: Node, merged: &mut Vec<(String, Node)>) -> Result<(), SyntaxError> {
        match value.content {
            Content::Map(entries) => merged.extend(entries),
            Content::List(items) => items.into_iter().try_for_each(|item| self.merge(item, merged))?,
            Content::Bare(_) | Content::Text(_) => return Err(self.error("`<<` can only merge mappings")),
        }
        Ok(())
    }

    fn spend(&mut self, depth: usize, text_bytes: usize) -> Result<(), SyntaxError> {
        self.weight += NODE_WEIGHT + text_bytes;
        if depth > MAX_DEPTH {
            Err(self.error(format!("nested more than {MAX_DEPTH} deep")))
        } else if self.weight > MAX_WEIGHT {
            Err(self.error("too many values, counting each use of an alias; split the file"))
        } else {
            Ok(())
        }
    }

    /// Aliases of aliases grow exponentially, so a copy costs as much as its original.
    fn spend_on_copy(&mut self, node: &Node, depth: usize) -> Result<(), SyntaxError> {
        match &node.content {
            Content::Bare(text) | Content::Text(text) => self.spend(depth, text.len()),
            Content::List(items) => {
                self.spend(depth, 0)?;
                items.iter().try_for_each(|item| self.spend_on_copy(item, depth + 1))
            }
            Content::Map(entries) => {
                self.spend(depth, entries.iter().map(|(key, _)| key.len()).sum())?;
                entries.iter().try_for_each(|(_, value)| self.spend_on_copy(value, depth + 1))
            }
        }
    }

    /// The parser says what it met. This says what the author probably did.
    fn likely_cause(&self) -> &'static str {
        let line = self.text.lines().nth(self.line.saturating_sub(1)).unwrap_or_default();
        let value = line.split_once(": ").map_or("", |(_, value)| value.trim());
        // The parser often notices a fault only on the next line.
        let mut nearby = self.text.lines().take(self.line).skip(self.line.saturating_sub(2));
        if line.starts_with("```") {
            "; remove the Markdown fence"
        } else if line.chars().take_while(|c| c.is_whitespace()).any(|c| c != ' ') {
            "; indent with plain spaces"
        } else if nearby.clone().any(|line| line.contains(":\u{a0}")) {
            "; a colon is followed by a no-break space, as in text from a web page: type a plain space"
        } else if nearby.any(|line| line.trim_start().starts_with("//")) {
            "; start a comment with `#`, not `//`"
        } else if value.starts_with(['*', '@', '`', '%']) || value.contains(": ") && !value.starts_with(['{', '[']) {
            "; put the value in quotes"
        } else {
            ""
        }
    }

    fn error(&self, reason: impl Into<String>) -> SyntaxError {
        SyntaxError { line: self.line, reason: reason.into() }
    }
}
