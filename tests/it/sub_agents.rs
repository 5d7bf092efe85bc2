//! Agents that a plugin starts, against a loopback model. `differential` compares them with Cline's,
//! and `confinement::sub_agents` holds their tools to the plugin's grants.

use std::fs::File;

use clinch::{Event, Session};
use serde_json::{Value, json};

use crate::model::{Model, calls, says};
use crate::support::{
    Run, Sandbox, WRITE_WORKSPACE, assert_contains, eventually, fixture, plugin, walk,
};

const SETTINGS: &str = "home/.cline/data/settings/providers.json";

fn store_key(sandbox: &Sandbox, model: &Model) {
    let settings = json!({ "apiKey": "stored-dummy", "baseUrl": model.url });
    let providers = json!({ "openai-compatible": { "settings": settings } });
    let file = json!({ "version": 1, "providers": providers });
    sandbox.write(SETTINGS, format!("\u{feff}{file}"));
}

async fn squad(sandbox: &Sandbox, model: &Model) -> Session {
    let options = sandbox.options(&[&fixture("plugins/squad.ts")]);
    Session::start(options.allow_net(&model.host).allow_write("${workspace}"))
        .await
        .unwrap()
}

/// Runs the body of an async function that has `cline`, `core`, `start(config, more)` and `url`.
fn script(sandbox: &Sandbox, model: &Model, body: &str, flags: &[&str]) -> Run {
    let prelude = format!(
        "import * as cline from '@cline/core';
        const url = {:?}, core = await cline.ClineCore.create();
        const start = (config, more) =>
          core.start({{ config: {{ providerId: 'openai-compatible', modelId: 'm', ...config }}, ...more }});\n",
        model.url
    );
    let tool = plugin("p", "t", &format!("(async () => {{ {body} }})()"));
    sandbox.write("home/code/p.ts", prelude + &*tool);
    let call = ["call", "t", "--plugin", "../home/code/p.ts"];
    let mut command = sandbox.command(&[&call, flags].concat());
    sandbox.run(command.env("OPENAI_API_KEY", "variable-dummy"), "")
}

