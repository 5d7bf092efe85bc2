//! Each kind of source, its spellings, and where it lands.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::machine::{Machine, exists, pick};
use super::packages::{Tarball, answering, plain, with};
use crate::support::{assert_contains, fixture};

/// Where Cline puts the install that has this key.
fn place(folder: &str, key: &str) -> String {
    let hash = format!("{:x}", Sha256::digest(key));
    format!("[home]/.cline/plugins/_installed/{folder}-{}", &hash[..12])
}

fn wrapper(machine: &Machine, report: &Value) -> Value {
    let path = machine.path(&report["installPath"]).join("package.json");
    let wrapper = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    pick(&wrapper, "name private cline")
}

#[test]
fn go_to_definition_installs_from_git_and_answers() {
    let machine = Machine::new();
    let repository = machine.server.repository("acme/goto-definition");
    let read =
        |file| fs::read_to_string(fixture(&format!("plugins/goto-definition/{file}"))).unwrap();
    repository
        .commit(&json!({ "index.ts": read("index.ts"), "package.json": read("package.json") }));
    repository.git("tag v1");
    let run = machine.plugin(&format!("install {}@v1", repository.url));
    assert_contains(run.success().stdout, "goto_definition");

    let input = json!({ "file": "src/checkout.ts", "line": 5, "column": 10 });
    let mut call = machine.prepare(&format!("call goto_definition {input} --workspace"));
    let answer = machine
        .run(call.arg(fixture("projects/shop")), "")
        .success()
        .json();
    assert_eq!(
        pick(&answer["definitions"][0], "name file line"),
        json!(["applyDiscount", "src/pricing/discount.ts", 2])
    );
}

#[test]
fn a_local_file_is_copied_under_its_own_name() {
    let machine = Machine::new();
    let source = machine.write("one.ts", answering("one", "copied"));
    let run = machine.plugin("install ./one.ts --json").success();
    assert_eq!(run.stdout.lines().count(), 1);
    let place = place("local/one.ts", &format!("local:{}", source.display()));
    assert_eq!(
        pick(
            &run.json(),
            "installPath entryPaths mcpSyncFailures guessedEntries skippedScripts"
        ),
        json!([place, [format!("{place}/one.ts")], [], false, []])
    );
    fs::remove_file(source).unwrap();
    assert_eq!(machine.who(), "copied");
}

#[test]
fn every_spelling_of_a_local_folder_is_one_install() {
    let machine = Machine::new();
    machine.tree("home/My_Plugin", &plain("p@1.0.0"));
    let folder = machine.at("home/My_Plugin");
    let place = place("local/My_Plugin", &format!("local:{}", folder.display()));
    for source in [
        "../home/My_Plugin",
        "bin/../../home/My_Plugin/",
        "~/My_Plugin",
        "./../home/My_Plugin",
        folder.to_str().unwrap(),
    ] {
        let report = machine.install(&format!("{source} --force --no-check"));
        assert_eq!(report["installPath"], place, "{source}");
    }
    let run = machine.plugin_with("install . --force --json", |it| it.current_dir(&folder));
    let report = run.success().json();
    assert_eq!(report["installPath"], place);
    assert_eq!(
        wrapper(&machine, &report),
        json!(["My_Plugin", true, { "plugins": [{ "paths": ["./package/index.js"] }] }])
    );
    assert_eq!(machine.who(), "p@1.0.0");
}

