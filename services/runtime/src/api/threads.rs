//! A thread as a whole: its messages, its graph, and erasing it.

use std::collections::BTreeMap;
use std::sync::Arc;

use cogwheel_engine::graph::Graph;
use cogwheel_engine::stream::{Conclusion, Cursor};
use cogwheel_proto::journal::Entry;
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::v1::{
    GraphReply, GraphRequest, StateRequest, ThreadMessage, ThreadRequest, ThreadState, ThreadVersion,
};
use cogwheel_store::{Erase, RunRecord, RunStatus, RunFilter, RunsOf, ThreadId};
use prost::Message;

use super::{DEFAULT_AGENT, cut_page, page, results};
use crate::error::Result;
use crate::{Error, Replica};

/// A page ends early once its messages pass this.
const PAGE_BYTES: usize = 8 << 20;
const RUNS_PER_READ: usize = 10;

impl Replica {
    pub async fn state(&self, request: StateRequest) -> Result<ThreadState> {
        let caller = self.admit_caller(request.caller)?;
        let key = self.open_thread(&caller, &request.thread).await?;
        let (limit, before) = page(request.page)?;
        let mut runs = self.store().runs(RunsOf::Thread(&key), RunFilter::default(), before, limit + 1).await?;
        // A run that `messages` shows as running is named as active even if it ends meanwhile, so no answer is missed.
        let mut active = runs.iter().find(|run| run.status == RunStatus::Running).cloned();
        let Some(thread) = self.store().thread(&key).await? else { return Ok(empty_state()) };
        if let (None, Some(id)) = (&active, thread.active_run) {
            active = self.store().run(id).await?;
        }

        let (mut turns, mut bytes) = (Vec::new(), 0);
        for chunk in runs[..runs.len().min(limit as usize)].chunks(RUNS_PER_READ) {
            if bytes < PAGE_BYTES {
                turns.extend(self.messages(chunk).await?);
                bytes = turns.iter().flatten().map(|message: &ThreadMessage| message.text.len()).sum();
            }
        }
        for (turn, _) in turns.iter_mut().zip(&runs).filter(|(_, run)| !caller.may_use(&run.agent)) {
            turn.clear();
        }
        Ok(ThreadState {
            next_cursor: cut_page(&mut runs, turns.len().try_into().unwrap_or(limit), |run| run.serial.to_string()),
            messages: turns.into_iter().rev().flatten().collect(),
            memorizer_json: results::memorizer_json(self.progress(&key, &thread).await?.memory_json),
            active_run_id: active.as_ref().map(|run| run.id.to_string()),
            active_run_event_id: active
                .and_then(|run| run.entries)
                .map(|entries| Cursor::at(entries.first, 0).to_string()),
            ..empty_state()
        })
    }

    /// For each run the user's message and, once it has ended, the answer. They are in its first and last entries.
    async fn messages(&self, runs: &[RunRecord]) -> Result<Vec<Vec<ThreadMessage>>> {
        let Some(thread) = runs.first().map(|run| run.thread) else { return Ok(Vec::new()) };
        let positions: Vec<_> =
            runs.iter().filter_map(|run| run.entries).flat_map(|entries| [entries.first, entries.last]).collect();
        let stored = self.store().entries_at(thread, &positions).await?;
        let entries = stored.into_iter().map(|stored| Ok((stored.position, Entry::decode(stored.bytes)?)));
        let entries: BTreeMap<_, _> = entries.collect::<Result<_>>()?;

        let mut turns = Vec::new();
        for run in runs {
            let (first, last) =
                run.entries.map_or((None, None), |range| (entries.get(&range.first), entries.get(&range.last)));
            let text = match first.and_then(message_in) {
                Some(text) => text.to_owned(),
                None => self.unstarted_text(run).await?,
            };
            let (status, run_id) = (results::public_status(run.status).into(), run.id.to_string());
            let user = ThreadMessage {
                role: "user".into(),
                text,
                status,
                run_id,
                at_ms: run.created_at_ms,
                error: None,
                ..Default::default()
            };
            let result = last.and_then(Conclusion::of).map(|conclusion| results::concluded(run, conclusion));
            let answer = result.zip(run.ended_at_ms).map(|(result, at_ms)| ThreadMessage {
                role: "assistant".into(),
                text: result.response,
                at_ms,
                error: result.error,
                ..user.clone()
            });
            turns.push([user].into_iter().chain(answer).collect());
        }
        Ok(turns)
    }

    /// The run may start, and its text move to the journal, while this is being read.
    async fn unstarted_text(&self, run: &RunRecord) -> Result<String> {
        if let Some(message) = self.store().unstarted_message(run.id).await? {
            return Ok(String::from_utf8_lossy(&message).into_owned());
        }
        let Some(entries) = self.store().run(run.id).await?.and_then(|run| run.entries) else {
            return Ok(String::new());
        };
        let first = self.store().entries_at(run.thread, &[entries.first]).await?.pop();
        let first = first.map(|stored| Entry::decode(stored.bytes)).transpose()?;
        Ok(first.as_ref().and_then(message_in).unwrap_or_default().to_owned())
    }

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
        Ok(GraphReply { json: serde_json::to_string(&Graph::named(spec.graph.as_str())).unwrap_or_default() })
    }
}

fn message_in(first: &Entry) -> Option<&str> {
    match first.events.first()?.kind.as_ref()? {
        Kind::RunStarted(started) => Some(&started.text),
        _ => None,
    }
}

fn empty_state() -> ThreadState {
    ThreadState {
        memorizer_json: results::memorizer_json(String::new()),
        controls_json: "[]".into(),
        ..ThreadState::default()
    }
}
