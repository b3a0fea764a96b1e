//! Loopback ports for children, and servers that live inside the test.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

use tokio_util::task::AbortOnDropHandle;

/// Below the ports that the kernel gives to outgoing connections, so none is taken while its server restarts.
const PORTS: Range<u16> = 20_000..32_000;

/// A TCP port that is this test's until dropped, whether or not something listens on it.
pub(crate) struct Port {
    /// Holding the UDP port of the same number keeps other tests away, in this process or another.
    reservation: UdpSocket,
}

impl Port {
    pub(crate) fn reserve() -> Self {
        let reservation = std::iter::repeat_with(|| (Ipv4Addr::LOCALHOST, fastrand::u16(PORTS)))
            .take(1000)
            .find_map(|address| UdpSocket::bind(address).ok().filter(|_| TcpListener::bind(address).is_ok()));
        Self { reservation: reservation.expect("no free port") }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.reservation.local_addr().unwrap()
    }

    pub(crate) fn number(&self) -> u16 {
        self.address().port()
    }

    pub(crate) async fn is_open(&self) -> bool {
        tokio::net::TcpStream::connect(self.address()).await.is_ok()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address().fmt(f)
    }
}

/// An HTTP server that accepts connections until dropped.
pub(crate) struct HttpServer {
    pub(crate) address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

impl HttpServer {
    pub(crate) async fn start(routes: axum::Router) -> Self {
        use axum::serve::ListenerExt;

        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        let routes = routes.layer(axum::extract::DefaultBodyLimit::disable());
        let task = tokio::spawn(async move { axum::serve(listener, routes).await.unwrap() });
        Self { address, _task: AbortOnDropHandle::new(task) }
    }
}
