//! `mcp add`, `edit`, `remove`, `enable` and `disable`

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{CLINE, USER, configure, mcp, saved, states};
use crate::support::{Sandbox, assert_contains, walk};

fn mode(sandbox: &Sandbox, file: &str) -> u32 {
    sandbox.at(file).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn adding_makes_a_private_file_and_replaces_nothing_unasked() {
    let sandbox = Sandbox::new();
    let transport = json!({ "type": "stdio", "command": "npx", "args": ["-y", "pkg"] });
    assert_eq!(
        mcp(&sandbox, "install a --yes --json -- npx -y pkg")
            .success()
            .json(),
        json!({ "name": "a", "status": "installed", "transport": transport, "warnings": [] })
    );
    assert_eq!(
        saved(&sandbox, CLINE),
        json!({ "a": { "transport": transport } })
    );
    assert_eq!(mode(&sandbox, CLINE), 0o600);
    assert_eq!(walk(&sandbox.home), [sandbox.at(CLINE)]);

    let before = sandbox.read(CLINE);
    for (line, status, cause) in [
        ("add a other", 1, "--force"),
        ("add b", 2, "URL, or its command"),
        ("add '' x", 1, "needs a name"),
        ("add b --header A:b x", 1, "for remote servers"),
        ("add b --env A=b http://127.0.0.1:9", 1, "for stdio servers"),
        ("add b --transport sse 127.0.0.1", 1, "http or https"),
        (
            "add b --transport sse http://127.0.0.1:9 more",
            2,
            "one URL",
        ),
        ("add b http://127.0.0.1:9 --auto-approve x y", 2, "one URL"),
        ("add b --url ${env:URL}", 1, "Cline would reject"),
        (
            "add b --header 'A: b\nC: d' http://127.0.0.1:9",
            2,
            "control character",
        ),
        ("edit a", 2, "say what to change"),
        ("edit a --timeout 0", 2, "1 to 3600"),
        ("edit a --transport http", 1, "needs a URL"),
        ("edit a --timeout 5 --unset-env A", 1, "no variable"),
        ("edit a --scope user --timeout 5", 1, "no MCP server"),
        ("remove b", 1, "there are: a"),
        ("", 1, "needs a terminal"),
    ] {
        assert_contains(mcp(&sandbox, line).exits(status).stderr, cause);
        assert_eq!(sandbox.read(CLINE), before, "{line}");
    }

    let added = mcp(
        &sandbox,
        "add a --force --json --header 'Key: <yours>' http://127.0.0.1:9",
    );
    assert_eq!(added.json()["transport"]["type"], "streamableHttp");
    assert_contains(added.json()["warnings"].to_string(), "placeholder");
    assert_contains(
        mcp(&sandbox, "add a --scope user --url ${env:URL}")
            .success()
            .stderr,
        "clinch uses the server of this name in",
    );
    assert_eq!(
        mcp(&sandbox, "uninstall a --json").json(),
        json!({ "name": "a", "status": "uninstalled" })
    );
    assert_eq!(states(&sandbox), ["user a enabled"]);
    assert_contains(mcp(&sandbox, "enable b --json").error(), "no MCP server");
}

#[test]
fn an_edit_keeps_other_keys_their_order_the_mode_and_a_link() {
    let sandbox = Sandbox::new();
    let file = |entry| {
        let other = json!({ "type": "http", "url": "http://127.0.0.1:9" });
        format!(
            "{:#}\n",
            json!({ "z": [1.5], "mcpServers": { "b": entry, "a": other }, "a": {} })
        )
    };
    let real = sandbox.write(
        "home/dotfiles/mcp.json",
        file(json!({ "mine": 1, "env": { "Z": "1", "Y": "2", "A": "3" }, "command": "x", "cwd": "/c", "autoApprove": ["t"] })),
    );
    fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    fs::create_dir_all(sandbox.at(CLINE).parent().unwrap()).unwrap();
    symlink(&real, sandbox.at(CLINE)).unwrap();

    let line = "edit b --env Z=a=b --env B= --unset-env Y --timeout 90 --auto-approve u,v --no-auto-approve t -- y 1";
    mcp(&sandbox, line).success();
    let edited = file(json!({
        "mine": 1,
        "env": { "Z": "a=b", "A": "3", "B": "" },
        "command": "y",
        "cwd": "/c",
        "autoApprove": ["u", "v"],
        "args": ["1"],
        "timeout": 90,
    }));
    assert_eq!(sandbox.read(CLINE), edited);
    mcp(&sandbox, "disable b").success();
    assert_eq!(saved(&sandbox, CLINE)["b"]["disabled"], true);
    mcp(&sandbox, "enable b").success();
    assert_eq!(sandbox.read(CLINE), edited);
    assert!(sandbox.at(CLINE).is_symlink());
    assert_eq!(mode(&sandbox, CLINE), 0o640);

    mcp(&sandbox, "edit b --cwd sub --timeout default").success();
    let entry = &saved(&sandbox, CLINE)["b"];
    assert_eq!(
        (&entry["cwd"], entry.get("timeout")),
        (&json!(sandbox.at("sub")), None)
    );
}

#[test]
fn tokens_last_until_the_address_or_the_client_changes() {
    let sandbox = Sandbox::new();
    for (flags, are_kept) in [
        ("--header A:b --timeout 5 --transport http", true),
        ("--url http://127.0.0.1:9/other", false),
        ("--client-id mine", false),
        ("-- x", false),
    ] {
        let oauth = json!({ "tokens": { "access_token": "t" } });
        configure(
            &sandbox,
            CLINE,
            json!({ "a": { "url": "http://127.0.0.1:9", "oauth": oauth } }),
        );
        mcp(&sandbox, &format!("edit a {flags}")).success();
        assert_eq!(
            saved(&sandbox, CLINE)["a"]["oauth"] == oauth,
            are_kept,
            "{flags}"
        );
    }
}

#[test]
fn a_bridge_to_another_address_loses_its_tokens() {
    let sandbox = Sandbox::new();
    let (args, oauth) = (
        ["mcp-remote", "http://127.0.0.1:9"],
        json!({ "tokens": { "access_token": "t" } }),
    );
    configure(
        &sandbox,
        CLINE,
        json!({ "a": { "command": "npx", "args": args, "oauth": oauth } }),
    );
    mcp(
        &sandbox,
        "edit a -- npx mcp-remote http://127.0.0.1:9/other",
    )
    .success();
    assert_eq!(saved(&sandbox, CLINE)["a"].get("oauth"), None);
}

#[test]
fn a_tilde_in_a_servers_folder_is_the_home() {
    let sandbox = Sandbox::new();
    configure(&sandbox, USER, json!({ "a": { "command": "x" } }));
    mcp(&sandbox, "edit a --cwd ~/tools").success();
    assert_eq!(
        saved(&sandbox, USER)["a"]["cwd"],
        json!(sandbox.at("home/tools"))
    );
}

#[test]
fn comments_outlive_every_edit() {
    let sandbox = Sandbox::new();
    let text = r#"// head
{
  "mcpServers": {
    // about a
    "a": { "command": "x" /* in a */ },
    "b": {
      "command": "y", // beside
      "args": [
        // none yet
      ],
    },
  },
}
"#;
    sandbox.write(USER, text.replace('\n', "\r\n"));
    mcp(&sandbox, "disable b").success();
    mcp(&sandbox, "remove a").success();
    let expected = r#"// head
{
  "mcpServers": {
    "b": {
      "command": "y", // beside
      "args": [
        // none yet
      ],
      "disabled": true
    }
    // about a
    /* in a */
  }
}
"#;
    assert_eq!(sandbox.read(USER), expected.replace('\n', "\r\n"));

    sandbox.write(CLINE, text);
    assert_contains(
        mcp(&sandbox, "disable a").success().stderr,
        "because it has comments",
    );

    let repeated = r#"{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}"#;
    sandbox.write(CLINE, repeated);
    assert_contains(
        mcp(&sandbox, "disable a").exits(1).stderr,
        "which saving would lose",
    );
    assert_eq!(sandbox.read(CLINE), repeated);
}

#[test]
fn a_bad_entry_can_be_mended_or_removed() {
    let sandbox = Sandbox::new();
    configure(
        &sandbox,
        CLINE,
        json!({ "a": { "url": "nowhere", "timeout": 5 }, "b": 1 }),
    );
    assert_contains(
        mcp(&sandbox, "edit a --header A:b").exits(1).stderr,
        "`url` must be",
    );
    mcp(&sandbox, "edit a --url http://127.0.0.1:9").success();
    mcp(&sandbox, "disable b").exits(1);
    mcp(&sandbox, "remove b").success();
    assert_eq!(
        saved(&sandbox, CLINE),
        json!({ "a": { "url": "http://127.0.0.1:9", "timeout": 5, "type": "streamableHttp" } })
    );
}

#[test]
fn an_edit_loses_nothing_to_a_stray_word_or_to_a_fault_that_it_mends() {
    let sandbox = Sandbox::new();
    let (url, headers) = (
        "http://localhost:1/mcp",
        json!({ "Authorization": "Bearer s" }),
    );
    let client = json!({ "clientId": "id", "clientSecret": "s" });
    let before = json!({
        "sound": { "url": url, "headers": headers, "oauthClient": client },
        "args": { "command": "npx", "args": "-y srv", "cwd": "/tmp", "env": { "KEY": "s", "N": 1.5 } },
        "address": { "type": "sse", "url": "localhost/mcp", "headers": headers },
        "type": { "type": "htp", "url": url },
        "bridge": { "command": "npx", "args": ["-y", "mcp-remote", url] },
    });
    configure(&sandbox, USER, before.clone());
    for stray in ["--auto-approve read write", "localhost:1/mcp"] {
        mcp(&sandbox, &format!("edit sound {stray}")).exits(2);
    }
    mcp(&sandbox, "edit args --unset-env N").exits(1);
    assert_eq!(saved(&sandbox, USER), before);

    for edit in [
        "sound --client-id id",
        "args --unset-env N -- npx -y srv",
        &format!("address --url {url}"),
        "type --transport http",
        "bridge --transport sse",
    ] {
        mcp(&sandbox, &format!("edit {edit}")).success();
    }
    let expected = json!({
        "sound": before["sound"],
        "args": { "command": "npx", "args": ["-y", "srv"], "cwd": "/tmp", "env": { "KEY": "s" } },
        "address": { "type": "sse", "url": url, "headers": headers },
        "type": { "type": "streamableHttp", "url": url },
        "bridge": { "type": "sse", "url": url },
    });
    assert_eq!(saved(&sandbox, USER), expected);
}

#[test]
fn a_secret_argument_is_not_repeated_and_a_login_names_its_variables() {
    let sandbox = Sandbox::new();
    let client = json!({ "clientId": "${env:ID}", "clientSecret": "${env:WORD}" });
    let servers = json!({
        "echo": { "command": "sh", "args": ["-c", "echo got $1 >&2", "--token", "hush-hush"] },
        "whole": { "command": "srv --token hush-hush" },
        "login": { "url": "http://localhost:1/mcp", "oauthClient": client },
    });
    configure(&sandbox, USER, servers);
    for (name, shown) in [("echo", "got ***"), ("whole", "srv --token ***")] {
        let run = mcp(&sandbox, &format!("test {name}")).exits(1);
        let text = run.stdout + run.stderr.as_str();
        assert!(text.contains(shown) && !text.contains("hush"), "{text}");
    }
    let listed = mcp(&sandbox, "list").success().stdout;
    assert!(
        listed.contains("logs in with the value of: ID, WORD"),
        "{listed}"
    );
}
