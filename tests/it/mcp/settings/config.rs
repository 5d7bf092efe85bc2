//! `clinch config`, beside Cline's.

use serde_json::{Value, json};

use super::{CLINE, configure};
use crate::peer::cline;
use crate::support::{Sandbox, assert_contains, plugin};

/// The items in any order, without what is each program's own: its wording and its set of built-in tools.
fn comparable(items: &Value) -> Vec<Value> {
    let own = ["spawn_agent", "ux_verifier", "teams", "apply_patch"];
    let mut items = items.as_array().unwrap().clone();
    items.retain(|item| !own.iter().any(|id| item["id"] == *id));
    for item in &mut items {
        if item["kind"] == "mcp"
            || item["source"] == "builtin"
            || item["defaultEnabled"].is_boolean()
        {
            item["description"] = item["description"].is_string().into();
        }
        // Cline repeats a built-in tool's name.
        if let Some(Value::Array(names)) = item.get_mut("toolNames") {
            names.dedup();
        }
    }
    items.sort_by_key(|item| format!("{} {}", item["id"], item["name"]));
    items
}

/// clinch's items may have further fields.
#[track_caller]
fn assert_alike(ours: &Value, theirs: &Value) {
    let (ours, theirs) = (comparable(ours), comparable(theirs));
    assert!(
        !ours.is_empty() && ours.len() == theirs.len(),
        "{ours:#?} {theirs:#?}"
    );
    for (ours, theirs) in ours.iter().zip(&theirs) {
        let mut fields = theirs.as_object().unwrap().iter();
        assert!(
            fields.all(|(key, value)| ours[key] == *value),
            "{ours:#} {theirs:#}"
        );
    }
}

#[test]
fn it_prints_what_cline_prints() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.cline/plugins/a.ts", plugin("global", "one", "1"));
    sandbox.write(".cline/plugins/b.ts", plugin("local", "two", "2"));
    sandbox.write(".cline/plugins/bad.ts", "throw new Error('boom');");
    let off = sandbox.write(".cline/plugins/off.ts", plugin("off", "three", "3"));
    sandbox.write(
        "home/.cline/data/settings/global-settings.json",
        json!({ "disabledPlugins": [off], "disabledTools": ["two", "editor"] }).to_string(),
    );
    sandbox.write(
        "home/.cline/skills/s/SKILL.md",
        "---\nname: s\ndescription: d\n---\nbody",
    );
    let metadata = json!({ "source": "plugin", "pluginName": "global", "pluginPath": sandbox.at("home/.cline/plugins/a.ts") });
    configure(
        &sandbox,
        CLINE,
        json!({ "b": { "command": "x", "disabled": true }, "A": { "url": "http://127.0.0.1:9", "metadata": metadata } }),
    );
    let text = sandbox.clinch(&["config", "tools"]).success().stdout;
    assert_contains(text, "b [failed during trust]");
    sandbox.trust();

    let both = |args: &[&str]| {
        (
            sandbox.clinch(args).success().json(),
            cline(&sandbox, args).success().json(),
        )
    };
    for target in ["plugins", "tools"] {
        let (ours, theirs) = both(&["config", target, "--json"]);
        assert_alike(&ours, &theirs);
    }
    let (ours, theirs) = both(&["config", "--json"]);
    assert!(
        ours.as_object()
            .unwrap()
            .keys()
            .eq(theirs.as_object().unwrap().keys())
    );
    for key in ["skills", "plugins", "mcp", "tools"] {
        assert_alike(&ours[key], &theirs[key]);
    }

    let text = sandbox.clinch(&["config"]).success().stdout;
    for line in [
        "  b [stdio] (disabled)",
        "  off ([root]/.cline/plugins/off.ts)",
        "  editor [disabled]",
        "  one [plugin: global] [enabled]",
        "  bad [failed during import] boom",
    ] {
        assert_contains(&text, line);
    }
}
