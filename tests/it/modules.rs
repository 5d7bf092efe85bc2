//! The leniency that plugins rely on in Cline's module loading.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains, fixture, plugin};

/// Calls each tool of the fixture, with an empty cache and then with a full one.
async fn assert_rows(plugin: &str, expected: Value) {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        let session = sandbox.session(&[&fixture(plugin)]).await;
        let mut rows = json!({});
        for tool in session.tools() {
            rows[tool.name()] = session.call_tool(tool.name(), json!({})).await.unwrap();
        }
        assert_eq!(rows, expected);
    }
}

#[tokio::test]
async fn what_works_under_jiti_works() {
    let expected = json!({
        "resolution": { "values": "values", "index": "index", "mts": "mts", "winner": "js", "tsx": "tsx", "mapped": "values" },
        "syntax": ["Green", 4, 3, "decorated"],
        "top_level_await": "awaited",
        "types_without_type": ["bump", "folder", "receiver", "renamed"],
        "missing_import": "undefined",
        "live_bindings": [0, 1, 1, { "live": 1 }, 1, "undefined"],
        "cycle": ["hoisted", "undefined"],
        "commonjs_variables": { "file": "index.ts", "folder": "modules", "module": "object", "exports": "object", "mixed": ["mixed.js", "function"] },
        "require": { "typescript": "values", "extensionless": "index", "sameInstance": true, "throughCommonJs": 42, "host": "function", "json": "data" },
        "import_meta": { "url": "index.ts", "file": true, "folder": true, "resolved": "values.ts", "env": "object" },
        "dynamic_import": { "relative": true, "host": "function", "failure": "MODULE_NOT_FOUND" },
        "json": ["data", "data", "data"],
        "packages": { "sum": 3, "version": "esm", "builtIn": "string" },
    });
    assert_rows("plugins/modules", expected).await;
}

#[tokio::test]
async fn a_commonjs_default_is_the_real_value_and_still_unwraps() {
    let expected = json!({
        "real_value": ["function", "computed", 42, "default", "named", true],
        "unwrapped_by_hand": ["function", "function", 42, "default", "named", "function"],
        "nothing_shows": [["computed"], ["answer"], ["computed", "default"]],
        "host_modules_win": [true, true, "function"],
    });
    assert_rows("plugins/modules/interop.ts", expected).await;
}

/// The value of `expression` in a plugin that starts with `imports`, beside `files`.
fn evaluate(files: &[(&str, &str)], imports: &str, expression: &str) -> Value {
    let sandbox = Sandbox::new();
    for (path, text) in files {
        sandbox.write(path, text);
    }
    sandbox.write(
        "p.ts",
        format!("{imports}\n{}", plugin("p", "t", expression)),
    );
    sandbox.call("p.ts", "t", json!({}))
}

#[test]
fn host_modules_beat_a_copy_in_node_modules() {
    let files = [
        (
            "node_modules/@cline/core/index.js",
            "throw new Error('the copy was loaded')",
        ),
        ("node_modules/@cline/core/extra.js", ""),
        (
            "node_modules/@cline/other/index.js",
            "exports.name = 'other'",
        ),
        (
            "node_modules/dependency/index.js",
            "exports.tool = require('@cline/core').createTool",
        ),
    ];
    let imports =
        "import core, { createTool } from '@cline/core'; import { tool } from 'dependency';
                   import { name } from '@cline/other';";
    let expression = "[core.createTool === tool, typeof createTool, name, await import('@cline/core/extra.js').catch((e) => e.code)]";
    assert_eq!(
        evaluate(&files, imports, expression),
        json!([true, "function", "other", "MODULE_NOT_FOUND"])
    );
}

