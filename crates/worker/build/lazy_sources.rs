//! Embeds the sources that the snapshot leaves out, to be loaded on first use.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;

use crate::Result;
use crate::snapshot::{Snapshot, Sources};

/// Writes `lazy_sources.rs`, with the tables `LAZY_SCRIPTS` and `LAZY_MODULES`.
pub fn write(snapshot: &Snapshot, out: &Path) -> Result<()> {
    let wrap = |code: &str| deno_core::wrap_lazy_ext_script(code);
    let scripts = table("LAZY_SCRIPTS", &snapshot.lazy_scripts, wrap, out)?;
    let modules = table("LAZY_MODULES", &snapshot.lazy_modules, str::to_owned, out)?;
    Ok(fs::write(
        out.join("lazy_sources.rs"),
        [scripts, modules].concat(),
    )?)
}

/// deno_core binary-searches a table, so it relies on the order of `sources`.
fn table(name: &str, sources: &Sources, wrap: fn(&str) -> String, out: &Path) -> Result<String> {
    let mut rows = String::new();
    for (index, (specifier, code)) in sources.iter().enumerate() {
        assert!(code.is_ascii(), "deno_core trusts {specifier} to be ASCII");
        let path = out.join(format!("{name}_{index}.js"));
        fs::write(&path, wrap(code))?;
        writeln!(rows, "({specifier:?}, include_str!({path:?})),")?;
    }
    Ok(format!("static {name}: &[(&str, &str)] = &[\n{rows}];\n"))
}
