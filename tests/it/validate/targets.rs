//! What a plugin cannot reach or spoil while it is checked.

use std::net::TcpListener;

use super::{CLEAN, each, results};
use crate::support::{Sandbox, walk};

#[test]
fn a_plugin_gets_no_secret_and_no_network_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    let (secret, server) = (
        sandbox.write("home/notes/a.ts", "dummy-s3cret ("),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let address = server.local_addr().unwrap();
    let source = format!(
        "import fs from 'node:fs';
        export const later = () => import({secret:?});
        const attempts = [() => fs.readFileSync({secret:?}, 'utf8'), () => process.env.DUMMY_TOKEN, () => fetch('http://{address}'), () => fs.writeFileSync(import.meta.dirname + '/new', '')];
        throw new Error(JSON.stringify(await Promise.allSettled(attempts.map(async (attempt) => attempt()))));"
    );
    sandbox.write("p/index.ts", source);
    sandbox.write("../tmp/keep", "");
    sandbox
        .clinch(&["plugin", "allow", "./p", "--all"])
        .success();
    let mut command = sandbox.command(&["plugin", "validate", "p", "--format", "json"]);
    let run = sandbox.run(
        command
            .env("DUMMY_TOKEN", "dummy-s3cret")
            .env("TMPDIR", sandbox.at("../tmp")),
        "",
    );
    assert!(!format!("{run:?}").contains("dummy-s3cret"), "{run:?}");
    let result = &run.json()["results"][0];
    assert_eq!(
        each(result, "code"),
        ["load-file", "load-network", "load-file", "not-checked"]
    );
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
    assert_eq!(
        (walk(&sandbox.root).len(), walk(&sandbox.at("../tmp")).len()),
        (1, 1)
    );
}

#[test]
fn a_plugin_that_overwhelms_its_worker_costs_only_its_own_result() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.ts",
        format!(
            "export default {}1{}",
            "[".repeat(200_000),
            "]".repeat(200_000)
        ),
    );
    sandbox.write("b.ts", CLEAN);
    let found = results(&sandbox, &[]);
    assert_eq!(
        (each(&found[0], "code"), each(&found[0], "file")),
        (vec!["load-failed"], vec!["a.ts"])
    );
    assert_eq!(found[1]["ok"], true);
}
