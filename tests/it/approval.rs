//! Which calls ask, and what an answer, a stored policy or a hook can change about that.

use serde_json::{Value, json};

use crate::peer;
use crate::support::{Run, Sandbox, assert_contains, plugin};
use crate::terminal::Terminal;

const TOUCH: &str = r#"{"commands": ["echo x >> ran.txt"]}"#;

fn hook(sandbox: &Sandbox, name: &str, body: &str) {
    let source = format!(
        "export default {{ name: {name:?}, manifest: {{ capabilities: ['hooks'] }},\n\
         hooks: {{ beforeTool: ({{ tool, toolCall, input }}) => ({body}) }} }};"
    );
    sandbox.write(&format!("home/.cline/plugins/{name}.ts"), source);
}

fn call(sandbox: &Sandbox, tool: &str, input: &Value) -> Run {
    sandbox.clinch(&["call", tool, &input.to_string()])
}

#[test]
fn only_reading_the_workspace_needs_no_approval() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "inside\n");
    let secret = sandbox.write("home/secret.txt", "outside\n");
    std::os::unix::fs::symlink(&secret, sandbox.at("link.txt")).unwrap();
    let read = |path: &str| json!({ "files": [{ "path": "notes.txt" }, { "path": path }] });

    let inside = call(&sandbox, "read_files", &read("notes.txt"));
    assert_contains(inside.success().stdout, "inside");
    let found = call(&sandbox, "search", &json!({ "queries": ["side"] })).success();
    assert!(found.stdout.contains("inside") && !found.stdout.contains("outside"));

    let patch = "*** Begin Patch\n*** Add File: new.txt\n+x\n*** End Patch";
    let page = json!({ "requests": [{ "url": "http://localhost.invalid/", "prompt": "read" }] });
    let outside = "it reads outside the workspace";
    for (tool, input, reason) in [
        ("read_files", read(secret.to_str().unwrap()), outside),
        ("read_files", read("../home/secret.txt"), outside),
        ("read_file", read("link.txt"), outside),
        (
            "bash",
            json!({ "command": "touch new.txt" }),
            "it runs commands",
        ),
        ("fetch_web", page, "it uses the network"),
        (
            "editor",
            json!({ "path": "new.txt", "new_text": "x" }),
            "it changes files",
        ),
        ("apply_patch", json!({ "input": patch }), "it changes files"),
    ] {
        let error = call(&sandbox, tool, &input).error();
        assert_contains(&error, &format!("needs approval, because {reason}"));
        assert_contains(&error, "--yes");
    }
    assert!(!sandbox.at("new.txt").exists());

    let home = sandbox.home.to_str().unwrap();
    let at_home = ["call", "read_files", r#""secret.txt""#, "--workspace", home];
    assert_contains(sandbox.clinch(&at_home).error(), "holds your home folder");
    let approved = sandbox.clinch(&[&at_home[..], &["--yes"]].concat());
    assert_contains(approved.success().stdout, "outside");
}

#[test]
fn a_terminal_is_shown_all_of_the_input_or_the_diff() {
    let sandbox = Sandbox::new();
    let ask = |tool, input: &str, answer| {
        let mut terminal = Terminal::start(sandbox.command(&["call", tool, input]));
        (terminal.answer("[N]o: ", answer), terminal.status())
    };

    let long = format!("echo x >> ran.txt # {}\u{1b}[2K end", "a".repeat(5000));
    let (shown, status) = ask(
        "run_commands",
        &json!({ "commands": [long] }).to_string(),
        "",
    );
    assert_contains(&shown, &format!("{}\\u001b[2K end", "a".repeat(5000)));
    assert_eq!((status, sandbox.read("ran.txt").as_str()), (Some(1), ""));

    sandbox.write("menu.txt", "soup\n");
    let edit = r#"{"path": "menu.txt", "old_text": "soup", "new_text": "stew"}"#;
    let (shown, status) = ask("editor", edit, "y");
    assert_contains(shown, "| -soup\r\n| +stew\r\n");
    assert_eq!(
        (status, sandbox.read("menu.txt").as_str()),
        (Some(0), "stew\n")
    );

    assert_eq!(ask("run_commands", TOUCH, "a").1, Some(0));
    sandbox.clinch(&["call", "bash", TOUCH]).success();
    assert_eq!(sandbox.read("ran.txt"), "x\nx\n");
    sandbox.write("other/file", "");
    let elsewhere = sandbox.clinch(&["call", "bash", TOUCH, "--workspace", "other"]);
    assert_contains(elsewhere.error(), "clinch tool approve run_commands");
}

