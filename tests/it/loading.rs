//! Which export is the plugin, and how a plugin that cannot be loaded is reported.

use serde_json::{Value, json};

use crate::support::{Sandbox, WRITE_WORKSPACE, assert_contains, fixture, plugin};

#[test]
fn every_form_of_export_is_found() {
    let object = "{ name: 'p', manifest: { capabilities: ['tools'] }, \
                  setup(api) { api.registerTool({ name: 't', execute: () => this.name }) } }";
    for (file, source) in [
        ("named.ts", "export const plugin = OBJECT;"),
        ("both.ts", "export const plugin = 1; export default OBJECT;"),
        ("renamed.js", "const p = OBJECT; export { p as default };"),
        (
            "class.ts",
            "class P { constructor() { Object.assign(this, OBJECT) } } export default new P();",
        ),
        (
            "assigned.ts",
            "import fs = require('fs'); fs.constants; export = OBJECT;",
        ),
        ("whole.js", "module.exports = OBJECT;"),
        ("property.js", "exports.plugin = OBJECT;"),
        (
            "transpiled.js",
            "exports.__esModule = true; exports.default = OBJECT;",
        ),
        (
            "saved.ts",
            "\u{feff}#!/usr/bin/env node\r\nexport default OBJECT;\r\n// no final newline",
        ),
        ("odd #name? 100%/ü #1?.ts", "export default OBJECT;"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, source.replace("OBJECT", object));
        assert_eq!(sandbox.call(file, "t", json!({})), "p", "{file}");
    }
}

#[test]
fn an_error_is_framed_at_the_original_line_cached_or_not() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "node_modules/dependency/index.js",
        "exports.fail = () => { throw new Error('deep') };",
    );
    sandbox.write(
        "p.ts",
        format!(
            "import {{ run }} from './lib';\n{}",
            plugin("p", "t", "run()")
        ),
    );
    let lines = [
        "import { fail } from 'dependency';",
        "interface Erased {",
        "}",
        "export const run = (): Erased =>",
        "  ['😀', fail()];",
    ];
    sandbox.write("lib.ts", lines.join("\r\n"));
    let expected = r#"error: plugin "p", tool "t": deep
 --> lib.ts:5:9
  |
3 | }
4 | export const run = (): Erased =>
5 |   ['😀', fail()];
  |          ^
"#;
    for _ in 0..2 {
        assert_eq!(
            sandbox
                .clinch(&["call", "t", "--plugin", "p.ts"])
                .exits(1)
                .stderr,
            expected
        );
    }
}

#[test]
fn a_failed_setup_runs_its_cleanups_and_spares_its_neighbours() {
    let sandbox = Sandbox::new();
    let source =
        "export default { name: 'bad', manifest: { capabilities: ['tools'] }, setup(api, context) {
        context.onDispose(() => require('fs').writeFileSync('cleaned', 'yes'));
        api.registerTool({ name: 't', execute: () => 'bad' });
        throw new Error('half way');
    } };";
    sandbox.write(".cline/plugins/a.ts", plugin("good", "t", "'good'"));
    sandbox.write(".cline/plugins/b.ts", source);
    sandbox.trust();
    let run = sandbox.clinch(&["call", "t", WRITE_WORKSPACE]).success();
    assert_eq!(run.json(), "good");
    assert_contains(run.stderr, r#"warning: plugin "bad", setup: half way"#);
    assert_eq!(sandbox.read("cleaned"), "yes");
}

#[test]
fn a_load_that_never_ends_or_ends_the_process_names_its_phase() {
    let sandbox = Sandbox::new();
    let failure = |source: &str, timeout| -> Value {
        sandbox.write("p.ts", source);
        let run = sandbox.clinch(&["plugin", "inspect", "p.ts", "--json", "--timeout", timeout]);
        run.exits(1).json()["failures"][0]["message"].take()
    };
    for source in ["for (;;);", "await new Promise(() => {}); export {};"] {
        assert_eq!(
            failure(source, "0.5"),
            "plugin [root]/p.ts, load: timed out after 0.5 s"
        );
    }
    let exits = "export default { name: 'p', manifest: { capabilities: ['tools'] }, setup() { process.exit(0) } }";
    assert_eq!(
        failure(exits, "60"),
        r#"plugin "p", setup: its process exited with status 0"#
    );
}

