//! A client for a run's event stream that shows what `EventSource` hides: heartbeats, and the end.

use std::process::{Command, Stdio};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::wait;

const LAST_EVENTS: [&str; 3] = ["done", "failed", "cancelled"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Event {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) data: Value,
}

enum Frame {
    Event(Event),
    Heartbeat,
}

/// Events in the order in which a client got them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Events(pub(crate) Vec<Event>);

impl Events {
    /// Parses a whole response body.
    pub(crate) fn parse(body: &str) -> Self {
        let event = |frame| if let Some(Frame::Event(event)) = parse_frame(frame) { Some(event) } else { None };
        Self(body.split("\n\n").filter_map(event).collect())
    }

    /// Reads the stream that `command` prints until the text so far is `text`, and then kills it.
    pub(crate) async fn printed_until(command: Command, text: &str) -> Self {
        let mut child =
            tokio::process::Command::from(command).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let (mut stdout, mut body) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        while !(body.ends_with("\n\n") && Self::parse(&body).text() == text) {
            let read = wait::expect("more of the stream", stdout.read_line(&mut body)).await.unwrap();
            assert!(read > 0, "the stream ended before {text:?}: {body}");
        }
        Self::parse(&body)
    }

    pub(crate) fn named(&self, name: &str) -> Vec<&Value> {
        self.0.iter().filter(|event| event.name == name).map(|event| &event.data).collect()
    }

    /// The one event of this name.
    #[track_caller]
    pub(crate) fn only(&self, name: &str) -> &Value {
        let found = self.named(name);
        assert_eq!(found.len(), 1, "expected one {name} in {self:#?}");
        found[0]
    }

    /// Without the deltas, because a replay may split the text differently.
    pub(crate) fn steps(&self) -> Vec<&str> {
        self.0.iter().map(|event| event.name.as_str()).filter(|name| *name != "delta").collect()
    }

    /// What a client shows: the deltas since the last reset.
    pub(crate) fn text(&self) -> String {
        let current = self.0.rsplit(|event| event.name == "output_reset").next().unwrap_or_default();
        current.iter().filter(|event| event.name == "delta").map(|event| event.data["text"].as_str().unwrap()).collect()
    }

    pub(crate) fn last_id(&self) -> &str {
        &self.0.last().unwrap().id
    }

    /// Checks what holds for every whole run, and gives its result.
    #[track_caller]
    pub(crate) fn result(&self) -> &Value {
        let (last, earlier) = self.0.split_last().expect("the stream had no events");
        assert!(LAST_EVENTS.contains(&last.name.as_str()), "the stream has no last event: {self:#?}");
        assert!(!earlier.iter().any(|event| LAST_EVENTS.contains(&event.name.as_str())), "two ends: {self:#?}");

        let ids: std::collections::HashSet<_> = self.0.iter().map(|event| &event.id).collect();
        assert_eq!(ids.len(), self.0.len(), "an id is repeated: {self:#?}");
        for call in self.named("tool_call") {
            let results = self.named("tool_result").into_iter().filter(|result| result["call_id"] == call["call_id"]);
            assert_eq!(results.count(), 1, "a call needs exactly one result: {self:#?}");
        }

        let result = &last.data["result"];
        assert_eq!(result["status"], last.name);
        assert_eq!(result["response"], self.text(), "the deltas do not add up to the response");
        result
    }
}

pub(crate) struct Stream {
    response: reqwest::Response,
    buffer: Vec<u8>,
    pub(crate) seen: Events,
}

impl Stream {
    pub(crate) async fn open(response: reqwest::Response) -> Self {
        if response.status() != 200 {
            panic!("the stream was refused with {}: {}", response.status(), response.text().await.unwrap());
        }
        assert!(response.headers()["content-type"].to_str().unwrap().starts_with("text/event-stream"));
        Self { response, buffer: Vec::new(), seen: Events::default() }
    }

    /// Reads until the text so far is `text`.
    pub(crate) async fn until_text(&mut self, text: &str) {
        wait::expect(&format!("the text {text:?}"), async {
            while self.seen.text() != text {
                assert!(self.next().await.is_some(), "the stream ended before {text:?}: {:#?}", self.seen);
            }
        })
        .await;
    }

    pub(crate) async fn until_heartbeat(&mut self) {
        let heartbeat = async { while !matches!(self.next().await.expect("the stream ended"), Frame::Heartbeat) {} };
        wait::expect("a heartbeat", heartbeat).await;
    }

    /// Reads until the server closes the stream, and gives all that it sent.
    pub(crate) async fn until_end(mut self) -> Events {
        wait::expect("the stream to end", async { while self.next().await.is_some() {} }).await;
        self.seen
    }

    /// The next event, for a client that expects its connection to break.
    pub(crate) async fn try_event(&mut self) -> reqwest::Result<Option<Event>> {
        loop {
            match self.try_next().await? {
                Some(Frame::Heartbeat) => {}
                Some(Frame::Event(event)) => return Ok(Some(event)),
                None => return Ok(None),
            }
        }
    }

    async fn next(&mut self) -> Option<Frame> {
        self.try_next().await.expect("the stream broke")
    }

    async fn try_next(&mut self) -> reqwest::Result<Option<Frame>> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.buffer[searched..].windows(2).position(|pair| pair == b"\n\n") {
                let text = String::from_utf8(self.buffer.drain(..searched + end + 2).collect()).unwrap();
                searched = 0;
                let Some(frame) = parse_frame(&text) else { continue };
                if let Frame::Event(event) = &frame {
                    self.seen.0.push(event.clone());
                }
                return Ok(Some(frame));
            }
            searched = self.buffer.len().saturating_sub(1);
            let Some(chunk) = self.response.chunk().await? else { return Ok(None) };
            self.buffer.extend_from_slice(&chunk);
        }
    }
}

fn parse_frame(frame: &str) -> Option<Frame> {
    let field = |name: &str| frame.lines().find_map(|line| line.strip_prefix(name)).map(str::trim_start);
    let Some(data) = field("data:") else { return field(":").map(|_| Frame::Heartbeat) };
    let data: Value = serde_json::from_str(data).unwrap();
    let (id, name) = (field("id:").expect("an event has no id"), field("event:").expect("an event has no name"));
    assert_eq!(data["event"], name);
    for key in ["node", "run_id", "ts"] {
        assert!(data.get(key).is_some(), "no {key} in {data}");
    }
    Some(Frame::Event(Event { id: id.to_owned(), name: name.to_owned(), data }))
}
