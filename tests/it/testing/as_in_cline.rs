//! A test fails on what would fail in Cline.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{run, write_tests};
use crate::peer;
use crate::support::{Sandbox, assert_contains, fixture};

#[test]
fn a_plugin_gets_and_may_return_only_what_cline_allows() {
    let sandbox = Sandbox::new();
    let stdout = run(&sandbox, &[&fixture("testing/as-in-cline")])
        .success()
        .stdout;
    assert_contains(stdout, "6 passed, 0 failed");
}

#[test]
fn a_zod_schema_checks_the_tests_input_and_fills_in_nothing() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.at("node_modules")).unwrap();
    symlink(
        peer::path("node_modules/zod"),
        sandbox.at("node_modules/zod"),
    )
    .unwrap();
    let source = "import { createTool } from '@cline/core'; import { z } from 'zod';
        const tool = { name: 't', inputSchema: z.object({ n: z.number().default(3) }), execute: (input) => input };
        export default { name: 'p', manifest: { capabilities: ['tools'] },
          setup: (api) => api.registerTool(process.env.BARE ? tool : createTool(tool)) };";
    sandbox.write("p.ts", source);
    let tests = "test('checks', async () => {
          await assert.rejects((await loadPlugin()).callTool('t', { n: 'a' }), { kind: 'invalidInput' });
          await assert.rejects(loadPlugin({ env: { BARE: '1' } }), /cannot make JSON Schema/);
        });
        test('relies', async () => assert.deepEqual(await (await loadPlugin()).callTool('t'), { n: 3 }));";
    write_tests(&sandbox, "p.test.ts", tests);
    let grant = format!("--allow-read={}", peer::path("node_modules/zod").display());
    let stdout = run(&sandbox, &[&grant]).exits(1).stdout;
    for part in [
        "FAIL  relies",
        "so t gets `n` as the test gave it",
        "1 passed, 1 failed",
    ] {
        assert_contains(&stdout, part);
    }
}

#[test]
fn a_guard_that_knows_one_form_of_input_fails_its_test() {
    let sandbox = Sandbox::new();
    let source = "export default { name: 'p', manifest: { capabilities: ['hooks'] }, hooks: {
        beforeTool: ({ input }) => ({ skip: input.commands?.includes('reboot') || input.files[0].path === 'a' }) } };";
    sandbox.write("p.ts", source);
    let tests = "const refuses = async (name, input, host) => assert.ok(!(await (await loadPlugin({ host })).passToolCall(name, input)).allowed);
        test('in clinch', () => refuses('run_commands', { commands: ['reboot'] }, 'clinch'));
        test('in Cline', () => refuses('run_commands', { commands: ['reboot'] }));";
    write_tests(&sandbox, "p.test.ts", tests);
    let stdout = run(&sandbox, &[]).exits(1).stdout;
    let message = r#"Cline also takes this call of run_commands as "reboot", and that fails"#;
    for part in [
        "FAIL  in Cline",
        message,
        "p.test.ts:2:",
        "1 passed, 1 failed",
    ] {
        assert_contains(&stdout, part);
    }
}

#[test]
fn cline_accepts_each_form_that_a_guard_is_tried_with() {
    let sandbox = Sandbox::new();
    let source = "export default { name: 'p', manifest: { capabilities: ['hooks'] }, hooks: {
        beforeTool: ({ tool, input }) => (console.log(JSON.stringify([tool.name, input])), { skip: true }) } };";
    sandbox.write("p.ts", source);
    let calls = json!({
        "run_commands": { "commands": ["x"] },
        "read_files": { "files": [{ "path": "x" }] },
        "search_codebase": { "queries": ["x"] },
        "apply_patch": { "input": "x" },
    });
    let test = format!(
        "test('t', async () => {{ const plugin = await loadPlugin(); for (const call of Object.entries({calls})) await plugin.passToolCall(...call) }});"
    );
    write_tests(&sandbox, "p.test.ts", &test);
    let stderr = run(&sandbox, &["--verbose"]).success().stderr;
    let forms = stderr.lines().filter_map(|line| line.strip_prefix("[p] "));
    let forms: Vec<Value> = forms.map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(forms.len(), 29);

    let script = format!(
        "const {{ createDefaultTools }} = await import('@cline/core'), given = [];
        const executors = new Proxy({{}}, {{ get: () => async (it) => (given.push(it.path ?? it.input ?? it), '') }});
        const tools = createDefaultTools({{ executors, enableEditor: false, enableApplyPatch: true }});
        for (const [name, input] of {}) await tools.find((tool) => tool.name === name).execute(input, {{}});
        console.log(JSON.stringify(given)); process.exit()",
        json!(forms)
    );
    let mut node = peer::program("node", &sandbox);
    node.args(["--input-type=module", "-e", &script])
        .current_dir(peer::path(""));
    assert_eq!(
        sandbox.run(&mut node, "").success().json(),
        json!(vec!["x"; 29])
    );
}

#[test]
fn source_that_clines_loader_refuses_does_not_load() {
    let sandbox = Sandbox::new();
    let source = "import { createRequire } from 'node:module';
        const { createTool } = createRequire(import.meta.url)('@cline/core');
        export default { name: 'p', manifest: { capabilities: ['tools'] }, setup() {} };";
    sandbox.write("index.ts", source);
    let test = "test('t', async () => {
        await assert.rejects(loadPlugin(), { kind: 'failsInCline', cause: /index.ts:2:/ });
        await loadPlugin({ host: 'clinch' });
    });";
    write_tests(&sandbox, "a.test.ts", test);
    run(&sandbox, &[]).success();
}
