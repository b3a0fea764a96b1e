//! A ToolServer: an MCP server, and the policy for its tools.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::invalid::{Field, Invalid};
use crate::{SecretValue, check, glob_matches, redact};

const DEFAULT_TIMEOUT_SECONDS: u32 = 300;

/// Exactly one of `url`, `command`, `image` and `builtin` is set.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ToolServerSpec {
    /// The address of an MCP server that speaks HTTP.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// A program and its arguments, which the proxy starts and speaks to over stdio.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub command: Option<Vec<String>>,
    /// A container image for the operator to run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// One of Cogwheel's own tool servers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builtin: Option<Builtin>,
    /// Arguments for `builtin` or `image`, or further ones for `command`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub args: Vec<String>,
    /// Sent with every request to `url`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, SecretValue>,
    /// The environment of a server that Cogwheel starts.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, SecretValue>,
    /// Certificates to trust besides the system's, as PEM text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<String>,
    /// Offer the tools to MCP clients too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub expose: bool,
    /// Policy by tool. The first rule that matches decides.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024))]
    pub tools: Vec<ToolRule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Builtin {
    Sql,
    Workspace,
    Browser,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ToolRule {
    /// The server's own name for a tool, or a pattern with `*` and `?`.
    pub name: String,
    /// Who must agree to a call. Default `allow`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// Whether a call of unknown outcome may be sent again. Default `never`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
    /// The longest that a call may take. Default 300.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    #[default]
    Allow,
    Ask,
    Admin,
    Review,
    Deny,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Retry {
    #[default]
    Never,
    Safe,
}

/// What holds for one tool, with the defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ToolPolicy {
    pub approval: Approval,
    pub retry: Retry,
    pub timeout: Duration,
}

/// Where a tool server is. It has no `Debug`, because an address or an argument may hold a password.
#[derive(Clone, PartialEq, Eq)]
pub enum ToolSource<'a> {
    Url(&'a str),
    /// `args` is the rest of `command`, followed by the spec's `args`.
    Command {
        program: &'a str,
        args: Vec<&'a str>,
    },
    Image {
        image: &'a str,
        args: &'a [String],
    },
    Builtin {
        builtin: Builtin,
        args: &'a [String],
    },
}

impl Builtin {
    /// Its name in a spec, which is also its name under `cogwheel tools`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sql => "sql",
            Self::Workspace => "workspace",
            Self::Browser => "browser",
        }
    }
}

impl ToolServerSpec {
    /// Where the server is. This cannot fail for a spec that was validated.
    pub fn source(&self) -> Result<ToolSource<'_>, Invalid> {
        let spec = Field::root().key("spec");
        match (&self.url, self.command.as_deref(), &self.image, self.builtin) {
            (Some(url), None, None, None) => Ok(ToolSource::Url(url)),
            (None, Some([program, rest @ ..]), None, None) => {
                Ok(ToolSource::Command { program, args: rest.iter().chain(&self.args).map(String::as_str).collect() })
            }
            (None, Some([]), None, None) => {
                Err(spec.key("command").invalid("is empty; write [program, argument, ...]"))
            }
            (None, None, Some(image), None) => Ok(ToolSource::Image { image, args: &self.args }),
            (None, None, None, Some(builtin)) => Ok(ToolSource::Builtin { builtin, args: &self.args }),
            _ => Err(spec.invalid("needs exactly one of `url`, `command`, `image` and `builtin`")),
        }
    }

    /// Whether using this server starts a process, and so gives its author the run of the proxy's host.
    pub fn needs_host_access(&self) -> bool {
        self.command.is_some() || self.builtin.is_some()
    }

    /// The policy for a tool, by the server's own name for it.
    pub fn policy_for(&self, tool: &str) -> ToolPolicy {
        let rule = self.tools.iter().find(|rule| glob_matches(&rule.name, tool));
        let timeout_seconds = rule.and_then(|rule| rule.timeout_seconds).unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        ToolPolicy {
            approval: rule.and_then(|rule| rule.approval).unwrap_or_default(),
            retry: rule.and_then(|rule| rule.retry).unwrap_or_default(),
            timeout: Duration::from_secs(timeout_seconds.into()),
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        match self.source()? {
            ToolSource::Url(url) => self.validate_remote(url)?,
            ToolSource::Command { program, .. } => {
                check::line(&Field::spec("command").index(0), program, 4096)?;
                self.validate_started()?;
            }
            ToolSource::Builtin { builtin: Builtin::Sql, .. } => self.validate_started()?,
            ToolSource::Builtin { builtin, .. } => {
                return Err(Field::spec("builtin").unsupported(&format!("`{}`", builtin.as_str()), "only `sql` is"));
            }
            ToolSource::Image { .. } => {
                return Err(Field::spec("image").unsupported("an image", "run it yourself, and give its `url`"));
            }
        }
        self.validate_rules()
    }

    fn validate_remote(&self, url: &str) -> Result<(), Invalid> {
        let reason = "has no use with `url`, because Cogwheel does not start that server; remove it";
        Field::spec("args").require(self.args.is_empty(), reason)?;
        Field::spec("env").require(self.env.is_empty(), reason)?;
        check::url(&Field::spec("url"), url)?;
        check::headers(&self.headers)?;
        check::ca_bundle(self.ca_bundle.as_deref())
    }

    fn validate_started(&self) -> Result<(), Invalid> {
        Field::spec("headers").require(self.headers.is_empty(), "needs `url`; pass a secret to a program in `env`")?;
        Field::spec("caBundle").require(self.ca_bundle.is_none(), "needs `url`; remove it")?;
        for (key, words) in [("command", self.command.as_deref().unwrap_or_default()), ("args", &self.args)] {
            for (index, word) in words.iter().enumerate() {
                check::process_text(&Field::spec(key).index(index), word)?;
            }
        }
        check::env(&self.env)
    }

    fn validate_rules(&self) -> Result<(), Invalid> {
        for (index, rule) in self.tools.iter().enumerate() {
            let field = Field::spec("tools").index(index);
            check::line(&field.key("name"), &rule.name, 256)?;
            // Taken literally, such a pattern would match nothing, and a tool meant to be denied would be allowed.
            let reason = "only `*` and `?` work in a pattern; write one rule for each alternative";
            field.key("name").require(!rule.name.contains(['[', '{', '|', ',']), reason)?;
            let is_repeat = self.tools.iter().take(index).any(|earlier| earlier.name == rule.name);
            field.key("name").require(!is_repeat, "has an earlier rule, and only the first counts; merge the two")?;
            if let Some(Approval::Ask | Approval::Admin | Approval::Review) = rule.approval {
                return Err(field.key("approval").unsupported("waiting for an approval", "use `allow` or `deny`"));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for ToolServerSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ToolServerSpec {}", serde_json::json!(redact::tool_server(self)))
    }
}
