//! Files, lock, trust and grants change together, wherever a command is cut short.

use std::path::Path;

use serde_json::{Value, json};

use super::machine::{Machine, column, exists};
use super::packages::{answering, package, plain, with};
use super::tracer::{Step, trace};
use crate::support::{assert_contains, through, walk};

fn with_two_releases() -> Machine {
    let machine = Machine::new();
    let asking = |host: &str| json!({ "clinch": { "permissions": { "net": [host] } } });
    let releases = [("p@1.0.0", "one.example"), ("p@2.0.0", "two.example")];
    machine
        .server
        .publish(&releases.map(|(id, host)| package(id, asking(host))));
    machine
}

/// The version in each of the places that must agree, after one command that changes nothing.
fn state(machine: &Machine) -> Value {
    let listed = machine.json("list --cwd .");
    let file = |path| serde_json::from_str::<Value>(&machine.read(path)).unwrap_or_default();
    let permissions = file("home/.cline/clinch/permissions.json");
    let entries = permissions["plugins"].as_object().into_iter().flatten();
    let journals = walk(&machine.at("home/.cline/clinch/changes"));
    assert!(journals.iter().all(|it| it.extension().unwrap() != "json"));
    json!({
        "installed": listed[0]["version"],
        "state": listed[0]["state"],
        "locked": file(".cline/plugins.lock")["plugins"][0]["version"],
        "hosts": entries.map(|(_, it)| &it["grants"]["net"]).collect::<Vec<_>>(),
    })
}

/// Kills `command` before each of its renames in turn, and after the last.
fn interrupt_at_every_step(before: &[&str], command: &str) {
    let network = with_two_releases();
    let prepared = || {
        let machine = network.another();
        for command in before {
            machine.json(&format!("{command} --cwd ."));
        }
        machine
    };
    let run = |machine: &Machine, is_fatal: &mut dyn FnMut(&Step) -> bool| {
        trace(
            &mut machine.prepare(&format!("plugin {command} --cwd .")),
            is_fatal,
        )
    };
    let machine = prepared();
    let old = state(&machine);
    run(&machine, &mut |_| false).unwrap();
    let (new, mut seen) = (state(&machine), Vec::new());
    assert_ne!(old, new);
    for fatal in 1.. {
        let (machine, mut count, mut has_journal) = (prepared(), 0, false);
        let ended = run(&machine, &mut |step| {
            let is_journal = |path: &Path| path.parent().unwrap().ends_with("clinch/changes");
            has_journal |= matches!(step, Step::Rename { to, .. } if is_journal(to));
            let is_last = matches!(step, Step::Sync(folder) if folder.ends_with(".cline/clinch"));
            count += usize::from(has_journal && (is_last || matches!(step, Step::Rename { .. })));
            count == fatal
        });
        let now = state(&machine);
        assert!(now == old || now == new, "killed at step {fatal}: {now}");
        seen.push(now);
        if ended.is_some() {
            break;
        }
    }
    assert_eq!(seen[0], old);
    assert!(seen.iter().filter(|it| **it == new).count() > 3, "{seen:?}");
}

const FIRST: &str = "install npm:p@1 --yes --no-check";

#[test]
fn an_interrupted_install_is_undone_or_finished() {
    interrupt_at_every_step(&[], FIRST);
}

#[test]
fn an_interrupted_replacement_is_undone_or_finished() {
    interrupt_at_every_step(&[FIRST], "install npm:p@2 --force --yes --no-check");
}

#[test]
fn an_interrupted_rollback_keeps_a_plugin_disabled() {
    let second = "install npm:p@2 --force --yes --no-check";
    interrupt_at_every_step(&[FIRST, second, "disable p"], "rollback p");
}

#[test]
fn an_interrupted_uninstall_is_undone_or_finished() {
    interrupt_at_every_step(&[FIRST], "uninstall p");
}

#[test]
fn files_that_change_before_an_install_is_finished_are_not_trusted() {
    let machine = with_two_releases();
    let mut install = machine.prepare(&format!("plugin {FIRST} --cwd ."));
    let is_lock =
        |step: &Step| matches!(step, Step::Rename { to, .. } if to.ends_with("plugins.lock"));
    assert_eq!(trace(&mut install, is_lock), None);
    let files = walk(&machine.at(".cline/plugins/_installed"));
    let entry = files.iter().find(|it| it.ends_with("p/index.js")).unwrap();
    std::fs::write(entry, answering("p", "swapped")).unwrap();
    let run = machine.run(&mut machine.prepare("call who"), "").exits(1);
    assert_contains(run.stderr, "is not trusted");
}

