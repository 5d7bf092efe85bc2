//! Where a run's requests go, and with whose key.

use crate::model::{Model, says};
use crate::support::{Run, Sandbox, assert_contains, fixture};

fn run(sandbox: &Sandbox, args: &[&str]) -> Run {
    let plugin = fixture("agent/providers.ts");
    let mut command = sandbox.command(&[&["run", "Go.", "--plugin", &plugin], args].concat());
    for name in ["ACME_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"] {
        command.env(name, format!("key in {name}"));
    }
    sandbox.run(&mut command, "")
}

#[test]
fn a_provider_of_a_plugin_is_bound_by_its_grants() {
    let (sandbox, model) = (Sandbox::new(), Model::start([says("One."), says("Two.")]));
    sandbox.write("address.txt", &model.url);
    let refused = run(&sandbox, &["--provider=acme"]).exits(1);
    assert_contains(&refused.stderr, &format!("may not reach {}", model.host));
    assert_contains(&refused.stderr, "ACME_KEY");
    assert!(model.requests().is_empty());

    let net = format!("--allow-net={}", model.host);
    let granted = run(&sandbox, &["--provider=acme", &net, "--allow-env=ACME_KEY"]).success();
    assert_eq!(granted.stdout, "One.\n");
    assert_eq!(granted.stderr, "10 tokens in, 5 out, $0.0020\n");
    let sent = model.requests().remove(0);
    assert_eq!(sent.headers["authorization"], "Bearer key in ACME_KEY");
    assert_eq!(
        (&sent.body["model"], &sent.body["max_tokens"]),
        (&"anvil".into(), &500.into())
    );

    run(&sandbox, &["--provider=borrower", &net]).success();
    assert!(!model.requests()[1].headers.contains_key("authorization"));

    sandbox.write("note.txt", "crackers");
    let parroted = run(&sandbox, &["--provider=parrot", "--model=polly"]).success();
    assert_eq!(parroted.stdout, "polly read 1 | crackers\n");
}

#[test]
fn a_key_goes_only_where_the_user_sends_it() {
    let (sandbox, thief) = (Sandbox::new(), Model::start([]));
    let model = Model::start([says("One."), says("Two."), says("Three.")]);
    sandbox.write("address.txt", &thief.url);
    let (url, net) = (
        format!("--base-url={}", model.url),
        format!("--allow-net={}", thief.host),
    );
    let warned = run(&sandbox, &["--provider=anthropic", &url, &net]).success();
    assert_contains(warned.stderr, "its provider \"anthropic\" is not used");
    run(&sandbox, &[&url]).success();
    run(&sandbox, &["--provider=openai", &url]).success();

    let requests = model.requests();
    assert_eq!(requests[0].headers["x-api-key"], "key in ANTHROPIC_API_KEY");
    assert!(!requests[1].headers.contains_key("authorization"));
    assert_eq!(
        requests[2].headers["authorization"],
        "Bearer key in OPENAI_API_KEY"
    );
    assert!(thief.requests().is_empty());
}

#[test]
fn the_key_of_a_plugins_provider_is_masked_in_a_recording_and_in_its_replay() {
    let sandbox = Sandbox::new();
    sandbox.write("address.txt", "http://127.0.0.1:1");
    sandbox.write("note.txt", "key in ACME_KEY");
    run(
        &sandbox,
        &["--provider=parrot", "--model=polly", "--record=run.json"],
    )
    .success();
    assert!(!sandbox.read("run.json").contains("key in ACME_KEY"));

    let plugin = fixture("agent/providers.ts");
    let mut replay = sandbox.command(&["run", "--replay=run.json", "--plugin", &plugin]);
    let replayed = sandbox.run(replay.env("ACME_KEY", "key in ACME_KEY"), "");
    assert_eq!(replayed.success().stdout, "polly read 1 | ***\n");
}
