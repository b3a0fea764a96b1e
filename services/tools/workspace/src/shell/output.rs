//! Keeps the start and the end of a command's output, however long it is.

use std::collections::VecDeque;

use tokio::io::{AsyncRead, AsyncReadExt};

pub(super) struct Output {
    half: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: u64,
}

impl Output {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self { half: max_bytes / 2, start: Vec::new(), end: VecDeque::new(), left_out: 0 }
    }

    pub(super) async fn read(&mut self, mut pipe: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(read @ 1..) = pipe.read(&mut buffer).await {
            let (start, rest) = buffer[..read].split_at(read.min(self.half - self.start.len()));
            self.start.extend(start);
            self.end.extend(rest);
            let surplus = self.end.len().saturating_sub(self.half);
            self.end.drain(..surplus);
            self.left_out += surplus as u64;
        }
    }

    pub(super) fn into_text(mut self) -> String {
        if self.left_out > 0 {
            self.start.extend(format!("\n[{} bytes are left out here.]\n", self.left_out).bytes());
        }
        self.start.extend(self.end);
        String::from_utf8_lossy(&self.start).into_owned()
    }
}
