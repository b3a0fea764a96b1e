//! Limits each token to those that keep the reply valid under the request's grammar, or its JSON Schema and tools.

use std::fmt::Write;
use std::sync::Arc;

use cogwheel_chat::Request;
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{InferenceCapabilities, TokEnv};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Map, Value, json};

use crate::conversation::call_opening;
use crate::error::Error;
use crate::tokenizer::Tokenizer;

pub(crate) struct Grammars(ParserFactory);

/// How much of a schema is enforced. Tools bring schemas of every kind, and one that cannot be compiled must not make
/// the model unusable; callers validate the reply anyway.
#[derive(Clone, Copy, Debug)]
enum Strictness {
    Exact,
    /// Types, properties and choices, without references and value constraints.
    Outline,
    AnyObject,
}

impl Grammars {
    pub(crate) fn new(tokenizer: Arc<Tokenizer>) -> Result<Self, Error> {
        // Slices of the vocabulary would make masks faster, but take longer to build than all of a reply's masks.
        let mut factory = ParserFactory::new(&(tokenizer as TokEnv), InferenceCapabilities::default(), &[])
            .map_err(Error::internal)?;
        factory.quiet();
        // Verbose errors quote the reply and the whole grammar.
        factory.limits_mut().verbose_errors = false;
        Ok(Self(factory))
    }

    /// Gives `None` when the reply is free text.
    pub(crate) fn matcher(&self, request: &Request) -> Result<Option<Matcher>, Error> {
        if let Some(grammar) = &request.grammar {
            return self.compile(grammar.clone()).map(Some).map_err(Error::Grammar);
        }
        if request.output_schema.is_none() && request.tools.is_empty() {
            return Ok(None);
        }
        let mut cause = String::new();
        for strictness in [Strictness::Exact, Strictness::Outline, Strictness::AnyObject] {
            match self.compile(lark(request, strictness)) {
                Ok(matcher) => return Ok(Some(matcher)),
                Err(error) => cause = error,
            }
            tracing::debug!(?strictness, cause, "cannot compile a grammar for the local model");
        }
        Err(Error::Grammar(cause))
    }

    fn compile(&self, lark: String) -> Result<Matcher, String> {
        let matcher = Matcher::new(self.0.create_parser(TopLevelGrammar::from_lark(lark)));
        matcher.get_error().map_or(Ok(matcher), Err)
    }
}

/// A reply is an answer or one call. Each schema is compiled apart, so that its own `$ref`s resolve.
fn lark(request: &Request, strictness: Strictness) -> String {
    let mut grammar = String::from("start: answer");
    for (index, tool) in request.tools.iter().enumerate() {
        // The lexer never backs up, so the brace that an answer may open with too must be a lexeme of its own.
        let after_brace = Value::from(&call_opening(&tool.name)[1..]);
        let _ = write!(grammar, r#" | "{{" {after_brace} arguments_{index} "}}""#);
    }
    let _ = match &request.output_schema {
        Some(schema) => write!(grammar, "\nanswer: %json {}", prepared(schema, strictness)),
        // Text may not open like a call.
        None => write!(grammar, "\nanswer: /[^{{\\s](?s:.*)/"),
    };
    for (index, tool) in request.tools.iter().enumerate() {
        let _ = write!(grammar, "\narguments_{index}: %json {}", prepared(&tool.input_schema, strictness));
    }
    grammar
}

fn prepared(schema: &Value, strictness: Strictness) -> Value {
    let mut schema = match (schema, strictness) {
        (Value::Object(schema), Strictness::Exact) => schema.clone(),
        (Value::Object(schema), Strictness::Outline) => outline(schema),
        _ => Map::new(),
    };
    schema.entry("type").or_insert("object".into());
    // Without optional whitespace, punctuation and property names are forced, and are read in one batch.
    schema.insert("x-guidance".into(), json!({"whitespace_flexible": false, "coerce_one_of": true, "lenient": true}));
    schema.into()
}

fn outline(schema: &Map<String, Value>) -> Map<String, Value> {
    let nested = |schema: &Value| schema.as_object().map_or(Value::Bool(true), |schema| outline(schema).into());
    let kept = |(keyword, value): (&String, &Value)| {
        let value = match (keyword.as_str(), value) {
            ("type", Value::String(_) | Value::Array(_))
            | ("enum" | "required", Value::Array(_))
            | ("additionalProperties", Value::Bool(_))
            | ("const", _) => value.clone(),
            ("items", _) => nested(value),
            ("properties", Value::Object(all)) => all.iter().map(|(name, one)| (name.clone(), nested(one))).collect(),
            ("anyOf" | "oneOf", Value::Array(all)) => return Some(("anyOf".into(), all.iter().map(nested).collect())),
            _ => return None,
        };
        Some((keyword.clone(), value))
    };
    schema.iter().filter_map(kept).collect()
}
