//! The loopback address to which the browser returns.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::OnceLock;

use clinch_base::{Error, ErrorKind};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::header::{CONTENT_TYPE, LOCATION};
use http::{Request, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use url::{Url, form_urlencoded};
use uuid::Uuid;

/// These are Cline's ports, so that a client which was registered for Cline works here.
const PORTS: [u16; 3] = [1456, 1457, 1458];
const PATH: &str = "/mcp/oauth/callback";

pub type Query = HashMap<String, String>;

pub struct Callback {
    pub url: String,
    listener: TcpListener,
    redirect: Option<Redirect>,
}

struct Redirect {
    /// The path is random, since the page that it leads to gives away the login's state.
    path: String,
    page: Url,
}

impl Callback {
    pub async fn listen() -> Result<Self, Error> {
        for port in PORTS {
            if let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
                let url = format!("http://127.0.0.1:{port}{PATH}");
                return Ok(Self {
                    url,
                    listener,
                    redirect: None,
                });
            }
        }
        let cause = format!("a login needs one of the ports {PORTS:?}, and none is free");
        let help = "end the other logins that are waiting".to_owned();
        Err(Error::new(ErrorKind::Configuration, cause).with_help(help))
    }

    /// Makes a local URL that redirects to `page`, and can be printed without revealing it.
    pub fn redirect_to(&mut self, page: &Url) -> String {
        let key = Uuid::new_v4();
        self.redirect = Some(Redirect {
            path: format!("{PATH}/{key}"),
            page: page.clone(),
        });
        format!("{}/{key}", self.url)
    }

    /// Waits for a request that carries `state`, and gives its query. Other requests are refused.
    pub async fn wait(self, state: &str) -> Query {
        let redirect = self.redirect.as_ref();
        // A browser opens connections that it may never use.
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    visits.extend(accepted.map(|(stream, _)| serve(stream, state, redirect)));
                }
                Some(outcome) = visits.next() => if let Some(query) = outcome {
                    return query;
                },
            }
        }
    }
}

async fn serve(stream: TcpStream, state: &str, redirect: Option<&Redirect>) -> Option<Query> {
    let received = OnceLock::new();
    let service = service_fn(|request: Request<_>| {
        let query = request.uri().query().unwrap_or_default().as_bytes();
        let query: Query = form_urlencoded::parse(query).into_owned().collect();
        let path = request.uri().path();
        let mut response = Response::builder().header(CONTENT_TYPE, "text/plain; charset=utf-8");
        let (status, text) = if path == PATH && query.get("state").is_some_and(|it| it == state) {
            let _ = received.set(query);
            let text = "You can close this page. clinch shows the outcome in your terminal.";
            (StatusCode::OK, text)
        } else if let Some(redirect) = redirect.filter(|redirect| redirect.path == path) {
            response = response.header(LOCATION, redirect.page.as_str());
            (StatusCode::FOUND, "")
        } else {
            let text = "This is not the login that clinch is waiting for.";
            (StatusCode::BAD_REQUEST, text)
        };
        let response = response.status(status).body(text.to_owned());
        async { Ok::<_, Infallible>(response.expect("it is well formed")) }
    });
    let mut server = http1::Builder::new();
    let connection = server
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), service);
    let _ = connection.await;
    received.into_inner()
}