#[tokio::test]
async fn a_sub_agent_works_reports_and_takes_a_follow_up() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "the answer is 42\n");
    let model = Model::start([
        calls("read_files", json!({ "path": "notes.txt" })),
        calls("run_commands", json!({ "commands": ["seq 9999"] })),
        says("It is 42."),
        calls("editor", json!({ "path": "out.txt", "new_text": "42" })),
        says("Written."),
    ]);
    let session = squad(&sandbox, &model).await;
    let call = async |tool, input| session.call_tool(tool, input).await.unwrap();

    let task = json!({ "task": "Find the answer.", "baseUrl": model.url, "apiKey": "own-dummy" });
    let id = call("delegate", task).await;
    let which = json!({ "sessionId": id });
    let done = |text| json!({ "text": text, "finishReason": "completed" });
    assert_eq!(call("result", which.clone()).await, done("It is 42."));
    call("follow_up", json!({ "sessionId": id, "prompt": "Write." })).await;
    assert_eq!(call("result", which.clone()).await, done("Written."));
    assert_eq!(sandbox.read("out.txt"), "42");
    session.close().await;

    let reported = |event| match event {
        Event::Emitted { payload, .. } => payload["prompt"].clone(),
        other => panic!("{other:?}"),
    };
    let reports: Vec<_> = sandbox.events().into_iter().map(reported).collect();
    assert_eq!(reports, ["It is 42.", "Written."]);

    let request = model.requests().pop().unwrap();
    assert_eq!(request.headers["authorization"], "Bearer own-dummy");
    let said = |index: usize| request.body["messages"][index]["content"].to_string();
    assert_eq!(said(1), r#""Find the answer.""#);
    assert_contains(said(3), "1 | the answer is 42");
    assert_contains(said(5), "characters are left out");
    assert_eq!(said(7), r#""Write.""#);

    // Another process finds the history, whole, in the plugin's own folder.
    let session = squad(&sandbox, &model).await;
    let history = session.call_tool("history", which).await.unwrap();
    assert_eq!(history["record"]["status"], "completed");
    assert_eq!(history["messages"].as_array().unwrap().len(), 10);
    assert_contains(history["messages"][4].to_string(), r"\n3000\n");
    let stored = walk(&sandbox.at("home/.cline/clinch/data"));
    assert_eq!(stored.len(), 2, "{stored:?}");
    for file in stored {
        assert!(!std::fs::read_to_string(file).unwrap().contains("dummy"));
    }
}

#[test]
fn keys_and_hosts_need_the_plugins_grants() {
    let sandbox = Sandbox::new();
    let model = Model::start(vec![says("Hello."); 4]);
    store_key(&sandbox, &model);
    let net = format!("--allow-net={}", model.host);
    let read = format!("--allow-read={}", sandbox.at(SETTINGS).display());
    let ask = |config: &str, flags: &[&str]| {
        let body = format!("return (await start({config}, {{ prompt: 'Hi.' }})).result.text");
        script(&sandbox, &model, &body, flags)
    };
    let key = || {
        model
            .requests()
            .pop()
            .unwrap()
            .headers
            .remove("authorization")
    };

    let run = ask("{}", &[&net]);
    assert_contains(&run.stderr, "p.ts --secret OPENAI_API_KEY@");
    let error = run.error();
    assert_contains(&error, "--secret OPENAI_API_KEY@api.openai.com");
    assert_contains(&error, "--read [home]/.cline/data/settings/providers.json");

    let run = ask("{ baseUrl: url, apiKey: 'own' }", &[]).success();
    assert_contains(run.stderr, &format!("p.ts --net {}", model.host));
    assert!(model.requests().is_empty());

    let run = ask("{ baseUrl: url, apiKey: 'own' }", &[&net]).success();
    assert_eq!((run.json(), &*run.stderr), (json!("Hello."), ""));
    assert_eq!(key().unwrap(), "Bearer own");

    ask("{}", &[&net, &read]).success();
    assert_eq!(key().unwrap(), "Bearer stored-dummy");
    ask("{ baseUrl: `${url}/other` }", &[&net, &read]).success();
    assert_eq!(key(), None, "a stored key is only for its own address");

    let agent = "const agent = new cline.Agent({ providerId: 'openai-compatible', modelId: 'm', baseUrl: url });
        const { outputText, messages } = await agent.run('Hi.');
        return [outputText, messages[1].modelInfo.id]";
    let run = script(&sandbox, &model, agent, &[&net, "--allow-env=OPENAI_*"]);
    assert_eq!(run.success().json(), json!(["Hello.", "m"]));
    assert_eq!(key().unwrap(), "Bearer variable-dummy");
}

#[test]
fn turns_queue_steer_and_abort_and_no_command_outlives_them() {
    let sandbox = Sandbox::new();
    let holds = |lock: &str| {
        let command = format!("exec 9>{lock}; flock 9; sleep 600 & echo started; wait");
        calls("run_commands", json!({ "commands": [command] }))
    };
    let model = Model::start([
        says("One."),
        says("Two."),
        json!({ "text": "Going ", "then": "stall" }),
        says("Steered."),
        holds("aborted"),
        holds("abandoned"),
    ]);
    let body = "const { sessionId } = await start({ baseUrl: url, apiKey: 'own' }, { interactive: true });
        const send = (prompt, more) => core.send({ sessionId, prompt, ...more });
        const next = (type) => new Promise((resolve) =>
          core.subscribe(({ payload }) => payload.event?.type === type && resolve(), { sessionId }));
        const results = await Promise.all([send('1'), send('2')]);

        next('content_start').then(() => send('Turn left.', { delivery: 'steer' }));
        results.push(await send('3'));

        next('content_update').then(() => core.abort(sessionId));
        results.push(...await Promise.all([send('4'), send('never')]));
        require('node:child_process').execSync('flock -w 60 aborted true');

        send('5');
        await next('content_update');
        return results.map((result) => result && [result.finishReason, result.text])";
    let net = format!("--allow-net={}", model.host);
    let results = script(&sandbox, &model, body, &[&net, WRITE_WORKSPACE])
        .success()
        .json();
    let expected = json!([
        ["completed", "One."],
        ["completed", "Two."],
        ["completed", "Steered."],
        ["aborted", ""],
        null
    ]);
    assert_eq!(results, expected);
    assert_contains(model.requests()[3].body.to_string(), "Turn left.");

    let lock = File::open(sandbox.at("abandoned")).unwrap();
    eventually("the command ended", || lock.try_lock().is_ok());
    let record = &walk(&sandbox.at("home/.cline/clinch/data"))[0];
    let record: Value = serde_json::from_reader(File::open(record).unwrap()).unwrap();
    assert_eq!(record["record"]["status"], "cancelled");
}

#[test]
fn what_cannot_be_done_says_why() {
    let (sandbox, model) = (Sandbox::new(), Model::start([]));
    let body = "const config = { baseUrl: url };
        const { sessionId, messagesPath } = await start(config);
        require('node:fs').writeFileSync(messagesPath, '{');
        const slow = cline.createShellExecutor({ timeoutMs: 1 });
        return Promise.all([
          () => cline.ClineCore.create({ backendMode: 'hub' }),
          () => core.restore({}),
          () => start(config, { localRuntime: { pluginPaths: ['a.ts'] } }),
          () => start({ ...config, sessionId: '../up' }),
          () => start({ modelId: 7 }),
          () => core.send({ sessionId }),
          () => core.readMessages(sessionId),
          () => new cline.Agent({}),
          () => cline.createBuiltinTools()[0].execute({ files: [{ path: 7 }] }),
          () => slow('sleep 600', '.', {}),
        ].map((attempt) => Promise.try(attempt).catch((error) => error.message)))";
    let errors = script(&sandbox, &model, body, &[]).success().json();
    let expected = [
        r#"`backendMode: "hub"` from "@cline/core" is not provided"#,
        "`ClineCore.restore` from",
        "`pluginPaths` from",
        r#""../up" cannot be a session's id"#,
        "`config.modelId` is a string, and not 7",
        "a `prompt` is a string",
        ".messages.json is damaged",
        "an agent needs a `model`",
        r#"invalid input for tool "read_files""#,
        "timed out after 1ms",
    ];
    for (index, part) in expected.into_iter().enumerate() {
        assert_contains(errors[index].as_str().unwrap(), part);
    }
}

#[test]
fn a_prompt_with_a_file_waits_for_its_turn_and_does_not_steer() {
    let sandbox = Sandbox::new();
    sandbox.write("map.txt", "the way north");
    let model = Model::start([says("One."), says("Two.")]);
    let body =
        "const { sessionId } = await start({ baseUrl: url, apiKey: 'own' }, { interactive: true });
        const first = core.send({ sessionId, prompt: '1' });
        const done = new Promise((resolve) => core.subscribe(({ payload: { event } }) => {
          if (event?.type === 'content_start' && event.text === 'One.') {
            core.send({ sessionId, prompt: 'Look.', userFiles: ['map.txt'], delivery: 'steer' });
          }
          if (event?.type === 'done' && event.text === 'Two.') resolve();
        }));
        await done;
        return (await first).text";
    let net = format!("--allow-net={}", model.host);
    assert_eq!(
        script(&sandbox, &model, body, &[&net]).success().stdout,
        "\"One.\"\n"
    );
    assert_contains(model.requests()[1].body.to_string(), "the way north");
}
