//! The `run_commands` tool, which runs shell commands in the workspace.

mod failure;
mod output;
mod processes;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use clinch_base::blocking::blocking;
use rustix::process::setsid;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use self::failure::Failure;
use self::output::Output;
use self::processes::Processes;
use super::batch::{TIME_LIMIT, check_batch, outcome};
use super::confinement::Operation;
use super::input::{ToolInput, ensure};
use super::{Context, confinement, text};

const MAX_QUERY: usize = 200;
/// How long to wait for the end of the output, which a background job may hold open.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub struct Input {
    commands: Vec<String>,
}

/// What a plugin may choose for the commands of its agents.
#[derive(Clone, Default)]
pub struct Shell {
    pub program: Option<String>,
    /// These variables are added to the environment of this process.
    pub variables: BTreeMap<String, String>,
    pub limit: Option<Duration>,
    /// Whether a failed result also has an `exitCode`, which Cline's own results lack.
    pub reports_exit_code: bool,
}

impl ToolInput for Input {
    fn check(&self) -> Result<(), String> {
        ensure(!self.commands.is_empty(), "`commands` must not be empty")?;
        check_batch(&self.commands)
    }
}

pub async fn run(input: &Input, shell: &Shell, context: &Context) -> Value {
    let mut results = Vec::new();
    for (index, command) in input.commands.iter().enumerate() {
        let query = abbreviate(command);
        let report = |stream: &str, chunk: &str| {
            if let Some(on_update) = &context.on_update {
                on_update(
                    json!({ "stream": stream, "chunk": chunk, "commandIndex": index, "query": query }),
                );
            }
        };
        let ended = execute(shell, command, &context.workspace, &report).await;
        results.push(match ended {
            Ok((output, None)) => outcome(&query, Ok(output)),
            Ok((output, Some(failure))) => {
                let error = failure.to_string();
                let separator = if output.is_empty() { "" } else { "\n" };
                let result = format!("[{error}]{separator}{output}");
                let mut failed =
                    json!({ "query": query, "result": result, "error": error, "success": false });
                if let (Failure::Exited(code), true) = (failure, shell.reports_exit_code) {
                    failed["exitCode"] = code.into();
                }
                failed
            }
            Err(error) => outcome(&query, Err::<Value, _>(format!("Command failed: {error}"))),
        });
    }
    results.into()
}

fn abbreviate(command: &str) -> String {
    let head = text::head(command, MAX_QUERY);
    match text::length(&command[head.len()..]) {
        0 => command.to_owned(),
        rest => format!("{head} ... [command truncated: {rest} more chars]"),
    }
}

/// Runs one command, and returns its output and, if it failed, the reason.
async fn execute(
    shell: &Shell,
    command: &str,
    workspace: &Path,
    report: &(dyn Fn(&str, &str) + Sync),
) -> io::Result<(String, Option<Failure>)> {
    let limit = shell.limit.unwrap_or(TIME_LIMIT);
    let (chosen, command, workspace) = (shell.clone(), command.to_owned(), workspace.to_owned());
    let (mut child, processes) = blocking(move || spawn(&chosen, &command, &workspace)).await?;
    let (mut stdout, mut stderr) = (Output::default(), Output::default());
    let pipes = child.stdout.take().zip(child.stderr.take());
    let pipes = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    let (failure, is_complete) = {
        let mut reading = pin!(futures::future::maybe_done(futures::future::join(
            stdout.read(pipes.0, |chunk| report("stdout", chunk)),
            stderr.read(pipes.1, |chunk| report("stderr", chunk)),
        )));
        let mut waiting = pin!(timeout(limit, child.wait()));
        let status = tokio::select! {
            status = &mut waiting => status,
            () = &mut reading => waiting.await,
        };
        let failure = match status {
            Ok(status) => {
                processes.release();
                Failure::of(status?)
            }
            Err(_) => {
                drop(processes);
                Some(Failure::TimedOut(limit))
            }
        };
        (failure, timeout(GRACE, reading).await.is_ok())
    };
    let mut output = output::combine(stdout, stderr);
    if !is_complete {
        output.push_str("\n[A background job is still running; its further output is not shown]");
    }
    Ok((output, failure))
}

fn spawn(chosen: &Shell, command: &str, workspace: &Path) -> io::Result<(Child, Processes)> {
    let has_bash = Path::new("/bin/bash").exists();
    let usual = if has_bash { "/bin/bash" } else { "/bin/sh" };
    let program = chosen.program.as_deref().unwrap_or(usual);
    confinement::check(Operation::Run(program))?;
    let mut shell = Command::new(program);
    shell.envs(&chosen.variables);
    shell.args(["-c", "--", command]).current_dir(workspace);
    shell.stdin(Stdio::null());
    shell.stdout(Stdio::piped()).stderr(Stdio::piped());
    // The command gets its own session, and not only a group, so that a password prompt fails for
    // want of a terminal. SAFETY: `setsid` is one system call, and so safe between fork and exec.
    unsafe { shell.pre_exec(|| Ok(setsid().map(drop)?)) };
    let child = shell.spawn()?;
    let processes = Processes::led_by(child.id());
    Ok((child, processes))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::sync::Notify;

    use super::*;

    async fn run_for(seconds: u64, commands: Vec<String>, context: &Context) -> Value {
        let shell = Shell {
            limit: Some(Duration::from_secs(seconds)),
            ..Shell::default()
        };
        run(&Input { commands }, &shell, context).await
    }

    fn context(workspace: &Path, started: &Arc<Notify>) -> Context {
        let started = started.clone();
        Context {
            workspace: workspace.to_owned(),
            skills: Vec::new(),
            on_update: Some(Arc::new(move |_| started.notify_one())),
            ask: None,
            is_secret: Arc::new(|_| false),
        }
    }

    #[tokio::test]
    async fn a_timeout_keeps_the_output_and_the_batch_goes_on() {
        let context = context(Path::new("/"), &Arc::default());
        let commands = vec!["echo so far; sleep 600".to_owned(), "echo next".to_owned()];
        let results = run_for(5, commands, &context).await;
        let expected = "[Command timed out after 5000ms]\nso far\n";
        assert_eq!(results[0]["result"], expected);
        assert_eq!(results[1]["result"], "next\n");
    }

    #[tokio::test]
    async fn dropping_a_call_kills_the_children_too() {
        let (folder, started) = (tempfile::tempdir().unwrap(), Arc::default());
        let context = context(folder.path(), &started);
        // With job control, the second job has a process group of its own.
        let command = "exec 9>lock; flock 9; sleep 600 & set -m; sleep 600 & echo started; wait";
        let commands = vec![command.to_owned()];
        tokio::select! {
            results = run_for(600, commands, &context) => panic!("{results}"),
            () = started.notified() => {}
        }
        // The lock is free once every process that inherited it has gone.
        let mut lock = Command::new("flock");
        lock.args(["-w", "60", "lock", "true"]).current_dir(&folder);
        assert!(lock.status().await.unwrap().success());
    }
}
