//! A model's own chat template, which lays a conversation out the way that the model was trained on.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, from_args};
use minijinja::{Environment, ErrorKind, State, Value, context};
use serde::Serialize;

use crate::error::Error;

const NAME: &str = "chat";
/// A template is a program from a download, so its steps are bounded.
const FUEL: u64 = 2_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    System,
    User,
    Assistant,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Turn {
    pub(crate) role: Role,
    pub(crate) content: String,
}

pub(crate) struct ChatTemplate {
    environment: Environment<'static>,
    start_token: Option<String>,
    end_token: Option<String>,
}

impl ChatTemplate {
    /// `file` is `chat_template.jinja`, which takes the place of the template in `tokenizer_config.json`.
    pub(crate) fn new(file: Option<String>, tokenizer_config: &serde_json::Value) -> Result<Self, Error> {
        let source = (file.or_else(|| embedded_template(tokenizer_config).map(str::to_owned)))
            .ok_or_else(|| Error::Unsupported("it has no chat template, as is usual for a base model".into()))?;
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().map_err(failure)?;
        environment.set_syntax(syntax);
        environment.set_fuel(Some(FUEL));
        environment.set_unknown_method_callback(python_method);
        environment.add_function("raise_exception", |message: String| -> Result<Value, minijinja::Error> {
            Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_template_owned(NAME, source).map_err(failure)?;
        let token = |name: &str| {
            let token = &tokenizer_config[name];
            token.as_str().or(token["content"].as_str()).map(str::to_owned)
        };
        Ok(Self { environment, start_token: token("bos_token"), end_token: token("eos_token") })
    }

    pub(crate) fn end_token(&self) -> Option<&str> {
        self.end_token.as_deref()
    }

    /// Gives the prompt after which the assistant's next turn begins.
    pub(crate) fn render(&self, turns: &[Turn]) -> Result<String, Error> {
        let as_given = self.render_exactly(turns);
        let [system @ Turn { role: Role::System, .. }, first, rest @ ..] = turns else { return as_given };
        if as_given.as_ref().is_ok_and(|prompt| prompt.contains(system.content.trim())) {
            return as_given;
        }
        // Some templates refuse a system turn, and some drop it. Those get it as the user's opening words.
        let opening = match first.role {
            Role::User => vec![Turn { role: Role::User, content: format!("{}\n\n{}", system.content, first.content) }],
            _ => vec![Turn { role: Role::User, content: system.content.clone() }, first.clone()],
        };
        self.render_exactly(&[&opening, rest].concat())
    }

    fn render_exactly(&self, turns: &[Turn]) -> Result<String, Error> {
        let context = context! {
            messages => Value::from(Serde(turns)),
            add_generation_prompt => true,
            bos_token => self.start_token.clone().unwrap_or_default(),
            eos_token => self.end_token.clone().unwrap_or_default(),
        };
        self.environment.get_template(NAME).and_then(|template| template.render(context)).map_err(failure)
    }
}

fn embedded_template(tokenizer_config: &serde_json::Value) -> Option<&str> {
    let one_or_many = &tokenizer_config["chat_template"];
    one_or_many
        .as_str()
        .or_else(|| one_or_many.as_array()?.iter().find(|named| named["name"] == "default")?["template"].as_str())
}

fn failure(error: minijinja::Error) -> Error {
    Error::Template(error.to_string())
}

/// Templates are written for Python's Jinja, where values have Python's methods. These are the ones in common use.
fn python_method(state: &mut State, value: &Value, method: &str, args: &[Value]) -> Result<Value, minijinja::Error> {
    match (value.as_str(), method) {
        (Some(text), "strip" | "lstrip" | "rstrip") => {
            let (set,): (Option<&str>,) = from_args(args)?;
            let is_stripped = |c: char| set.map_or(c.is_whitespace(), |set| set.contains(c));
            let text = if method == "rstrip" { text } else { text.trim_start_matches(is_stripped) };
            Ok(if method == "lstrip" { text } else { text.trim_end_matches(is_stripped) }.into())
        }
        (Some(text), "startswith") => from_args(args).map(|(start,): (&str,)| text.starts_with(start).into()),
        (Some(text), "endswith") => from_args(args).map(|(end,): (&str,)| text.ends_with(end).into()),
        (Some(_), "split" | "replace" | "lower" | "upper" | "title" | "capitalize") | (None, "items") => {
            state.apply_filter(method, &[std::slice::from_ref(value), args].concat())
        }
        (None, "get") => {
            let (key, default): (&Value, Option<Value>) = from_args(args)?;
            let found = value.get_item(key)?;
            Ok(if found.is_undefined() { default.unwrap_or(Value::from(())) } else { found })
        }
        _ => Err(ErrorKind::UnknownMethod.into()),
    }
}
