//! What a worker prints: passed on as lines, with the end kept for a crash report.

use std::collections::VecDeque;

const TAIL_BYTES: usize = 4000;
/// A longer line is passed on in pieces.
const MAX_LINE_BYTES: usize = 16 << 10;

pub struct Output<F> {
    on_line: F,
    line: Vec<u8>,
    tail: VecDeque<u8>,
}

impl<F: Fn(String)> Output<F> {
    pub fn new(on_line: F) -> Self {
        Self {
            on_line,
            line: Vec::new(),
            tail: VecDeque::new(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.tail.extend(bytes);
        self.tail
            .drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.line.len() >= MAX_LINE_BYTES {
                self.end_line();
            }
        }
    }

    /// Passes on an unfinished line, and returns the last of the output.
    pub fn finish(mut self) -> String {
        if !self.line.is_empty() {
            self.end_line();
        }
        String::from_utf8_lossy(self.tail.make_contiguous()).into_owned()
    }

    fn end_line(&mut self) {
        let line = String::from_utf8_lossy(&self.line);
        (self.on_line)(line.trim_end_matches(['\r', '\n']).to_owned());
        self.line.clear();
    }
}
