//! Reads a request's body within the budget, and checks its size before anything parses it.

use std::time::Duration;

use axum::body::BodyDataStream;
use axum::extract::Request;
use cogwheel_api::limits::MAX_BODY_BYTES;
use cogwheel_api::{Shape, parse_body};
use futures::StreamExt;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, EXPECT};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::pace::{CLIENT_GRACE, Pace};
use super::{Hold, SMALL_BYTES, busy};
use crate::Problem;

const BODY_TIMEOUT: Duration = Duration::from_secs(120);
/// Many clients read no reply until they have sent everything, and would see a broken pipe instead of a refusal. So a
/// refused body is read and thrown away, up to this size, for as long as it keeps coming.
const MAX_DISCARDED_BYTES: usize = 4 * MAX_BODY_BYTES;
const DISCARD_SILENCE: Duration = Duration::from_secs(5);
/// While another namespace is at work, all refused bodies together get this much, and then a pause.
const DISCARD_STRIDE: usize = 256 << 10;
const DISCARD_PAUSE: Duration = Duration::from_millis(4);

/// How a route takes bodies.
#[derive(Debug, Clone, Copy)]
pub struct Intake {
    pub max_bytes: usize,
    /// How many copies, raw or parsed, exist at once until the body has been passed on.
    pub copies: usize,
}

impl Intake {
    /// As parsed, as the message for a runtime, and as that is sent.
    pub const API: Self = Self { max_bytes: MAX_BODY_BYTES, copies: 3 };

    /// A JSON object, as [`parse_body`] reads it.
    pub async fn parse<T: DeserializeOwned + Send + 'static>(self, request: Request) -> Result<T, Problem> {
        let (body, shape) = self.read(request).await?;
        Hold::current().heavy(shape.weight(), move || parse_body(&body)).await
    }

    /// The raw JSON. The current hold then has room for parsing it.
    pub async fn read(self, request: Request) -> Result<(Vec<u8>, Shape), Problem> {
        if request.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            return Err(Problem::new(415, "unsupported_encoding", "Send the body without a Content-Encoding."));
        }
        let too_slow = |_| {
            let detail = format!("The body did not arrive within {} s. Send it again.", BODY_TIMEOUT.as_secs());
            Problem::new(408, "request_timeout", detail)
        };
        let hold = Hold::current();
        let body = timeout(BODY_TIMEOUT, self.receive(request, &hold)).await.map_err(too_slow)??;
        hold.set(body.len() * self.copies);
        let (shape, body) = hold.heavy(body.len(), move || (Shape::of(&body), body)).await;
        shape.check_values()?;
        hold.charge(shape.weight() - shape.bytes);
        hold.add_soon((shape.weight() - shape.bytes) * self.copies).await?;
        Ok((body, shape))
    }

    async fn receive(self, request: Request, hold: &Hold) -> Result<Vec<u8>, Problem> {
        let headers = request.headers();
        let announced = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok()).unwrap_or(0);
        let is_on_its_way = !headers.contains_key(EXPECT);
        let mut chunks = request.into_body().into_data_stream();
        let admitted =
            if announced > self.max_bytes { Err(self.too_large()) } else { hold.admit(announced, self.copies).await };
        let problem = match admitted {
            Ok(()) => match self.collect(&mut chunks, announced, hold).await {
                Ok(body) => return Ok(body),
                Err(problem) => problem,
            },
            Err(problem) if is_on_its_way && announced <= MAX_DISCARDED_BYTES => problem,
            Err(problem) => return Err(problem),
        };
        hold.clear();
        tokio::spawn(timeout(BODY_TIMEOUT, discard(chunks, hold.clone())));
        Err(problem)
    }

    /// The hold has `room` for as much as was announced.
    async fn collect(self, chunks: &mut BodyDataStream, mut room: usize, hold: &Hold) -> Result<Vec<u8>, Problem> {
        let (mut body, mut pace) = (Vec::with_capacity(room), Pace::new(CLIENT_GRACE));
        loop {
            let chunk = tokio::select! {
                biased;
                () = pace.must_yield(hold), if room * self.copies > SMALL_BYTES => return Err(too_slow_for_now()),
                chunk = chunks.next() => chunk,
            };
            let Some(chunk) = chunk else { return Ok(body) };
            let chunk = chunk.map_err(|_| Problem::invalid("The body broke off. Send it again."))?;
            let needed = body.len() + chunk.len();
            if needed > self.max_bytes {
                return Err(self.too_large());
            }
            if needed > room {
                let more = needed.next_power_of_two().min(self.max_bytes) - room;
                hold.admit(more, self.copies).await?;
                (room, pace) = (room + more, Pace::new(CLIENT_GRACE));
                body.reserve_exact(room - body.len());
            }
            pace.advance(chunk.len());
            body.extend_from_slice(&chunk);
        }
    }

    fn too_large(self) -> Problem {
        let limit = match self.max_bytes >> 20 {
            0 => format!("{} bytes", self.max_bytes),
            mib => format!("{mib} MiB"),
        };
        Problem::new(413, "body_too_large", format!("A body may have at most {limit}."))
    }
}

fn too_slow_for_now() -> Problem {
    let detail = "The body arrived slowly while other requests waited for its room. Send it again shortly.";
    Problem { detail: detail.to_owned(), ..busy() }
}

async fn discard(mut chunks: BodyDataStream, hold: Hold) {
    static PAUSING: Mutex<()> = Mutex::const_new(());
    let (mut discarded, mut strides) = (0, 0);
    while discarded <= MAX_DISCARDED_BYTES
        && let Ok(Some(Ok(chunk))) = timeout(DISCARD_SILENCE, chunks.next()).await
    {
        if discarded / DISCARD_STRIDE >= strides && hold.0.budget.throttle.has_neighbour(hold.namespace()) {
            let _alone = PAUSING.lock().await;
            sleep(DISCARD_PAUSE).await;
            strides = discarded / DISCARD_STRIDE + 1;
        }
        discarded += chunk.len();
    }
}
