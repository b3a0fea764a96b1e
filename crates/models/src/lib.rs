//! Model providers behind one trait.

use async_trait::async_trait;
use cogwheel_chat::{ModelError, Reply, Request};

/// Who is asking. Providers send it as `x-cogwheel-run` and `x-cogwheel-node`.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    pub run_id: &'a str,
    pub node: &'a str,
}

/// Takes each piece of a reply's text as it arrives.
pub type TextSink<'a> = &'a mut (dyn FnMut(&str) + Send);

#[async_trait]
pub trait Model: Send + Sync {
    /// Makes one try: the engine decides about retries, so that they survive a crash. Dropping the future closes the
    /// request.
    async fn complete(&self, request: &Request, origin: Origin<'_>, on_text: TextSink<'_>) -> Result<Reply, ModelError>;
}
