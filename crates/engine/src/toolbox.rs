//! The tools that an agent can call, under names that every provider accepts.

use std::sync::Arc;

use cogwheel_chat::ToolSpec;
use cogwheel_proto::journal::Target;
use serde_json::Value;

use crate::text::{excerpt, prefix};

const MAX_NAME_BYTES: usize = 64;
const MAX_REPORTED_FAULTS: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub denied: bool,
    /// It may be sent again when its outcome is unknown.
    pub safe_to_repeat: bool,
    /// It may run beside other such steps of a plan.
    pub read_only: bool,
}

/// A tool's name, description and schema, ready to check arguments.
#[derive(Debug)]
pub struct Signature {
    pub spec: ToolSpec,
    validator: jsonschema::Validator,
}

#[derive(Debug, thiserror::Error)]
#[error("its input schema cannot be used: {0}")]
pub struct UnusableSchema(String);

impl Signature {
    pub fn new(spec: ToolSpec) -> Result<Self, UnusableSchema> {
        if !spec.input_schema.is_object() || !numbers_fit(&spec.input_schema) {
            return Err(UnusableSchema("it must be an object, with numbers of ordinary size".into()));
        }
        let validator = jsonschema::validator_for(&spec.input_schema);
        let validator = validator.map_err(|error| UnusableSchema(excerpt(&error.to_string(), 300).into_owned()))?;
        Ok(Self { spec, validator })
    }

    /// Says what is wrong with `args`, in words that let a model repair them.
    pub(crate) fn check(&self, args: &Value) -> Result<(), String> {
        if !numbers_fit(args) {
            return Err("The arguments hold a number that is out of range.".into());
        }
        let faults: Vec<_> = (self.validator.iter_errors(args).take(MAX_REPORTED_FAULTS))
            .map(|error| match (error.instance_path().to_string(), error.to_string()) {
                (path, fault) if path.is_empty() => excerpt(&fault, 300).into_owned(),
                (path, fault) => format!("{}: {}", excerpt(&path, 100), excerpt(&fault, 300)),
            })
            .collect();
        match faults.as_slice() {
            [] => Ok(()),
            _ => Err(format!("The arguments do not fit the schema of {}: {}.", self.spec.name, faults.join("; "))),
        }
    }
}

/// The validator compares numbers as floats, and cannot take one that overflows.
fn numbers_fit(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64().is_some(),
        Value::Array(items) => items.iter().all(numbers_fit),
        Value::Object(fields) => fields.values().all(numbers_fit),
        _ => true,
    }
}

/// A tool of an MCP server.
#[derive(Debug)]
pub struct Tool {
    pub signature: Signature,
    pub target: Target,
    pub policy: Policy,
}

impl Tool {
    pub fn new(
        target: Target,
        description: String,
        input_schema: Value,
        policy: Policy,
    ) -> Result<Self, UnusableSchema> {
        let spec = ToolSpec { name: name_for_models(&target), description, input_schema };
        Ok(Self { signature: Signature::new(spec)?, target, policy })
    }

    pub fn name(&self) -> &str {
        &self.signature.spec.name
    }
}

/// `server__tool`. A name that a provider would refuse is mended, and ends in a digest so that it stays unique.
fn name_for_models(target: &Target) -> String {
    let name = format!("{}__{}", target.server, target.tool);
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if name.len() <= MAX_NAME_BYTES && name.chars().all(allowed) {
        return name;
    }
    // FNV-1a: stored histories hold these names, so the digest must never change between releases.
    let digest = name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let mended: String = name.chars().map(|c| if allowed(c) { c } else { '_' }).collect();
    format!("{}_{digest:08x}", prefix(&mended, MAX_NAME_BYTES - 9))
}

/// A tool server of the agent whose tools are not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingServer {
    pub name: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default)]
pub struct Toolbox {
    pub tools: Vec<Arc<Tool>>,
    pub missing: Vec<MissingServer>,
}

impl Toolbox {
    /// By the name that models see, or by `server__tool` as it was before mending.
    pub fn get(&self, name: &str) -> Option<&Tool> {
        let original = name.split_once("__");
        let matches = |tool: &&Tool| tool.name() == name || original == Some((&tool.target.server, &tool.target.tool));
        self.tools.iter().map(AsRef::as_ref).find(matches)
    }

    /// What a model is offered.
    pub(crate) fn offered(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.iter().filter(|tool| !tool.policy.denied).map(|tool| &tool.signature.spec)
    }
}
