//! Embeds the sources that the snapshot leaves out (most of `node:*`), to be loaded on first use.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;

use deno_runtime::snapshot::{CreateRuntimeSnapshotOutput, LazyExtensionFileKind};
use deno_runtime::transpile::maybe_transpile_source;

use crate::Result;

/// A change to one of Deno's sources, where it offers an embedder no hook.
struct Patch {
    specifier: &'static str,
    /// Must occur exactly once, so that an upgrade cannot drop the patch unnoticed.
    find: &'static str,
    replace: &'static str,
}

const PATCHES: &[Patch] = &[
    // `require` learns TypeScript and `@cline/*` when it is first loaded, not at every start.
    Patch {
        specifier: "node:module",
        find: "globalThis.nodeBootstrap = initialize;",
        replace: "globalThis.nodeBootstrap = initialize; internals.clinch.extendRequire(Module);",
    },
    // Deno takes bytecode before the code has run, when there is hardly any.
    Patch {
        specifier: "node:module",
        find: "core.compileFunction(",
        replace: "internals.clinch.compileCommonJs(",
    },
    // Deno rewrites the arguments of `process.execPath` into its own. Ours takes Node's.
    Patch {
        specifier: "ext:deno_node/child_process.ts",
        find: "if (Deno.build.standalone) {",
        replace: "if (true) { args = nodeArgs; } else if (false) {",
    },
    Patch {
        specifier: "ext:deno_node/internal/child_process.ts",
        find: "if (file === Deno.execPath() && !Deno.build.standalone) {",
        replace: "return [file, args, false]; if (false) {",
    },
    // Deno's audit does not see which program is run while all of them are allowed.
    Patch {
        specifier: "ext:deno_node/internal/child_process.ts",
        find: "if (typeof options.argv0 === \"string\") {",
        replace: "__bootstrap.internals.clinch.noteSpawn(file, args); if (typeof options.argv0 === \"string\") {",
    },
    // A program that failed to start has no process, and in Node these then do nothing.
    Patch {
        specifier: "ext:deno_node/internal/child_process.ts",
        find: "this.#process.ref();",
        replace: "this.#process?.ref();",
    },
    Patch {
        specifier: "ext:deno_node/internal/child_process.ts",
        find: "this.#process.unref();",
        replace: "this.#process?.unref();",
    },
    // Deno sends a request again if its reused socket closes, even a POST that the caller aborted.
    Patch {
        specifier: "node:_http_client",
        find: "function canRetryRequest(req) {",
        replace: "function canRetryRequest(req) { return false;",
    },
    // Deno throws a refusal from a later tick, where no `error` listener gets it.
    Patch {
        specifier: "ext:deno_node/internal_binding/tcp_wrap.ts",
        find: "TCPWrap.prototype.isStreamBase = true;",
        replace: "TCPWrap.prototype.isStreamBase = true; __bootstrap.internals.clinch.refuseByStatus(TCPWrap.prototype);",
    },
    Patch {
        specifier: "ext:deno_node/internal_binding/pipe_wrap.ts",
        find: "PipeWrap.prototype.isStreamBase = true;",
        replace: "PipeWrap.prototype.isStreamBase = true; __bootstrap.internals.clinch.refuseByStatus(PipeWrap.prototype);",
    },
    Patch {
        specifier: "ext:deno_node/internal_binding/udp_wrap.ts",
        find: "throw e;",
        replace: "return codeMap.get(\"EACCES\")!;",
    },
];

/// Writes `lazy_sources.rs`, with the tables `LAZY_SCRIPTS` and `LAZY_MODULES`.
pub fn write(snapshot: &CreateRuntimeSnapshotOutput, out: &Path) -> Result<()> {
    let (mut scripts, mut modules) = (String::new(), String::new());
    let mut patched = 0;
    // deno_core binary-searches the tables; the files come sorted by specifier.
    for (index, file) in snapshot.lazy_extension_files.iter().enumerate() {
        let specifier = &file.specifier;
        if snapshot.consumed_lazy_specifiers.contains(specifier) {
            continue;
        }
        let mut source = fs::read_to_string(&file.path)?;
        for patch in PATCHES.iter().filter(|patch| patch.specifier == specifier) {
            let matches = source.matches(patch.find).count();
            assert_eq!(matches, 1, "{specifier}: cannot patch `{}`", patch.find);
            source = source.replace(patch.find, patch.replace);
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
    assert_eq!(patched, PATCHES.len(), "a patched source is no longer lazy");

    let tables = format!(
        "static LAZY_SCRIPTS: &[(&str, &str)] = &[\n{scripts}];\n\
         static LAZY_MODULES: &[(&str, &str)] = &[\n{modules}];\n"
    );
    Ok(fs::write(out.join("lazy_sources.rs"), tables)?)
}
