//! The network between a service and one that it uses, such as Postgres, as a TCP proxy that a test can break.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// The start of the message with which Postgres says that it has finished a statement, commit included.
const READY_FOR_QUERY: &[u8] = b"Z\0\0\0\x05";

#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Healthy,
    /// Bytes wait, and neither end is told: a partition.
    Silent,
    /// Connections are closed at once.
    Cut,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Moment {
    /// Postgres never sees the statement.
    BeforeCommit,
    /// Postgres commits the statement, and its reply is lost.
    AfterCommit,
}

struct Trap {
    moment: Moment,
    marker: String,
}

struct Shared {
    condition: watch::Sender<Condition>,
    trap: Mutex<Option<Trap>>,
}

pub(crate) struct Link {
    pub(crate) address: SocketAddr,
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

impl Link {
    pub(crate) async fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared { condition: watch::Sender::new(Condition::Healthy), trap: Mutex::default() });
        let task = tokio::spawn(accept(listener, server, shared.clone()));
        Self { address, shared, _task: AbortOnDropHandle::new(task) }
    }

    pub(crate) fn silence(&self) {
        self.shared.condition.send_replace(Condition::Silent);
    }

    pub(crate) fn cut(&self) {
        self.shared.condition.send_replace(Condition::Cut);
    }

    pub(crate) fn heal(&self) {
        self.shared.condition.send_replace(Condition::Healthy);
    }

    /// Closes the connection that carries the next statement with `marker` in it, once.
    pub(crate) fn cut_once(&self, moment: Moment, marker: &str) {
        assert!(self.has_sprung(), "the last trap never sprang");
        *self.shared.trap.lock() = Some(Trap { moment, marker: marker.to_owned() });
    }

    pub(crate) fn has_sprung(&self) -> bool {
        self.shared.trap.lock().is_none()
    }
}

async fn accept(listener: TcpListener, server: SocketAddr, shared: Arc<Shared>) {
    while let Ok((client, _)) = listener.accept().await {
        let shared = shared.clone();
        tokio::spawn(async move {
            let mut condition = shared.condition.subscribe();
            tokio::select! {
                biased;
                _ = condition.wait_for(|condition| *condition == Condition::Cut) => {}
                _ = relay(client, server, &shared) => {}
            }
        });
    }
}

async fn relay(mut client: TcpStream, server: SocketAddr, shared: &Shared) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = server.split();
    let (lose_reply, reply_is_lost) = watch::channel(false);

    let requests = async {
        loop {
            let bytes = shared.receive(&mut from_client).await?;
            let trap = shared.trap.lock().take_if(|trap| contains(&bytes, trap.marker.as_bytes()));
            match trap.map(|trap| trap.moment) {
                Some(Moment::BeforeCommit) => return Ok(()),
                Some(Moment::AfterCommit) => _ = lose_reply.send_replace(true),
                None => {}
            }
            to_server.write_all(&bytes).await?;
        }
    };
    let replies = async {
        loop {
            let bytes = shared.receive(&mut from_server).await?;
            if !*reply_is_lost.borrow() {
                to_client.write_all(&bytes).await?;
            } else if contains(&bytes, READY_FOR_QUERY) {
                return Ok(());
            }
        }
    };
    tokio::select! {
        ended = requests => ended,
        ended = replies => ended,
    }
}

impl Shared {
    /// The next bytes from one end, as soon as the link lets them through.
    async fn receive(&self, from: &mut (impl AsyncReadExt + Unpin)) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(64 * 1024);
        let read = from.read_buf(&mut bytes).await;
        _ = self.condition.subscribe().wait_for(|condition| *condition == Condition::Healthy).await;
        if read? == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(bytes) }
    }
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}
