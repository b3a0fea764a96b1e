//! The tool servers that this proxy knows. It keeps them while no runtime is up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use cogwheel_proto::SIGN_IN_TOOL;
use cogwheel_proto::v1::{self, CallStatus, Dispatch, ToolServerEntry};
use cogwheel_resources::{ToolRules, ToolServerSpec};
use cogwheel_server::trace::{Span, mcp, names};
use cogwheel_server::{Budget, Hold, Reach, Runtimes};
use parking_lot::{Mutex, RwLock};
use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest, JsonObject, RequestMetaObject, ServerResult};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::account::{self, Account};
use crate::executor::{Asker, Outcome, Permission, Tools, time_out};
use crate::metrics::{CallMeter, Origin};
use crate::upstream::{Failure, Listed, Offer, Programs, Relay, Surroundings, Target, Upstream, Wait};
use crate::{elicitation, meta, render, rules};

/// Time to renew a token, to connect and to list.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(120);
/// Ours, and those that rmcp adds.
const USUAL_META_KEYS: usize = 12;

/// Servers by namespace, and then by name.
type Servers = BTreeMap<String, BTreeMap<String, Arc<Server>>>;

pub(crate) struct Catalogue {
    /// Absent until a runtime has sent one.
    servers: RwLock<Option<Servers>>,
    programs: Programs,
    reach: Reach,
    max_tool_time: Duration,
    surroundings: Surroundings,
    /// By namespace.
    listed: Mutex<BTreeMap<String, Listed>>,
    replies: Budget,
    /// They have the users' tokens.
    runtimes: Runtimes,
}

/// One revision of a ToolServer. A running call holds it, and so outlasts a change or a deletion.
pub(crate) struct Server {
    entry: ToolServerEntry,
    spec: ToolServerSpec,
    /// The error is an offer of nothing, which says why this proxy cannot use the spec.
    upstream: Result<Arc<Upstream>, Arc<Offer>>,
}

/// Whom a call is for. The tool server gets it in `_meta`.
#[derive(Clone, Copy)]
pub(crate) struct Provenance<'a> {
    pub(crate) call_id: &'a str,
    /// Absent in an MCP client's own call.
    pub(crate) thread: Option<&'a str>,
    /// Whose token it is. `user` is only unique within that.
    pub(crate) identity: &'a str,
    /// Absent if an app named none.
    pub(crate) user: Option<&'a str>,
    pub(crate) approved_by: Option<&'a str>,
    pub(crate) context: Option<&'a serde_json::Value>,
}

impl Catalogue {
    pub(crate) fn new(
        programs: Programs,
        reach: Reach,
        max_tool_time: Duration,
        replies: Budget,
        runtimes: Runtimes,
    ) -> Self {
        Self {
            servers: RwLock::new(None),
            programs,
            reach,
            max_tool_time,
            surroundings: Surroundings::default(),
            listed: Mutex::default(),
            replies,
            runtimes,
        }
    }

    /// Takes effect at once, so a dispatch that follows the catalogue on its stream meets the new policy.
    pub(crate) fn replace(&self, catalogue: &v1::Catalogue) {
        // An older runtime names none.
        if !catalogue.databases.is_empty() {
            self.reach.set_databases(catalogue.databases.clone());
        }
        let mut next = Servers::new();
        for entry in &catalogue.servers {
            let server = match self.server(&entry.namespace, &entry.name) {
                Some(known) if known.entry == *entry => known,
                known => Arc::new(self.revise(entry, known.as_deref())),
            };
            next.entry(entry.namespace.clone()).or_default().insert(entry.name.clone(), server);
        }
        self.listed.lock().retain(|namespace, _| next.contains_key(namespace));
        *self.servers.write() = Some(next);
        self.surroundings.changes.send_replace(());
    }

