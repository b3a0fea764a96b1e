//! Who is calling, as the proxy says in `_meta`.

use rmcp::model::RequestMetaObject;

/// One thread of one user. A part that the client did not send is empty, so a plain MCP client is one caller.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Caller {
    pub namespace: String,
    /// Whose token it is. Two apps may each have a user of the same name.
    pub identity: String,
    pub user: String,
    pub thread: String,
}

impl Caller {
    /// Fails if Cogwheel calls for neither a user nor a thread. That could be anybody, so it gets no files or cookies.
    pub fn of(meta: &RequestMetaObject) -> Result<Self, &'static str> {
        let text = |key: &str| meta.get(key).and_then(|value| value.as_str()).unwrap_or_default().to_owned();
        let caller = Self {
            namespace: text("cogwheel.dev/namespace"),
            identity: text("cogwheel.dev/identity"),
            user: text("cogwheel.dev/user"),
            thread: text("cogwheel.dev/thread"),
        };
        if meta.contains_key("cogwheel.dev/call-id") && caller.user.is_empty() && caller.thread.is_empty() {
            return Err(
                "This server keeps each caller's data apart, and the call names no user and no thread. An app must \
                        send X-Cogwheel-User, and the ToolServer must not be `anonymous`.",
            );
        }
        Ok(caller)
    }
}
