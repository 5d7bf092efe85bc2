//! Embeds the sources that the snapshot leaves out (most of `node:*`), to be loaded on first use.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;

use deno_runtime::snapshot::{CreateRuntimeSnapshotOutput, LazyExtensionFileKind};
use deno_runtime::transpile::maybe_transpile_source;

use crate::Result;
use crate::patches::PATCHES;

/// Writes `lazy_sources.rs`, with the tables `LAZY_SCRIPTS` and `LAZY_MODULES`.
pub fn write(snapshot: &CreateRuntimeSnapshotOutput, out: &Path) -> Result<()> {
    let (mut scripts, mut modules) = (String::new(), String::new());
    let patches = || PATCHES.iter().copied().flatten();
    let mut patched = 0;
    // deno_core binary-searches the tables; the files come sorted by specifier.
    for (index, file) in snapshot.lazy_extension_files.iter().enumerate() {
        let specifier = &file.specifier;
        if snapshot.consumed_lazy_specifiers.contains(specifier) {
            continue;
        }
        let mut source = fs::read_to_string(&file.path)?;
        for patch in patches().filter(|patch| patch.specifier == specifier) {
            let matches = source.matches(patch.find).count();
            assert_eq!(matches, 1, "{specifier}: cannot patch `{}`", patch.find);
            let replacement = patch
                .replace
                .replace("$.", "__bootstrap.internals.clinch.corrections.")
                .replace("$&", patch.find);
            source = source.replace(patch.find, &replacement);
            patched += 1;
        }
        let (code, _) = maybe_transpile_source(specifier.clone().into(), source.into())?;
        let (table, code) = match file.kind {
            LazyExtensionFileKind::Js => (&mut scripts, deno_core::wrap_lazy_ext_script(&code)),
            LazyExtensionFileKind::Esm => (&mut modules, code.to_string()),
        };
        assert!(code.is_ascii(), "deno_core trusts {specifier} to be ASCII");
        let path = out.join(format!("lazy_{index}.js"));
        fs::write(&path, code)?;
        writeln!(table, "({specifier:?}, include_str!({path:?})),")?;
    }
    assert_eq!(
        patched,
        patches().count(),
        "a patched source is no longer lazy"
    );

    let tables = format!(
        "static LAZY_SCRIPTS: &[(&str, &str)] = &[\n{scripts}];\n\
         static LAZY_MODULES: &[(&str, &str)] = &[\n{modules}];\n"
    );
    Ok(fs::write(out.join("lazy_sources.rs"), tables)?)
}