#[test]
fn every_host_module_links_natively_and_what_is_not_provided_says_so() {
    let table: Value =
        serde_json::from_str(include_str!("../../runtime-js/cline/exports.json")).unwrap();
    let specifiers: Vec<_> = table.as_object().unwrap().keys().collect();
    let files = [(
        "node_modules/native/index.mjs",
        "export const load = (specifier) => import(specifier);",
    )];
    let same = format!(
        "(await Promise.all({specifiers:?}.map(async (name) => \
         Object.keys(await load(name)).sort().join() === Object.keys(require(name)).sort().join()))).every(Boolean)"
    );
    assert_eq!(
        evaluate(&files, "import { load } from 'native/index.mjs';", &same),
        true
    );

    let thrown =
        "await (async () => new AgentTeam())().catch((error) => [error.code, error.message])";
    let error = evaluate(&[], "import { AgentTeam } from '@cline/core';", thrown);
    assert_eq!(error[0], "ERR_CLINCH_NOT_PROVIDED");
    assert_contains(
        error[1].as_str().unwrap(),
        r#"`AgentTeam` from "@cline/core" is not provided"#,
    );
}

#[test]
fn imports_are_rewritten_wherever_they_are_used() {
    let files = [("lib.ts", "export class Base { base = 1 } export const tag = (s) => s[0], n = 2;
        const odd = 3; export { odd as 'odd name', odd as __proto__ }; export const { a, b: [c] } = { a: 4, b: [5] };
        export default function () { return 6 }")];
    let imports =
        "import six, { Base, tag, n, 'odd name' as odd, __proto__ as proto, a, c } from './lib';
        class Derived extends Base { [n] = n }
        const shadow = (n) => n, { x = n } = {};";
    let expression = "[new Derived(), new Base().base, tag`t`, tag?.(['o']), shadow(9), x, odd, proto, a, c, six(), { n }]";
    let expected = json!([{ "base": 1, "2": 2 }, 1, "t", "o", 9, 2, 3, 3, 4, 5, 6, { "n": 2 }]);
    assert_eq!(evaluate(&files, imports, expression), expected);
}

#[test]
fn modules_run_once_and_in_order_even_through_asynchronous_cycles() {
    let files = [
        ("log.ts", "export const log = [];"),
        (
            "a.ts",
            "import { log } from './log'; await Promise.all([import('./b'), import('./c')]); log.push('a');",
        ),
        (
            "b.ts",
            "import { log } from './log'; import './a'; import './c'; log.push('b');",
        ),
        (
            "c.ts",
            "import { log } from './log'; await new Promise((r) => setTimeout(r, 5)); log.push('c');",
        ),
        (
            "d.js",
            "import { log } from './log'; import unused from './e'; log.push('d');",
        ),
        ("e.ts", "require('./log').log.push('e');"),
    ];
    let imports = "import { log } from './log'; import './a'; import './d.js'; import './b';";
    assert_eq!(
        evaluate(&files, imports, "log"),
        json!(["c", "b", "a", "e", "d"])
    );
}

#[test]
fn a_module_that_fails_can_be_caught() {
    let files = [
        ("waits.ts", "export default await 1;"),
        ("throws.ts", "export {}; throw new Error('no');"),
    ];
    let expression = "[await (async () => require('./waits'))().catch((e) => e.code), (await import('./waits')).default,
        await import('./throws').catch((e) => e.message), await import('node:nothing').catch(() => 'unknown')]";
    assert_eq!(
        evaluate(&files, "", expression),
        json!(["ERR_REQUIRE_ASYNC_MODULE", 1, "no", "unknown"])
    );
}

#[test]
fn a_bundle_sees_what_it_would_in_node() {
    let bundle = "import { createRequire } from 'node:module';
        const require = createRequire(import.meta.url), __dirname = 'own';
        export const seen = [typeof module, typeof exports, this, __dirname, typeof require('fs')];";
    let files = [
        (
            "package.json",
            "\u{feff}{ \"type\": \"module\", // note\r\n}",
        ),
        ("bundle.js", bundle),
    ];
    let seen = evaluate(&files, "import { seen } from './bundle.js';", "seen");
    assert_eq!(
        seen,
        json!(["undefined", "undefined", null, "own", "object"])
    );
}

#[test]
fn an_export_can_be_assigned_to() {
    let files = [("lib.ts", "export const a = 1, b = 1; module.exports.a = 2;")];
    assert_eq!(
        evaluate(&files, "import * as lib from './lib'; lib.b = 3;", "lib"),
        json!({ "a": 2, "b": 3 })
    );
}

#[test]
fn nothing_suggests_a_browser() {
    let kinds = "[typeof window, typeof localStorage, typeof sessionStorage, typeof caches, typeof location, typeof name]";
    assert_eq!(evaluate(&[], "", kinds), json!(vec!["undefined"; 6]));
}

#[test]
fn names_that_typescript_adds_clash_with_none_of_the_sources() {
    let source = "const _ts_decorate = 'own', mark = (target: any) => { target.marked = true; };
        @mark class Marked {}
        namespace Outer {
          export const inner = 1;
          export function shadowed(Outer: number, Outer1: number) { return [inner, Outer, { Outer1 }]; }
        }
        enum Level { Low = 2, Level = Low + 1 }
        export default [_ts_decorate, Marked.marked, Outer.shadowed(4, 5), Level.Level];";
    assert_eq!(
        evaluate(&[("m.ts", source)], "import all from './m.ts';", "all"),
        json!(["own", true, [1, 4, { "Outer1": 5 }], 3])
    );
}

#[test]
fn buns_names_for_a_modules_place_and_its_text_imports_work() {
    let sandbox = Sandbox::new();
    sandbox.write("p/package.json", "{}");
    sandbox.write("p/prompt.md", "\u{feff}# Text");
    sandbox.write("p/query.sql", "select 1");
    sandbox.write(
        "p/required.ts",
        "export { default } from './query.sql' with { type: 'text' };",
    );
    let result = "[self === globalThis, import.meta.file, import.meta.dir === import.meta.dirname, \
        import.meta.path === import.meta.filename, prompt, require('./required').default]";
    let source = format!(
        "import prompt from './prompt.md';\n{}",
        plugin("p", "t", result)
    );
    sandbox.write("p/index.ts", source);
    assert_eq!(
        sandbox.call("./p", "t", json!({})),
        json!([true, "index.ts", true, true, "# Text", "select 1"])
    );
}

#[test]
fn what_only_bun_has_is_said_to_be_buns() {
    let sandbox = Sandbox::new();
    sandbox.write("p/package.json", "{}");
    sandbox.write("p/a.toml", "a = 1");
    sandbox.write(
        "p/node_modules/native/index.mjs",
        "export { Database } from 'bun:sqlite';",
    );
    let uses = [
        ("Bun.version", "the global `Bun`"),
        ("require('bun')", "the module \"bun\""),
        ("await import('bun:sqlite')", "the module \"bun:sqlite\""),
        (
            "await import('native/index.mjs')",
            "the module \"bun:sqlite\"",
        ),
        ("await import('./a.toml')", "the import of .toml files"),
    ];
    for (code, what) in uses {
        let in_tool = format!("(async () => {code})()");
        sandbox.write("p/index.ts", plugin("p", "t", &in_tool));
        let run = sandbox.clinch(&["call", "t", "--plugin", "./p"]).exits(1);
        assert_contains(run.stderr, &format!("{what} is Bun's"));
    }
    for (code, what) in &uses[..3] {
        sandbox.write("q.ts", format!("{code};\n{}", plugin("q", "t", "1")));
        let run = sandbox.clinch(&["plugin", "install", "./q.ts"]).exits(1);
        assert_contains(run.stderr, &format!("{what} is Bun's"));
    }
}

#[test]
fn under_our_node_only_the_script_is_main() {
    let sandbox = Sandbox::new();
    sandbox.write("p/package.json", "{}");
    sandbox.write("p/other.mjs", "console.log(import.meta.main);");
    for script in ["p/a.mjs", "p/a.js", "p/a.ts"] {
        sandbox.write(
            script,
            "import './other.mjs'; console.log(import.meta.main);",
        );
    }
    let result = "['a.mjs', 'a.js', 'a.ts'].map((name) => String(execFileSync(process.execPath, [`${import.meta.dir}/${name}`])))";
    let source = format!(
        "import {{ execFileSync }} from 'node:child_process';\n{}",
        plugin("p", "t", result)
    );
    sandbox.write("p/index.ts", source);
    assert_eq!(
        sandbox.call("./p", "t", json!({})),
        json!(vec!["false\ntrue\n"; 3])
    );
}
