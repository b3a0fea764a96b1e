//! Keeps a tool server's credentials out of the errors and logs that quote it.

use std::cmp::Reverse;

use reqwest::Url;

use super::target::Target;

/// Shorter values are settings such as `true` or `info`, and hiding those would garble every message.
const MIN_SECRET_BYTES: usize = 6;

pub(super) struct Redactor {
    /// Longest first, so that a part does not break up the whole.
    secrets: Vec<String>,
}

impl Redactor {
    pub(super) fn new(target: &Target) -> Self {
        let mut secrets = Vec::new();
        match target {
            Target::Remote(remote) => {
                secrets.extend(credentials(&remote.url));
                for value in remote.headers.values().filter_map(|value| value.to_str().ok()) {
                    let after_scheme = value.split_once(' ').map(|(_, token)| token.trim());
                    secrets.extend([value].into_iter().chain(after_scheme).map(str::to_owned));
                }
            }
            Target::Program(program) => {
                secrets.extend(program.env.values().flat_map(|value| value.lines()).map(str::to_owned));
                let arguments = program.args.iter().flat_map(|arg| [Some(&**arg), arg.split_once('=').map(|(_, v)| v)]);
                let values = arguments.flatten().chain(program.env.values().map(String::as_str));
                secrets.extend(values.filter_map(|value| Url::parse(value).ok()).flat_map(|url| credentials(&url)));
            }
        }
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self { secrets }
    }

    pub(super) fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
    }
}

fn credentials(url: &Url) -> Vec<String> {
    // A user name that stands alone is a token.
    let written = [url.password().or(Some(url.username())), url.query()].into_iter().flatten().map(str::to_owned);
    written.chain(url.query_pairs().map(|(_, value)| value.into_owned())).collect()
}
