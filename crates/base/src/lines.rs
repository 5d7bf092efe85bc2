//! Reads lines of a limited length, and keeps no memory from one to the next.

use std::{io, mem};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

pub struct LineReader<R> {
    reader: BufReader<R>,
    limit: usize,
    line: Vec<u8>,
}

pub enum Line {
    /// It has its line break, unless the input ended first.
    Whole(Vec<u8>),
    /// The start of a line that is over the limit. The next read goes on from there.
    Part(Vec<u8>),
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        Self {
            reader: BufReader::with_capacity(64 << 10, reader),
            limit,
            line: Vec::new(),
        }
    }

    /// Gives `None` at the end of the input. It is safe to cancel.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        let room = self.limit + 1 - self.line.len();
        let mut limited = (&mut self.reader).take(room as u64);
        limited.read_until(b'\n', &mut self.line).await?;
        let line = mem::take(&mut self.line);
        Ok(match line.len() > self.limit && !line.ends_with(b"\n") {
            true => Some(Line::Part(line)),
            false => (!line.is_empty()).then_some(Line::Whole(line)),
        })
    }
}
