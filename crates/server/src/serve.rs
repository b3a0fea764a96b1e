//! HTTP/1 and HTTP/2 on one port, with a shutdown that loses no request.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use cogwheel_proto::v1;
use futures::FutureExt;
use http::header::CONNECTION;
use http::{HeaderValue, Request, Version};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::{Drain, ServerTls, StartError, health};

/// Streams on one HTTP/2 connection. One connection carries all of a frontend's event streams to a runtime.
pub(crate) const MAX_STREAMS: u32 = 32_000;

/// What a body that waits for room in the budget can hold meanwhile. An HTTP/2 connection has room for hundreds of
/// those, so that they do not hold up its other requests.
const READ_BUFFER: usize = 128 << 10;
const STREAM_WINDOW: u32 = 256 << 10;
const CONNECTION_WINDOW: u32 = 512 * STREAM_WINDOW;

const FIRST_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// hyper counts the idle time before a later request as well. This outlasts the pools of common load balancers and
/// clients, of which Google's 600 s is the longest, so that they never send on a connection that we are closing.
/// Slow headers hold a connection no longer than silence does, and a first request has far less time.
const HEADER_TIMEOUT: Duration = Duration::from_secs(620);
/// How long an idle HTTP/1 connection outlives the listener. HTTP/1 cannot warn a client except in a reply, so a
/// request that is on its way must get the chance to arrive.
const LINGER: Duration = Duration::from_millis(250);
const PING_INTERVAL: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// Listens on `HOST:PORT`, or on every IPv4 address for `:PORT`.
pub async fn bind(address: &str) -> Result<TcpListener, StartError> {
    let full = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.to_owned() };
    TcpListener::bind(full).await.map_err(|error| {
        let remedy = match error.kind() {
            ErrorKind::AddrInUse => "Stop what is using that port, or choose another with --listen.",
            _ => "Give --listen an address of this machine, such as 127.0.0.1:7700.",
        };
        StartError(format!("cannot listen on {address}: {error}. {remedy}"))
    })
}

/// Serves until `stop` resolves, and then until every request is answered or `drain` expires.
///
/// `stop` is usually `drain.draining()`. A service that must stay reachable while it drains passes something later.
pub async fn serve(listener: TcpListener, router: Router, drain: &Drain, stop: impl Future<Output = ()>) {
    serve_with_tls(listener, None, router, drain, stop).await;
}

/// As [`serve`]. Even where `tls` is required, the health routes answer in the clear, so that probes and Prometheus
/// need no CA.
pub async fn serve_with_tls(
    listener: TcpListener,
    tls: Option<ServerTls>,
    router: Router,
    drain: &Drain,
    stop: impl Future<Output = ()>,
) {
    // This builds the routes once, instead of for each request.
    let router = router.with_state(());
    let server =
        Arc::new(Server { http: http(), tls, router, drain: drain.clone(), stopped: CancellationToken::new() });
    let mut connections = JoinSet::new();
    let mut stop = pin!(stop);
    loop {
        tokio::select! {
            stream = accept(&listener) => drop(connections.spawn(Arc::clone(&server).connection(stream))),
            Some(_) = connections.join_next() => {}
            () = &mut stop => break,
        }
    }
    // Closing the listener resets what the kernel has accepted on our behalf.
    if let Ok(listener) = listener.into_std() {
        for stream in listener.incoming().map_while(Result::ok) {
            if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)) {
                connections.spawn(Arc::clone(&server).connection(stream));
            }
        }
    }
    server.stopped.cancel();
    drain.begin();
    tokio::select! {
        biased;
        () = async { while connections.join_next().await.is_some() {} } => {}
        () = drain.expired() => tracing::warn!(connections = connections.len(), "the drain timed out; closing"),
    }
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            // Out of file descriptors, most likely. Trying again at once would spin.
            Err(error) => {
                tracing::error!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(250)).await;
            }
        }
    }
}

fn http() -> Builder<TokioExecutor> {
    let mut http = Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(READ_BUFFER);
    http.http2()
        .timer(TokioTimer::new())
        .max_concurrent_streams(MAX_STREAMS)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        // When many clients leave a frontend at once, it resets as many streams. That is no reason to hang up on it.
        .max_pending_accept_reset_streams(MAX_STREAMS as usize)
        .keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT);
    http
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Admits {
    Everything,
    HealthOnly,
}

struct Server {
    http: Builder<TokioExecutor>,
    tls: Option<ServerTls>,
    router: Router,
    drain: Drain,
    stopped: CancellationToken,
}

impl Server {
    async fn connection(self: Arc<Self>, stream: TcpStream) {
        // Without this, a small write waits for the previous one's acknowledgement. It fails only on a dead socket.
        let _ = stream.set_nodelay(true);
        match &self.tls {
            // Boxed, or a connection in the clear would keep room for the state of TLS too.
            Some(tls) => Box::pin(self.secure(stream, tls)).await,
            None => self.exchange(stream, Admits::Everything).await,
        }
    }

    async fn secure(self: &Arc<Self>, stream: TcpStream, tls: &ServerTls) {
        let handshake = async {
            let mut first = [0];
            stream.peek(&mut first).await?;
            if first != [ServerTls::HANDSHAKE] {
                let admits = if tls.is_optional() { Admits::Everything } else { Admits::HealthOnly };
                return Ok((Either::Left(stream), admits));
            }
            tls.accept(stream).await.map(|stream| (Either::Right(stream), Admits::Everything))
        };
        let opened = tokio::select! {
            opened = timeout(FIRST_REQUEST_TIMEOUT, handshake) => opened,
            () = self.stopped.cancelled().then(|()| sleep(LINGER)) => return,
        };
        match opened {
            Ok(Ok((stream, admits))) => self.exchange(stream, admits).await,
            Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
            Err(_) => {}
        }
    }

    async fn exchange(self: &Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, admits: Admits) {
        let version = OnceLock::new();
        let service = hyper::service::service_fn(|request: Request<Incoming>| {
            version.get_or_init(|| request.version());
            Arc::clone(self).respond(request, admits).map(Ok::<_, Infallible>)
        });
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));

        // hyper has no time-out for a client that has not yet shown which protocol it speaks.
        let silent = async {
            sleep(FIRST_REQUEST_TIMEOUT).await;
            if version.get().is_some() {
                std::future::pending::<()>().await;
            }
        };
        let stopped = async {
            self.stopped.cancelled().await;
            if version.get() != Some(&Version::HTTP_2) {
                sleep(LINGER).await;
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = connection.as_mut() => outcome,
            () = silent => return,
            () = stopped => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if let Err(error) = outcome {
            tracing::debug!(%error, "a connection broke");
        }
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>, admits: Admits) -> axum::response::Response {
        if admits == Admits::HealthOnly && !health::PATHS.contains(&request.uri().path()) {
            let detail = "The runtime takes calls only over TLS. Give this service --tls-ca and --tls-server-name.";
            return tonic::Status::from(v1::Problem::new(502, "tls_required", detail)).into_http();
        }
        let is_http1 = request.version() < Version::HTTP_2;
        let Ok(mut response) = self.router.clone().oneshot(request).await;
        if is_http1 && !self.drain.is_ready() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

#[cfg(test)]
mod tests;
