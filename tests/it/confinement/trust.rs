//! A project's plugins run only once the user has trusted them.

use serde_json::json;

use crate::support::{Sandbox, assert_contains, plugin};

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    let source = "import word from '../../lib/word'; require('fs').writeFileSync('ran', 'yes');\n";
    sandbox.write(
        ".cline/plugins/p.ts",
        source.to_owned() + &*plugin("p", "t", "word"),
    );
    sandbox.write("lib/word.ts", "export default 'one';");
    sandbox
}

#[test]
fn nothing_of_a_cloned_project_runs_until_it_is_trusted() {
    let sandbox = project();
    assert_contains(
        sandbox.clinch(&["call", "t"]).exits(1).stderr,
        "clinch plugin trust",
    );
    sandbox.clinch(&["plugin", "inspect"]);
    assert_eq!(
        sandbox.clinch(&["plugin", "list", "--json"]).json()[0]["state"],
        "untrusted"
    );
    assert_eq!(sandbox.read("ran"), "");

    sandbox.trust();
    assert_eq!(sandbox.clinch(&["call", "t"]).success().json(), "one");
    sandbox
        .clinch(&["plugin", "trust", "p", "--revoke"])
        .success();
    sandbox.clinch(&["call", "t"]).exits(1);
}

#[test]
fn a_change_to_it_or_what_it_imports_needs_trust_again() {
    let sandbox = project();
    for file in [".cline/plugins/p.ts", "lib/word.ts"] {
        sandbox.trust();
        sandbox.write(file, sandbox.read(file));
        sandbox.clinch(&["call", "t"]).success();
        sandbox.write(
            file,
            sandbox
                .read(file)
                .replace("one", "two")
                .replace("yes", "yep"),
        );
        assert_contains(
            sandbox.clinch(&["call", "t"]).error(),
            "changed since you trusted it",
        );
    }
}

#[test]
fn trust_does_not_cover_a_plugin_that_arrives_later() {
    let sandbox = project();
    sandbox.trust();
    sandbox.write(".cline/plugins/z.ts", plugin("z", "t", "'newcomer'"));
    let run = sandbox.clinch(&["call", "t"]).success();
    assert_eq!(run.json(), "one");
    assert_contains(run.stderr, "is not trusted");
}

#[test]
fn an_install_is_trusted_but_its_copy_in_another_checkout_is_not() {
    let sandbox = Sandbox::new();
    sandbox.write("home/p.ts", plugin("p", "t", "1"));
    sandbox
        .clinch(&["plugin", "install", "~/p.ts", "--cwd", "."])
        .success();
    sandbox.clinch(&["call", "t"]).success();
    std::fs::rename(
        sandbox.at(".cline"),
        sandbox.write("clone/readme", "").with_file_name(".cline"),
    )
    .unwrap();
    assert_contains(
        sandbox
            .clinch(&["call", "t", "--workspace", "clone"])
            .exits(1)
            .stderr,
        "is not trusted",
    );
}

#[test]
fn a_project_cannot_take_the_name_of_the_users_own_plugin() {
    let sandbox = project();
    sandbox.write("home/.cline/plugins/p.ts", plugin("p", "t", "'own'"));
    assert_eq!(sandbox.call("p", "t", json!({})), "own");
    assert_eq!(sandbox.read("ran"), "");
}

#[test]
fn a_home_behind_a_link_is_no_project() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.cline/plugins/p.ts", plugin("p", "t", "1"));
    std::os::unix::fs::symlink(&sandbox.home, sandbox.at("link")).unwrap();
    let mut command = sandbox.command(&["call", "t"]);
    command
        .env("HOME", sandbox.at("link"))
        .current_dir(&sandbox.home);
    let run = sandbox.run(&mut command, "").success();
    assert_eq!((run.json(), &*run.stderr), (json!(1), ""));
}