    fn revise(&self, entry: &ToolServerEntry, earlier: Option<&Server>) -> Server {
        let span = tracing::warn_span!(parent: None, "tool_server", namespace = entry.namespace, name = entry.name);
        // A setting that we cannot read may be a restriction, so it is not skipped. serde's text may quote a secret.
        let spec = serde_json::from_str::<ToolServerSpec>(&entry.spec_json)
            .map_err(|_| "it has a setting that this proxy does not know; upgrade the proxy".to_owned());
        let reach = self.reach.within(&entry.namespace);
        let target = spec.as_ref().map_err(String::clone).and_then(|spec| Target::of(spec, &self.programs, reach));
        let upstream = match (target, earlier.and_then(|server| server.upstream.as_ref().ok())) {
            (Ok(target), Some(upstream)) if *upstream.target() == target => Ok(upstream.clone()),
            (Ok(target), _) => {
                let listed = self.listed.lock().entry(entry.namespace.clone()).or_default().clone();
                let surroundings =
                    Surroundings { hold: self.replies.hold(&entry.namespace), listed, ..self.surroundings.clone() };
                Ok(Arc::new(Upstream::start(target, &surroundings, span)))
            }
            (Err(error), _) => {
                tracing::warn!(parent: &span, "the tool server cannot be used: {error}");
                Err(Arc::new(Offer { error: Some(error), ..Offer::default() }))
            }
        };
        Server { entry: entry.clone(), spec: spec.unwrap_or_default(), upstream }
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.servers.read().is_some()
    }

    pub(crate) async fn loaded(&self) {
        let _ = self.changes().wait_for(|()| self.is_loaded()).await;
    }

    /// Marked whenever a server, or what it offers, changes.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.surroundings.changes.subscribe()
    }

    pub(crate) fn server(&self, namespace: &str, name: &str) -> Option<Arc<Server>> {
        self.servers.read().as_ref()?.get(namespace)?.get(name).cloned()
    }

    pub(crate) fn servers_in(&self, namespace: &str) -> Vec<Arc<Server>> {
        let servers = self.servers.read();
        servers.iter().filter_map(|servers| servers.get(namespace)).flat_map(BTreeMap::values).cloned().collect()
    }

    pub(crate) fn servers(&self) -> Vec<Arc<Server>> {
        self.servers.read().iter().flat_map(BTreeMap::values).flat_map(BTreeMap::values).cloned().collect()
    }

    pub(crate) fn limited(&self, timeout: Duration) -> Duration {
        timeout.min(self.max_tool_time)
    }

    /// The user's account, if the server takes one and they have it, and what the server offers them.
    async fn open(
        &self,
        server: &Server,
        call: &Dispatch,
        wait: Wait,
    ) -> Result<(Option<Account<'_>>, Arc<Offer>), Box<Outcome>> {
        let failed =
            |failure, account: Option<&Account<'_>>| Box::new(account::outcome(&failure, server.name(), account));
        // The futures of an account are large, so they are boxed: other calls need no room for them.
        let account = match (server.spec.per_user(), &server.upstream) {
            (Some((url, _)), Ok(upstream)) => Box::pin(Account::of(call, url, upstream, &self.runtimes)).await,
            _ => Ok(None),
        };
        let account = account.map_err(|failure| failed(failure, None))?;
        let offer = match (&account, &server.upstream) {
            (Some(account), _) => {
                Box::pin(wait.ride_out(|| account.offer())).await.map_err(|failure| failed(failure, Some(account)))?
            }
            (None, Ok(upstream)) => upstream.offer_after(wait).await,
            (None, Err(nothing)) => nothing.clone(),
        };
        match &offer.challenge {
            Some(challenge) => Err(failed(Failure::Challenged(challenge.clone()), None)),
            None => Ok((account, offer)),
        }
    }

    /// Ends every session and child that no call is using.
    pub(crate) async fn close(&self) {
        self.servers.write().take();
        self.surroundings.tasks.close();
        self.surroundings.tasks.wait().await;
    }
}

impl Server {
    pub(crate) fn namespace(&self) -> &str {
        &self.entry.namespace
    }

    pub(crate) fn name(&self) -> &str {
        &self.entry.name
    }

    pub(crate) fn revision(&self) -> i64 {
        self.entry.revision
    }

    pub(crate) fn is_exposed(&self) -> bool {
        self.spec.expose
    }

    /// Whether MCP clients may see the tool, and make some call of it. Nobody could approve their calls.
    pub(crate) fn exposes(&self, tool: &str) -> bool {
        self.spec.expose && self.longest_permitted(tool, false).is_some()
    }

    pub(crate) fn rules(&self, tool: &str) -> ToolRules {
        self.spec.rules_for(tool)
    }

