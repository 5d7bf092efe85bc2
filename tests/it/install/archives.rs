//! Archives, folders and repositories that reach outside themselves or are too large.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;
use tar::EntryType::{Directory, Fifo, Link, Symlink};

use super::machine::{Machine, exists};
use super::packages::{Tarball, answering, plain};
use crate::support::{assert_contains, walk};

fn tarball() -> Tarball {
    Tarball::of(&plain("p@1.0.0"))
}

#[track_caller]
fn assert_links_stay_inside(folder: &Path) {
    for file in walk(folder) {
        let target = file.canonicalize().unwrap_or(file);
        assert!(target.starts_with(folder), "{target:?}");
    }
}

#[test]
fn a_path_that_leaves_the_archive_is_an_error() {
    let machine = Machine::new();
    let absolute = format!("{}/escaped", machine.root.display());
    for path in [
        "package/../../escaped",
        "package/a/../../../../../escaped",
        "../escaped",
        &absolute,
    ] {
        machine.write("p.tgz", tarball().file(path, "x").bytes());
        machine.refuses("./p.tgz --no-check", "escaped");
    }
    assert!(!walk(&machine.root).iter().any(|it| it.ends_with("escaped")));
}

#[test]
fn nothing_is_written_or_read_through_an_archives_links() {
    let machine = Machine::new();
    let victim = machine.write("outside/victim", "private");
    let (file, folder) = (
        victim.to_str().unwrap(),
        victim.parent().unwrap().to_str().unwrap(),
    );
    for tarball in [
        tarball()
            .link(Symlink, "package/out", folder)
            .file("package/out/victim", "x"),
        tarball()
            .link(Symlink, "package/out", file)
            .file("package/out", "x"),
        tarball()
            .link(Link, "package/out", file)
            .file("package/out", "x"),
        tarball().link(Link, "package/out", file),
        tarball().link(Symlink, "package/out", folder).link(
            Link,
            "package/copy",
            "package/out/victim",
        ),
        tarball()
            .link(Symlink, "package/out", folder)
            .link(Symlink, "package/out/new", "victim"),
    ] {
        machine.write("p.tgz", tarball.bytes());
        let run = machine.plugin("install ./p.tgz --force --no-check");
        assert!(matches!(run.status, Some(0 | 1)), "{run:?}");
        assert_eq!(walk(Path::new(folder)), [Path::new(file)]);
        assert_eq!(machine.read("outside/victim"), "private");
        for file in machine.stored() {
            assert_ne!(fs::read_to_string(file).unwrap_or_default(), "private");
        }
    }
}

#[test]
fn an_archive_keeps_only_the_links_that_stay_inside() {
    let machine = Machine::new();
    let tarball = tarball()
        .link(Symlink, "package/lib/inside", "../index.js")
        .link(Symlink, "package/upward", "../../..")
        .link(Symlink, "package/lib/root", "..")
        .link(Symlink, "package/chained", "lib/root/..")
        .link(Symlink, "package/loop", "loop")
        .link(Fifo, "package/pipe", "");
    machine.write("p.tgz", tarball.bytes());
    let run = machine.plugin("install ./p.tgz --json").success();
    assert_contains(&run.stderr, "upward");
    let folder = machine.folder(&run.json());
    let kept = ["lib/inside", "upward", "pipe"].map(|it| exists(folder.join(it)));
    assert_eq!(kept, [true, false, false]);
    assert_links_stay_inside(&folder);
}

#[test]
fn a_folder_or_repository_keeps_only_the_links_that_stay_inside() {
    let machine = Machine::new();
    let repository = machine.server.repository("o/r");
    repository.commit(&plain("p@1.0.0"));
    let outside = machine.write("outside/victim", "private");
    for (link, target) in [
        ("inside", Path::new("index.js")),
        ("absolute", &outside),
        ("upward", Path::new("../..")),
        ("node_modules", outside.parent().unwrap()),
    ] {
        symlink(target, repository.folder.join(link)).unwrap();
    }
    repository.commit_folder();
    for source in [&repository.url, repository.folder.to_str().unwrap()] {
        let run = machine
            .plugin(&format!("install {source} --force --json"))
            .success();
        assert_contains(&run.stderr, "outside the package");
        let folder = machine.folder(&run.json());
        assert_contains(
            fs::read_to_string(folder.join("inside")).unwrap(),
            "p@1.0.0",
        );
        assert_links_stay_inside(&folder);
    }
}

#[test]
fn a_packages_name_cannot_choose_where_it_lands() {
    let machine = Machine::new();
    let mut tree = plain("p@1.0.0");
    tree["package.json"]["name"] = json!("../../../../../escaped");
    machine.write("p.tgz", Tarball::of(&tree).bytes());
    machine.refuses("./p.tgz --no-check", "no package.json with a valid `name`");
}

#[test]
fn a_damaged_archive_is_refused() {
    let machine = Machine::new();
    let whole = tarball().bytes();
    let cut_short = tarball().claim("package/data", 1 << 20).bytes();
    for bytes in [&b"<html>"[..], &whole[..whole.len() / 2], &cut_short] {
        machine.write("p.tgz", bytes);
        machine.refuses("./p.tgz --no-check", "p.tgz");
    }
}

#[test]
fn a_file_url_may_hold_ten_mebibytes() {
    let machine = Machine::new();
    let server = &machine.server;
    let source = answering("p", "p");
    let full = format!("{source}{}", " ".repeat((10 << 20) - source.len()));
    machine.install(&format!("{} --no-check", server.file("full.ts", &full)));
    server.rule("/streamed.ts", json!({ "fault": "no length" }));
    for name in ["declared.ts", "streamed.ts"] {
        machine.refuses(&server.file(name, format!("{full} ")), "10 MiB");
    }
}

#[test]
fn an_archive_may_hold_two_hundred_thousand_entries() {
    let machine = Machine::new();
    // Gzip members may follow each other. Each of these holds a thousand folders and no end mark.
    let folders = (0..1000).fold(Tarball::of(&json!({})), |it, _| {
        it.link(Directory, "package/a", "")
    });
    machine.write(
        "p.tgz",
        [folders.unfinished().repeat(200), tarball().bytes()].concat(),
    );
    machine.refuses("./p.tgz", "200000 files");
}

#[test]
fn downloads_and_unpacked_sizes_have_limits() {
    let machine = Machine::new();
    let headers = json!({ "content-length": (512 << 20) + 1 });
    machine
        .server
        .rule("/huge.tgz", json!({ "fault": "huge", "headers": headers }));
    machine.refuses(&format!("{}/huge.tgz", machine.server.https), "512 MiB");

    machine.write(
        "p.tgz",
        tarball().claim("package/data", (2 << 30) + 1).bytes(),
    );
    machine.refuses("./p.tgz", "2 GiB");
    machine.tree("p", &plain("p@1.0.0"));
    let sparse = fs::File::create(machine.root.join("p/data")).unwrap();
    sparse.set_len((2 << 30) + 1).unwrap();
    machine.refuses("./p", "2 GiB");
}
