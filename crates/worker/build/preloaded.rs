//! Which of Deno's lazy modules the larger snapshot holds, already evaluated.
//!
//! deno_core keeps the source of such a module only if it is imported statically too. Without that,
//! V8 would compile its functions from stray memory. So the snapshot imports all that are listed
//! here, and any other fails the build if it is evaluated.

use deno_core::ExtensionFileSource;

/// These are loaded as a plugin would load them. Deno's cycles do not bear another order.
const WANTED: &str = "process buffer path os fs fs/promises child_process url util";
const PUBLIC: &str = "_stream_duplex _stream_passthrough _stream_readable _stream_transform \
    _stream_writable buffer child_process fs fs/promises os path process stream stream/promises \
    timers url util";
const INTERNAL: &str = "_fs/_fs_copy.ts _fs/_fs_dir.ts _fs/_fs_exists.ts _fs/_fs_glob.ts \
    _fs/_fs_lutimes.ts _fs/_fs_read.ts _fs/_fs_readdir.ts internal/event_target.mjs \
    internal/fs/handle.ts internal/fs/promises.ts internal/fs/stat_utils.ts internal/fs/streams.mjs \
    internal/fs/utils.mjs internal/streams/compose.js internal/streams/duplexpair.js \
    internal/streams/fast-utf8-stream.js internal/streams/operators.js internal/streams/pipeline.js \
    internal_binding/mod.ts";

/// The modules that load them, to be imported in this order.
pub fn modules() -> [ExtensionFileSource; 2] {
    let load = format!(
        r#"import {{ core }} from "ext:core/mod.js";
        for (const name of {WANTED:?}.split(" ")) core.createLazyLoader(`node:${{name}}`)();"#
    );
    let keep = String::from_iter(specifiers().map(|it| format!("import {it:?};\n")));
    [
        ExtensionFileSource::new_computed("ext:clinch/preload.js", load.into()),
        ExtensionFileSource::new_computed("ext:clinch/preloaded.js", keep.into()),
    ]
}

fn specifiers() -> impl Iterator<Item = String> {
    let named = |prefix, names: &'static str| {
        (names.split_whitespace()).map(move |name| format!("{prefix}{name}"))
    };
    named("node:", PUBLIC).chain(named("ext:deno_node/", INTERNAL))
}

/// What stands for a lazy module that is not listed, while the snapshot is made.
pub fn tripwire(specifier: &str) -> Option<String> {
    let is_listed = specifiers().any(|it| it == specifier);
    let message = format!("{specifier} is not listed in crates/worker/build/preloaded.rs");
    (!is_listed).then(|| format!("throw new Error({message:?});"))
}
