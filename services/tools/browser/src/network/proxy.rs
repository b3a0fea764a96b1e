//! A SOCKS5 proxy (RFC 1928) for one browser context.
//!
//! Redirects, frames, workers and WebSockets all end in a connection, so this is the one place that sees them all.
//! The browser hands over names unresolved, so a name cannot change its answer between the check and the connection.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::select_ok};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use url::Host;

use super::{Rules, rules::parse_host};
use crate::failure::{Code, Failure};

const MAX_CONNECTIONS: usize = 256;
const MAX_ADDRESSES: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long one of a name's addresses is tried alone, as in RFC 8305.
const HEAD_START: Duration = Duration::from_millis(250);

const VERSION: u8 = 5;
const NO_AUTHENTICATION: u8 = 0;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const DOMAIN: u8 = 3;
const SUCCEEDED: u8 = 0;
const FAILED: u8 = 1;

/// How a browser reaches us.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Gate {
    pub ours: IpAddr,
    /// Nobody else is served.
    pub browser: IpAddr,
}

impl Gate {
    pub(crate) const LOOPBACK: Self =
        Self { ours: IpAddr::V4(Ipv4Addr::LOCALHOST), browser: IpAddr::V4(Ipv4Addr::LOCALHOST) };
}

/// Is told the `host:port` of each connection that was not made, and why. The browser only learns that it failed.
type Report = Arc<dyn Fn(String, Failure) + Send + Sync>;

/// Dropping it ends its connections.
pub(crate) struct Proxy {
    address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    pub(crate) async fn start(gate: Gate, rules: Rules, report: Report) -> io::Result<Self> {
        let listener = TcpListener::bind((gate.ours, 0)).await?;
        let address = listener.local_addr()?;
        let task = tokio::spawn(accept(listener, gate, Arc::new(rules), report));
        Ok(Self { address, _task: AbortOnDropHandle::new(task) })
    }

    pub(crate) fn url(&self) -> String {
        format!("socks5://{}", self.address)
    }
}

async fn accept(listener: TcpListener, gate: Gate, rules: Arc<Rules>, report: Report) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((client, from)) if from.ip() == gate.browser => {
                    connections.spawn(serve(client, rules.clone(), report.clone()));
                }
                Ok(_) => {}
                // Out of file descriptors, most likely.
                Err(_) => sleep(HEAD_START).await,
            },
        }
    }
}

async fn serve(mut client: TcpStream, rules: Arc<Rules>, report: Report) -> io::Result<()> {
    client.set_nodelay(true)?;
    let (host, port) = timeout(CONNECT_TIMEOUT, read_request(&mut client)).await??;
    let reply = |code| [VERSION, code, 0, IPV4, 0, 0, 0, 0, 0, 0];
    let connected = timeout(CONNECT_TIMEOUT, connect(&rules, &host, port)).await;
    match connected.unwrap_or_else(|elapsed| Err(unreachable(&host, port, &elapsed.into()))) {
        Ok(mut server) => {
            server.set_nodelay(true)?;
            client.write_all(&reply(SUCCEEDED)).await?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
        }
        Err(failure) => {
            report(format!("{host}:{port}"), failure);
            client.write_all(&reply(FAILED)).await
        }
    }
}

async fn read_request(client: &mut TcpStream) -> io::Result<(Host, u16)> {
    async fn read_counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut bytes).await?;
        Ok(bytes)
    }
    let invalid = || io::Error::from(io::ErrorKind::InvalidData);

    if client.read_u8().await? != VERSION || !read_counted(client).await?.contains(&NO_AUTHENTICATION) {
        return Err(invalid());
    }
    client.write_all(&[VERSION, NO_AUTHENTICATION]).await?;
    // Chromium sends even an address as a name.
    if client.read_u32().await?.to_be_bytes() != [VERSION, CONNECT, 0, DOMAIN] {
        return Err(invalid());
    }
    let host = str::from_utf8(&read_counted(client).await?).ok().and_then(parse_host).ok_or_else(invalid)?;
    Ok((host, client.read_u16().await?))
}

async fn connect(rules: &Rules, host: &Host, port: u16) -> Result<TcpStream, Failure> {
    let refused = |why| Code::AddressRefused.because(why);
    rules.check_host(host, port).map_err(refused)?;
    let found = tokio::net::lookup_host(format!("{host}:{port}")).await;

    let (mut permitted, mut refusal) = (Vec::new(), None);
    for address in found.map_err(|error| unreachable(host, port, &error))? {
        match rules.check_address(host, port, address.ip()) {
            Ok(()) => permitted.push(address),
            Err(why) => refusal = Some(why),
        }
    }
    if permitted.is_empty() {
        return Err(refusal.map_or_else(|| unreachable(host, port, &io::ErrorKind::NotFound.into()), refused));
    }
    let attempts = (0..).zip(permitted).take(MAX_ADDRESSES).map(|(turn, address)| {
        async move {
            if turn > 0 {
                sleep(HEAD_START * turn).await;
            }
            TcpStream::connect(address).await
        }
        .boxed()
    });
    select_ok(attempts).await.map(|(server, _)| server).map_err(|error| unreachable(host, port, &error))
}

fn unreachable(host: &Host, port: u16, error: &io::Error) -> Failure {
    Code::NavigationFailed.because(format!("{host}:{port} cannot be reached: {error}."))
}
