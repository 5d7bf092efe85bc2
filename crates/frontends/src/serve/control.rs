//! How `mcp restart` reaches the running servers: a line of JSON each way, over a socket.
//!
//! A socket's path is short, and Cline's folder may be anywhere. So the socket is in a private
//! temporary folder, and `<cline dir>/clinch/serving/` has a link to it.

use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use clinch_base::Error;
use clinch_base::blocking::blocking;
use clinch_base::files::{At, children, create_private};
use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempDir};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use super::service::{Notice, Service};

const MAX_LINE_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Request {
    restart: String,
}

/// What one `serve` process did. With neither `tools` nor `error`, it does not use that MCP server.
#[derive(Serialize, Deserialize)]
pub struct Restart {
    pub pid: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

pub struct Control {
    listener: UnixListener,
    _link: NamedTempFile<()>,
    _folder: TempDir,
}

impl Control {
    pub async fn open(cline: &Path) -> Result<Self, Error> {
        let links = links(cline);
        blocking(move || Self::bind(links)).await
    }

    fn bind(links: PathBuf) -> Result<Self, Error> {
        let open = || {
            let folder = TempDir::with_prefix("clinch-")?;
            let private = folder.path().join("serve");
            create_private(&private)?;
            let socket = private.join("socket");
            let listener = UnixListener::bind(&socket)?;
            create_private(&links)?;
            let link = tempfile::Builder::new()
                .prefix("")
                .make_in(&links, |link| symlink(&socket, link));
            io::Result::Ok(Self {
                listener,
                _link: link?,
                _folder: folder,
            })
        };
        let unreachable =
            |error: Error| error.followed_by("; `mcp restart` will not reach this server");
        open().at(&links).map_err(unreachable)
    }

    pub async fn serve(&self, service: &Service) {
        while let Ok((mut socket, _)) = self.listener.accept().await {
            let Ok(Request { restart }) = receive(&mut socket).await else {
                continue;
            };
            let outcome = service.session().restart_server(&restart).await;
            service.announce(Notice::Tools);
            let answer = Restart {
                pid: std::process::id(),
                error: outcome.as_ref().err().map(Error::to_string),
                tools: outcome.unwrap_or_default(),
            };
            let _ = send(&mut socket, &answer).await;
        }
    }
}

/// Has each running server restart its connection to `name`, and returns those that have one.
pub async fn restart(cline: &Path, name: &str) -> Vec<Restart> {
    let ask = async |link: PathBuf| {
        let socket = UnixStream::connect(link.read_link().ok()?).await;
        // A process that was killed has left its link behind.
        let mut socket = socket
            .inspect_err(|_| drop(std::fs::remove_file(&link)))
            .ok()?;
        let restart = name.to_owned();
        send(&mut socket, &Request { restart }).await.ok()?;
        receive::<Restart>(&mut socket).await.ok()
    };
    let answers = join_all(children(&links(cline)).into_iter().map(ask)).await;
    let answers = answers.into_iter().flatten();
    answers
        .filter(|it| it.tools.is_some() || it.error.is_some())
        .collect()
}

fn links(cline: &Path) -> PathBuf {
    cline.join("clinch/serving")
}

async fn send(socket: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    let line = serde_json::to_string(message)? + "\n";
    socket.write_all(line.as_bytes()).await
}

async fn receive<T: DeserializeOwned>(socket: &mut UnixStream) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(socket.take(MAX_LINE_BYTES))
        .read_line(&mut line)
        .await?;
    Ok(serde_json::from_str(&line)?)
}
