//! How the proxy gets access tokens for a tool server: OAuth's client credentials grant.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::invalid::{Field, Invalid};
use crate::{SecretValue, check};

const MAX_VALUE_BYTES: usize = 4096;

/// It has no `Debug`, because an address may hold a password.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OAuth {
    /// The authorization server's token endpoint.
    pub token_url: String,
    pub client_id: String,
    pub client_secret: SecretValue,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub scopes: Vec<String>,
    /// The `resource` parameter. By default it is `url` without its query. If empty, none is sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// The `audience` parameter, for servers that want one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
}

impl OAuth {
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        let field = Field::spec("oauth");
        check::url(&field.key("tokenUrl"), &self.token_url)?;
        let texts = [
            ("clientId", Some(self.client_id.as_str())),
            ("clientSecret", self.client_secret.expose()),
            ("resource", self.resource.as_deref().filter(|resource| !resource.is_empty())),
            ("audience", self.audience.as_deref()),
        ];
        for (key, text) in texts.into_iter().filter_map(|(key, text)| Some((key, text?))) {
            check::line(&field.key(key), text, MAX_VALUE_BYTES)?;
            check::not_hidden(&field.key(key), text)?;
        }
        let mut scopes = self.scopes.iter().enumerate();
        scopes.try_for_each(|(index, scope)| check::line(&field.key("scopes").index(index), scope, MAX_VALUE_BYTES))
    }
}
