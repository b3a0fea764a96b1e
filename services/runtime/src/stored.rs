//! The border between stored bytes and today's types. Only this file knows the forms that earlier releases wrote.

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use cogwheel_engine::{UserMessage, graph};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{
    Attachment, Awaited, Bookmark, CallClosed, Entry, Event, Executor, Extras, RunStarted, Signal, signal,
};
use cogwheel_proto::outbox::{Duty, Post, duty};
use cogwheel_store::{ANY_SIZE, Blob, Resolution, Resolver, RunRecord, Store, ThreadId};
use prost::Message;
use uuid::Uuid;

use crate::error::Result;

/// No UTF-8 has this byte, so it tells a queued message from the bare text that release 0.1 queues.
const ENVELOPE: u8 = 0xff;
/// Whoever lists a thread's messages reads their entries.
const LARGEST_TEXT_IN_JOURNAL: usize = 32 << 10;

pub(crate) fn entry(bytes: Bytes) -> Result<Entry> {
    let mut entry = Entry::decode(bytes)?;
    let mut executor = Executor::Agent;
    // Backwards: up to journal version 2, only the hold that follows a call's opening told a peer from a sub-agent.
    for event in entry.events.iter_mut().rev().filter_map(|event| event.kind.as_mut()) {
        if let Kind::RunStarted(started) = event
            && let RunStarted { run_id, extras: Some(extras), .. } = &mut **started
        {
            // Up to journal version 2, an image or a PDF was in its run's first entry. `file` finds it there by this id.
            let places = (0..=u8::MAX).zip(&mut extras.attachments);
            for (place, file) in places.filter(|(_, file)| file.text.is_none() && file.blob_id.is_empty()) {
                (file.blob_id, file.data) = ([run_id, &[place][..]].concat(), Vec::new());
            }
        }
        match event {
            Kind::RunStarted(started) => {
                if let Some(agent) = started.agent.as_mut().filter(|agent| agent.pinned_graph.is_none()) {
                    agent.pinned_graph = graph::built_in(&agent.graph, agent.limits.as_ref().and_then(|it| it.rounds));
                }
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
        for last in store.entries_at(thread, &[stored.position], ANY_SIZE).await? {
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

/// Moves a message's images, PDFs and large texts into blobs. Up to journal version 2, they were queued inside it.
pub(crate) fn take_blobs(run: Uuid, message: &mut UserMessage) -> Vec<Blob> {
    let files = message.extras.iter_mut().flat_map(|extras| &mut extras.attachments).enumerate();
    let take = |(place, file): (usize, &mut Attachment)| {
        let data = file.text.as_mut().map_or(std::mem::take(&mut file.data), |text| std::mem::take(text).into_bytes());
        let id = derived_id(&format!("attachment {place} of {run}"));
        file.blob_id = id.into();
        Blob { id, name: file.name.clone(), media_type: file.media_type.clone(), data: data.into() }
    };
    let is_large = |text: &String| text.len() > LARGEST_TEXT_IN_JOURNAL;
    files.filter(|(_, file)| !file.data.is_empty() || file.text.as_ref().is_some_and(is_large)).map(take).collect()
}

pub(crate) fn extras_of(entry: &mut Entry) -> Option<&mut Extras> {
    match entry.events.first_mut()?.kind.as_mut()? {
        Kind::RunStarted(started) => started.extras.as_mut(),
        _ => None,
    }
}

/// The attached texts that are stored as blobs. The engine has them in its state, but the journal does not.
pub(crate) fn texts_in_blobs(extras: Option<&mut Extras>) -> impl Iterator<Item = (&[u8], &mut String)> {
    let files = extras.into_iter().flat_map(|extras| &mut extras.attachments).filter(|file| !file.blob_id.is_empty());
    files.filter_map(|file| Some((file.blob_id.as_slice(), file.text.as_mut()?)))
}

/// Fills them in, and gives their size.
pub(crate) async fn read_texts(store: &dyn Store, extras: Option<&mut Extras>) -> Result<usize> {
    let mut bytes = 0;
    for (id, text) in Vec::from_iter(texts_in_blobs(extras)) {
        *text = String::from_utf8(file(store, id).await?.unwrap_or_default()).unwrap_or_default();
        bytes += text.len();
    }
    Ok(bytes)
}

/// The bytes of an attachment or of a tool's file, unless they have been erased.
pub(crate) async fn file(store: &dyn Store, id: &[u8]) -> Result<Option<Vec<u8>>> {
    let (run, place) = match id.split_first_chunk() {
        Some((blob, [])) => return Ok(store.blob(Uuid::from_bytes(*blob)).await?.map(|(blob, _)| blob.data.into())),
        Some((run, [place])) => (store.run(Uuid::from_bytes(*run)).await?, usize::from(*place)),
        _ => return Ok(None),
    };
    let Some(RunRecord { thread, entries: Some(entries), .. }) = run else { return Ok(None) };
    let Some(first) = store.entries_at(thread, &[entries.first], ANY_SIZE).await?.pop() else { return Ok(None) };
    Ok(Entry::decode(first.bytes)?.events.into_iter().find_map(|event| match event.kind? {
        Kind::RunStarted(started) => Some(started.extras?.attachments.into_iter().nth(place)?.data),
        _ => None,
    }))
}

/// An id that every replica works out alike.
pub(crate) fn derived_id(seed: &str) -> Uuid {
    let mut bytes = [0; 16];
    bytes.copy_from_slice(&digest(&SHA256, seed.as_bytes()).as_ref()[..16]);
    uuid::Builder::from_custom_bytes(bytes).into_uuid()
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
    // An earlier release would drop the bookmark, the files, the questions and the new arguments.
    let is_new = match &kind {
        signal::Kind::Report(report) => {
            report.bookmark.is_some()
                || !report.files.is_empty()
                || report.elicitation.is_some()
                || report.consent.is_some()
        }
        signal::Kind::Decision(decision) => decision.args_json.is_some(),
        _ => false,
    };
    let needs_version = if is_new { 3 } else { 0 };
    Resolution { run, number, by, signal: encode_signal(run, kind), needs_version, deed: None }
}

pub(crate) fn encode_post(kinds: impl IntoIterator<Item = duty::Kind>) -> Bytes {
    let duties = kinds.into_iter().map(|kind| Duty { kind: Some(kind), ..Duty::default() });
    Post { duties: duties.collect() }.encode_to_vec().into()
}
