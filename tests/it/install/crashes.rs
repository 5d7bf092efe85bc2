//! Kills, failing writes and concurrent commands, none of which may break the store.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::machine::{Machine, start};
use super::packages::{library, package, plain, with};
use crate::support::{assert_contains, through};

const PARTS: usize = 6;

/// Publishes a version of `p`, every file of which holds its number.
fn release(machine: &Machine, version: &str) {
    let parts = (0..PARTS).map(|part| (format!("lib/{part}.txt"), version));
    let plugin = package(
        &format!("p@{version}"),
        json!({ "dependencies": { "a": version } }),
    );
    let dependency = library(&format!("a@{version}"), json!({}));
    machine
        .server
        .publish(&[with(plugin, parts.collect()), dependency]);
}

/// Checks on disk, where Cline would look, that there is one whole version, and returns it.
#[track_caller]
fn whole_version(machine: &Machine, context: &str) -> String {
    let stored = machine.stored();
    let entries: Vec<_> = stored
        .iter()
        .filter(|it| it.ends_with("p/index.js"))
        .collect();
    assert_eq!(entries.len(), 1, "{context}: {stored:#?}");
    let folder = entries[0].parent().unwrap();
    let read = |file: &str| fs::read_to_string(folder.join(file)).expect(context);
    let version = read("lib/0.txt");
    let parts = (1..PARTS).map(|part| format!("lib/{part}.txt"));
    for file in parts.chain(["index.js", "package.json", "../a/index.js"].map(String::from)) {
        assert!(read(&file).contains(&version), "{context}: {file}");
    }
    assert_contains(read("../../../package.json"), "p/index.js");
    assert_contains(read("../../../.clinch.json"), &version);
    version
}

fn succeed(children: impl IntoIterator<Item = Child>) -> usize {
    let outputs = children
        .into_iter()
        .map(|child| child.wait_with_output().unwrap());
    outputs.filter(|output| output.status.success()).count()
}

