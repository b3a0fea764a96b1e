//! A thread as a whole: its graph, and erasing it.

use cogwheel_engine::graph;
use cogwheel_proto::v1::{GraphReply, GraphRequest, ThreadRequest, ThreadState, ThreadVersion};
use cogwheel_store::{Erase, ThreadId};

use super::Api;
use crate::audit::deed;
use crate::catalogue;
use crate::error::{Error, Result};

impl Api {
    pub async fn get_thread_version(&self, request: ThreadRequest) -> Result<ThreadVersion> {
        let key = self.open_thread(&self.admit_caller(request.caller)?, &request.thread).await?;
        let thread = self.host.store.thread(&key).await?;
        Ok(thread.map(|thread| ThreadVersion { id: thread.id.0, clears: thread.clears }).unwrap_or_default())
    }

    pub async fn clear(&self, request: ThreadRequest) -> Result<ThreadState> {
        self.erase(request, |clears| Erase::Clear { after: clears }).await.map(|()| ThreadState::default())
    }

    pub async fn delete_thread(&self, request: ThreadRequest) -> Result<()> {
        self.erase(request, |_| Erase::Delete).await
    }

    async fn erase(&self, request: ThreadRequest, how: fn(i64) -> Erase) -> Result<()> {
        let caller = self.admit_caller(request.caller)?;
        let key = self.open_thread(&caller, &request.thread).await?;
        let version = request.version.ok_or_else(|| Error::invalid("The request names no version of the thread."))?;
        // A version of zero is that of a thread which does not exist.
        if version.id != 0 {
            let action = if how(version.clears) == Erase::Delete { "thread.deleted" } else { "thread.cleared" };
            self.audit(deed(&caller.owner, action, format!("thread/{}", version.id), version.clears)).await?;
        }
        let erased = self.host.store.erase(&key, ThreadId(version.id), how(version.clears)).await?;
        self.scheduler.notify_owner(erased.filter(|disturbed| disturbed.owner.is_some() || !disturbed.stop.is_empty()));
        self.membership.rouse_readers(ThreadId(version.id));
        self.threads.forget(&key);
        Ok(())
    }

    pub async fn get_graph(&self, request: GraphRequest) -> Result<GraphReply> {
        let caller = self.admit_caller(request.caller)?;
        let agent = match request.agent {
            Some(agent) => agent,
            None => self.threads.agent_of(&caller.thread(&request.thread)?).await?,
        };
        caller.require_agent(&agent)?;
        let catalogue = self.catalogue.current();
        let spec = caller.screen(catalogue.agent_spec(&caller.owner.namespace, &agent).map_err(Error::Refused))?;
        let name = catalogue::graph_name(spec);
        let graph = graph::built_in(name, spec.limits.rounds).unwrap_or_default();
        Ok(GraphReply { json: graph::describe(name, &graph).to_string() })
    }
}
