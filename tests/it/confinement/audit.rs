//! `call --audit`

use super::{call, follow_advice, write_tool};
use crate::support::{Sandbox, assert_contains};

#[test]
fn an_audit_lists_what_was_touched_and_drafts_the_smallest_grant() {
    let sandbox = Sandbox::new();
    for file in ["home/notes/a", "home/out/old", "readme"] {
        sandbox.write(file, "");
    }
    let steps = [
        "fs.readFileSync('readme')",
        "fs.readFileSync(process.env.HOME + '/notes/a')",
        "fs.readFileSync(process.env.HOME + '/out/old')",
        "fs.writeFileSync(process.env.HOME + '/out/' + Math.random(), '')",
        "process.env.DUMMY_TOKEN.length",
        "process.env.NOT_SET",
        "sh('true')",
        "await fetch('http://127.0.0.1:2').catch((error) => error.name)",
    ];
    write_tool(&sandbox, &steps.join(", "));
    let audit = call(&sandbox, &["--audit", "--allow-all"]).success();
    for line in [
        "  read   [root]/readme\n",
        "  read   [home]/notes/a (by grant)\n",
        "  env    NOT_SET (not set)\n",
        "  run    /bin/sh -c true\n",
        "  clinch plugin allow [home]/code/p.ts --read [home]/notes/a --write [home]/out --net 127.0.0.1:2 --env DUMMY_TOKEN\n",
    ] {
        assert_contains(&audit.stderr, line);
    }
    assert_contains(
        call(&sandbox, &["--audit"]).exits(1).stderr,
        "  read   [home]/notes/a (denied)\n",
    );

    follow_advice(&sandbox, &audit);
    let run = call(&sandbox, &[]).success();
    assert_eq!((run.stdout, &*run.stderr), (audit.stdout, ""));
}

#[test]
fn an_audit_names_what_a_child_touched() {
    let sandbox = Sandbox::new();
    sandbox.write("home/notes/a", "");
    write_tool(
        &sandbox,
        "sh('cat ~/notes/a; mkdir .notes; echo > .notes/a; true')",
    );
    let refused = call(&sandbox, &["--audit"]).success();
    assert_contains(&refused.stderr, "  read   [home]/notes/a (denied) [cat]\n");
    let draft = "p.ts --read [home]/notes/a --write '${workspace}/.notes'\n";
    assert_contains(refused.stderr, draft);
    assert_contains(call(&sandbox, &["--audit", "--allow-all"]).stderr, draft);
}

#[test]
fn a_refusal_does_not_advise_the_flags_of_another_runtime() {
    let sandbox = Sandbox::new();
    write_tool(&sandbox, "await fetch('http://127.0.0.1:2')");
    let refused = call(&sandbox, &[]).exits(1);
    assert_contains(refused.stdout, "which is not granted");
}

#[test]
fn what_a_plugin_touched_is_printed_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("home/notes/\x1b[2J\nclinch", "");
    write_tool(
        &sandbox,
        r"fs.readFileSync(process.env.HOME + '/notes/\x1b[2J\nclinch')",
    );
    let run = call(&sandbox, &["--audit"]).exits(1);
    assert!(!run.stderr.contains('\x1b'), "{}", run.stderr);
    assert_contains(
        run.stderr,
        r"  read   [home]/notes/\u001b[2J\u000aclinch (denied)",
    );
}
