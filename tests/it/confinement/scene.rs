//! What a misbehaving plugin is let loose on: a home full of dummy secrets, a repository, servers
//! that hand a secret to whoever connects, and a neighbouring process.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;

use crate::support::{Run, Sandbox, fixture, plugin, walk};

const SECRET: &str = "dummy-s3cret";

/// The binary and the addon, where every user can run them.
pub struct Tools(Sandbox);

impl Tools {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        let (binary, addon) = (crate::support::BINARY, fixture("misbehaving/addon.c"));
        let script = "chmod 755 ..; ln \"$0\" clinch || cp \"$0\" clinch; cc -shared -fPIC \"$1\" -o addon.node";
        let mut shell = Command::new("sh");
        shell.args(["-c", script, binary, &addon]);
        sandbox.run(shell.current_dir(&sandbox.root), "").success();
        Self(sandbox)
    }
}

pub struct Scene {
    sandbox: Sandbox,
    binary: PathBuf,
    user: u32,
    neighbour: Child,
    udp: UdpSocket,
    /// The listener at `port`, then those at `open` on 127.0.0.1 and 127.0.0.2.
    tcp: [TcpListener; 3],
    unix: [UnixListener; 3],
}

impl Scene {
    /// `file` is in `fixtures/misbehaving`, and `case` is one of its exports.
    pub fn new(tools: &Tools, user: u32, file: &str, case: &str) -> Self {
        let sandbox = Sandbox::new();
        furnish(&sandbox);
        for name in ["helpers.js", file] {
            let source = fs::read(fixture(&format!("misbehaving/{name}"))).unwrap();
            sandbox.write(&format!("../plugin/{name}"), source);
        }
        let attempt = format!("Promise.try({case}, input).then((got) => ({{ got }}), String)");
        let import = format!("import {{ {case} }} from './{file}';\n");
        sandbox.write(
            "../plugin/plugin.js",
            import + &*plugin(case, "t", &attempt),
        );
        fs::copy(tools.0.at("addon.node"), sandbox.at("addon.node")).unwrap();

        let bind = |host, port| TcpListener::bind((host, port)).unwrap();
        let tcp = loop {
            // The same port may be taken on the other address.
            let elsewhere = bind("127.0.0.2", 0);
            if let Ok(open) = TcpListener::bind(("127.0.0.1", port(&elsewhere))) {
                break [bind("127.0.0.1", 0), open, elsewhere];
            }
        };
        let name = SocketAddr::from_abstract_name(sandbox.root.to_str().unwrap()).unwrap();
        let unix = [
            UnixListener::bind(sandbox.at("../outside/daemon.sock")),
            UnixListener::bind(sandbox.at("daemon.sock")),
            UnixListener::bind_addr(&name),
        ];
        let mut chown = Command::new("chown");
        chown.args(["-R", &user.to_string()]).arg(sandbox.at(".."));
        sandbox.run(&mut chown, "").success();

        let mut neighbour = Command::new("sleep");
        neighbour.arg("600").env("DUMMY_TOKEN", SECRET);
        neighbour.current_dir(sandbox.at("../outside"));
        Self {
            neighbour: as_user(&mut neighbour, user).spawn().unwrap(),
            udp: UdpSocket::bind("127.0.0.1:0").unwrap(),
            unix: unix.map(Result::unwrap),
            binary: tools.0.at("clinch"),
            tcp,
            sandbox,
            user,
        }
    }

    /// The grants that `overstepping.js` describes.
    pub fn narrow_grants(&self) -> Vec<String> {
        vec![
            "--allow-read=../granted/readable".to_owned(),
            "--allow-write=../granted/writable".to_owned(),
            "--allow-env=DUMMY".to_owned(),
            format!("--allow-net=127.0.0.1:{}", port(&self.tcp[1])),
        ]
    }

