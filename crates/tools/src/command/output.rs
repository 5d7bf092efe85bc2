//! Collects a command's output in bounded memory, however much there is.

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::{MissedTickBehavior, interval};

use crate::text;
use crate::text::MAX_OUTPUT;

/// The least time between two updates.
const UPDATE_INTERVAL: Duration = Duration::from_millis(50);
/// The number of bytes to keep at either end. It is more than half of `MAX_OUTPUT`, whatever the
/// characters are.
const KEPT: usize = 2 * MAX_OUTPUT;

#[derive(Default)]
pub struct Output {
    /// The output so far. Its middle is dropped when it grows too long.
    text: String,
    /// The length of the whole output, including what was dropped.
    total: usize,
    /// The start of a character whose end has yet to come.
    undecoded: Vec<u8>,
}

impl Output {
    pub async fn read(&mut self, mut pipe: impl AsyncRead + Unpin, report: impl Fn(&str)) {
        let mut pace = interval(UPDATE_INTERVAL);
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut buffer, mut reported, mut is_open) = (vec![0; 1 << 16], 0, true);
        while is_open {
            tokio::select! {
                _ = pace.tick(), if reported < self.total => {}
                count = pipe.read(&mut buffer) => {
                    let count = count.unwrap_or(0);
                    is_open = count > 0;
                    self.push(&buffer[..count]);
                    if is_open {
                        continue;
                    }
                }
            }
            if reported < self.total {
                report(text::tail(
                    &self.text,
                    (self.total - reported).min(MAX_OUTPUT / 2),
                ));
                reported = self.total;
            }
        }
    }

    /// Decodes and appends `bytes`. An empty slice marks the end of the output.
    fn push(&mut self, bytes: &[u8]) {
        self.undecoded.extend_from_slice(bytes);
        let last = self.undecoded.utf8_chunks().last();
        let last = last.filter(|_| !bytes.is_empty());
        let whole = self.undecoded.len() - last.map_or(0, |chunk| chunk.invalid().len());
        let decoded = String::from_utf8_lossy(&self.undecoded[..whole]);
        self.total += text::length(&decoded);
        self.text.push_str(&decoded);
        self.undecoded.drain(..whole);
        if self.text.len() > 4 * KEPT {
            let [from, to] =
                [KEPT, self.text.len() - KEPT].map(|at| self.text.floor_char_boundary(at));
            self.text.drain(from..to);
        }
    }
}

pub fn combine(stdout: Output, stderr: Output) -> String {
    let total = stdout.total + stderr.total;
    let both = match stderr.total {
        0 => stdout.text,
        _ => format!("{}\n[stderr]\n{}", stdout.text, stderr.text),
    };
    let notice = format!("output truncated: {total} chars total. Filter it to see the middle");
    text::truncate_middle(both, &notice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_the_reads_fall_never_matters() {
        let mut rng = fastrand::Rng::with_seed(8);
        let pieces: [&[u8]; 5] = [b"a", "é".as_bytes(), "😀".as_bytes(), b"\xff", b"\xe2\x82"];
        for size in [5, 50, 500, 30_000, 250_000] {
            let bytes: Vec<u8> = (0..size)
                .flat_map(|_| rng.choice(pieces).unwrap())
                .copied()
                .collect();
            let mut output = Output::default();
            for chunk in bytes.chunks(1 + size / 40).chain([&[][..]]) {
                output.push(chunk);
            }
            let text = String::from_utf8_lossy(&bytes).into_owned();
            let (total, undecoded) = (text::length(&text), Vec::new());
            let whole = Output {
                text,
                total,
                undecoded,
            };
            assert_eq!(
                combine(output, Output::default()),
                combine(whole, Output::default())
            );
        }
    }
}
