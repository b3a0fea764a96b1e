//! A page of a thread's messages.

use std::collections::HashMap;

use cogwheel_api::{Message, ThreadState};
use futures::future::join_all;
use maud::{Markup, html};

use crate::reply::Reply;
use crate::views::controls::CLICK;
use crate::views::icons::Icon;
use crate::views::markdown;
use crate::views::words::size;
use crate::visit::Visit;
use crate::{links, views};

/// The latest replies come with their steps. The script fetches the others' as they scroll into view.
const WHOLE_REPLIES: usize = 3;

pub(super) async fn show(visit: &Visit, thread: &str, state: &ThreadState) -> Markup {
    let runs: Vec<_> = state.messages.chunk_by(|one, next| one.run_id == next.run_id).collect();
    let latest = state.messages.iter().rev().filter(|message| message.role == "assistant" && !visit.is_refresh);
    let read = join_all(latest.take(WHOLE_REPLIES).map(|message| Reply::read(visit, &message.run_id))).await;
    let whole: HashMap<_, _> = read.iter().flatten().filter(|it| it.is_whole()).map(|it| (&it.run_id, it)).collect();
    let earlier = state.next_cursor.as_deref();
    let earlier = earlier.map(|cursor| links::with_query("/", &[("thread", Some(thread)), ("cursor", Some(cursor))]));
    html! {
        button.button.earlier id="earlier" type="button" hidden[earlier.is_none()] data-keep { "Earlier messages" }
        div.turns id="turns" data-partial[earlier.is_some()] {
            @for (index, messages) in runs.iter().enumerate() {
                @if let Some(first) = messages.first() {
                    (turn(visit, messages, whole.get(&first.run_id).copied(), earlier.as_deref().filter(|_| index == 0)))
                }
            }
        }
    }
}

/// A run has a message, an answer once it has ended, and perhaps markers. An import has any messages at all.
///
/// The oldest turn on a page leads to those before it, since a page that stays open holds more than a refresh brings.
fn turn(visit: &Visit, messages: &[Message], whole: Option<&Reply>, earlier: Option<&str>) -> Markup {
    let Some(last) = messages.last() else { return html! {} };
    let said: Vec<_> = messages.iter().filter(|message| message.marker.is_none()).collect();
    let reply = match said[..] {
        [question, answer] if question.role == "user" && answer.role == "assistant" => Some(Reply::of_message(answer)),
        [question] if question.role == "user" => Some(Reply::new(&question.run_id, question.status)),
        _ => None,
    };
    // Each new run leaves a refresh less room for an import, so the page keeps as much of it as it has.
    let is_past = reply.is_none() && last.status.has_ended();
    let content = html! {
        @for message in messages {
            @if message.marker.is_some() {
                (marker(message))
            } @else if message.role == "user" {
                (question(message))
            } @else if reply.is_none() {
                div.reply { div.answer.prose { (markdown::render(&message.text, &[])) } }
            }
        }
        @if let Some(reply) = &reply { (views::reply::whole(whole.unwrap_or(reply), visit)) }
    };
    let kind = if is_past { "past" } else { "turn" };
    html! { div.turn id={ (kind) "-" (last.run_id) } data-keep[is_past] data-earlier=[earlier] { (content) } }
}

fn question(message: &Message) -> Markup {
    html! {
        div.question {
            span.unseen { "You: " }
            @match message.text.strip_prefix(CLICK) {
                Some(action) => { p.chip { (Icon::Pointer) "Clicked " strong { (action) } } }
                None => { p.bubble { (message.text) } }
            }
            @if !message.attachments.is_empty() {
                p.chips { @for file in &message.attachments { span.chip { (Icon::Attach) (file.name) ", " (size(file.bytes)) } } }
            }
        }
    }
}

fn marker(message: &Message) -> Markup {
    html! {
        details.marker {
            summary {
                (Icon::Compact)
                @match message.marker.as_deref() {
                    Some("compaction") => { "Compacted: from here on, the model sees a summary of the above" }
                    other => { (other.unwrap_or_default()) }
                }
            }
            div.prose { (markdown::render(&message.text, &[])) }
        }
    }
}
