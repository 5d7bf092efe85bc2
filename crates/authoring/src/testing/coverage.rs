//! Adds up what all the processes of a test run have counted.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clinch_base::protocol::coverage::{Point, PointKind};

/// By source file.
#[derive(Default)]
pub struct Coverage(pub BTreeMap<PathBuf, Counts>);

#[derive(Default)]
pub struct Counts(BTreeMap<Point, u64>);

/// How many there are of something, and how many of them have run.
#[derive(Clone, Copy, Default)]
pub struct Share {
    pub hit: usize,
    pub found: usize,
}

impl Coverage {
    pub fn add(&mut self, file: PathBuf, counts: impl IntoIterator<Item = (Point, u64)>) {
        let Counts(totals) = self.0.entry(file).or_default();
        for (point, count) in counts {
            let total = totals.entry(point).or_default();
            *total = total.saturating_add(count);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (file, Counts(counts)) in other.0 {
            self.add(file, counts);
        }
    }

    /// The shares of lines, of functions and of branches.
    pub fn shares(&self) -> [Share; 3] {
        let mut totals = [Share::default(); 3];
        for counts in self.0.values() {
            for (total, share) in totals.iter_mut().zip(counts.shares()) {
                total.hit += share.hit;
                total.found += share.found;
            }
        }
        totals
    }
}

impl Counts {
    /// The lines on which a statement starts. One has run as often as its first statement.
    pub fn lines(&self) -> BTreeMap<u32, u64> {
        let backwards = self.0.iter().rev();
        let statements = backwards.filter(|(point, _)| point.kind == PointKind::Statement);
        let mut lines = BTreeMap::new();
        lines.extend(statements.map(|(point, count)| (point.line, *count)));
        lines
    }

    pub fn functions(&self) -> impl Iterator<Item = (&Point, &str, u64)> {
        self.0
            .iter()
            .filter_map(|(point, count)| match &point.kind {
                PointKind::Function(name) => Some((point, name.as_str(), *count)),
                _ => None,
            })
    }

    pub fn branches(&self) -> impl Iterator<Item = (&Point, usize, u64)> {
        self.0.iter().filter_map(|(point, count)| match point.kind {
            PointKind::Branch(number) => Some((point, number, *count)),
            _ => None,
        })
    }

    /// The shares of lines, of functions and of branches.
    pub fn shares(&self) -> [Share; 3] {
        [
            Share::of(self.lines().into_values()),
            Share::of(self.functions().map(|(.., count)| count)),
            Share::of(self.branches().map(|(.., count)| count)),
        ]
    }
}

impl Share {
    fn of(counts: impl Iterator<Item = u64>) -> Self {
        counts.fold(Self::default(), |share, count| Self {
            hit: share.hit + usize::from(count > 0),
            found: share.found + 1,
        })
    }

    /// Where there is nothing to run, nothing has been missed.
    pub fn percent(self) -> f64 {
        match self.found {
            0 => 100.0,
            found => 100.0 * self.hit as f64 / found as f64,
        }
    }
}