#[test]
fn two_hundred_kills_each_leave_one_whole_version() {
    let machine = Machine::new();
    for version in ["1.0.0", "2.0.0"] {
        release(&machine, version);
        machine.install(&format!("npm:p@{version} --force --no-check"));
    }
    let mut random = fastrand::Rng::with_seed(3);
    let (mut kills, mut with_leftovers) = (0, 0);
    // The ranges land in folders of their own, so that both kinds of swap are interrupted.
    let commands = [
        "install npm:p@1 --force --no-check",
        "install npm:p --force --no-check",
        "update --no-check",
        "rollback p",
    ];
    let mut durations = [None::<Duration>; 4];
    let mut version = whole_version(&machine, "at first");
    while kills < 200 {
        let index = random.usize(..commands.len());
        let context = format!("kill {kills}, of {}", commands[index]);
        let other = if version == "1.0.0" { "2.0.0" } else { "1.0.0" };
        machine
            .server
            .edit("npm/p", |it| it["dist-tags"]["latest"] = json!(other));

        let began = Instant::now();
        let mut child = start(&mut machine.prepare(&format!("plugin {}", commands[index])));
        // Now and then a command runs to its end, to be timed under the present load.
        let duration = durations[index].filter(|_| random.u8(..10) > 0);
        if let Some(duration) = duration {
            std::thread::sleep(duration.mul_f64(random.f64()));
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        if output.status.signal() == Some(9) {
            kills += 1;
            with_leftovers += usize::from(!machine.leftovers().is_empty());
        } else {
            assert!(output.status.success(), "{context}: {output:?}");
            assert!(machine.leftovers().is_empty(), "{context}");
            durations[index] = Some(began.elapsed());
        }
        version = whole_version(&machine, &context);
    }
    assert!(with_leftovers > 0, "no kill interrupted any work");
    assert_eq!(machine.who(), format!("p@{version}"));
    machine.json("rollback p");
    assert!(machine.leftovers().is_empty());
    assert_eq!(
        machine.listed("version"),
        json!([whole_version(&machine, "at last")])
    );
}

#[test]
fn an_update_follows_a_plugin_that_an_unfinished_change_moves() {
    let machine = Machine::new();
    release(&machine, "1.0.0");
    let folder = |source| {
        let path = machine.install(source)["installPath"].take();
        format!("npm/{}", path.as_str().unwrap().rsplit('/').next().unwrap())
    };
    let (first, second) = (
        folder("npm:p@1 --no-check"),
        folder("npm:p --force --no-check"),
    );
    // As a rollback leaves it, if it is killed once it has decided.
    let own = machine.at("home/.cline/plugins/.clinch");
    let swap = own.join("swap");
    fs::rename(own.join(second.replace("npm/", "previous/")), &swap).unwrap();
    let inode = swap.join("tree").metadata().unwrap().ino();
    let plan = json!({ "inode": inode, "to": first, "replaced": [second], "remember": false });
    fs::write(swap.join("plan.json"), plan.to_string()).unwrap();

    machine.plugin("update --no-check").success();
    assert_eq!(machine.listed("source"), json!(["npm:p@1"]));
}

#[test]
fn a_write_that_fails_leaves_the_old_version() {
    let machine = Machine::new();
    release(&machine, "1.0.0");
    machine.install("npm:p");
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..200_000).map(|_| random.alphanumeric()).collect();
    let large = |id, data: String| with(plain(id), json!({ "data": data }));
    // The first fails in the cache, and the second only when unpacked.
    let trees = [
        large("p@2.0.0", noise),
        large("p@3.0.0", " ".repeat(200_000)),
    ];
    machine.server.publish(&trees);
    machine.tree("p", &trees[1]);
    let repository = machine.server.repository("o/p");
    repository.commit(&trees[1]);

    for source in ["npm:p@2", "npm:p@3", "./p", &repository.url] {
        let clinch = machine.prepare(&format!("plugin install {source} --force"));
        let limit = ["-c", "trap '' XFSZ; ulimit -f 64; exec \"$@\"", "sh"];
        let mut limited = through("/bin/sh", &limit, &clinch);
        assert_contains(
            machine.run(&mut limited, "").exits(1).stderr,
            "File too large",
        );
        assert_eq!(whole_version(&machine, source), "1.0.0");
        assert!(machine.leftovers().is_empty());
    }
    assert_eq!(machine.install("npm:p@2 --force")["version"], "2.0.0");
}

#[test]
fn of_concurrent_installs_of_one_plugin_one_stays() {
    let machine = Machine::new();
    let versions = ["1.0.0", "2.0.0", "3.0.0", "4.0.0"];
    for version in versions {
        release(&machine, version);
    }
    for (flag, successes) in [("", 1), ("--force", 4)] {
        let install = |version| format!("plugin install npm:p@{version} --no-check {flag}");
        let children = versions.map(|version| start(&mut machine.prepare(&install(version))));
        assert_eq!(succeed(children), successes);
        assert_eq!(
            machine.listed("version"),
            json!([whole_version(&machine, flag)])
        );
        assert!(machine.leftovers().is_empty());
    }
}

#[test]
fn concurrent_commands_lose_nothing_from_the_lock_file_or_the_settings() {
    let machine = Machine::new();
    let names = ["a", "b", "c", "d", "e", "f"];
    let manifest = json!({ "dependencies": { "shared": "1" } });
    machine
        .server
        .publish(&names.map(|name| package(&format!("{name}@1.0.0"), manifest.clone())));
    machine
        .server
        .publish(&[library("shared@1.0.0", json!({}))]);
    let all = |args: &dyn Fn(&str) -> String| {
        let children = names.map(|name| start(&mut machine.prepare(&args(name))));
        assert_eq!(succeed(children), names.len());
    };
    let scope = |name: &str| if name < "d" { "--cwd ." } else { "" };
    all(&|name| format!("plugin install npm:{name} --no-check {}", scope(name)));
    all(&|name| format!("plugin disable {name}"));
    assert_eq!(machine.listed("state"), json!(vec!["disabled"; 6]));
    let unchanged = |name| json!({ "name": name, "status": "unchanged" });
    assert_eq!(
        machine.json("sync --frozen"),
        Value::from(["a", "b", "c"].map(unchanged))
    );
}
