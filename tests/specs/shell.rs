//! One `sh` in a scratch home, which runs all the commands of a case.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use libtest_mimic::Failed;
use tempfile::TempDir;

use crate::{BINARY, REPOSITORY};

/// This only ends a command that has hung, so it leaves room for a busy machine.
const DEADLINE: Duration = Duration::from_secs(120);

/// Starts the line on which the shell reports a command's exit status.
const STATUS_MARKER: &str = "\u{1e}status ";

pub struct Shell {
    process: Child,
    /// The lines of stdout and stderr, which share a pipe so that they stay in order.
    lines: Receiver<String>,
    home: PathBuf,
    /// Paths that differ between runs, each with the text that stands for it.
    redactions: [(String, &'static str); 3],
    _scratch: TempDir,
}

pub struct Output {
    pub text: String,
    pub status: u8,
}

impl Shell {
    pub fn start() -> io::Result<Self> {
        let scratch = TempDir::with_prefix("clinch-spec-")?;
        let home = scratch.path().canonicalize()?.join("you");
        fs::create_dir_all(home.join("project"))?;
        let binary = Path::new(BINARY);
        let fixtures = Path::new(REPOSITORY).join("fixtures").canonicalize()?;
        let binary_folder = binary.parent().unwrap().display();
        let path = format!("{binary_folder}:{REPOSITORY}/tests/specs/bin:/usr/bin:/bin");

        // A new session has no terminal, and is a process group that can be ended as a whole.
        let (reader, writer) = io::pipe()?;
        let process = Command::new("setsid")
            .arg("sh")
            .current_dir(home.join("project"))
            .env_clear()
            .env("HOME", &home)
            .env("PATH", path)
            .env("FIXTURES", &fixtures)
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;

        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });

        let redactions = [
            (home.clone(), "/home/you"),
            (fixtures, "$FIXTURES"),
            (binary.canonicalize()?, "/usr/local/bin/clinch"),
        ];
        Ok(Self {
            process,
            lines,
            home,
            redactions: redactions.map(|(path, shown)| (path.display().to_string(), shown)),
            _scratch: scratch,
        })
    }

    /// Makes the folder for a file, and returns the file's full path. The path is relative to the
    /// workspace, or to the home if it starts with `~/`.
    pub fn prepare(&self, path: &Path) -> Result<PathBuf, Failed> {
        if path.is_absolute() {
            return Err(format!("{} is outside the scratch home", path.display()).into());
        }
        let path = match path.strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => self.home.join("project").join(path),
        };
        fs::create_dir_all(path.parent().unwrap())?;
        Ok(path)
    }

    pub fn run(&mut self, command: &str) -> Result<Output, Failed> {
        // Under `command`, a syntax error fails the `eval` and does not end the shell.
        let script = format!(
            "command eval {} </dev/null; printf '{STATUS_MARKER}%s\\n' $?\n",
            shlex::try_quote(command)?
        );
        let stdin = self.process.stdin.as_mut().unwrap();
        stdin.write_all(script.as_bytes())?;

        let start = Instant::now();
        let mut text = String::new();
        let cause = loop {
            let remaining = DEADLINE.saturating_sub(start.elapsed());
            let line = match self.lines.recv_timeout(remaining) {
                Ok(line) if !remaining.is_zero() => self.redact(line),
                Err(RecvTimeoutError::Disconnected) => break "ended the shell",
                Ok(_) | Err(RecvTimeoutError::Timeout) => break "did not finish in time",
            };
            if let Some((unterminated, status)) = line.split_once(STATUS_MARKER) {
                return Ok(Output {
                    text: text + unterminated,
                    status: status.parse()?,
                });
            }
            text.extend([&line, "\n"]);
        };
        Err(format!("`{command}` {cause}. It printed:\n{text}").into())
    }

    fn redact(&self, line: String) -> String {
        let redactions = self.redactions.iter();
        redactions.fold(line, |line, (path, shown)| line.replace(path, shown))
    }
}

impl Drop for Shell {
    /// Ends the shell, along with a command that hung and any jobs left in the background.
    fn drop(&mut self) {
        let kill = format!("kill -s KILL -- -{}", self.process.id());
        let _ = Command::new("sh").args(["-c", &kill]).output();
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
