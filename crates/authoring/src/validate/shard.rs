//! Divides the plugins among several jobs, for `--shard`.

use std::str::FromStr;

use super::targets::Target;

#[derive(Clone, Copy)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Picks this shard's targets. They are dealt out by name, so that every job agrees.
    pub fn select(self, mut targets: Vec<Target>) -> Vec<Target> {
        targets.sort_by(|a, b| a.label.cmp(&b.label));
        targets
            .into_iter()
            .skip(self.index - 1)
            .step_by(self.count)
            .collect()
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text
            .split_once('/')
            .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        match parts {
            Some((index @ 1.., count)) if index <= count => Ok(Self { index, count }),
            _ => Err("write it as 2/5 for the second of five"),
        }
    }
}
