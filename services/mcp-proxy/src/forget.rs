//! Tells a tool server that threads were erased. The runtime repeats the request until it hears that it was done.

use std::sync::Arc;
use std::time::Duration;

use cogwheel_proto::v1::{CallStatus, Forget, Forgotten};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientCapabilities, ClientRequest, JsonObject, RequestMetaObject,
};
use serde_json::Value;
use tokio::time::timeout;

use crate::catalogue::Server;
use crate::upstream::{Relay, Wait};
use crate::{meta, render};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_ERROR_BYTES: usize = 2 << 10;

pub(crate) async fn forget(server: Option<Arc<Server>>, request: Forget) -> Forgotten {
    let too_slow = |_| Err(format!("the server has not answered within {} s", TIME_LIMIT.as_secs()));
    let told = timeout(TIME_LIMIT, tell(server, &request)).await.unwrap_or_else(too_slow);
    let error = told.err().map(|error| error[..error.floor_char_boundary(MAX_ERROR_BYTES)].to_owned());
    Forgotten { id: request.id, error }
}

async fn tell(server: Option<Arc<Server>>, request: &Forget) -> Result<(), String> {
    let server = server.ok_or("the server is not in this proxy's catalogue")?;
    let offer = server.first_offer().await;
    // Of a server that is down, we do not know that it keeps nothing.
    let Some(tool) = server.forget_tool(&offer) else { return offer.error.clone().map_or(Ok(()), Err) };
    for user in users(request) {
        let Forget { namespace, identity, thread, .. } = request;
        let parts = [
            ("namespace", Some(&**namespace)),
            ("identity", identity.as_deref()),
            ("user", user),
            ("thread", thread.as_deref()),
        ];
        let scope: Value = parts.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
        let mut ours = RequestMetaObject::new();
        ours.insert(meta::FORGET.to_owned(), scope);
        let mut call =
            CallToolRequest::new(CallToolRequestParams::new(tool.to_owned()).with_arguments(JsonObject::new()));
        call.extensions.insert(ours);
        // So that a question of this call is not taken for another's.
        let (relay, _asides) = Relay::new(ClientCapabilities::default(), None);
        call.extensions.insert(relay);
        let upstream = server.upstream().map_err(|failure| failure.to_string())?;
        let request = || ClientRequest::CallToolRequest(call.clone());
        let outcome = render::outcome(upstream.request(request, Wait::none()).await);
        if outcome.status != CallStatus::Ok {
            return Err(outcome.content);
        }
    }
    Ok(())
}

/// A thread of no end user was called for with no user if an app sent to it, and else with its identity's own name.
fn users(request: &Forget) -> Vec<Option<&str>> {
    match (request.end_user.as_deref(), request.identity.as_deref()) {
        (Some(""), Some(identity)) => vec![Some(""), Some(identity)],
        (user, _) => vec![user],
    }
}
