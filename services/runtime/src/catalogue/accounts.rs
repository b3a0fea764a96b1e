//! Users' accounts at the tool servers that have `oauth.perUser`. They are sealed with the catalogue's keys.

use std::collections::BTreeMap;

use bytes::Bytes;
use cogwheel_oauth::Tokens;
use cogwheel_resources::{Kind, Spec, ToolServerSpec};
use cogwheel_store::{Owner, ResourceKey, StoredAccount};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use uuid::Uuid;

use super::{Catalogue, Revision, key};
use crate::error::{Error, Result};
use crate::stored::derived_id;

const RESEALED_AT_ONCE: u32 = 200;

/// A tool server that each user signs in to.
#[derive(Clone)]
pub(crate) struct PersonalServer {
    pub(crate) name: String,
    /// An account that was made for another is not used, so editing a ToolServer cannot send tokens elsewhere.
    pub(crate) target: Uuid,
    pub(crate) oauth: cogwheel_oauth::Server,
}

/// One that has tokens.
pub(crate) struct Account {
    pub(crate) stored: StoredAccount,
    pub(crate) tokens: Tokens,
}

/// What something sealed belongs to. It opens for nothing else, so a row that is copied to another user is worthless.
pub(crate) enum Place<'a> {
    Account { owner: &'a Owner, target: Uuid },
    Consent(Uuid),
}

impl Place<'_> {
    fn of(account: &StoredAccount) -> Place<'_> {
        Place::Account { owner: &account.owner, target: account.target }
    }

    fn key(&self) -> ResourceKey {
        let (kind, name) = match self {
            Self::Account { owner, target } => {
                ("Account", json!([owner.namespace, owner.identity, owner.end_user, target]).to_string())
            }
            Self::Consent(id) => ("Consent", id.to_string()),
        };
        ResourceKey { namespace: String::new(), kind: kind.into(), name }
    }
}

impl Revision {
    /// By name. `None` if the namespace has no such server.
    pub(super) fn personal_targets(&self, namespace: &str) -> Option<&BTreeMap<String, Uuid>> {
        let find_all = || {
            let mut all: BTreeMap<String, BTreeMap<String, Uuid>> = BTreeMap::new();
            for server in self.entries.keys().filter(|key| key.kind == Kind::ToolServer.as_str()) {
                if let Some((_, target)) = self.personal_spec(&server.namespace, &server.name) {
                    all.entry(server.namespace.clone()).or_default().insert(server.name.clone(), target);
                }
            }
            all
        };
        self.personal.get_or_init(find_all).get(namespace)
    }

    /// The spec and the target of a server that each user signs in to.
    pub(super) fn personal_spec(&self, namespace: &str, name: &str) -> Option<(&ToolServerSpec, Uuid)> {
        let Spec::ToolServer(spec) = self.entries.get(&key(namespace, Kind::ToolServer, name))?.spec()? else {
            return None;
        };
        let (url, oauth) = spec.per_user()?;
        // With the issuer, so that no renewal takes a new issuer's secret to the one before.
        Some((spec, derived_id(&json!(["target", name, url, oauth.client_id, oauth.issuer]).to_string())))
    }
}

impl Catalogue {
    /// With a `url`, only while the server has that address.
    pub(crate) async fn personal_server(
        &self,
        namespace: &str,
        name: &str,
        url: Option<&str>,
    ) -> Result<PersonalServer> {
        let seek = |revision: &Revision| {
            let (spec, target) = revision.personal_spec(namespace, name)?;
            let (url, settings) = spec.per_user().filter(|(own, _)| url.is_none_or(|url| url == *own))?;
            let (ca_bundle, reach) = (spec.ca_bundle.as_deref(), &self.host.tuning.reach);
            let oauth = cogwheel_oauth::Server::new(namespace, url, settings, ca_bundle, reach)?;
            Some(PersonalServer { name: name.into(), target, oauth })
        };
        let changed = || {
            let detail =
                format!("The ToolServer {name} has been changed or deleted meanwhile. Send the message again.");
            Error::refused(409, "tool_server_changed", detail)
        };
        self.find(|revision| seek(revision).ok_or_else(changed)).await
    }

    pub(crate) async fn account(&self, owner: &Owner, server: &PersonalServer) -> Result<Option<Account>> {
        let stored = self.host.store.account(owner, &server.name).await?;
        Ok(stored.filter(|stored| stored.target == server.target).and_then(|stored| self.open_account(stored)))
    }

    pub(crate) fn open_account(&self, stored: StoredAccount) -> Option<Account> {
        Some(Account { tokens: self.unseal(&Place::of(&stored), stored.sealed.as_ref()?)?, stored })
    }

    pub(crate) fn seal(&self, place: &Place<'_>, value: &impl Serialize) -> Result<Bytes> {
        let sealed = serde_json::to_string(value).ok().and_then(|json| self.sealer.seal(&place.key(), &json));
        sealed.ok_or_else(|| Error::refused(500, "internal", "The sign-in could not be sealed."))
    }

    pub(crate) fn unseal<T: DeserializeOwned>(&self, place: &Place<'_>, sealed: &[u8]) -> Option<T> {
        serde_json::from_str(&self.sealer.open(&place.key(), sealed)?.json).ok()
    }

    /// Moves what an older key sealed to the first key.
    pub(crate) async fn reseal_accounts(&self) -> Result<()> {
        let mut after = Uuid::nil();
        while self.sealer.has_older_keys() {
            let page = self.host.store.all_accounts(after, RESEALED_AT_ONCE).await?;
            let Some(last) = page.last() else { break };
            after = last.id;
            for account in &page {
                let key = Place::of(account).key();
                if let Some(old) = &account.sealed
                    && let Some(opened) = self.sealer.open(&key, old).filter(|opened| !opened.by_first_key)
                    && let Some(new) = self.sealer.seal(&key, &opened.json)
                {
                    self.host.store.reseal_account(account.id, old.clone(), new).await?;
                }
            }
        }
        Ok(())
    }
}
