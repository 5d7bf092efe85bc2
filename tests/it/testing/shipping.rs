//! What ships: `plugin pack` lists it, `plugin test` runs it, and `plugin deps` installs what it needs.

use serde_json::{Value, json};

use super::{run, write_tests};
use crate::install::machine::Machine;
use crate::install::packages::{library, package};
use crate::peer;
use crate::support::{Sandbox, assert_contains, plugin, walk};

fn manifest(sandbox: &Sandbox, mut fields: Value) {
    fields["name"] = "p".into();
    fields["version"] = "1.0.0".into();
    fields["cline"] = json!({ "plugins": [{ "paths": ["index.ts"] }] });
    sandbox.write("package.json", fields.to_string());
}

#[test]
fn a_test_runs_only_what_would_be_shipped() {
    let sandbox = Sandbox::new();
    manifest(
        &sandbox,
        json!({ "files": ["index.ts"], "devDependencies": { "dev": "1" } }),
    );
    sandbox.write("node_modules/dev/index.js", "module.exports = 1");
    sandbox.write("words.txt", "a");
    sandbox.write("lib.ts", "export default 1");
    sandbox.write("test/other.ts", plugin("other", "u", "2"));
    let result = "input.file ? require('node:fs').readFileSync(`${import.meta.dirname}/words.txt`, 'utf8') : (await import(input.module)).default";
    sandbox.write("index.ts", plugin("p", "t", result));
    let test = "import dev from 'dev';
    test('t', async () => {
        const plugin = await loadPlugin({ plugins: ['../index.ts', 'other.ts'] });
        assert.equal(await plugin.callTool('u'), dev + 1);
        await assert.rejects(plugin.callTool('t', { file: true }), { cause: /words.txt would not be shipped: `files`/ });
        await assert.rejects(plugin.callTool('t', { module: './lib' }), { cause: /lib.ts would not be shipped/ });
        await assert.rejects(plugin.callTool('t', { module: 'dev' }), { cause: /add dev to those/ });
    });";
    write_tests(&sandbox, "test/a.test.ts", test);
    run(&sandbox, &[]).success();

    manifest(&sandbox, json!({ "files": ["lib.ts"] }));
    assert_contains(
        run(&sandbox, &[]).exits(1).stdout,
        "index.ts would not be shipped",
    );
    let pack = sandbox
        .clinch(&["plugin", "pack", "--json"])
        .exits(1)
        .json();
    assert_contains(
        pack["errors"][0].as_str().unwrap(),
        "index.ts would not be shipped",
    );
}

#[test]
fn pack_lists_what_npm_packs() {
    let sandbox = Sandbox::new();
    manifest(
        &sandbox,
        json!({ "files": ["index.ts", "data", "!data/*.log"] }),
    );
    for file in [
        "index.ts",
        "README.md",
        "data/a\u{1b}.txt",
        "data/b.log",
        ".env",
    ] {
        sandbox.write(file, "12345");
    }
    let pack = sandbox
        .clinch(&["plugin", "pack", "--json"])
        .success()
        .json();
    let paths = |list: &str| {
        let files = pack[list].as_array().unwrap().iter();
        Vec::from_iter(files.map(|file| file["path"].as_str().unwrap()))
    };
    let mut by_npm = peer::packed_by_npm(&sandbox, &[&sandbox.root]).remove(0);
    by_npm.sort();
    assert_eq!(paths("files"), by_npm);
    assert_eq!(paths("omitted"), [".env", "data/b.log"]);
    assert_eq!(pack["bytes"], 15 + sandbox.read("package.json").len());
    assert_eq!(pack["entries"], json!(["index.ts"]));

    let text = sandbox.clinch(&["plugin", "pack"]).success().stdout;
    for part in [
        "p@1.0.0 ships 4 files",
        "5 B  data/a\\u001b.txt",
        "  .env (`files` in",
    ] {
        assert_contains(&text, part);
    }
    sandbox.clinch(&["plugin", "pack", "index.ts"]).exits(1);
}

#[test]
fn deps_installs_what_a_call_in_place_lacks() {
    let machine = Machine::new();
    machine.server.publish(&[
        library("@s/inner@1.0.0", json!({ "bin": "index.js" })),
        library(
            "outer@1.0.0",
            json!({ "dependencies": { "@s/inner": "1" } }),
        ),
        library("dev@1.0.0", json!({})),
    ]);
    let lists = json!({ "dependencies": { "outer": "1" }, "devDependencies": { "dev": "1" } });
    machine.tree("p", &package("p@1.0.0", lists));
    let source = plugin("p", "t", "outer");
    machine.write("p/index.js", format!("import outer from 'outer';{source}"));
    machine.write("p/node_modules/@s/mine/index.js", "kept");
    let failed = machine.clinch(&["call", "t", "--plugin", "p"]).exits(1);
    assert_contains(failed.stderr, "run `clinch plugin deps [root]/p`");

    let stdout = machine.plugin("deps p").success().stdout;
    assert_eq!(stdout, "Installed 2 packages in p/node_modules\n");
    assert_eq!(Sandbox::call(&machine, "p", "t", json!({})), "outer@1.0.0");
    assert_eq!(machine.read("p/node_modules/@s/mine/index.js"), "kept");
    assert_contains(machine.read("p/node_modules/.bin/inner"), "@s/inner@1.0.0");
    assert_eq!(
        machine.json("deps p --dev")["packages"],
        json!(["@s/inner@1.0.0", "dev@1.0.0", "outer@1.0.0"])
    );

    let before = walk(&machine.at("p"));
    machine.write("p/package.json", r#"{ "dependencies": { "outer": "2" } }"#);
    machine.plugin("deps p").exits(1);
    assert_eq!(walk(&machine.at("p")), before);
    machine.plugin("deps").exits(1);
    assert!(!machine.at("node_modules").exists());
}