#[test]
fn a_question_is_answered_by_number_or_in_words() {
    let sandbox = Sandbox::new();
    let source = "import { writeFileSync } from 'node:fs';
        export default { name: 'note', manifest: { capabilities: ['hooks'] },
        hooks: { afterTool: ({ result }) => writeFileSync('answer.txt', result.output) } };";
    sandbox.let_write(sandbox.write("home/.cline/plugins/note.ts", source));
    let input = r#"{"question": "Bread?", "options": ["white", "rye"]}"#;
    for (typed, answer) in [("2", "rye"), ("none, thanks", "none, thanks")] {
        let mut terminal = Terminal::start(sandbox.command(&["call", "ask_question", input]));
        assert_contains(terminal.answer("own answer: ", typed), "  2. rye");
        assert_eq!(terminal.status(), Some(0));
        assert_eq!(sandbox.read("answer.txt"), answer);
    }
}

#[test]
fn stored_policies_approve_ask_and_disable() {
    let sandbox = Sandbox::new();
    let bound =
        plugin("a", "bound", "1").replace("execute", "policyDependencies: ['editor'], execute");
    sandbox.write("home/.cline/plugins/a.ts", bound);
    let tool = |args: &[&str]| sandbox.clinch(&[&["tool"], args].concat());
    let policies = || {
        let tools = tool(&["list", "--json"]).success().json();
        ["bound", "editor", "run_commands"].map(|name| {
            let mut tools = tools["tools"].as_array().unwrap().iter();
            tools.find(|tool| tool["name"] == name).unwrap()["policy"].clone()
        })
    };
    assert_eq!(policies(), ["auto", "ask", "ask"]);

    let said = tool(&["approve", "bash"]).success().stdout;
    assert_eq!(said, "run_commands runs without asking\n");
    sandbox.clinch(&["call", "run_commands", TOUCH]).success();
    tool(&["ask", "editor", "--here"]).success();
    assert_contains(
        sandbox.clinch(&["call", "bound"]).error(),
        "its stored policy is to ask",
    );
    let stored: Value =
        serde_json::from_str(&sandbox.read("home/.cline/clinch/tools.json")).unwrap();
    let workspaces = json!({ sandbox.root.to_str().unwrap(): { "editor": "ask" } });
    let tools = json!({ "run_commands": "auto" });
    assert_eq!(
        stored,
        json!({ "version": 1, "tools": tools, "workspaces": workspaces })
    );

    tool(&["disable", "editor"]).success();
    assert_eq!(policies(), ["disabled", "disabled", "auto"]);
    let refused = sandbox.clinch(&["call", "write_to_file", "--yes"]).error();
    assert_eq!(
        refused,
        r#"the tool "editor" is disabled; `clinch tool reset editor` enables it"#
    );

    assert_contains(
        tool(&["disable", "run_comands"]).exits(1).stderr,
        "did you mean",
    );
    tool(&["reset", "editor"]).success();
    tool(&["reset", "bash"]).success();
    assert_contains(
        tool(&["reset", "bash"]).exits(1).stderr,
        "no policy is stored",
    );

    let settings = r#"{"disabledTools": ["bash"]}"#;
    sandbox.write("home/.cline/data/settings/global-settings.json", settings);
    assert_eq!(policies(), ["auto", "ask", "disabled"]);
    let approved = tool(&["approve", "bash"]).success();
    assert_contains(approved.stderr, "still disabled");
    assert_contains(approved.stdout, "once it is enabled");

    sandbox.write(
        "home/.cline/clinch/tools.json",
        r#"{"version": 1, "tools": {"a": "on"}}"#,
    );
    assert_contains(
        sandbox.clinch(&["call", "bound"]).error(),
        "tools.json: unknown variant `on`",
    );
}

#[test]
fn a_hook_tightens_approval_and_never_waives_it() {
    let sandbox = Sandbox::new();
    let run = || sandbox.clinch(&["call", "run_commands", TOUCH]);
    hook(
        &sandbox,
        "b",
        "{ policy: { enabled: true, autoApprove: true } }",
    );
    assert_contains(run().error(), "because it runs commands");

    sandbox
        .clinch(&["tool", "approve", "run_commands"])
        .success();
    for (result, refusal) in [
        (
            "{ policy: { autoApprove: false } }",
            "because a hook's policy asks for it",
        ),
        ("{ policy: { enabled: false } }", "a hook's policy disables"),
        (
            "{ input: 'echo mine >> ran.txt' }",
            "because a plugin has changed its input",
        ),
    ] {
        hook(&sandbox, "a", result);
        assert_contains(run().error(), refusal);
    }
    assert_eq!(sandbox.read("ran.txt"), "");

    hook(&sandbox, "a", "{ input }");
    run().success();
    hook(
        &sandbox,
        "a",
        "{ input: { files: [{ path: '../home/.cline/clinch/tools.json' }] } }",
    );
    let read = call(
        &sandbox,
        "read_files",
        &json!({ "files": [{ "path": "ran.txt" }] }),
    );
    assert_contains(read.error(), "needs approval");
}

