//! Our side of a connection: it takes what the server sends unasked, and passes it to whom it is for.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::model::{
    ClientConfig, ClientJsonRpcMessage, ClientResult, CustomResult, ErrorCode, ErrorData, GetMeta, Implementation,
    ProtocolVersion, ServerJsonRpcMessage, ServerNotification, ServerRequest,
};
use rmcp::service::{InboundStreamOrigin, NotificationContext, RequestContext};
use rmcp::transport::Transport;
use rmcp::{RoleClient, Service};
use serde_json::json;
use tokio::sync::oneshot;

use super::guests::Guest;
use super::notices::{Bulletin, Notice};
use super::redact::Redactor;
use super::relay::{Ambiguous, Aside, Question, Relay, Routes, forms};

#[derive(Clone)]
pub(super) struct Client {
    pub(super) bulletin: Arc<Bulletin>,
    /// The one MCP client whose connection this is. A shared connection has none.
    guest: Option<Guest>,
    redactor: Arc<Redactor>,
    routes: Arc<Routes>,
}

impl Client {
    pub(super) fn new(bulletin: Arc<Bulletin>, guest: Option<Guest>, redactor: Arc<Redactor>) -> Self {
        Self { bulletin, guest, redactor, routes: Arc::default() }
    }

    /// rmcp handles each notification in a task of its own. Taken from the transport, they stay in order, and ahead
    /// of the reply.
    pub(super) fn tap<T>(&self, transport: T) -> Tap<T> {
        Tap { transport, client: self.clone() }
    }

    fn note_sent(&self, message: &mut ClientJsonRpcMessage) {
        // Anything else may be a cancellation.
        let ClientJsonRpcMessage::Request(sent) = message else { return self.routes.sweep() };
        let Some(relay) = Relay::of(&sent.request).cloned() else { return };
        let meta = sent.request.get_meta_mut();
        self.routes.open(sent.id.clone(), meta.get_progress_token(), &relay);
        if meta.protocol_version().is_some() {
            meta.set_client_capabilities(relay.capabilities.clone());
            if let Some(level) = relay.log_level.clone() {
                meta.insert("io.modelcontextprotocol/logLevel".to_owned(), level);
            }
        }
    }

    fn note_received(&self, message: &ServerJsonRpcMessage) {
        match message {
            ServerJsonRpcMessage::Notification(received) => self.pass_on(&received.notification),
            ServerJsonRpcMessage::Response(reply) => self.routes.close(&reply.id),
            ServerJsonRpcMessage::Error(reply) => reply.id.iter().for_each(|id| self.routes.close(id)),
            ServerJsonRpcMessage::Request(_) => {}
        }
    }

    fn pass_on(&self, notification: &ServerNotification) {
        use ServerNotification as Kind;
        match notification {
            Kind::ProgressNotification(progress) => {
                if let Some(asides) = self.routes.by_token(&progress.params.progress_token) {
                    let _ = asides.try_send(Aside::Progress(self.redactor.redact_notification(json!(progress))));
                }
            }
            Kind::ToolListChangedNotification(_) => self.bulletin.tools_have_changed(),
            Kind::PromptListChangedNotification(_) => self.bulletin.post(Notice::Prompts),
            Kind::ResourceListChangedNotification(_) => self.bulletin.post(Notice::Resources),
            Kind::ResourceUpdatedNotification(update) => self.bulletin.post(Notice::Updated(update.params.uri.clone())),
            // These name no request, so on a shared connection they could be anybody's.
            Kind::LoggingMessageNotification(_) | Kind::CustomNotification(_) if self.guest.is_some() => {
                let notification = self.redactor.redact_notification(json!(notification));
                match self.routes.latest() {
                    Some(asides) => _ = asides.try_send(Aside::Notification(notification)),
                    None => self.bulletin.post(Notice::Other(notification.into())),
                }
            }
            _ => {}
        }
    }
}

impl Service<RoleClient> for Client {
    fn get_info(&self) -> ClientConfig {
        let capabilities = self.guest.as_ref().map_or_else(forms, |guest| guest.capabilities.clone());
        ClientConfig::new(capabilities, Implementation::new("cogwheel", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let method = request.method();
        if method == "ping" {
            return Ok(ClientResult::empty(()));
        }
        let origin = match context.extensions.get() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => Some(id),
            _ => None,
        };
        let asides = match origin {
            _ if !["elicitation/create", "sampling/createMessage"].contains(&method) => None,
            _ if self.guest.is_none() => self.routes.of_agent(origin).map_err(|Ambiguous| {
                let why = "The tool gets no answer: its server has other calls, and did not say which one is asking.";
                ErrorData::invalid_request(why, None)
            })?,
            Some(id) => self.routes.by_id(id),
            None => self.routes.latest(),
        };
        let nobody = || ErrorData::new(ErrorCode::METHOD_NOT_FOUND, format!("Nobody can answer {method} now."), None);
        let (answer, answered) = oneshot::channel();
        let question = Aside::Question(Question { request: json!(request), answer });
        asides.ok_or_else(nobody)?.try_send(question).map_err(|_| nobody())?;
        let answer = context.ct.run_until_cancelled(answered).await.and_then(Result::ok).ok_or_else(nobody)?;
        answer.map(|result| ClientResult::CustomResult(CustomResult::new(result)))
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }
}

pub(super) struct Tap<T> {
    transport: T,
    client: Client,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tap<T> {
    type Error = T::Error;

    fn name() -> Cow<'static, str> {
        T::name()
    }

    fn send(
        &mut self,
        mut message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.client.note_sent(&mut message);
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.transport.receive().await.inspect(|message| self.client.note_received(message))
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.transport.close()
    }
}
