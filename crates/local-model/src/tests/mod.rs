//! Tests on tiny models and a loopback hub, both made here. The system tests run the real model.

mod completion;
mod downloads;
mod fake_hub;
mod forward;
mod loading;
mod prompts;
mod tiny;

use cogwheel_chat::{Message, ModelError, Reply, Request};
use cogwheel_models::{Model, Origin};

use crate::LocalModel;

const ORIGIN: Origin<'static> = Origin { run_id: "run", node: "director", trace: &[] };

fn request(text: &str) -> Request {
    Request { messages: vec![Message::User(text.into())], ..Request::default() }
}

/// Gives the reply and the pieces that were streamed.
async fn ask(model: &LocalModel, request: &Request) -> Result<(Reply, Vec<String>), ModelError> {
    let mut pieces = Vec::new();
    let reply = model.complete(request, ORIGIN, &mut |piece| pieces.push(piece.to_owned())).await?;
    assert_eq!(pieces.concat(), reply.text);
    Ok((reply, pieces))
}
