//! The file in which editors and desktop apps list their MCP servers, as ToolServers.
//!
//! Each app adds settings of its own, so unknown ones are passed over, unless that would change what a server may do.

mod comments;
mod variables;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use self::comments::without_comments;
pub(crate) use self::variables::Variables;
use crate::invalid::{Field, Invalid, excerpt};
use crate::tree::{Content, Node};
use crate::{Approval, Resource, SecretValue, Spec, ToolRule, ToolServerSpec, check, shape};

/// The annotation of an imported ToolServer. Its value is the name that the file gave it.
pub const IMPORTED_AS: &str = "cogwheel.dev/imported-as";

const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];
const DENY_KEYS: [&str; 2] = ["disabledTools", "excludeTools"];
const OTHER_KEYS: [&str; 8] = ["command", "args", "env", "cwd", "headers", "disabled", "enabled", "includeTools"];
const UNSUPPORTED: [(&str, &str); 3] = [
    ("envFile", "is not read; export those variables, and name them in `env` as ${NAME}"),
    ("headersHelper", "is not run; give the headers in `headers`"),
    ("oauth", "is not imported; write a ToolServer with `oauth`, or mark this entry `\"disabled\": true`"),
];

/// One server of the file.
pub(crate) struct Entry<'a> {
    name: &'a str,
    /// From 1.
    position: usize,
    field: Field,
    pub(crate) node: &'a Node,
}

/// The entries of a document, or nothing if it is not such a file.
pub(crate) fn entries(document: &Node) -> Option<Result<Vec<Entry<'_>>, Invalid>> {
    if document.get("apiVersion").is_some() {
        return None;
    }
    // The second is VS Code's mcp.json, and the third its settings.json.
    let paths: [&[&str]; 3] = [&["mcpServers"], &["servers"], &["mcp", "servers"]];
    let mut lists = paths.into_iter().filter_map(|path| {
        path.iter().try_fold((document, Field::root()), |(node, field), key| Some((node.get(key)?, field.key(key))))
    });
    let Some((list, field)) = lists.next() else { return misspelt_list(document).map(Err) };
    if let Some((_, second)) = lists.next() {
        return Some(Err(second.invalid(format!("stands beside `{field}`; merge the two"))));
    }
    let Content::Map(entries) = &list.content else {
        return Some(Err(field.invalid("must be a mapping from names to servers")));
    };
    let entries = entries.iter().zip(1..);
    Some(Ok(entries.map(|((name, node), position)| Entry { name, position, field: field.key(name), node }).collect()))
}

/// Or the file would be taken for a resource, and its author be told of `apiVersion`.
fn misspelt_list(document: &Node) -> Option<Invalid> {
    let Content::Map(entries) = &document.content else { return None };
    let (key, _) = entries.iter().find(|(key, _)| key.replace(['_', '-'], "").eq_ignore_ascii_case("mcpServers"))?;
    Some(shape::unknown_field(key, &["mcpServers"], &Field::root()))
}

