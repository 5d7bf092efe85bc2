//! The two startup snapshots. Restoring Node's common modules takes a fraction of the time that
//! evaluating them does, but would slow a plugin that has no use for them.

use std::fs;
use std::path::Path;

static LEAN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/lean.bin"));
static WITH_NODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/with-node.bin"));

/// An entry that is larger is not read. It is likely to be a bundle.
const MAX_LEAN_BYTES: u64 = 100_000;
/// Each of these leads to Node's modules, or to another file.
const SIGNS: [&str; 7] = [
    "Buffer",
    "import(",
    "import \"",
    "process.",
    "require(",
    "setInterval",
    "setTimeout",
];

/// All the threads of a process must start from the same one, since they share a part of its heap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Snapshot {
    Lean,
    WithNode,
}

impl Snapshot {
    /// Anything runs from either, so a wrong guess costs only time.
    pub fn for_entry(entry: &Path) -> Self {
        let is_small = entry.metadata().is_ok_and(|it| it.len() <= MAX_LEAN_BYTES);
        let source =
            (is_small && clinch_base::imports::is_code(entry)).then(|| fs::read_to_string(entry));
        match source {
            Some(Ok(source)) => Self::for_source(&source),
            _ => Self::WithNode,
        }
    }

    fn for_source(source: &str) -> Self {
        let is_comment = |line: &str| ["//", "/*", "*"].iter().any(|it| line.starts_with(it));
        let imports_more = |line: &str| {
            let quoted = line.split_once("from ").map_or("", |(_, rest)| rest);
            let specifier = quoted.strip_prefix(['"', '\'']);
            specifier.is_some_and(|it| !it.starts_with("@cline/"))
        };
        let has_sign = |line: &str| SIGNS.iter().any(|it| line.contains(it));
        let mut code = source.lines().map(str::trim).filter(|it| !is_comment(it));
        match code.any(|line| imports_more(line) || has_sign(line)) {
            true => Self::WithNode,
            false => Self::Lean,
        }
    }

    pub fn blob(self) -> &'static [u8] {
        match self {
            Self::Lean => LEAN,
            Self::WithNode => WITH_NODE,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plugin_that_keeps_to_the_host_starts_lean() {
        for (source, expected) in [
            (
                include_str!("../../../benches/word-count.ts"),
                Snapshot::Lean,
            ),
            (
                include_str!("../../../benches/node-modules.ts"),
                Snapshot::WithNode,
            ),
            (
                "// Not from process.cwd().\nexport default {};",
                Snapshot::Lean,
            ),
            ("const key = process.env.KEY;", Snapshot::WithNode),
            ("export { default } from './main.ts';", Snapshot::WithNode),
        ] {
            assert_eq!(Snapshot::for_source(source), expected, "{source}");
        }
    }
}
