//! Private registries and repositories, and keeping their secrets.

use std::fs;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::machine::Machine;
use super::packages::{Tarball, answering, library, package, plain, using};
use crate::support::{Run, assert_contains, walk};

const SECRET: &str = "s3cret-word";

fn basic() -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("me:{SECRET}")))
}

fn signed(url: &str) -> String {
    url.replace("://", &format!("://me:{SECRET}@"))
}

/// Checks that the secret is in neither the output nor any file that clinch wrote.
#[track_caller]
fn discreet(machine: &Machine, run: Run) -> Run {
    assert!(!format!("{run:?}").contains(SECRET), "{run:?}");
    for file in ["home/.cline", ".cline"]
        .map(|it| walk(&machine.root.join(it)))
        .concat()
    {
        let contents = fs::read(&file).unwrap_or_default();
        let text = format!("{file:?}{}", String::from_utf8_lossy(&contents));
        assert!(!text.contains(SECRET), "{text}");
    }
    run
}

/// Serves `@acme/a` to those who have the token. Returns `.npmrc` lines that lack only that.
fn private_registry(machine: &Machine) -> String {
    let server = &machine.server;
    let private = library(
        "@acme/a@1.0.0",
        json!({ "dependencies": { "public": "1" } }),
    );
    server.publish_at(&server.https, "private", &private);
    server.publish(&[library("public@1.0.0", json!({}))]);
    server.demand("/private/", &format!("Bearer {SECRET}"));
    machine.tree("p", &using("p@1.0.0", "@acme/a", "1"));
    let url = format!("{}/private/", server.https);
    format!(
        "@acme:registry={url}\n{}:_authToken=",
        &url["https:".len()..]
    )
}

#[test]
fn a_token_goes_only_to_its_scopes_registry() {
    let machine = Machine::new();
    let npmrc = private_registry(&machine);
    machine.write(".npmrc", format!("{npmrc}${{TOKEN}}"));
    let install = |token: &str| {
        let run = machine.plugin_with("install ./p --cwd .", |it| it.env("TOKEN", token));
        discreet(&machine, run)
    };
    assert_contains(install(&format!("wrong-{SECRET}")).exits(1).stderr, "401");
    install(SECRET).success();
    assert_eq!(machine.who(), "@acme/a@1.0.0");
    let public = machine.server.requests("/npm/");
    assert!(
        public.len() == 2 && !public.concat().contains(SECRET),
        "{public:?}"
    );
}

#[test]
fn a_plugins_npmrc_gives_registries_and_tokens_but_reads_no_variables() {
    let machine = Machine::new();
    let npmrc = private_registry(&machine);
    machine.write("p/.npmrc", format!("{npmrc}${{TOKEN}}"));
    machine
        .plugin_with("install ./p", |it| it.env("TOKEN", SECRET))
        .exits(1);
    assert_eq!(machine.server.requests(SECRET), [""; 0]);

    machine.write("p/.npmrc", format!("{npmrc}{SECRET}"));
    machine.install("./p");
    assert_eq!(machine.who(), "@acme/a@1.0.0");
}

#[test]
fn a_token_does_not_follow_a_tarball_to_another_host() {
    let machine = Machine::new();
    let server = &machine.server;
    let npmrc = machine.read("home/.npmrc") + private_registry(&machine).as_str() + SECRET;
    machine.write("home/.npmrc", npmrc);
    let bytes = fs::read(server.path("files/private/-/@acme/a-1.0.0.tgz")).unwrap();
    server.file("cdn/a.tgz", bytes);
    server.redirect("/private/-/", "https://example.test/cdn/a.tgz");
    machine.install("./p --no-check");

    server.edit("private/@acme/a", |packument| {
        packument["versions"]["1.0.0"]["dist"]["tarball"] = json!("https://example.test/cdn/a.tgz");
    });
    fs::remove_dir_all(machine.at("home/.cline")).unwrap();
    machine.install("./p --no-check");
    assert_eq!(
        server.requests("/cdn/"),
        ["GET example.test /cdn/a.tgz "; 2]
    );
}

#[test]
fn a_registry_takes_a_password_in_each_of_npms_forms() {
    let machine = Machine::new();
    let server = &machine.server;
    server.publish(&[plain("p@1.0.0")]);
    server.demand("/npm/", &basic());
    let url = format!("{}/npm/", server.http);
    let (key, password) = (&url["http:".len()..], BASE64_STANDARD.encode(SECRET));
    for npmrc in [
        format!("registry={url}\n{key}:_auth={}", &basic()["Basic ".len()..]),
        format!("registry={url}\n{key}:username=me\n{key}:_password={password}"),
        format!("registry={}", signed(&url)),
    ] {
        let fresh = machine.another();
        fresh.write("home/.npmrc", npmrc);
        discreet(&fresh, fresh.plugin("install npm:p --cwd . --no-check")).success();
        discreet(&fresh, fresh.plugin("install npm:absent")).exits(1);
    }
}

#[test]
fn the_environment_outranks_the_projects_npmrc_which_outranks_the_users() {
    let machine = Machine::new();
    let server = &machine.server;
    for (registry, id) in [
        ("npm", "p@1.0.0"),
        ("project", "p@2.0.0"),
        ("variable", "p@3.0.0"),
    ] {
        server.publish_at(&server.http, registry, &plain(id));
    }
    machine.write("app/.npmrc", format!("registry = {}/project", server.http));
    assert_eq!(machine.install("npm:p --no-check")["version"], "1.0.0");
    let args = "install npm:p --cwd app --force --no-check --json";
    for (name, version) in [
        ("UNRELATED", "2.0.0"),
        ("NPM_CONFIG_REGISTRY", "3.0.0"),
        ("npm_config_registry", "3.0.0"),
    ] {
        let run = machine.plugin_with(args, |it| it.env(name, format!("{}/variable", server.http)));
        assert_eq!(run.success().json()["version"], version, "{name}");
    }
}