#[test]
fn whatever_is_renamed_into_place_is_on_the_disk_before_and_after() {
    let machine = with_two_releases();
    let mut install = machine.prepare(&format!("plugin {FIRST} --cwd ."));
    let steps = trace(&mut install, |_| false).unwrap();
    let renamed = |name: &str| {
        let found = steps
            .iter()
            .enumerate()
            .find_map(|(index, step)| match step {
                Step::Rename { from, to } if to.ends_with(name) => Some((index, from, to)),
                _ => None,
            });
        found.unwrap_or_else(|| panic!("{name}: {steps:#?}"))
    };
    let has_synced = |steps: &[Step], path: &Path| steps.contains(&Step::Sync(path.into()));
    for name in [".clinch/swap", "plugins.lock", "permissions.json"] {
        let (index, from, to) = renamed(name);
        assert!(has_synced(&steps[..index], from), "{name}");
        assert!(has_synced(&steps[index..], to.parent().unwrap()), "{name}");
    }
    let (index, staged, _) = renamed(".clinch/swap");
    let install = machine.path(&machine.json("list --cwd .")[0]["installPath"]);
    assert!(has_synced(&steps[index..], install.parent().unwrap()));
    for file in walk(&install) {
        let staged = staged
            .join("tree")
            .join(file.strip_prefix(&install).unwrap());
        assert!(has_synced(&steps[..index], &staged), "{file:?}");
    }
}

/// Which way it is flushed depends on the file system, and on what other programs have written.
#[test]
fn a_large_install_is_on_the_disk_with_its_plan_before_the_swap() {
    let machine = Machine::new();
    machine.tree("p", &plain("p@1.0.0"));
    for index in 0..300 {
        machine.write(&format!("p/data/{index}.txt"), "text");
    }
    let steps = trace(&mut machine.prepare("plugin install ./p"), |_| false).unwrap();
    let swap = steps.iter().enumerate().find_map(|(index, it)| match it {
        Step::Rename { from, to } if to.ends_with(".clinch/swap") => Some((index, from)),
        _ => None,
    });
    let (index, staged) = swap.unwrap();
    let before = &steps[..index];
    let is_whole = [Step::SyncFileSystem, Step::Sync(staged.clone())];
    let has_whole = before.windows(2).any(|pair| pair == is_whole);

    let install = machine.path(&machine.json("list")[0]["installPath"]);
    let files = walk(&install);
    assert!(files.len() > 300);
    let files = files.iter().map(|it| it.strip_prefix(&install).unwrap());
    let files = files.map(|it| staged.join("tree").join(it));
    for file in files.chain([staged.join("plan.json")]) {
        let step = Step::Sync(file);
        assert!(has_whole || before.contains(&step), "{step:?}");
    }
}

#[test]
fn uninstall_works_on_a_full_disk_and_says_what_it_leaves() {
    let machine = Machine::new();
    machine.tree("p", &plain("p@1.0.0"));
    machine.tree(
        "q",
        &with(
            plain("q@1.0.0"),
            json!({ "index.js": answering("q", "q").replace("who", "other") }),
        ),
    );
    machine.write("notes/kept.txt", "");
    let script = r#"set -e; mount -t tmpfs -o size=4m disk "$HOME"
        "$0" plugin install ./p; "$0" plugin install ./q; "$0" plugin disable p
        "$0" plugin allow p --write ./notes; "$0" plugin allow q --net q.example
        cat /dev/zero > "$HOME/filler" || true
        "$0" plugin uninstall p
        cat "$HOME/.cline/clinch/permissions.json" > permissions.json
        "$0" plugin list --json > list.json"#;
    let mut shell = through(
        "unshare",
        &["--map-root-user", "--mount", "sh", "-c", script],
        &machine.command(&[]),
    );
    let run = machine.run(&mut shell, "").success();
    assert_contains(&run.stderr, "No space left on device");
    assert_contains(
        &run.stderr,
        "whatever it wrote in [root]/notes is still there",
    );
    assert!(exists(machine.at("notes/kept.txt")));
    let left = machine.read("permissions.json");
    assert!(
        left.contains("q.example") && !left.contains("notes"),
        "{left}"
    );
    let listed: Value = serde_json::from_str(&machine.read("list.json")).unwrap();
    assert_eq!(column(&listed, "name"), json!(["q"]));
}
