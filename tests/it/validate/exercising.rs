//! What `validate` does with a plugin once it has loaded. `codes.rs` has a case for each diagnostic.

use serde_json::{Value, json};

use super::{each, results};
use crate::model::Model;
use crate::peer;
use crate::support::{Sandbox, assert_contains};

const PACKAGE: &str =
    r#"{ "name": "p", "version": "1.0.0", "cline": { "plugins": [{ "paths": ["./index.ts"] }] } }"#;

fn tool(schema: Value, execute: &str) -> String {
    format!(
        "export default {{ name: 'p', manifest: {{ capabilities: ['tools'] }}, setup(api) {{
           api.registerTool({{ name: 't', description: 'A tool.', inputSchema: {schema}, execute: {execute} }});
         }} }};"
    )
}

fn only_result(sandbox: &Sandbox, args: &[&str]) -> Value {
    let [result] = &results(sandbox, args)[..] else {
        panic!("one plugin was checked");
    };
    result.clone()
}

/// A plugin that calls `visit(occasion, payload)` in each of its handlers.
fn visiting(visit: &str) -> String {
    format!(
        "{visit}
        const paths = (value, depth) => depth === 0 || typeof value !== 'object' || value === null || Array.isArray(value) ? []
          : Object.keys(value).filter((key) => value[key] !== undefined)
              .flatMap((key) => [[key], ...paths(value[key], depth - 1).map((rest) => [key, ...rest])]);
        const names = ['beforeRun', 'beforeModel', 'afterModel', 'beforeTool', 'afterTool', 'afterRun'];
        const hooks = Object.fromEntries(names.map((name) => [name, (payload) => void visit(name, payload)]));
        export default {{
          name: 'p', manifest: {{ capabilities: ['tools', 'hooks'] }},
          hooks: {{ ...hooks, onEvent: (event) => void visit(event.type, event) }},
          setup(api) {{
            const execute = (_, context) => (visit('execute', context), 'Done.');
            api.registerTool({{ name: 't', description: 'A tool.', inputSchema: {{ type: 'object' }}, execute }});
          }},
        }};"
    )
}

#[test]
fn handlers_are_sent_the_fields_that_cline_sends_and_no_others() {
    let sandbox = Sandbox::new();
    let recorder = "import { appendFileSync } from 'node:fs';
        const visit = (occasion, payload) => appendFileSync(`${process.cwd()}/sent`, `${JSON.stringify([occasion, paths(payload, 3)])}\\n`);";
    let plugin = sandbox.write("recorder.ts", visiting(recorder));
    let calls = json!([{ "tool": "t", "input": {} }]);
    peer::ask_cline(&[
        json!({ "plugins": [plugin], "workspace": sandbox.root, "session": true, "calls": calls }),
    ]);
    let sent = sandbox.read("sent");
    for occasion in ["beforeRun", "afterTool", "execute", "run-finished"] {
        assert_contains(&sent, occasion);
    }

    // Reading a field that is never sent is reported, and so is a `TypeError`.
    let checker = format!(
        "const sent = [{}];
        // A failure has the first two, and a real provider gives the third.
        const OPTIONAL = ['result.error', 'result.isError', 'requestId'];
        function visit(occasion, payload) {{
          const known = sent.filter(([other]) => other === occasion).flatMap(([, all]) => all);
          for (const path of known) path.reduce((value, key) => value?.[key], payload);
          const isOpen = ([key]) => key === 'input';
          const invented = paths(payload, 2).filter((path) => !isOpen(path)).map((path) => path.join('.'))
            .filter((path) => !known.some((other) => other.join('.') === path) && !OPTIONAL.includes(path));
          if (known.length > 0 && invented.length > 0) null[`${{occasion}} has ${{invented}}`];
        }}",
        sent.replace('\n', ",")
    );
    sandbox.write("checker.ts", visiting(&checker));
    let result = only_result(&sandbox, &["checker.ts"]);
    assert_eq!(each(&result, "message"), [""; 0]);
}

#[test]
fn a_failure_is_shrunk_and_comes_with_the_call_that_repeats_it() {
    let sandbox = Sandbox::new();
    let text = json!({ "type": "string" });
    let properties = json!({ "mode": { "enum": ["list", "count", "it's"] }, "a": text, "b": text });
    let schema = json!({ "type": "object", "properties": properties, "required": ["mode"] });
    let execute = r#"({ mode }) => mode === "it's" ? globalThis.nothing.here : mode"#;
    sandbox.write("my plugin.ts", tool(schema, execute));

    let result = only_result(&sandbox, &["my plugin.ts"]);
    assert_eq!(each(&result, "code"), ["handler-failed"]);
    assert_contains(each(&result, "message")[0], r#"input {"mode":"it's"}:"#);
    assert_eq!(result["loadsInCline"], true);
    for _ in 0..3 {
        assert_eq!(only_result(&sandbox, &["my plugin.ts"]), result);
    }
    let command = each(&result, "help")[0].split_once("repeat it with: clinch ");
    let words = shlex::split(command.unwrap().1).unwrap();
    let repeated = sandbox.clinch(&Vec::from_iter(words.iter().map(String::as_str)));
    assert_contains(repeated.error(), "reading 'here'");

    let unexercised = only_result(&sandbox, &["my plugin.ts", "--no-exercise"]);
    assert_eq!(unexercised["diagnostics"], json!([]));
}

#[test]
fn the_permissions_that_are_printed_cover_what_it_touched() {
    let sandbox = Sandbox::new();
    let execute = "async () => {
        if (!process.env.WEATHER_KEY) throw new Error('Set WEATHER_KEY.');
        const saved = import('node:fs/promises').then((fs) => fs.writeFile(`${process.cwd()}/forecast.json`, ''));
        const [, answer] = await Promise.allSettled([saved, fetch('https://api.weather.test/')]);
        return answer.value.status;
    }";
    sandbox.write("p/index.ts", tool(json!({ "type": "object" }), execute));
    sandbox.write("p/package.json", PACKAGE);

    let result = only_result(&sandbox, &["p"]);
    // The `TypeError` comes of the refusal.
    assert_eq!(each(&result, "code"), ["undeclared-access"; 3]);
    let expected = json!({ "write": ["${workspace}/forecast.json"], "net": ["api.weather.test:443"], "env": ["WEATHER_KEY"] });
    assert_eq!(result["permissions"], expected);
    assert_contains(each(&result, "help")[0], &result["permissions"].to_string());

    let mut package: Value = serde_json::from_str(PACKAGE).unwrap();
    package["clinch"] = json!({ "permissions": expected });
    sandbox.write("p/package.json", package.to_string());
    let result = only_result(&sandbox, &["p", "--strict"]);
    assert_eq!(result["diagnostics"], json!([]));
    assert_eq!(result["permissions"], Value::Null);
}

