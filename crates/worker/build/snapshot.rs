//! Makes the startup snapshot. Deno's own `create_runtime_snapshot` leaves no way to patch a source.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::env;
use std::rc::Rc;

use deno_core::snapshot::{CreateSnapshotOptions, create_snapshot};
use deno_core::{Extension, JsRuntimeForSnapshot, v8};
use deno_runtime::deno_node::{self, ContextInitMode};
use deno_runtime::ops::bootstrap::{SnapshotOptions, deno_bootstrap};
use deno_runtime::snapshot_info::get_extensions_in_snapshot;
use deno_runtime::transpile::maybe_transpile_source;

use crate::patches::PATCHES;
use crate::{Result, preloaded};

/// JavaScript, patched and compiled, by specifier.
pub type Sources = BTreeMap<String, String>;

pub struct Snapshot {
    pub blob: Box<[u8]>,
    /// What the snapshot leaves out, to be loaded on first use.
    pub lazy_scripts: Sources,
    pub lazy_modules: Sources,
}

/// Evaluates Deno's extensions and then `own`.
pub fn create(own: Vec<Extension>) -> Result<Snapshot> {
    let mut extensions = deno_extensions()?;
    extensions.extend(own);
    let (mut scripts, mut modules) = (HashSet::new(), HashSet::new());
    for extension in &extensions {
        scripts.extend(extension.lazy_loaded_js_files.iter().map(|it| it.specifier));
        modules.extend(
            extension
                .lazy_loaded_esm_files
                .iter()
                .map(|it| it.specifier),
        );
    }

    let compiled = Rc::new(RefCell::new(Sources::new()));
    let (seen, lazy) = (compiled.clone(), modules.clone());
    let options = CreateSnapshotOptions {
        cargo_manifest_dir: env!("CARGO_MANIFEST_DIR"),
        startup_snapshot: None,
        skip_op_registration: false,
        extensions,
        extension_transpiler: Some(Rc::new(move |name, source| {
            let specifier = name.to_string();
            let (code, map) = maybe_transpile_source(name, patch(&specifier, &source).into())?;
            let tripwire = preloaded::tripwire(&specifier).filter(|_| lazy.contains(&*specifier));
            seen.borrow_mut().insert(specifier, code.to_string());
            Ok((tripwire.map_or(code, Into::into), map))
        })),
        with_runtime_cb: Some(Box::new(add_vm_context)),
    };
    let output = create_snapshot(options, None)?;

    let mut unused = compiled.take();
    for patch in PATCHES.iter().copied().flatten() {
        let specifier = patch.specifier;
        assert!(unused.contains_key(specifier), "{specifier} is gone");
    }
    unused.retain(|specifier, _| !output.consumed_lazy_specifiers.contains(specifier));
    let mut take = |wanted: HashSet<&str>| {
        let entries = wanted.into_iter().filter_map(|it| unused.remove_entry(it));
        entries.collect()
    };
    Ok(Snapshot {
        blob: output.output,
        lazy_scripts: take(scripts),
        lazy_modules: take(modules),
    })
}

fn deno_extensions() -> Result<Vec<Extension>> {
    let options = SnapshotOptions {
        target: env::var("TARGET")?,
        ..Default::default()
    };
    let bootstrap = deno_bootstrap::init(Some(options), false);
    let mut extensions = get_extensions_in_snapshot();
    let place = extensions.iter_mut().find(|it| it.name == bootstrap.name);
    *place.ok_or("Deno has no bootstrap extension")? = bootstrap;
    Ok(extensions)
}

fn patch(specifier: &str, source: &str) -> String {
    let mut source = source.to_owned();
    let patches = PATCHES.iter().copied().flatten();
    for patch in patches.filter(|patch| patch.specifier == specifier) {
        let matches = source.matches(patch.find).count();
        assert_eq!(matches, 1, "{specifier}: cannot patch `{}`", patch.find);
        let replacement = patch
            .replace
            .replace("$.", "__bootstrap.internals.clinch.corrections.")
            .replace("$&", patch.find);
        source = source.replace(patch.find, &replacement);
    }
    source
}

/// `node:vm` makes its contexts from this one.
fn add_vm_context(runtime: &mut JsRuntimeForSnapshot) {
    let isolate = runtime.v8_isolate();
    v8::scope!(scope, isolate);
    let template = deno_node::init_global_template(scope, ContextInitMode::ForSnapshot);
    let queue = std::ptr::null_mut();
    let context =
        deno_node::create_v8_context(scope, template, ContextInitMode::ForSnapshot, queue);
    assert_eq!(scope.add_context(context), deno_node::VM_CONTEXT_INDEX);
}
