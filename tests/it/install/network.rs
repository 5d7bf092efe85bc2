//! Servers that fail, and proxies and certificates on the way to them.

use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use super::machine::{Machine, start};
use super::packages::{Tarball, answering, library, plain, using};
use crate::support::assert_contains;

/// Serves a plugin for each request that can fail: its source, and a part of that request.
fn requests(machine: &Machine) -> [(String, &'static str); 5] {
    let server = &machine.server;
    server.publish(&[plain("a@1.0.0"), plain("b@1.0.0")]);
    let [c, d] = ["c", "d"].map(|name| {
        let repository = server.repository(&format!("o/{name}"));
        repository.commit(&plain(&format!("{name}@1.0.0")));
        repository.url
    });
    [
        (server.file("e.ts", answering("e", "e")), "/e.ts"),
        ("npm:a".into(), "/npm/a"),
        ("npm:b".into(), "/b-1.0.0.tgz"),
        (c, "/c.git/info/refs"),
        (d, "/d.git/git-upload-pack"),
    ]
}

fn is_retried(mut rule: Value) {
    let machine = Machine::new();
    rule["times"] = json!(1);
    for (source, part) in requests(&machine) {
        machine.server.rule(part, rule.clone());
        machine.install(&format!("{source} --no-check"));
        assert!(machine.server.requests(part).len() > 1, "{part}");
    }
    let report = machine.json("inspect");
    assert_eq!(report["plugins"].as_array().unwrap().len(), 5);
}

/// The installs run side by side on machines of their own, since they mostly wait.
fn ends_the_install(rule: Value, timeout: &str, attempts: impl Fn(usize) -> bool) {
    let machine = Machine::new();
    let started = requests(&machine).map(|(source, part)| {
        machine.server.rule(part, rule.clone());
        let fresh = machine.another();
        let mut command = fresh.prepare(&format!("plugin install {source}"));
        let child = start(command.env("CLINCH_HTTP_TIMEOUT", timeout));
        (fresh, child, part)
    });
    for (fresh, child, part) in started {
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{part}: {output:?}");
        assert_contains(String::from_utf8(output.stderr).unwrap(), "127.0.0.1");
        let count = machine.server.requests(part).len();
        assert!(attempts(count), "{part} was requested {count} times");
        assert!(fresh.stored().is_empty() && fresh.leftovers().is_empty());
    }
}

#[test]
fn a_passing_500_is_retried() {
    is_retried(json!({ "status": 500 }));
}

#[test]
fn a_dropped_connection_is_retried() {
    is_retried(json!({ "fault": "reset" }));
}

#[test]
fn a_truncated_answer_is_retried() {
    is_retried(json!({ "fault": "truncate" }));
}

#[test]
fn a_lasting_500_fails_after_three_attempts() {
    ends_the_install(json!({ "status": 500 }), "30", |count| count == 3);
}

#[test]
fn lasting_truncation_fails() {
    ends_the_install(json!({ "fault": "truncate" }), "30", |count| count >= 3);
}

#[test]
fn a_404_is_not_retried() {
    // git asks for one commit and then, in case the server cannot do that, for all of them.
    ends_the_install(json!({ "status": 404 }), "30", |count| count < 3);
}

#[test]
fn a_server_that_never_answers_is_given_up() {
    ends_the_install(json!({ "fault": "silence" }), "1", |count| count <= 3);
}

#[test]
fn a_server_that_stalls_halfway_is_given_up() {
    ends_the_install(json!({ "fault": "stall" }), "1", |count| count <= 3);
}

#[test]
fn a_tarball_with_the_wrong_hash_is_refused_and_not_remembered() {
    let machine = Machine::new();
    let (server, dependency) = (&machine.server, library("a@1.0.0", json!({})));
    server.publish(&[using("p@1.0.0", "a", "1"), dependency.clone()]);
    let genuine = Tarball::of(&dependency).bytes();
    server.file("npm/-/a-1.0.0.tgz", Tarball::of(&plain("a@1.0.0")).bytes());
    machine.refuses("npm:p", "integrity");

    server.edit("npm/a", |packument| {
        let dist = &mut packument["versions"]["1.0.0"]["dist"];
        dist.as_object_mut().unwrap().remove("integrity");
        dist["shasum"] = json!(format!("{:x}", Sha1::digest(&genuine)));
    });
    machine.refuses("npm:p", "integrity");

    server.file("npm/-/a-1.0.0.tgz", genuine);
    machine.install("npm:p");
    assert_eq!(machine.who(), "a@1.0.0");
}

#[test]
fn an_answer_that_is_not_a_packument_names_the_package() {
    let machine = Machine::new();
    machine
        .server
        .file("npm/portal", "<html>Please sign in</html>");
    machine.refuses("npm:portal", "portal");
}

#[test]
fn https_is_never_redirected_to_http() {
    let machine = Machine::new();
    let server = &machine.server;
    server.file("plain/p.ts", answering("p", "p"));
    server.file("plain/p.tgz", Tarball::of(&plain("p@1.0.0")).bytes());
    for file in ["p.ts", "p.tgz"] {
        server.redirect(
            &format!("/secure/{file}"),
            &format!("{}/plain/{file}", server.http),
        );
        machine.refuses(&format!("{}/secure/{file}", server.https), "https");
    }
    let refs = "r.git/info/refs?service=git-upload-pack";
    server.redirect("/git/secure/", &format!("{}/plain/{refs}", server.http));
    machine.refuses(&format!("{}/git/secure/r.git", server.https), "redirect");
    assert_eq!(server.requests("/plain/"), [""; 0]);

    server.redirect("/loop.ts", "/loop.ts");
    machine.refuses(&format!("{}/loop.ts", server.https), "redirect");
}

#[test]
fn an_unknown_certificate_is_refused_with_advice() {
    let machine = Machine::new();
    let [(file, _), _, _, (git, _), _] = requests(&machine);
    for source in [file, git] {
        let args = format!("install {source} --json");
        let run = machine.plugin_with(&args, |it| it.env_remove("NODE_EXTRA_CA_CERTS"));
        assert_contains(run.error(), "NODE_EXTRA_CA_CERTS");
    }
    assert_eq!(machine.server.requests(""), [""; 0]);
}

#[test]
fn only_the_users_npmrc_can_trust_a_certificate_in_a_global_install() {
    let machine = Machine::new();
    let server = &machine.server;
    server.publish_at(&server.https, "npm", &library("a@1.0.0", json!({})));
    let cafile = format!("cafile={}", server.path("ca.pem").display());
    for setting in [&cafile, "strict-ssl=false"] {
        let fresh = machine.another();
        fresh.write("home/.npmrc", format!("registry={}/npm/", server.https));
        fresh.tree("p", &using("p@1.0.0", "a", "1"));
        let install = || {
            fresh.plugin_with("install ./p --no-check", |it| {
                it.env_remove("NODE_EXTRA_CA_CERTS")
            })
        };
        fresh.write("p/.npmrc", setting);
        fresh.write(".npmrc", setting);
        assert_contains(install().exits(1).stderr, "certificate");
        fresh.write(
            "home/.npmrc",
            format!("registry={}/npm/\n{setting}", server.https),
        );
        install().success();
    }
}

#[test]
fn the_proxy_variables_carry_files_git_and_the_registry() {
    let machine = Machine::new();
    let server = &machine.server;
    server.file("p.ts", answering("file", "file"));
    server.repository("o/r").commit(&plain("git@1.0.0"));
    server.publish_at("http://example.test", "npm", &plain("p@1.0.0"));
    machine.write("home/.npmrc", "registry=http://example.test/npm/");

    machine.install("npm:p --no-check");
    assert_eq!(
        server
            .requests("GET example.test http://example.test/npm/")
            .len(),
        2
    );
    machine.install("https://example.test/p.ts --no-check");
    assert_eq!(server.requests("CONNECT example.test:443").len(), 1);
    machine.install("https://example.test/git/o/r.git --no-check");
    assert!(server.requests("CONNECT example.test:443").len() > 1);
}

#[test]
fn gits_own_settings_name_a_proxy_and_a_certificate() {
    let machine = Machine::new();
    let server = &machine.server;
    server.repository("o/r").commit(&plain("git@1.0.0"));
    let (proxy, ca) = (&server.proxy, server.path("ca.pem"));
    let by_url = format!("[http \"https://example.test\"]\nproxy = {proxy}");
    let for_all = format!("[http]\nproxy = {proxy}\nsslCAInfo = {}", ca.display());
    for (config, ca_variable) in [(by_url, Some(&ca)), (for_all, None)] {
        let fresh = machine.another();
        fresh.write("home/.gitconfig", config);
        let args = "install https://example.test/git/o/r.git --no-check";
        let run = fresh.plugin_with(args, |it| {
            it.env_remove("HTTPS_PROXY")
                .env_remove("NODE_EXTRA_CA_CERTS")
                .envs(ca_variable.map(|file| ("GIT_SSL_CAINFO", file)))
        });
        run.success();
    }
}

#[test]
fn a_self_signed_server_is_trusted_only_if_listed_and_only_by_its_name() {
    let machine = Machine::new();
    let server = &machine.server;
    server.repository("o/r").commit(&plain("git@1.0.0"));
    let url = format!("{}/git/o/r.git", server.self_signed);
    let install = |url: &str, listed: &str| {
        let args = format!("install {url} --no-check");
        machine.plugin_with(&args, |it| it.env("GIT_SSL_CAINFO", server.path(listed)))
    };
    assert_contains(install(&url, "ca.pem").exits(1).stderr, "certificate");
    let misnamed = url.replace("127.0.0.1", "localhost");
    assert_contains(
        install(&misnamed, "self-signed.pem").exits(1).stderr,
        "not valid for name",
    );
    install(&url, "self-signed.pem").success();
}

#[test]
fn a_page_that_is_not_a_git_servers_answer_is_not_retried() {
    let machine = Machine::new();
    machine
        .server
        .file("o/r.git/info/refs", "<html>Please sign in</html>");
    machine.refuses(
        &format!("{}/o/r.git", machine.server.https),
        "not a git server",
    );
    assert_eq!(machine.server.requests("/info/refs").len(), 1);
}

#[test]
fn git_fetches_everything_if_the_server_refuses_one_commit() {
    let machine = Machine::new();
    let (server, repository) = (&machine.server, machine.server.repository("o/r"));
    repository.commit(&plain("git@1.0.0"));
    server.rule(
        "/r.git/git-upload-pack",
        json!({ "status": 400, "times": 1 }),
    );
    machine.install(&format!("{} --no-check", repository.url));
}

#[test]
fn npmrc_names_a_proxy_and_the_hosts_that_skip_it() {
    let machine = Machine::new();
    let server = &machine.server;
    server.publish_at(&server.https, "npm", &plain("p@1.0.0"));
    for (settings, is_proxied) in [
        (format!("https-proxy={}", server.proxy), true),
        (format!("proxy={}", server.proxy), true),
        (
            format!("https-proxy={}\nnoproxy=127.0.0.1", server.proxy),
            false,
        ),
    ] {
        let (fresh, before) = (machine.another(), server.requests("CONNECT").len());
        fresh.write(
            "home/.npmrc",
            format!("registry={}/npm/\n{settings}", server.https),
        );
        let run = fresh.plugin_with("install npm:p --no-check", |it| {
            it.env_remove("HTTP_PROXY")
                .env_remove("HTTPS_PROXY")
                .env_remove("NO_PROXY")
        });
        run.success();
        assert_eq!(
            server.requests("CONNECT").len() > before,
            is_proxied,
            "{settings}"
        );
    }
}