#[test]
fn a_copy_keeps_run_bits_and_leaves_out_git_and_node_modules() {
    let machine = Machine::new();
    let extra =
        json!({ "run.sh": "", ".env": "", ".git/HEAD": "", "lib/node_modules/x/index.js": "" });
    machine.tree("p", &with(plain("p@1.0.0"), extra));
    fs::set_permissions(
        machine.root.join("p/run.sh"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let folder = machine.folder(&machine.install("./p --no-check"));
    let runs = |file| folder.join(file).metadata().unwrap().permissions().mode() & 0o100 != 0;
    assert_eq!(["run.sh", "index.js"].map(runs), [true, false]);
    let kept = [".env", ".git", "lib/node_modules"].map(|path| exists(folder.join(path)));
    assert_eq!(kept, [true, false, false]);
}

#[test]
fn a_project_can_install_itself_without_copying_its_own_store() {
    let machine = Machine::new();
    machine.tree("project", &plain("p@1.0.0"));
    for _ in 0..2 {
        let report = machine.install(". --cwd project --force --no-check");
        let folder = machine.folder(&report);
        assert!(folder.starts_with(machine.root.join("project/.cline/plugins/_installed/local")));
        assert!(!exists(folder.join(".cline/plugins/_installed")));
    }
}

#[test]
fn a_file_url_keeps_its_query_and_follows_redirects() {
    let machine = Machine::new();
    let server = &machine.server;
    server.redirect(
        "/a/my%20p.ts?x=1",
        &server.file("real", answering("p", "remote")),
    );
    let url = format!("{}/a/my%20p.ts?x=1", server.https);
    let place = place("remote/my-p.ts", &format!("remote:{url}"));
    assert_eq!(
        machine.install(&url)["entryPaths"],
        json!([format!("{place}/my p.ts")])
    );
    assert_eq!(machine.who(), "remote");
}

#[test]
fn github_file_pages_are_fetched_from_the_raw_host() {
    let machine = Machine::new();
    machine
        .server
        .file("o/r/feature/x/p.ts", answering("p", "raw"));
    let raw = "https://raw.githubusercontent.com/o/r/feature/x/p.ts";
    for source in [
        "https://github.com/o/r/blob/feature/x/p.ts?plain=1#L3",
        "https://www.github.com/o/r/raw/feature/x/p.ts",
        raw,
    ] {
        let report = machine.install(&format!("{source} --force --no-check"));
        assert_eq!(
            report["installPath"],
            place("remote/p.ts", &format!("remote:{raw}"))
        );
    }
    assert_eq!(
        machine
            .server
            .requests("GET raw.githubusercontent.com")
            .len(),
        3
    );
}

#[test]
fn git_is_reached_by_every_scheme_and_spelling() {
    let machine = Machine::new();
    let server = &machine.server;
    let repository = server.repository("o/r");
    let commit = repository.commit(&plain("p@1.0.0"));
    let bases = [
        "git@example.test:",
        "ssh://git@example.test:2222/",
        "https://example.test/",
    ];
    let rewrites = bases.map(|base| format!("insteadOf = {base}\n")).concat();
    machine.write(
        "home/.gitconfig",
        format!("[url \"{}/git/\"]\n{rewrites}", server.https),
    );

    let daemon = format!("{}/o/r.git", server.daemon);
    let report = machine.install(&daemon);
    assert_eq!(
        report["installPath"],
        place("git/127.0.0.1/o-r", &format!("git:{daemon}"))
    );
    assert_eq!(wrapper(&machine, &report)[0], "r");
    for source in [
        &repository.url,
        &format!("git+{}", repository.url),
        &format!("git:{}", repository.url),
        &format!("{}/git/o/r.git", server.http),
        &format!("{}/git/o/r", server.https),
        "git@example.test:o/r.git",
        "--git git@example.test:o/r.git@main",
        "ssh://git@example.test:2222/o/r.git@main",
        "git+ssh://git@example.test:2222/o/r.git",
        "git:example.test/o/r@main",
        "--git example.test/o/r",
    ] {
        let fresh = machine.another();
        fresh.write("home/.gitconfig", machine.read("home/.gitconfig"));
        let report = fresh.install(&format!("{source} --no-check"));
        assert_eq!(report["commit"], commit, "{source}");
    }
}

#[test]
fn a_ref_is_a_branch_a_tag_or_a_commit() {
    let machine = Machine::new();
    let repository = machine.server.repository("o/r");
    let url = &repository.url;
    let first = repository.commit(&plain("p@1.0.0"));
    let tagged = repository.commit(&plain("p@2.0.0"));
    repository.git("tag light");
    repository.git("tag --annotate v2 --message release");
    repository.git("switch --create feature/x");
    let feature = repository.commit(&plain("p@3.0.0"));
    repository.git("switch main");
    let head = repository.commit(&plain("p@4.0.0"));

    for (suffix, commit, version) in [
        ("", &head, "4.0.0"),
        ("@light", &tagged, "2.0.0"),
        ("@v2", &tagged, "2.0.0"),
        ("#v2", &tagged, "2.0.0"),
        (&format!("@{first}"), &first, "1.0.0"),
        (&format!("@{}", &tagged[..8]), &tagged, "2.0.0"),
        ("@feature/x", &feature, "3.0.0"),
    ] {
        let report = machine.install(&format!("{url}{suffix} --force --no-check"));
        assert_eq!(
            pick(&report, "commit version"),
            json!([commit, version]),
            "{suffix}"
        );
    }
    let place = place("git/127.0.0.1/git-o-r", &format!("git:{url}#feature/x"));
    assert_eq!(machine.listed("installPath"), json!([place]));
    assert_eq!(machine.who(), "p@3.0.0");
    machine.refuses(&format!("{url}@nowhere --force"), "nowhere");
    machine.refuses(
        &format!("{}/git/o/absent.git", machine.server.https),
        "absent",
    );
}

#[test]
fn an_official_slug_or_a_tree_url_picks_one_folder() {
    let machine = Machine::new();
    let repository = machine.server.repository("cline/plugins");
    let tree = |answer| {
        json!({
            "plugins/web-search/index.ts": answering("web-search", answer),
            "plugins/other/index.ts": answering("other", "other"),
        })
    };
    repository.commit(&tree("main"));
    repository.git("switch --create feature/x");
    repository.commit(&tree("feature"));
    repository.git("switch main");
    let rewrite = format!(
        "[url \"{}/git/\"]\ninsteadOf = https://github.com/\n",
        machine.server.https
    );
    machine.write("home/.gitconfig", rewrite);
    machine.write("web-search/index.ts", answering("web-search", "local"));

    let place = "[home]/.cline/plugins/_installed/official/web-search-c2569026205b";
    let report = machine.install("web-search");
    assert_eq!(
        report["entryPaths"],
        json!([format!("{place}/package/index.ts")])
    );
    assert_eq!(machine.who(), "main");
    machine.refuses("no-such-plugin", "no-such-plugin");

    let tree = "https://github.com/cline/plugins/tree";
    machine.install(&format!("{tree}/feature/x/plugins/web-search --force"));
    assert_eq!(machine.who(), "feature");
    machine.install(&format!("{tree}/main/plugins/other"));
    assert_eq!(machine.json("list").as_array().unwrap().len(), 2);
    machine.refuses(&format!("{tree}/main/plugins/absent"), "plugins/absent");
}

#[test]
fn an_npm_source_takes_a_version_a_range_or_a_tag() {
    let machine = Machine::new();
    let versions = ["1.2.0", "1.3.0", "3.0.0-beta.1", "2.1.0", "2.0.0"];
    machine
        .server
        .publish(&versions.map(|version| plain(&format!("@acme/my-plugin@{version}"))));
    machine.server.edit("npm/@acme/my-plugin", |it| {
        it["dist-tags"]["next"] = json!(versions[2])
    });

    let report = machine.install("npm:@acme/my-plugin@1.2.0");
    assert_eq!(
        report["installPath"],
        format!("[home]/.cline/plugins/_installed/npm/acme-my-plugin-e8dca1c03a61")
    );
    let paths = ["./package/node_modules/@acme/my-plugin/index.js"];
    assert_eq!(
        wrapper(&machine, &report),
        json!(["@acme/my-plugin", true, { "plugins": [{ "paths": paths }] }])
    );
    for (source, version) in [
        ("npm:@acme/my-plugin", "2.0.0"),
        ("--npm @acme/my-plugin@^1.2", "1.3.0"),
        ("npm:@acme/my-plugin@>=2", "2.0.0"),
        ("npm:@acme/my-plugin@next", "3.0.0-beta.1"),
    ] {
        let report = machine.install(&format!("{source} --force --no-check"));
        assert_eq!(report["version"], version, "{source}");
    }
    assert_eq!(machine.listed("name"), json!(["@acme/my-plugin"]));
    assert_eq!(machine.who(), "@acme/my-plugin@3.0.0-beta.1");
    machine.refuses("npm:@acme/my-plugin@^9 --force", "^9");
    machine.refuses("npm:@acme/my-plugin@nightly --force", "nightly");
    machine.refuses("npm:absent", "absent");
}

#[test]
fn a_tarball_installs_by_url_or_path() {
    let machine = Machine::new();
    let bytes = Tarball::of(&plain("@acme/p@1.0.0")).bytes();
    let url = machine.server.file("p.tgz", &bytes);
    let path = machine.write("p.tgz", &bytes);
    for source in [
        &url,
        &format!("npm:{url}"),
        &format!("npm:@acme/p@{url}"),
        &format!("--npm {}", path.display()),
        "./p.tgz",
    ] {
        let report = machine.install(&format!("{source} --force"));
        assert_eq!(
            pick(&report, "name version"),
            json!(["@acme/p", "1.0.0"]),
            "{source}"
        );
    }
    assert_eq!(machine.listed("name"), json!(["@acme/p"]));
    assert_eq!(machine.who(), "@acme/p@1.0.0");
}

#[test]
fn a_source_that_makes_no_sense_is_refused_before_any_request() {
    let machine = Machine::new();
    machine.write("notes.md", "");
    for (source, why) in [
        ("./missing", "missing"),
        ("./notes.md", ".ts"),
        ("http://example.test/p.ts", "https"),
        ("https://github.com/o/r/blob/main/README.md", ".ts"),
        ("github.com/owner/repo", "--git"),
        ("npm:", "npm"),
        ("npm:../escape", "escape"),
        (
            "https://example.test/o/r.git@--upload-pack=x",
            "not a branch",
        ),
    ] {
        machine.refuses(source, why);
    }
    machine.clinch(&["plugin", "install", " "]).exits(1);
    assert_eq!(machine.server.requests(""), [""; 0]);
}
