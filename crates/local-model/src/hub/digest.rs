//! The hub's checksums, which also name the blobs in its cache.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

const GIT_BLOB_DIGITS: usize = 40;
const SHA256_DIGITS: usize = 64;

/// In lower-case hex: the SHA-256 of a large file, or Git's id for a small one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Digest(String);

impl Digest {
    /// Reads an entity tag.
    pub(super) fn parse(tag: &str) -> Option<Self> {
        let hex = tag.trim_start_matches("W/").trim_matches('"');
        (matches!(hex.len(), GIT_BLOB_DIGITS | SHA256_DIGITS) && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .then(|| Self(hex.to_ascii_lowercase()))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn matches(&self, path: &Path) -> io::Result<bool> {
        let mut file = File::open(path)?;
        let mut hash = Context::new(&SHA256);
        if self.0.len() == GIT_BLOB_DIGITS {
            hash = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
            hash.update(format!("blob {}\0", file.metadata()?.len()).as_bytes());
        }
        let mut buffer = vec![0; 1 << 20];
        loop {
            match file.read(&mut buffer)? {
                0 => break,
                read => hash.update(&buffer[..read]),
            }
        }
        Ok(hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>() == self.0)
    }
}
