//! The budget over gRPC. A message starts with its length, so room is found for it before the rest is read.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use cogwheel_proto::{MAX_MESSAGE_BYTES, v1};
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use http::{HeaderName, HeaderValue};
use hyper::body::Frame;
use tonic::Status;
use tonic::transport::Channel;
use tower::{BoxError, Service};

use super::{Budget, Hold, PATIENCE, SMALL_BYTES, delivery};

const NAMESPACE_HEADER: HeaderName = HeaderName::from_static("cogwheel-namespace");
/// A flag, and then the length.
const PREFIX_BYTES: usize = 5;
/// As it arrives, as it is decoded, and as it is passed on.
const REPLY_COPIES: usize = 3;
/// A request is also copied into an entry, and into a statement.
const REQUEST_COPIES: usize = 5;

/// What happens to a message for which there is no room.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shortage {
    Wait,
    Refuse,
}

/// A runtime's middleware. It gives each call a hold, which has room for the request once a handler is called.
pub async fn keep(budget: Budget, request: Request, next: Next) -> Response {
    // These streams last as long as the replicas at their ends.
    if ["/Attach", "/Exchange", "/Watch"].iter().any(|method| request.uri().path().ends_with(method)) {
        return next.run(request).await;
    }
    let namespace = request.headers().get(NAMESPACE_HEADER).and_then(|name| name.to_str().ok());
    let hold = budget.hold(namespace.unwrap_or_default());
    let request = request.map(|body| Body::new(Meter::new(body, hold.clone(), REQUEST_COPIES, Shortage::Refuse)));
    let response = hold.scope(next.run(request)).await;
    // The caller may itself be waiting for room.
    response.map(|body| delivery::deliver(body, hold, 2 * PATIENCE))
}

/// A channel that tells the runtime whose call it is, and adds large replies to the current hold.
#[derive(Debug, Clone)]
pub struct Metered(pub(crate) Channel);

impl Service<http::Request<tonic::body::Body>> for Metered {
    type Response = http::Response<tonic::body::Body>;
    type Error = tonic::transport::Error;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, mut request: http::Request<tonic::body::Body>) -> Self::Future {
        let hold = Hold::current();
        request.headers_mut().extend(HeaderValue::try_from(hold.namespace()).map(|name| (NAMESPACE_HEADER, name)));
        let shortage = match request.uri().path().rsplit('/').next() {
            Some("Attach" | "Exchange" | "Watch" | "Relay") => return self.0.call(request).boxed(),
            // The reply tells of something that has been done, or that a client is waiting for.
            Some("Send" | "SendAndWait" | "GetResult" | "Follow" | "Cancel" | "Decide" | "Apply") => Shortage::Wait,
            _ => Shortage::Refuse,
        };
        let meter = move |body| tonic::body::Body::new(Meter::new(body, hold, REPLY_COPIES, shortage));
        self.0.call(request).map_ok(|response| response.map(meter)).boxed()
    }
}

struct Meter<B> {
    body: B,
    hold: Hold,
    copies: usize,
    shortage: Shortage,
    prefix: Vec<u8>,
    /// How much of the current message is still to come, after its prefix.
    left: usize,
    /// It ends a large message's prefix and starts that message. It is passed on once there is room.
    held_back: Option<Bytes>,
    room: Option<BoxFuture<'static, Result<(), Status>>>,
}

impl<B> Meter<B> {
    fn new(body: B, hold: Hold, copies: usize, shortage: Shortage) -> Self {
        Self { body, hold, copies, shortage, prefix: Vec::new(), left: 0, held_back: None, room: None }
    }

    /// Gives the part of `data` that needs no room.
    fn scan(&mut self, mut data: Bytes) -> Bytes {
        let mut at = 0;
        loop {
            let skipped = self.left.min(data.len() - at);
            (at, self.left) = (at + skipped, self.left - skipped);
            let Some(&byte) = data.get(at) else { return data };
            self.prefix.push(byte);
            at += 1;
            let Ok([_, length @ ..]) = <[u8; PREFIX_BYTES]>::try_from(&self.prefix[..]) else { continue };
            self.prefix.clear();
            self.left = u32::from_be_bytes(length) as usize;
            // A longer one is refused by the decoder.
            if (SMALL_BYTES + 1..=MAX_MESSAGE_BYTES).contains(&self.left) {
                self.hold.note_payload();
                self.room = Some(find_room(self.hold.clone(), self.left * self.copies, self.shortage).boxed());
                // The prefix's last byte is scanned again, as if it were the message's first.
                self.left += 1;
                self.held_back = Some(data.split_off(at - 1));
                return data;
            }
        }
    }
}

async fn find_room(hold: Hold, bytes: usize, shortage: Shortage) -> Result<(), Status> {
    if shortage == Shortage::Wait {
        hold.add(bytes).await;
        return Ok(());
    }
    hold.add_soon(bytes).await.map_err(|busy| v1::Problem::from(busy).into())
}

impl<B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Unpin> HttpBody for Meter<B> {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        if let Some(room) = &mut self.room {
            let found = ready!(room.poll_unpin(context));
            self.room = None;
            found?;
        }
        let frame = match self.held_back.take() {
            Some(data) => Some(Ok(Frame::data(data))),
            None => ready!(Pin::new(&mut self.body).poll_frame(context)),
        };
        let frame = frame.transpose().map_err(|error| Status::from_error(error.into()))?;
        Poll::Ready(frame.map(|frame| Ok(frame.map_data(|data| self.scan(data)))))
    }

    fn is_end_stream(&self) -> bool {
        self.held_back.is_none() && self.body.is_end_stream()
    }
}
