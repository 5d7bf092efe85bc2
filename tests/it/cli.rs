//! The commands' arguments, output and exit statuses.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Sandbox, assert_contains, fixture, plugin};

#[test]
fn go_to_definition_follows_a_re_export() {
    let (plugin, project) = (fixture("plugins/goto-definition"), fixture("projects/shop"));
    let input = json!({ "file": "src/checkout.ts", "line": 5, "column": 10 }).to_string();
    let args = [
        "call",
        "goto_definition",
        &input,
        "--plugin",
        &plugin,
        "--workspace",
        &project,
    ];
    let run = Sandbox::new().clinch(&args).success();
    // The README's transcript has no warning.
    assert_eq!(run.stderr, "");
    let answer = run.json();
    let found = ["name", "file", "line"].map(|key| &answer["definitions"][0][key]);
    assert_eq!(
        json!(found),
        json!(["applyDiscount", "src/pricing/discount.ts", 2])
    );
}

#[test]
fn call_prints_the_result_as_json() {
    let sandbox = Sandbox::new();
    sandbox.write("p.ts", plugin("p", "echo", "input.text ?? input"));
    let call = |input: &[&str]| {
        sandbox.clinch(&[&["call", "echo", "--plugin", "p.ts", "--allow-all"], input].concat())
    };
    assert_eq!(
        call(&[r#"{"text": "a\nb"}"#]).success().stdout,
        "\"a\\nb\"\n"
    );
    assert_eq!(call(&[]).success().stdout, "{}\n");
    let numbers = json!({ "z": 0.30000000000000004, "a": 9007199254740991_u64, "e": 1e-7 });
    assert_eq!(
        call(&[&numbers.to_string()]).json().to_string(),
        numbers.to_string()
    );
}

#[test]
fn input_may_come_from_a_file_as_people_save_it() {
    let sandbox = Sandbox::new();
    sandbox.write("p.ts", plugin("p", "echo", "input"));
    let mut command = sandbox.command(&["call", "echo", "-", "--plugin", "p.ts"]);
    let run = sandbox.run(
        &mut command,
        "\u{feff}{\r\n  // note\r\n  \"a\": [1,],\r\n}\r\n",
    );
    assert_eq!(run.success().json(), json!({ "a": [1] }));
}

#[test]
fn wrong_usage_is_status_2_and_runs_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("p.ts", "require('fs').writeFileSync('ran', 'yes')");
    for (args, complaint) in [
        (&["call", "t", "{a:1}"][..], "the tool's input is not JSON"),
        (&["call", "t", "--timeout", "0"], "give a number of seconds"),
        (
            &["call", "t", "--timeout", "NaN"],
            "give a number of seconds",
        ),
        (
            &["call", "t", "--timeout", "1e300"],
            "give a number of seconds",
        ),
        (&["call"], "<TOOL>"),
    ] {
        let run = sandbox
            .clinch(&[args, &["--plugin", "p.ts"]].concat())
            .exits(2);
        assert_contains(run.stderr, complaint);
        assert_eq!(run.stdout, "");
    }
    assert_eq!(sandbox.read("ran"), "");
}

#[test]
fn a_command_or_a_flag_in_the_wrong_place_gets_a_tip() {
    let sandbox = Sandbox::new();
    for (args, tip) in [
        (&["install", "x"][..], "`clinch plugin install`"),
        (&["tool", "enable", "t"], "`clinch tool reset`"),
        (&["call", "t", "--net", "h"], "it is --allow-net"),
        (&["call", "t", "--cwd", "."], "it is --workspace"),
        (&["plugin", "trust", "--workspace", "."], "it is --cwd"),
    ] {
        assert_contains(sandbox.clinch(args).exits(2).stderr, tip);
    }
    for args in [&["plugin", "test", "--cwd", "."][..], &["mcp", "update"]] {
        let stderr = sandbox.clinch(args).exits(2).stderr;
        assert!(!stderr.contains("it is --") && !stderr.contains("for plugins"));
    }
}

#[test]
fn an_unknown_tool_is_explained() {
    let sandbox = Sandbox::new();
    assert_contains(
        sandbox.clinch(&["call", "x"]).error(),
        "no plugin is installed",
    );

    sandbox.write(".cline/plugins/p.ts", plugin("p", "get_weather", "1"));
    sandbox.trust();
    assert_eq!(
        sandbox.clinch(&["call", "get_wether"]).error(),
        r#"there is no tool "get_wether"; did you mean "get_weather"?"#
    );
    sandbox.write(".cline/plugins/broken.ts", "throw new Error('no key')");
    sandbox.trust();
    assert_eq!(
        sandbox.clinch(&["call", "x"]).error(),
        r#"there is no tool "x"; there are: get_weather, read_files, search_codebase, run_commands, fetch_web_content, editor, apply_patch, ask_question, and 1 more (plugin [root]/.cline/plugins/broken.ts, load: no key)"#
    );
}

#[test]
fn config_shows_what_a_stored_policy_disables() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.cline/plugins/p.ts", plugin("p", "echo", "1"));
    for tool in ["editor", "echo"] {
        sandbox.clinch(&["tool", "disable", tool]).success();
    }
    let text = sandbox.clinch(&["config", "tools"]).success().stdout;
    assert_contains(&text, "  editor [disabled]");
    assert_contains(&text, "  echo [plugin: p] [disabled]");
    assert_contains(&text, "  read_files [enabled]");
}

