//! The `fetch_web_content` tool, which downloads pages and reduces them to text.

use clinch_base::blocking::blocking;
use clinch_base::network::{Network, describe};
use clinch_base::{Error, bom};
use html5gum::{DefaultEmitter, Token, Tokenizer};
use reqwest::Client;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::batch::{TIME_LIMIT, check_batch, outcome, run_batch, with_timeout};
use super::confinement::Operation;
use super::input::{ToolInput, ensure};
use super::{confinement, text};

const MAX_BYTES: usize = 5_000_000;
const MAX_SHOWN_CHARS: usize = 50_000;

#[derive(Deserialize)]
pub struct Input {
    requests: Vec<Request>,
}

#[derive(Deserialize)]
struct Request {
    url: String,
    prompt: String,
}

impl ToolInput for Input {
    fn check(&self) -> Result<(), String> {
        let has_prompt = |request: &Request| text::length(&request.prompt) >= 2;
        let cause = "a `prompt` needs at least 2 characters";
        ensure(self.requests.iter().all(has_prompt), cause)?;
        check_batch(&self.requests)
    }
}

pub async fn run(input: Input) -> Result<Value, Error> {
    let network = Network {
        check_redirect: Some(check_permission),
        ..Default::default()
    };
    let client = blocking(move || network.client(Client::builder())).await?;
    let requests = input.requests.into_iter();
    Ok(run_batch(requests.map(|request| fetch(&client, request)).collect()).await)
}

fn check_permission(url: &Url) -> Result<(), String> {
    let origin = url.origin().ascii_serialization();
    confinement::check(Operation::Reach(url)).map_err(|error| format!("{origin}: {error}"))
}

async fn fetch(client: &Client, request: Request) -> Value {
    let query = request.url.clone();
    let result = match with_timeout(TIME_LIMIT, download(client, &query)).await {
        Ok((kind, bytes)) => Ok(blocking(move || format_page(&request, &kind, &bytes)).await),
        Err(cause) => Err(format!("Error fetching web content: {cause}")),
    };
    outcome(&query, result)
}

/// Returns the response's content type and body.
async fn download(client: &Client, address: &str) -> Result<(String, Vec<u8>), String> {
    let url = Url::parse(address).map_err(|error| format!("Invalid URL: {address} ({error})"))?;
    if !matches!(url.scheme(), "http" | "https") {
        let scheme = url.scheme();
        return Err(format!("Invalid protocol: {scheme}: is not http or https"));
    }
    check_permission(&url)?;
    let request = client.get(url).header(ACCEPT, "text/html, */*;q=0.8");
    let mut response = request.send().await.map_err(describe)?;
    let status = response.status();
    if !status.is_success() {
        let reason = status.canonical_reason().unwrap_or_default();
        return Err(format!("HTTP {}: {reason}", status.as_u16()));
    }
    let kind = response.headers().get(CONTENT_TYPE);
    let kind = kind.and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let (kind, mut bytes) = (kind.to_owned(), Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_BYTES {
            return Err(format!("Response too large: exceeded {MAX_BYTES} bytes"));
        }
    }
    Ok((kind, bytes))
}

fn format_page(Request { url, prompt }: &Request, kind: &str, bytes: &[u8]) -> String {
    let body = String::from_utf8_lossy(bom::strip_bytes(bytes));
    let is = |name| kind.to_ascii_lowercase().contains(name);
    let content = if is("text/html") || is("application/xhtml") {
        visible_text(&body)
    } else if is("application/json")
        && let Ok(value) = serde_json::from_str::<Value>(&body)
    {
        format!("{value:#}")
    } else {
        body.into_owned()
    };
    let notice = match text::length(&content) {
        ..=MAX_SHOWN_CHARS => String::new(),
        all => {
            format!("\n\n[Content truncated: showing first {MAX_SHOWN_CHARS} of {all} characters]")
        }
    };
    let (size, content) = (bytes.len(), text::head(&content, MAX_SHOWN_CHARS));
    format!(
        "URL: {url}\nContent-Type: {kind}\nSize: {size} bytes\n\n--- Content ---\n{content}{notice}\n\n\
         --- Analysis Request ---\nPrompt: {prompt}"
    )
}

/// Returns the text that a browser would show, on one line.
fn visible_text(html: &str) -> String {
    // The contents of these elements come as one raw string, up to their end tag.
    const HIDDEN: [&[u8]; 5] = [b"script", b"style", b"noscript", b"iframe", b"noembed"];
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut visible, mut is_hidden) = (String::new(), false);
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) => {
                is_hidden = HIDDEN.contains(&tag.name.as_slice());
                visible.push(' ');
            }
            Token::EndTag(_) => {
                is_hidden = false;
                visible.push(' ');
            }
            Token::String(text) if !is_hidden => {
                visible.push_str(&String::from_utf8_lossy(&text.value));
            }
            _ => {}
        }
    }
    visible.split_whitespace().collect::<Vec<_>>().join(" ")
}