#[test]
fn an_error_is_placed_rightly_whatever_its_folder_is_called() {
    for folder in ["C#", "a%20b", "a b (1)", "why?"] {
        let sandbox = Sandbox::new();
        sandbox.write(
            &format!("{folder}/lib.ts"),
            "type T = 1;\nthrow new Error('here');",
        );
        sandbox.write("p.ts", format!("import './{folder}/lib';"));
        let run = sandbox.clinch(&["plugin", "inspect", "p.ts"]).exits(1);
        assert_contains(&run.stderr, &format!("--> {folder}/lib.ts:2:7"));
        assert_contains(&run.stderr, "2 | throw new Error('here');");
    }
}

#[test]
fn an_error_in_a_built_plugin_is_framed_in_its_source() {
    for (module, maps) in [("commonjs", "sourceMap"), ("esnext", "inlineSourceMap")] {
        let sandbox = Sandbox::new();
        let source = "interface Erased {\n}\nconst fail = (): Erased => {\n  throw new Error('built', { cause: 'deeper' });\n};\n";
        sandbox.write(
            "src/p.ts",
            format!("{source}{}", plugin("p", "t", "fail()")),
        );
        let typescript = fixture("node_modules/typescript");
        let compile = format!(
            "require({typescript:?}).createProgram(['src/p.ts'], \
             require({typescript:?}).convertCompilerOptionsFromJson({{ module: '{module}', {maps}: true, target: 'esnext', outDir: 'dist', noLib: true }}).options).emit().emitSkipped"
        );
        sandbox.write("tsc.ts", plugin("tsc", "build", &compile));
        let build = [
            "call",
            "build",
            "--plugin",
            "tsc.ts",
            WRITE_WORKSPACE,
            "--allow-read",
            &typescript,
        ];
        assert_eq!(sandbox.clinch(&build).success().json(), false);
        let run = sandbox
            .clinch(&["call", "t", "--plugin", "dist/p.js"])
            .exits(1);
        for part in [
            "--> src/p.ts:4:9",
            "3 | const fail = (): Erased => {",
            "caused by: deeper",
        ] {
            assert_contains(&run.stderr, part);
        }
    }
}

#[test]
fn a_damaged_guard_counts_only_while_it_is_trusted_and_enabled() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.cline/plugins/tool.ts", plugin("tool", "t", "1"));
    let manifest = json!({ "name": "g", "cline": { "plugins": [{ "paths": ["./built.js"] }] } });
    sandbox.write(".cline/plugins/g/package.json", manifest.to_string());
    let source = "export default { name: 'g', manifest: { capabilities: ['hooks'] }, hooks: { beforeTool() {} } };";
    sandbox.write(".cline/plugins/g/src/guard.ts", source);
    let call = || sandbox.clinch(&["call", "t"]);
    assert_contains(call().success().stderr, "built.js");

    let built = sandbox.write(".cline/plugins/g/built.js", source);
    sandbox.trust();
    std::fs::remove_file(built).unwrap();
    assert_contains(call().error(), "a plugin that may guard it did not load");
    sandbox.clinch(&["plugin", "disable", "g"]).success();
    assert_eq!(call().success().stderr, "");
    sandbox.clinch(&["plugin", "enable", "g"]).success();
    call().exits(1);
}

#[test]
fn every_import_is_readable_up_to_the_limit_and_past_it_the_plugin_is_refused() {
    let sandbox = Sandbox::new();
    let call_with = |files: std::ops::Range<usize>| {
        let imports: String = (0..files.end)
            .map(|n| format!("() => require('./{n}.json'),\n"))
            .collect();
        for n in files {
            sandbox.write(&format!("home/p/{n}.json"), n.to_string());
        }
        let source = plugin("p", "t", "[imports[999](), imports.at(-1)()]");
        let entry = sandbox.write(
            "home/p/p.js",
            format!("const imports = [{imports}];\n{source}"),
        );
        sandbox.clinch(&["call", "t", "--plugin", entry.to_str().unwrap()])
    };
    assert_eq!(call_with(0..5100).success().json(), json!([999, 5099]));
    assert_contains(
        call_with(5100..20_000).error(),
        "its code is over the limit of 20000 files",
    );
}