#[test]
fn a_made_up_call_reaches_a_mock_server_and_none_of_the_users_files() {
    let (sandbox, server) = (Sandbox::new(), Model::start([json!({ "status": 200 })]));
    let notes = sandbox.write("notes/a.txt", "Mine.");
    let execute = format!(
        "async () => {{
          await fetch('{}', {{ method: 'POST', body: '{{}}' }});
          (await import('node:fs')).rmSync({notes:?});
          return 'Gone.';
        }}",
        server.url
    );
    sandbox.write("loose/p.ts", tool(json!({ "type": "object" }), &execute));
    let (net, write) = (
        format!("--allow-net={}", server.host),
        format!("--allow-write={}", sandbox.at("notes").display()),
    );
    let result = only_result(&sandbox, &["loose/p.ts", &net, &write]);
    assert_eq!(result["diagnostics"], json!([]));
    assert_eq!(server.requests().len(), 1);

    only_result(&sandbox, &["loose/p.ts", "--allow-all"]);
    assert_eq!(sandbox.read("notes/a.txt"), "Mine.");
}

#[test]
fn plugins_of_a_collection_may_not_share_a_name_or_a_tool() {
    let sandbox = Sandbox::new();
    let source = tool(json!({ "type": "object" }), "() => 1");
    sandbox.write("all/a.ts", &source);
    sandbox.write("all/b.ts", source.replace("'t'", "'other'"));
    sandbox.write("all/c.ts", source.replace("'p'", "'other'"));
    let found = results(&sandbox, &["all", "--strict"]);
    let codes = Vec::from_iter(found.iter().map(|result| each(result, "code")));
    assert_eq!(codes, [&[][..], &["duplicate-plugin"], &["duplicate-tool"]]);
    assert_contains(each(&found[1], "message")[0], "all/a.ts has the plugin");

    let apart = results(&sandbox, &["all/a.ts", "all/b.ts", "--strict"]);
    assert!(apart.iter().all(|result| result["ok"] == true));
}

#[test]
fn a_release_that_drops_its_guard_its_command_and_its_rule_fails_its_baseline() {
    let sandbox = Sandbox::new();
    let plugin = |rest: &str| {
        let capabilities = json!(["hooks", "commands", "rules"]);
        format!(
            "export default {{ name: 'p', manifest: {{ capabilities: {capabilities} }}, {rest} }};"
        )
    };
    let all = "hooks: { beforeTool() {} }, setup(api) {
        api.registerCommand({ name: 'check', handler: () => 'Fine.' });
        api.registerRule({ id: 'care', content: 'Take care.' });
    }";
    sandbox.write("old.ts", plugin(all));
    sandbox.write("new.ts", plugin(""));
    let result = only_result(&sandbox, &["new.ts", "--baseline", "old.ts"]);
    assert_eq!(result["ok"], false);
    let gone = [
        "the command /check",
        "the hook `beforeTool`",
        r#"the rule "care""#,
    ];
    assert_eq!(
        each(&result, "message"),
        gone.map(|it| format!("{it} is gone since old.ts"))
    );
}

#[test]
fn an_access_while_loading_is_placed_by_the_stack() {
    let sandbox = Sandbox::new();
    let source = "// It reads .weatherrc, asks api.weather.test, and runs uname.
        import { execSync } from 'node:child_process';
        import { existsSync } from 'node:fs';
        import { homedir } from 'node:os';
        const NAMES = ['.weatherrc', 'https://api.weather.test/', 'uname'];
        existsSync(`${homedir()}/${NAMES[0]}`);
        await fetch(NAMES[1]).catch(() => {});
        execSync(NAMES[2]);";
    sandbox.write("p.ts", format!("{source}\n{}", super::CLEAN));
    let result = only_result(&sandbox, &["p.ts"]);
    let place = |found: &Value| json!([found["code"], found["line"]]);
    let places = Value::from_iter(result["diagnostics"].as_array().unwrap().iter().map(place));
    let expected = json!([["load-file", 6], ["load-network", 7], ["load-program", 8]]);
    assert_eq!(places, expected);
}

#[test]
fn a_result_that_means_nothing_is_warned_of_in_a_session() {
    let sandbox = Sandbox::new();
    let guard = "export default { name: 'g', manifest: { capabilities: ['hooks'] }, hooks: { beforeTool: () => ({ block: true }) } };";
    sandbox.write("g.ts", guard);
    sandbox.write("p.ts", tool(json!({ "type": "object" }), "() => 1"));
    let run = sandbox.clinch(&["call", "t", "--plugin", "g.ts", "--plugin", "p.ts"]);
    assert_contains(&run.stderr, "`block` from `beforeTool` refuses nothing");
}