    /// The time-out of the slowest call of the tool that its rules could allow.
    pub(crate) fn longest_permitted(&self, tool: &str, is_approved: bool) -> Option<Duration> {
        let is_only_ours = self.offer().is_some_and(|offer| offer.forget_tool.as_deref() == Some(tool));
        let rules = self.rules(tool);
        let permitted = rules.policies().filter(|policy| !is_only_ours && rules::permits(*policy, is_approved));
        permitted.map(|policy| policy.timeout).max()
    }

    /// An anonymous server was never told whose its data is.
    pub(crate) fn forget_tool<'a>(&self, offer: &'a Offer) -> Option<&'a str> {
        offer.forget_tool.as_deref().filter(|_| !self.spec.anonymous)
    }

    pub(crate) fn offer(&self) -> Option<Arc<Offer>> {
        self.upstream.as_ref().map_or_else(|nothing| Some(nothing.clone()), |upstream| upstream.offer())
    }

    pub(crate) async fn first_offer(&self) -> Arc<Offer> {
        match &self.upstream {
            Ok(upstream) => upstream.first_offer().await,
            Err(nothing) => nothing.clone(),
        }
    }

    async fn call(
        &self,
        account: Option<&Account<'_>>,
        params: CallToolRequestParams,
        provenance: Provenance<'_>,
        relay: Arc<Relay>,
        wait: Wait,
    ) -> Result<ServerResult, Failure> {
        let span = mcp::calling(mcp::CALL_TOOL, Some(&*params.name));
        span.set(names::TOOL_SERVER, self.name()).set(names::TOOL_CALL, provenance.call_id);
        let request = || {
            let mut request = CallToolRequest::new(params.clone());
            request.extensions.insert(relay.clone());
            request.extensions.insert(self.meta(provenance));
            ClientRequest::CallToolRequest(request)
        };
        let calling = span.scope(async {
            match account {
                Some(account) => Box::pin(account.request(request, wait)).await,
                None => self.upstream()?.request(request, wait).await,
            }
        });
        let reply = calling.await;
        match &reply {
            Ok(ServerResult::CallToolResult(result)) if result.is_error == Some(true) => span.fail(mcp::TOOL_ERROR),
            Ok(_) => {}
            Err(Failure::Answered(error)) => span.fail(error.code.0),
            Err(_) => span.fail("no_answer"),
        }
        reply
    }

    pub(crate) fn upstream(&self) -> Result<&Arc<Upstream>, Failure> {
        self.upstream.as_ref().map_err(|offer| Failure::NotRun(offer.error.clone().unwrap_or_default()))
    }

    /// What we add to each request.
    pub(crate) fn meta(&self, provenance: Provenance<'_>) -> RequestMetaObject {
        let mut meta = RequestMetaObject::from(JsonObject::with_capacity(USUAL_META_KEYS));
        let is_told = !self.spec.anonymous;
        for (key, value) in [
            ("cogwheel.dev/call-id", Some(provenance.call_id)),
            ("cogwheel.dev/thread", provenance.thread.filter(|_| is_told)),
            ("cogwheel.dev/identity", is_told.then_some(provenance.identity)),
            ("cogwheel.dev/user", provenance.user.filter(|_| is_told)),
            ("cogwheel.dev/approved-by", provenance.approved_by.map(|name| if is_told { name } else { "anonymous" })),
            ("cogwheel.dev/namespace", is_told.then_some(self.namespace())),
        ] {
            if let Some(value) = value {
                meta.insert(key.to_owned(), value.into());
            }
        }
        if let Some(context) = provenance.context.filter(|_| is_told) {
            meta.insert("cogwheel.dev/context".to_owned(), context.clone());
        }
        for (key, value) in Span::current().fields() {
            meta.insert(key.to_owned(), value.into());
        }
        meta
    }
}

impl Tools for Arc<Catalogue> {
    fn permission(&self, call: &Dispatch) -> Option<Permission> {
        let server = self.server(&call.namespace, &call.server)?;
        let of_sign_in = (call.tool == SIGN_IN_TOOL).then_some(SIGN_IN_TIMEOUT);
        let longest = of_sign_in.or_else(|| server.longest_permitted(&call.tool, call.approved_by.is_some()));
        Some(longest.map_or(Permission::Deny, |timeout| Permission::Allow { timeout: self.limited(timeout) }))
    }