impl Entry<'_> {
    /// Its ToolServer, unless it is switched off.
    pub(crate) fn import(&self, variables: &Variables<'_>) -> Result<Option<Resource>, Invalid> {
        if self.read("disabled")? == Some(true) || self.read("enabled")? == Some(false) {
            return Ok(None);
        }
        self.check_keys()?;
        let url_key = URL_KEYS.into_iter().find(|key| self.get(key).is_some());
        let mut spec = ToolServerSpec { tools: self.rules()?, ..ToolServerSpec::default() };
        match (self.text("command", variables)?, url_key) {
            (Some(command), None) => {
                spec.command = Some(self.command_line(command, variables)?);
                spec.env = self.secrets("env", variables)?;
            }
            (None, Some(key)) => {
                spec.url = self.text(key, variables)?.map(|url| url.trim().to_owned());
                spec.headers = self.secrets("headers", variables)?;
            }
            _ => return Err(self.field.invalid("needs either `command` or `url`")),
        }
        let mut resource = Resource::new(self.valid_name(), Spec::ToolServer(spec));
        resource.metadata.annotations.insert(IMPORTED_AS.to_owned(), self.name.to_owned());
        resource.validate().map_err(|invalid| invalid.moved_from_spec_to(&self.field))?;
        Ok(Some(resource))
    }

    fn check_keys(&self) -> Result<(), Invalid> {
        let Content::Map(entries) = &self.node.content else {
            return Err(self.field.invalid("must be a mapping with `command` or `url`"));
        };
        let known = [&URL_KEYS[..], &DENY_KEYS, &OTHER_KEYS].concat();
        for (key, _) in entries.iter().filter(|(key, _)| !known.contains(&key.as_str())) {
            if let Some((_, reason)) = UNSUPPORTED.iter().find(|(unsupported, _)| unsupported == key) {
                return Err(self.field.key(key).invalid(*reason));
            }
            if known.iter().any(|known| strsim::damerau_levenshtein(&known.to_lowercase(), &key.to_lowercase()) <= 1) {
                return Err(shape::unknown_field(key, &known, &self.field));
            }
        }
        // Which of the HTTP transports a server speaks is found out on connecting.
        match self.get("type").and_then(Node::as_text).map(str::to_lowercase) {
            Some(kind) if ["ws", "websocket", "sdk"].contains(&kind.as_str()) => {
                Err(self.field.key("type").unsupported(&format!("`{}`", excerpt(&kind)), "use stdio, http or sse"))
            }
            _ => Ok(()),
        }
    }

    fn command_line(&self, command: String, variables: &Variables<'_>) -> Result<Vec<String>, Invalid> {
        let args: Vec<String> = self.read("args")?.unwrap_or_default();
        // Some apps take a whole line. A path, though, may have spaces of its own.
        let is_line = command.split_once(' ').is_some_and(|(program, _)| !program.contains(['/', '\\']));
        let reason = "holds quotes; give the program alone, and its arguments in `args`";
        self.field.key("command").require(!is_line || !command.contains(['"', '\'']), reason)?;
        let mut words = if is_line { command.split_whitespace().map(str::to_owned).collect() } else { vec![command] };
        for (index, arg) in args.iter().enumerate() {
            words.push(variables.expand(&self.field.key("args").index(index), arg)?);
        }
        if let Some(folder) = self.text("cwd", variables)? {
            // The folder and the words are the script's arguments, so the shell does not interpret them.
            words.splice(..0, ["sh", "-c", r#"cd -- "$1" && shift && exec "$@""#, "sh", &folder].map(str::to_owned));
        }
        Ok(words)
    }

    fn secrets(&self, key: &str, variables: &Variables<'_>) -> Result<BTreeMap<String, SecretValue>, Invalid> {
        let values: BTreeMap<String, String> = self.read(key)?.unwrap_or_default();
        let field = self.field.key(key);
        values.iter().map(|(name, text)| Ok((name.clone(), variables.expand(&field.key(name), text)?.into()))).collect()
    }

    /// A tool that the user has switched off in an editor stays off here.
    fn rules(&self) -> Result<Vec<ToolRule>, Invalid> {
        let mut wanted = Vec::new();
        for key in DENY_KEYS {
            let denied: Vec<String> = self.read(key)?.unwrap_or_default();
            wanted.extend(denied.into_iter().map(|name| (name, Approval::Deny)));
        }
        if let Some(allowed) = self.read::<Vec<String>>("includeTools")? {
            wanted.extend(allowed.into_iter().map(|name| (name, Approval::Allow)));
            wanted.push(("*".to_owned(), Approval::Deny));
        }
        let mut named = BTreeSet::new();
        wanted.retain(|(name, _)| named.insert(name.clone()));
        let rule = |(name, approval)| ToolRule { name, approval: Some(approval), ..ToolRule::default() };
        Ok(wanted.into_iter().map(rule).collect())
    }

    fn valid_name(&self) -> String {
        let mut name = check::nearest_name(self.name);
        name.truncate(check::MAX_NAME_BYTES);
        match name.trim_end_matches('-') {
            "" => format!("server-{}", self.position),
            "agent" => "agent-server".to_owned(),
            name => name.to_owned(),
        }
    }

    fn get(&self, key: &str) -> Option<&Node> {
        self.node.get(key).filter(|node| !node.is_null())
    }

    fn read<T: schemars::JsonSchema + serde::de::DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Invalid> {
        self.get(key).map(|node| shape::read(node, &self.field.key(key))).transpose()
    }

    fn text(&self, key: &str, variables: &Variables<'_>) -> Result<Option<String>, Invalid> {
        self.read::<String>(key)?.map(|text| variables.expand(&self.field.key(key), &text)).transpose()
    }
}