#[test]
fn a_workspace_must_be_a_folder() {
    let run = Sandbox::new().clinch(&["call", "t", "--workspace", "nowhere"]);
    assert_contains(run.error(), "[root]/nowhere: it cannot be the workspace");
}

#[test]
fn command_prints_the_reply() {
    let (sandbox, contract) = (Sandbox::new(), fixture("plugins/contract"));
    let command =
        |args: &[&str]| sandbox.clinch(&[&["command", "--plugin", &contract], args].concat());
    assert_eq!(
        command(&["/GREET", "big", "world"]).success().stdout,
        "Hello, big world\n"
    );

    let plan = command(&["plan", "it"]).success();
    assert_eq!(plan.stdout, "");
    assert_eq!(
        plan.stderr,
        "note: the command asks to submit this prompt: Plan it\n"
    );
    assert_eq!(
        command(&["plan", "it", "--json"]).json(),
        json!({ "submitPrompt": "Plan it" })
    );

    let unknown = command(&["other"]).exits(1);
    assert_eq!(
        unknown.stderr,
        "error: there is no command \"other\"; there are: greet, plan\n"
    );
}

#[test]
fn inspect_lists_what_a_plugin_adds() {
    let run = Sandbox::new()
        .clinch(&["plugin", "inspect", &fixture("plugins/contract")])
        .success();
    let expected = "\
contract ([fixtures]/plugins/contract/index.ts)
  tool echo: The echo tool
  tool setup_context: The setup_context tool
  tool tool_context: The tool_context tool
  tool emit: The emit tool
  tool clean_up_into: The clean_up_into tool
  tool listen: The listen tool
  command /Greet: Says hello
  command greet
  command plan
  rule fixed
  rule blank
  rule computed
  rule with-echo
  rule with-other
  skill code-review: Review a change
  message builder append
  message builder nonsense
  message builder reverse
  provider local: A label
  automation event build.done
  MCP server docs
";
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), (expected, ""));
}

#[test]
fn a_plugins_output_is_shown_only_on_request_and_never_on_stdout() {
    let (sandbox, faults) = (Sandbox::new(), fixture("plugins/faults.ts"));
    let quiet = sandbox
        .clinch(&["call", "print", "--plugin", &faults])
        .success();
    assert_eq!(
        (quiet.stdout.as_str(), quiet.stderr.as_str()),
        ("\"only this\"\n", "")
    );

    let verbose = sandbox.clinch(&["call", "print", "--plugin", &faults, "--verbose"]);
    assert_eq!(verbose.stdout, quiet.stdout);
    let sources = ["console", "stdout", "descriptor", "child"];
    assert_eq!(
        verbose.stderr,
        sources
            .map(|source| format!("[faults] from {source}\n"))
            .concat()
    );
}

#[test]
fn a_plugins_text_stays_text() {
    let sandbox = Sandbox::new();
    let run = sandbox.clinch(&[
        "call",
        "escape_codes",
        "--plugin",
        &fixture("plugins/faults.ts"),
        "-v",
    ]);
    assert_eq!(
        run.json()["error"],
        "\x1b]0;title\x07\u{9b}31m\n::error::forged"
    );
    sandbox.write(
        "p.ts",
        plugin("NAME", "NAME", "1").replace("NAME", "a\\x1b[2J\\n::error::b"),
    );
    let listing = sandbox.clinch(&["plugin", "inspect", "p.ts"]).success();

    for text in [run.stdout, run.stderr, listing.stdout] {
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
        assert!(
            !text.lines().any(|line| line.trim_start().starts_with("::")),
            "{text}"
        );
    }
}

#[test]
fn a_reader_that_goes_away_is_no_error() {
    let sandbox = Sandbox::new();
    let faults = fixture("plugins/faults.ts");
    let mut command =
        sandbox.command(&["call", "large", r#"{"megabytes":1}"#, "--plugin", &faults]);
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