#[test]
fn git_asks_its_credential_helpers() {
    let machine = Machine::new();
    let server = &machine.server;
    let repository = server.repository("o/r");
    repository.commit(&plain("p@1.0.0"));
    server.demand("/git/", &basic());
    let helper = |password: &str| {
        format!("helper = \"!f() {{ echo username=me; echo password={password}; }}; f\"")
    };
    let install = |config: String| {
        machine.write("home/.gitconfig", config);
        let args = format!("install {} --cwd . --force --no-check", repository.url);
        discreet(&machine, machine.plugin(&args))
    };
    install(format!("[credential]\n{}", helper(SECRET))).success();
    install(format!(
        "[credential]\n{}",
        helper(&format!("wrong-{SECRET}"))
    ))
    .exits(1);

    machine.provide("git");
    machine.write("home/.git-credentials", signed(&server.https) + "\n");
    assert_contains(install(String::new()).exits(1).stderr, "credential helper");
    install(format!(
        "[credential \"{}\"]\n{}",
        server.https,
        helper(SECRET)
    ))
    .success();
    install("[credential]\nhelper = store\nhelper = !true".into()).success();
}

#[test]
fn a_git_password_follows_a_redirect_only_on_its_own_host() {
    let machine = Machine::new();
    let server = &machine.server;
    server.repository("o/r").commit(&plain("p@1.0.0"));
    let refs = "git/o/r.git/info/refs?service=git-upload-pack";
    server.demand("/git/", &basic());
    server.redirect("/git/o/away.git", &format!("https://example.test/{refs}"));
    server.redirect("/git/o/renamed.git", &format!("/{refs}"));
    let source = |name: &str| signed(&format!("{}/git/o/{name}.git", server.https));

    machine.refuses(&source("away"), "credential helper");
    let elsewhere = server.requests("GET example.test");
    assert!(!elsewhere.is_empty() && !elsewhere.concat().contains(&basic()));

    machine.install(&format!("{} --no-check", source("renamed")));
    assert!(!server.requests("/git/o/r.git/git-upload-pack").is_empty());
}

#[test]
fn git_takes_a_token_from_insteadof() {
    let machine = Machine::new();
    let server = &machine.server;
    server.repository("o/r").commit(&plain("p@1.0.0"));
    server.demand("/git/", &basic());
    let base = signed(&server.https);
    let config = format!("[url \"{base}/git/\"]\ninsteadOf = https://example.test/");
    machine.write("home/.gitconfig", config);
    let run = machine.plugin("install https://example.test/o/r.git --no-check");
    discreet(&machine, run).success();
}

#[test]
fn a_password_in_a_url_is_used_and_never_shown_or_kept() {
    let machine = Machine::new();
    let server = &machine.server;
    let repository = server.repository("o/r");
    repository.commit(&plain("git@1.0.0"));
    let file = server.file("file.ts", answering("file", "file"));
    let tarball = server.file("t.tgz", Tarball::of(&plain("tarball@1.0.0")).bytes());
    server.demand("/", &basic());
    let run = |args: &str| discreet(&machine, machine.plugin(args));
    for url in [&repository.url, &file, &tarball].map(|url| signed(url)) {
        run(&format!("install {url} --cwd . --no-check")).success();
        run(&format!("install {url} --cwd . --no-check --json")).exits(1);
        run(&format!("install {url} --cwd . --no-check --json --force")).success();
        run(&format!("install {}", url.replace("me:", "other:"))).exits(1);
    }
    for url in [
        format!("{}@absent", repository.url),
        format!("{}/absent.ts", server.https),
        format!("{}/file.ts", server.http),
        format!("{}/one-segment", server.https),
        "https://example.test:port/o/r.git".into(),
    ] {
        run(&format!("install {} --json", signed(&url))).exits(1);
    }
    assert_contains(run("list").success().stdout, "/git/o/r.git");
    run("update --dry-run");
    run("outdated");
}

#[test]
fn a_dependencys_password_stays_out_of_the_lock_file() {
    let machine = Machine::new();
    let server = &machine.server;
    let repository = server.repository("o/a");
    repository.commit(&library("a@1.0.0", json!({})));
    let tarball = server.file("b.tgz", Tarball::of(&library("b@1.0.0", json!({}))).bytes());
    server.demand("/", &basic());
    let dependencies =
        json!({ "a": format!("git+{}", signed(&repository.url)), "b": signed(&tarball) });
    machine.tree(
        "p",
        &package("p@1.0.0", json!({ "dependencies": dependencies })),
    );

    let report = machine.install("./p --cwd . --no-check");
    machine.assert_resolves(&report, json!({ "a": "a@1.0.0", "b": "b@1.0.0" }));
    let record = fs::read_to_string(machine.path(&report["installPath"]).join(".clinch.json"));
    let written = [record.unwrap(), machine.read(".cline/plugins.lock")].concat();
    assert!(
        written.contains("/b.tgz") && !written.contains(SECRET),
        "{written}"
    );
}

#[test]
fn a_mistyped_source_does_not_show_its_password() {
    let machine = Machine::new();
    for source in [
        format!("https://me:{SECRET} two@example.test/o/r.git"),
        format!("https://me:{SECRET}\"@example.test/o/r.git"),
        format!("me:{SECRET}@example.test/o/r"),
    ] {
        let run = machine.run(machine.prepare("plugin install").arg(source), "");
        discreet(&machine, run).exits(1);
    }
    let run = machine.plugin(&format!(
        "uninstall https://me:{SECRET}@example.test/o/r.git"
    ));
    discreet(&machine, run).exits(1);
}
