//! The two ways to a browser: the pipes of one that we started, and the WebSocket of one that was running.

use std::{future::ready, io, sync::Arc};

use futures::{SinkExt, StreamExt};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::TcpStream,
    process::{ChildStdin, ChildStdout},
};
use tokio_tungstenite::tungstenite::{self, Message, protocol::WebSocketConfig};
use tokio_util::codec::{AnyDelimiterCodec, FramedWrite};
use url::Url;

use super::Connection;

/// Above the largest page that the script will send.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

impl Connection {
    /// Each message ends with a NUL.
    pub(crate) fn over_pipes(commands: ChildStdin, replies: ChildStdout) -> Arc<Self> {
        let sink = FramedWrite::new(commands, AnyDelimiterCodec::new(vec![0], vec![0]));
        let stream = futures::stream::unfold(BufReader::with_capacity(1 << 16, replies), |mut replies| async {
            let mut message = Vec::new();
            (&mut replies).take(MAX_MESSAGE_BYTES as u64).read_until(0, &mut message).await.ok()?;
            (message.pop()? == 0).then(|| (String::from_utf8_lossy(&message).into_owned(), replies))
        });
        Self::open(sink, stream)
    }

    pub(crate) async fn over_websocket(url: &Url, socket: TcpStream) -> io::Result<Arc<Self>> {
        socket.set_nodelay(true)?;
        let limit = Some(MAX_MESSAGE_BYTES);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let handshake = tokio_tungstenite::client_async_with_config(url.as_str(), socket, Some(config)).await;
        let (sink, stream) = handshake.map_err(io::Error::other)?.0.split();
        let sink = sink.with(|text: String| ready(Ok::<_, tungstenite::Error>(Message::text(text))));
        let stream = stream.take_while(|message| ready(message.is_ok())).filter_map(|message| {
            ready(if let Ok(Message::Text(text)) = message { Some(text.to_string()) } else { None })
        });
        Ok(Self::open(sink, stream))
    }
}
