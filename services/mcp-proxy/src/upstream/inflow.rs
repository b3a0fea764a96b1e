//! Reads what a tool server sends within the budget. It has been asked for, so it waits for room, and is never refused.

use std::io;

use axum::body::Bytes;
use cogwheel_server::Hold;
use cogwheel_server::budget::SMALL_BYTES;
use futures::stream;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;

use super::MAX_REPLY_BYTES;
use super::repair::repair;
use crate::dense;

/// As it arrives, as it is parsed, as the text of a result, and as that is sent.
const COPIES: usize = 4;

/// One reply, or the messages of one stream in turn.
#[derive(Clone)]
pub(super) struct Inflow {
    hold: Hold,
    /// Whether the hold is a request's, which keeps it until the result has been passed on.
    is_requested: bool,
}

impl Inflow {
    pub(super) fn of_request(hold: Hold) -> Self {
        Self { hold, is_requested: true }
    }

    /// For messages that are nobody's until they are parsed.
    pub(super) fn of_server(server: &Hold) -> Self {
        Self { hold: server.another(), is_requested: false }
    }

    /// Waits until a message may have this many `bytes`. So far there is `room` for fewer.
    pub(super) async fn make_room(&self, room: &mut usize, bytes: usize) {
        if bytes > *room && bytes * COPIES > SMALL_BYTES {
            let more = bytes - *room + (bytes / 8).max(SMALL_BYTES / 2);
            if bytes > SMALL_BYTES && self.is_requested {
                self.hold.take_turn(more).await;
            } else if bytes > SMALL_BYTES {
                self.hold.take_turn_soon(more).await;
            }
            self.hold.add(more * COPIES).await;
            *room += more;
        }
    }

    /// The message, in a form that is safe to parse, and for whose values there is room.
    pub(super) async fn admit(&self, message: Vec<u8>) -> String {
        let prepare = |message: Vec<u8>| dense::lighten(repair(&message).into_owned());
        let (message, shape) = self.hold.heavy(message.len(), move || prepare(message)).await;
        self.hold.charge(shape.weight() - shape.bytes);
        self.hold.add((shape.weight() - shape.bytes) * COPIES).await;
        message
    }

    /// A child's messages, one a line. A line that is too long passes in pieces, and rmcp then refuses it.
    pub(super) fn lines(self, lines: impl AsyncRead + Send + Unpin) -> impl AsyncRead + Send + Unpin {
        let admitted = stream::try_unfold((BufReader::new(lines), self), |(mut lines, inflow)| async move {
            let (mut line, mut room) = (Vec::new(), 0);
            inflow.rest(&mut room);
            if (&mut lines).take(MAX_REPLY_BYTES as u64).read_until(b'\n', &mut line).await? == 0 {
                return io::Result::Ok(None);
            }
            inflow.make_room(&mut room, line.len()).await;
            if line.pop_if(|last| *last == b'\n').is_some() {
                line = (inflow.admit(line).await + "\n").into();
            }
            Ok(Some((Bytes::from(line), (lines, inflow))))
        });
        StreamReader::new(Box::pin(admitted))
    }

    /// The last message has been parsed, and the next may be long in coming.
    pub(super) fn rest(&self, room: &mut usize) {
        if !self.is_requested {
            self.hold.renew();
            *room = 0;
        }
    }
}
