//! Detached jobs, and the limits on processes, private files and processor time.

use std::path::Path;

use serde_json::{Value, json};

use super::{PLUGIN, call, write_tool};
use crate::support::{Sandbox, assert_contains, eventually};

/// Starts `command` as a job, and gives its process id.
fn detach(command: &str) -> String {
    format!(
        "require('child_process').spawn('sh', ['-c', {command:?}], {{ detached: true, stdio: 'ignore' }}).pid"
    )
}

fn is_running(pid: &Value) -> bool {
    Path::new(&format!("/proc/{pid}")).exists()
}

fn limit(sandbox: &Sandbox, flag: &str, value: &str) {
    sandbox
        .clinch(&["plugin", "limit", PLUGIN, flag, value])
        .success();
}

#[test]
fn a_job_outlives_its_session_stays_confined_and_is_listed() {
    let sandbox = Sandbox::new();
    sandbox.write(".env", "dummy");
    sandbox.write("file", "open");
    let job = "until [ -e go ]; do sleep 0.05; done; cat .env file > $TMPDIR/a; echo $TMPDIR > out/folder; mv $TMPDIR/a out; touch b; mv out/a out/seen; exec sleep 600";
    write_tool(&sandbox, &detach(job));
    let pid = call(&sandbox, &["--allow-write=${workspace}/out"])
        .success()
        .json();
    let listed = sandbox.clinch(&["ps", "--json"]).success().json();
    assert_eq!(
        (
            &listed[0]["pid"],
            &listed[0]["plugin"],
            &listed[0]["workspace"]
        ),
        (&pid, &json!("[home]/code/p.ts"), &json!("[root]"))
    );
    assert_contains(sandbox.clinch(&["ps"]).stdout, "sh -c until");

    sandbox.write("out/keep", "");
    sandbox.write("go", "");
    eventually("the job's work", || sandbox.read("out/seen") == "open");
    assert!(!sandbox.at("b").exists());
    assert_eq!(
        sandbox.clinch(&["stop", "--cwd", "out"]).stdout,
        "Stopped 0 jobs.\n"
    );
    assert_eq!(sandbox.clinch(&["stop"]).stdout, "Stopped 1 job.\n");
    assert!(!is_running(&pid));
    assert_eq!(sandbox.clinch(&["ps", "--json"]).json(), json!([]));
    assert!(
        !Path::new(sandbox.read("out/folder").trim())
            .parent()
            .unwrap()
            .exists()
    );
}

#[test]
fn a_job_ends_with_its_plugin_or_its_grant() {
    for ending in [
        "plugin uninstall p",
        "plugin revoke p --env A",
        "plugin revoke p",
        "stop p",
        "stop --all",
    ] {
        let sandbox = Sandbox::new();
        write_tool(&sandbox, &detach("exec sleep 600"));
        let clinch = |line: &str| sandbox.clinch(&Vec::from_iter(line.split(' '))).success();
        clinch(&format!("plugin install {PLUGIN}"));
        clinch("plugin allow p --env A");
        let pid = clinch("call t").json();
        clinch("plugin allow p --env B");
        assert!(is_running(&pid));
        clinch(ending);
        assert!(!is_running(&pid), "{ending}");
    }
}

#[tokio::test]
async fn a_revoked_grant_is_gone_from_a_running_session() {
    let sandbox = Sandbox::new();
    write_tool(&sandbox, "fs.writeFileSync('a', '')");
    sandbox
        .clinch(&["plugin", "allow", PLUGIN, "--write", "${workspace}"])
        .success();
    let session = sandbox.session(&[PLUGIN]).await;
    session.call_tool("t", json!({})).await.unwrap();
    sandbox.clinch(&["plugin", "revoke", PLUGIN]).success();
    // The session learns that the process has gone only once its tasks get to run.
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    let _ = session.call_tool("t", json!({})).await;
    assert_contains(
        session
            .call_tool("t", json!({}))
            .await
            .unwrap_err()
            .message(),
        "EACCES",
    );
}

