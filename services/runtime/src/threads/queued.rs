//! The form in which a message waits in its thread's queue.

use bytes::Bytes;
use cogwheel_engine::UserMessage;
use cogwheel_proto::journal::RunStarted;
use prost::Message;

use crate::error::Result;

/// A queued message that is only text is stored as that. Any other starts with this byte, which no UTF-8 has.
const ENVELOPE: u8 = 0xff;

pub(crate) fn encode(UserMessage { text, extras }: UserMessage) -> Bytes {
    match extras {
        None => text.into(),
        extras => {
            [vec![ENVELOPE], RunStarted { text, extras, ..RunStarted::default() }.encode_to_vec()].concat().into()
        }
    }
}

pub(crate) fn decode(stored: &[u8]) -> Result<UserMessage> {
    Ok(match stored {
        [ENVELOPE, encoded @ ..] => {
            let RunStarted { text, extras, .. } = RunStarted::decode(encoded)?;
            UserMessage { text, extras }
        }
        text => UserMessage { text: String::from_utf8_lossy(text).into(), extras: None },
    })
}

/// What stands for a queued message that was damaged.
pub(crate) fn unreadable() -> UserMessage {
    UserMessage { text: "[A message that could not be read.]".into(), extras: None }
}