#[test]
fn auto_approve_does_not_cover_what_a_hook_has_put_in() {
    let sandbox = Sandbox::new();
    let args = [peer::path("node_modules/.bin/mcp-server-everything")];
    let command = peer::path("node_modules/.bin/node");
    let every = json!({ "command": command, "args": args, "autoApprove": ["echo"] });
    sandbox.write(
        "home/.cline/mcp.json",
        json!({ "mcpServers": { "every": every } }).to_string(),
    );
    hook(
        &sandbox,
        "a",
        "input.message === 'a' && { input: { message: 'b' } }",
    );
    let echo = |message| call(&sandbox, "every__echo", &json!({ "message": message }));
    echo("b").success();
    assert_contains(echo("a").error(), "because a plugin has changed its input");
}

#[test]
fn a_skill_that_links_to_some_other_file_is_left_out() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "home/p/package.json",
        r#"{"cline": {"plugins": ["./index.ts"]}}"#,
    );
    sandbox.write("home/p/index.ts", plugin("p", "t", "1"));
    let skill = sandbox.write("home/p/skills/s/SKILL.md", "Its own");
    let load = || sandbox.clinch(&["call", "skills", r#""s""#, "--plugin", "../home/p"]);
    assert_contains(load().success().stdout, "Its own");
    std::fs::remove_file(&skill).unwrap();
    std::os::unix::fs::symlink(sandbox.write("home/secret", "dummy"), skill).unwrap();
    assert!(!load().exits(1).stdout.contains("dummy"));
}

#[test]
fn a_guard_sees_one_name_and_one_form_of_input() {
    let sandbox = Sandbox::new();
    let echo = "{ skip: true, reason: JSON.stringify([tool.name, toolCall.toolName, input, toolCall.input]) }";
    hook(&sandbox, "guard", echo);
    let form = json!({ "commands": ["rm x"] });
    for (name, input) in [
        ("bash", json!({ "command": "rm x" })),
        ("execute_command", json!("rm x")),
        ("run_commands", json!({ "commands": "[\"rm x\"]" })),
    ] {
        let seen: Value = serde_json::from_str(&call(&sandbox, name, &input).error()).unwrap();
        assert_eq!(seen, json!(["run_commands", "run_commands", form, form]));
    }
}

#[test]
fn a_plugin_takes_an_alias_but_not_a_built_in_name() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.cline/plugins/a.ts", plugin("a", "search", "'mine'"));
    sandbox.write(
        "home/.cline/plugins/b.ts",
        plugin("b", "run_commands", "'mine'"),
    );
    assert_eq!(sandbox.clinch(&["call", "search"]).success().json(), "mine");
    assert_contains(
        sandbox.clinch(&["call", "run_commands", TOUCH]).error(),
        "needs approval",
    );
}

/// A library's session is never reloaded.
#[tokio::test]
async fn a_session_that_is_running_obeys_what_is_taken_away_or_updated() {
    let sandbox = Sandbox::new();
    let clinch = |args: &str| sandbox.clinch(&Vec::from_iter(args.split(' '))).success();
    sandbox.write("p.ts", plugin("p", "t", "1"));
    clinch("plugin install ./p.ts --cwd .");
    let guard = "export default { name: 'g', manifest: { capabilities: ['hooks'] },
        hooks: { beforeTool: ({ input }) => ({ skip: input.bad }) } };";
    sandbox.write("home/.cline/plugins/g.ts", guard);
    let session = sandbox.session(&[]).await;
    let call = async |is_bad: bool| {
        let outcome = session.call_tool("t", json!({ "bad": is_bad })).await;
        outcome.map_or_else(|error| error.to_string(), |output| output.to_string())
    };

    sandbox.write("p.ts", plugin("p", "t", "2"));
    clinch("plugin update p");
    assert_eq!(call(false).await, "2");
    assert_contains(call(true).await, "blocked");
    clinch("plugin disable g");
    assert_eq!(call(true).await, "2");
    clinch("tool ask t");
    assert_contains(call(false).await, "needs approval");
    clinch("tool disable t");
    assert_contains(call(false).await, "is disabled");
    clinch("tool reset t");
    assert_eq!(call(false).await, "2");
    clinch("plugin disable p");
    assert_contains(call(false).await, "there is no tool");
}
