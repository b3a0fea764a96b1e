//! A thread as a whole: its graph, and erasing it.

use std::sync::Arc;

use cogwheel_engine::graph::Graph;
use cogwheel_proto::v1::{GraphReply, GraphRequest, ThreadRequest, ThreadState, ThreadVersion};
use cogwheel_store::{DEFAULT_AGENT, Erase, ThreadId};

use super::state::empty_state;
use crate::error::Result;
use crate::{Error, Replica, catalogue};

impl Replica {
    pub async fn thread_version(&self, request: ThreadRequest) -> Result<ThreadVersion> {
        let key = self.open_thread(&self.admit_caller(request.caller)?, &request.thread).await?;
        let thread = self.store().thread(&key).await?;
        Ok(thread.map(|thread| ThreadVersion { id: thread.id.0, clears: thread.clears }).unwrap_or_default())
    }

    pub async fn clear(self: &Arc<Self>, request: ThreadRequest) -> Result<ThreadState> {
        self.erase(request, |clears| Erase::Clear { after: clears }).await.map(|()| empty_state())
    }

    pub async fn delete_thread(self: &Arc<Self>, request: ThreadRequest) -> Result<()> {
        self.erase(request, |_| Erase::Delete).await
    }

    async fn erase(self: &Arc<Self>, request: ThreadRequest, how: fn(i64) -> Erase) -> Result<()> {
        let caller = self.admit_caller(request.caller)?;
        let key = self.open_thread(&caller, &request.thread).await?;
        let version = request.version.ok_or_else(|| Error::invalid("The request names no version of the thread."))?;
        let erased = self.store().erase(&key, ThreadId(version.id), how(version.clears)).await?;
        if let Some(disturbed) = erased.filter(|disturbed| disturbed.owner.is_some() || !disturbed.stop.is_empty()) {
            self.notify_owner(disturbed);
        }
        self.cache.forget(&key);
        self.viewed.forget(&key);
        Ok(())
    }

    pub async fn graph(&self, request: GraphRequest) -> Result<GraphReply> {
        let caller = self.admit_caller(request.caller)?;
        let agent = match request.agent {
            Some(agent) => agent,
            None => self
                .store()
                .thread(&caller.thread(&request.thread)?)
                .await?
                .map_or(DEFAULT_AGENT.into(), |thread| thread.agent),
        };
        caller.require_agent(&agent)?;
        let catalogue = self.catalogue.current();
        let spec = caller.screen(catalogue.agent_spec(&caller.owner.namespace, &agent).map_err(Error::Refused))?;
        Ok(GraphReply { json: serde_json::to_string(&Graph::named(catalogue::graph_name(spec))).unwrap_or_default() })
    }
}
