//! What an edit of a settings file keeps.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{CLINE, USER, mcp, saved};
use crate::support::{Sandbox, assert_contains};

fn mode(sandbox: &Sandbox, file: &str) -> u32 {
    sandbox.at(file).metadata().unwrap().permissions().mode() & 0o777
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