#[test]
fn processes_are_limited_and_earlier_jobs_count() {
    let sandbox = Sandbox::new();
    write_tool(
        &sandbox,
        "sh('for i in $(seq 20); do sleep 600 & done; wait')",
    );
    limit(&sandbox, "--max-processes", "10");
    let run = call(&sandbox, &[]);
    assert_contains(&run.stderr, "--max-processes COUNT");
    assert_contains(run.error(), "more than its limit of 10 processes");

    write_tool(
        &sandbox,
        &format!(
            "[{}, sh('sleep 1')][0]",
            detach("for i in 1 2 3 4 5; do sleep 600 & done; wait")
        ),
    );
    let pid = call(&sandbox, &[]).success().json();
    write_tool(
        &sandbox,
        "sh('for i in 1 2 3 4 5; do sleep 600 & done; wait')",
    );
    assert_contains(call(&sandbox, &[]).error(), "10 processes");
    write_tool(
        &sandbox,
        &format!(
            "Array.from({{ length: 5 }}, () => {})",
            detach("exec sleep 600")
        ),
    );
    assert_contains(call(&sandbox, &[]).stderr, "10 processes");
    assert!(is_running(&pid));
    assert_eq!(sandbox.clinch(&["stop"]).stdout, "Stopped 1 job.\n");
}

#[test]
fn private_files_are_limited_even_if_hidden() {
    let fill = "while :; do head -c 1000000 /dev/zero; sleep 0.02; done";
    for script in [
        format!("{fill} > $TMPDIR/a"),
        format!("exec 3> $TMPDIR/a; rm $TMPDIR/a; {fill} >&3"),
        format!("mkdir $TMPDIR/d; exec 3> $TMPDIR/d/a; chmod 0 $TMPDIR/d; {fill} >&3"),
    ] {
        let sandbox = Sandbox::new();
        write_tool(&sandbox, &format!("sh({script:?})"));
        limit(&sandbox, "--max-disk", "10");
        assert_contains(
            call(&sandbox, &[]).error(),
            "more than its limit of 10 MiB in its private folders",
        );
    }
}

#[test]
fn a_full_data_folder_takes_no_more_until_room_is_made() {
    let sandbox = Sandbox::new();
    let run = |script: &str| {
        write_tool(
            &sandbox,
            &format!("sh({:?})", format!("cd $CLINCH_PLUGIN_DATA; {script}")),
        );
        call(&sandbox, &[])
    };
    run("head -c 12000000 /dev/zero > big").success();
    limit(&sandbox, "--max-disk", "10");
    assert_contains(run("echo more > small").exits(1).stderr, "--max-disk");
    assert_contains(run("echo more > big").exits(1).stderr, "--max-disk");
    run("rm big && echo more > small").success();
}

#[tokio::test]
async fn processor_time_is_limited_between_calls_and_not_during_them() {
    let sandbox = Sandbox::new();
    let spin = "(seconds) => { const start = process.cpuUsage().user; while (process.cpuUsage().user - start < seconds * 1e6); }";
    write_tool(
        &sandbox,
        &format!("input.later ? setTimeout({spin}, 0, 600) && 1 : ({spin})(1.5) ?? 1"),
    );
    limit(&sandbox, "--max-idle-cpu", "0.3");
    let session = sandbox.session(&[PLUGIN]).await;
    session.call_tool("t", json!({})).await.unwrap();
    session
        .call_tool("t", json!({ "later": true }))
        .await
        .unwrap();
    let mut warnings = Vec::new();
    for _ in 0..6000 {
        warnings.extend(sandbox.warnings());
        if !warnings.is_empty() {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    assert_contains(warnings.concat(), "0.3 s of processor time between calls");

    write_tool(&sandbox, &detach("while :; do :; done"));
    let pid = call(&sandbox, &[]).success().json();
    eventually("the job's end", || !is_running(&pid));
}