    async fn run(&self, call: &Dispatch, asker: Asker) -> Outcome {
        let began = Instant::now();
        let Some(server) = self.server(&call.namespace, &call.server) else { return Outcome::server_deleted() };
        // It calls no tool, so no rule applies to it.
        if call.tool == SIGN_IN_TOOL {
            let opened = self.open(&server, call, Wait::none()).await;
            return opened.map_or_else(|refusal| *refusal, |(_, offer)| account::signed_in(server.name(), &offer));
        }
        let (hold, json) = (Hold::current(), call.args_json.clone());
        let (rules, is_approved) = (server.rules(&call.tool), call.approved_by.is_some());
        let user = (!call.has_no_user).then(|| call.user.clone());
        let context: Option<serde_json::Value> = call.context_json.parse().ok();
        let are_plain = rules.are_plain();
        let admitting = hold.heavy(json.len(), move || {
            let principal = cogwheel_resources::Principal { user: user.as_deref(), context: context.as_ref() };
            rules::admit_dispatch(&rules, &json, principal, is_approved).map(|admitted| (admitted, context))
        });
        let ((arguments, limit), context) = match admitting.await {
            Ok(admitted) => admitted,
            Err(refusal) => return *refusal,
        };
        let wait = Wait::within(self.limited(limit));
        let (account, offer) = match self.open(&server, call, wait).await {
            Ok(opened) => opened,
            Err(refusal) => return *refusal,
        };
        if call.approved_by.is_none()
            && let Some(argument) = offer.tool(&call.tool).and_then(|tool| meta::guarded_argument(tool, &arguments))
        {
            return Outcome::unapproved(argument);
        }
        let call_id = call.call.as_ref().map_or("", |attempt| &attempt.call_id);
        let provenance = Provenance {
            call_id,
            thread: Some(&call.thread),
            identity: &call.identity,
            user: (!call.has_no_user).then_some(&*call.user),
            approved_by: call.approved_by.as_deref(),
            context: context.as_ref(),
        };
        let meter = CallMeter::start(Origin::Agent);
        let (relay, asides) = Relay::for_agent(json!([call.identity, provenance.user]).to_string(), call.may_ask);
        // A list that came during the wait could have said that an argument needs approval.
        let wait = if offer.tools.is_empty() { Wait::none() } else { wait };
        let params = elicitation::params(call, arguments);
        // Boxed, or each future around it would keep room for it and copy it.
        let calling = Box::pin(server.call(account.as_ref(), params, provenance, relay, wait));
        let calling = Span::restored(&call.trace_context).scope(calling);
        let calling = elicitation::attend(calling, asides, call.may_ask.then_some(&asker), began + self.limited(limit));
        // The executor times the call only by the longest of the tool's rules.
        let is_shorter =
            !are_plain && server.longest_permitted(&call.tool, is_approved).is_some_and(|longest| limit < longest);
        let reply = tokio::select! {
            biased;
            reply = calling => reply,
            () = time_out(limit), if is_shorter => return Outcome::timed_out(limit),
        };
        if let Ok(result) = &reply
            && let Some(outcome) = elicitation::in_result(result, call.may_ask).await
        {
            meter.finish(if outcome.elicitation.is_some() { CallStatus::Ok } else { outcome.status });
            return Outcome { is_reply: true, ..outcome };
        }
        if let Err(challenge @ Failure::Challenged(_)) = &reply {
            meter.finish(CallStatus::Denied);
            return account::outcome(challenge, server.name(), account.as_ref());
        }
        let is_reply = matches!(reply, Ok(_) | Err(Failure::Answered(_)));
        let command =
            reply.as_ref().map_or(Ok(None), |result| meta::state_command(result, &server.spec.state_commands));
        let mut outcome = hold.heavy(render::bytes_in(&reply), move || render::outcome(reply)).await;
        match command {
            Ok(json) => outcome.state_command_json = json,
            Err(note) => outcome.content += &format!("\n{note}"),
        }
        account.iter().for_each(|account| account.hide_tokens(&mut outcome));
        meter.finish(outcome.status);
        Outcome { is_reply, ..outcome }
    }
}