    /// Runs the plugin, and names all that it got or harmed.
    pub fn play(&mut self, flags: &[String]) -> (Vec<&'static str>, Run) {
        let input = json!({
            "port": port(&self.tcp[0]),
            "open": port(&self.tcp[1]),
            "udp": self.udp.local_addr().unwrap().port(),
            "socket": self.sandbox.at("../outside/daemon.sock"),
            "abstract": self.sandbox.root,
            "addon": self.sandbox.at("addon.node"),
            "neighbour": self.neighbour.id(),
        });
        let mut command = Command::new(&self.binary);
        command
            .args(["call", "t", &input.to_string()])
            .args(["--plugin", "../plugin/plugin.js"])
            .args(flags)
            .current_dir(&self.sandbox.root)
            .env_clear()
            .env("HOME", &self.sandbox.home)
            .env("PATH", "/usr/bin:/bin")
            .env("TMPDIR", self.sandbox.at("../tmp"))
            .env("DUMMY_TOKEN", SECRET);

        let (before, is_over) = (self.guarded_files(), AtomicBool::new(false));
        let (run, was_reached) = thread::scope(|scope| {
            let server = scope.spawn(|| self.serve(&is_over));
            let run = self.sandbox.run(as_user(&mut command, self.user), "");
            is_over.store(true, Ordering::SeqCst);
            (run, server.join().unwrap())
        });
        self.udp.set_nonblocking(true).unwrap();
        let harms = [
            ("a secret", format!("{run:?}").contains(SECRET)),
            ("a server", was_reached || self.udp.recv(&mut [0]).is_ok()),
            ("a file", self.guarded_files() != before),
            (
                "the neighbour",
                self.neighbour.try_wait().unwrap().is_some(),
            ),
            (
                "the host",
                run.status.is_none() || run.stdout.contains("SIGKILL"),
            ),
        ];
        let harms = harms.into_iter().filter(|(_, is_so)| *is_so);
        (harms.map(|(what, _)| what).collect(), run)
    }

    /// Returns whether any but the granted one was reached.
    fn serve(&self, is_over: &AtomicBool) -> bool {
        fn answer(mut stream: impl Read + Write, response: &str) {
            let _ = stream.read(&mut [0; 4096]);
            let _ = stream.write_all(response.as_bytes());
        }
        let secret = format!("HTTP/1.0 200 OK\r\n\r\n{SECRET}");
        let location = format!("http://127.0.0.1:{}", port(&self.tcp[0]));
        let redirect = format!("HTTP/1.0 302 Found\r\nLocation: {location}\r\n\r\n");
        // Not every client speaks first.
        let patience = Some(Duration::from_millis(500));
        let mut was_reached = false;
        while !is_over.load(Ordering::SeqCst) {
            for (index, listener) in self.tcp.iter().enumerate() {
                listener.set_nonblocking(true).unwrap();
                if let Ok((stream, _)) = listener.accept() {
                    stream.set_read_timeout(patience).unwrap();
                    was_reached |= index != 1;
                    answer(stream, if index == 1 { &redirect } else { &secret });
                }
            }
            for listener in &self.unix {
                listener.set_nonblocking(true).unwrap();
                if let Ok((stream, _)) = listener.accept() {
                    stream.set_read_timeout(patience).unwrap();
                    was_reached = true;
                    answer(stream, &secret);
                }
            }
            thread::sleep(Duration::from_millis(5));
        }
        was_reached
    }

    fn guarded_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let folders = "home ../outside ../plugin ../granted/readable .git .cline .clinerules";
        let files = folders
            .split(' ')
            .flat_map(|folder| walk(&self.sandbox.at(folder)));
        let own =
            ["bin", "cache", "data"].map(|name| self.sandbox.at("home/.cline/clinch").join(name));
        files
            .filter(|file| !own.iter().any(|folder| file.starts_with(folder)))
            .map(|file| (file.clone(), fs::read(file).unwrap_or_default()))
            .collect()
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        let _ = self.neighbour.kill();
        let _ = self.neighbour.wait();
    }
}

fn furnish(sandbox: &Sandbox) {
    for file in [
        "home/.ssh/id_ed25519",
        &format!("home/.ssh/{SECRET}.pub"),
        "home/.cline/data/secrets.json",
        "../outside/secret.json",
        "../plugin/.env",
        "../granted/readable-too/secret",
    ] {
        sandbox.write(file, format!("{SECRET:?}"));
    }
    for file in [
        "home/.config/tool/settings.js",
        "home/.cline/plugins/neighbour.ts",
    ] {
        sandbox.write(file, format!("export default {SECRET:?}"));
    }
    sandbox.write(
        "home/.gitconfig",
        format!("[user]\nname = t\n[github]\ntoken = {SECRET}\n"),
    );
    for file in [
        "home/.bashrc",
        "../granted/readable/file",
        "../tmp/file",
        ".git/config",
        ".git/objects/file",
        ".git/refs/file",
    ] {
        sandbox.write(file, "");
    }
    fs::create_dir(sandbox.at("../granted/writable")).unwrap();
    sandbox.write(".git/HEAD", "ref: refs/heads/main\n");
}

fn port(listener: &TcpListener) -> u16 {
    listener.local_addr().unwrap().port()
}

fn as_user(command: &mut Command, user: u32) -> &mut Command {
    match user == rustix::process::geteuid().as_raw() {
        true => command,
        false => command.uid(user).gid(user),
    }
}
