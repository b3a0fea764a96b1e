//! The border between stored bytes and today's types. Only this file knows the forms that earlier releases wrote.

use bytes::Bytes;
use cogwheel_engine::{UserMessage, graph};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{Awaited, Bookmark, CallClosed, Entry, Event, Executor, RunStarted, Signal, signal};
use cogwheel_proto::outbox::{Duty, Post, duty};
use cogwheel_store::{Resolution, Resolver, Store, ThreadId};
use prost::Message;
use uuid::Uuid;

use crate::error::Result;

/// No UTF-8 has this byte, so it tells a queued message from the bare text that release 0.1 queues.
const ENVELOPE: u8 = 0xff;

pub(crate) fn entry(bytes: Bytes) -> Result<Entry> {
    let mut entry = Entry::decode(bytes)?;
    let mut executor = Executor::Agent;
    // Backwards: up to journal version 2, only the hold that follows a call's opening told a peer from a sub-agent.
    for event in entry.events.iter_mut().rev().filter_map(|event| event.kind.as_mut()) {
        match event {
            Kind::RunStarted(RunStarted { agent: Some(agent), .. }) if agent.pinned_graph.is_none() => {
                agent.pinned_graph = graph::built_in(&agent.graph, agent.limits.as_ref().and_then(|it| it.rounds));
            }
            Kind::CallHeld(held) if held.awaited() == Awaited::Peer => executor = Executor::Peer,
            Kind::CallOpened(call) => {
                let unnamed =
                    call.target.as_mut().filter(|it| it.server == "agent" && it.executor() == Executor::Proxy);
                unnamed.into_iter().for_each(|target| target.set_executor(executor));
            }
            Kind::CallClosed(closed) if closed.tool.starts_with("agent__") => {
                closed.bookmark = take_bookmark(&mut closed.structured_json).or(closed.bookmark.take());
            }
            _ => {}
        }
    }
    Ok(entry)
}

/// The latest after `position`, with its own.
pub(crate) async fn snapshot(store: &dyn Store, thread: ThreadId, position: u64) -> Result<Option<(u64, Entry)>> {
    let Some(stored) = store.snapshot(thread, position).await? else { return Ok(None) };
    let mut snapshot = entry(stored.bytes)?;
    // Up to journal version 2, a bookmark was only in the last entry of its run.
    let is_remote = |event: &Event| match &event.kind {
        Some(Kind::RunStarted(started)) => started.agent.as_ref().is_some_and(|agent| agent.graph == graph::REMOTE),
        _ => false,
    };
    if snapshot.events.iter().any(is_remote) {
        let has_bookmark = |it: &Event| matches!(it.kind, Some(Kind::CallClosed(CallClosed { bookmark: Some(_), .. })));
        for last in store.entries_at(thread, &[stored.position]).await? {
            snapshot.events.extend(entry(last.bytes)?.events.into_iter().filter(has_bookmark));
        }
    }
    Ok(Some((stored.position, snapshot)))
}

/// `None` if it is damaged, or of a later release.
pub(crate) fn signal(bytes: Bytes) -> Option<(Uuid, signal::Kind)> {
    let Signal { run_id, mut kind } = Signal::decode(bytes).ok()?;
    if let Some(signal::Kind::Report(report)) = &mut kind {
        report.bookmark = take_bookmark(&mut report.structured_json).or(report.bookmark.take());
    }
    Some((Uuid::from_slice(&run_id).ok()?, kind?))
}

pub(crate) fn post(bytes: Bytes) -> Result<Post> {
    let mut post = Post::decode(bytes)?;
    for duty in &mut post.duties {
        if let Some(duty::Kind::AskPeer(ask)) = &duty.kind {
            duty.kind = Some(duty::Kind::CallPeer(ask.clone()));
        }
    }
    Ok(post)
}

pub(crate) fn message(stored: &[u8]) -> Result<UserMessage> {
    let RunStarted { text, extras, .. } = match stored {
        [ENVELOPE, encoded @ ..] => RunStarted::decode(encoded)?,
        text => RunStarted { text: String::from_utf8_lossy(text).into(), ..RunStarted::default() },
    };
    Ok(UserMessage { text, extras })
}

/// What stands for a queued message that was damaged.
pub(crate) fn unreadable_message() -> UserMessage {
    "[A message that could not be read.]".into()
}

/// Up to journal version 2, it stood in the place of a structured result.
fn take_bookmark(structured_json: &mut Option<String>) -> Option<Bookmark> {
    let json = structured_json.take_if(|json| json.starts_with(r#"{"a2a_context_id":"#))?;
    let fields: serde_json::Value = json.parse().ok()?;
    let text = |name| fields[name].as_str().map(str::to_owned);
    Some(Bookmark { context_id: text("a2a_context_id"), task_id: text("a2a_task_id") })
}

pub(crate) fn encode_message(UserMessage { text, extras }: UserMessage) -> Bytes {
    [vec![ENVELOPE], RunStarted { text, extras, ..RunStarted::default() }.encode_to_vec()].concat().into()
}

pub(crate) fn encode_signal(run: Uuid, kind: signal::Kind) -> Bytes {
    Signal { run_id: run.into(), kind: Some(kind) }.encode_to_vec().into()
}

pub(crate) fn resolution(run: Uuid, number: u32, by: Resolver, kind: signal::Kind) -> Resolution {
    // An earlier release would drop the bookmark.
    let needs_version = if matches!(&kind, signal::Kind::Report(report) if report.bookmark.is_some()) { 3 } else { 0 };
    Resolution { run, number, by, signal: encode_signal(run, kind), needs_version }
}

pub(crate) fn encode_post(kinds: impl IntoIterator<Item = duty::Kind>) -> Bytes {
    let duties = kinds.into_iter().map(|kind| Duty { kind: Some(kind), ..Duty::default() });
    Post { duties: duties.collect() }.encode_to_vec().into()
}
