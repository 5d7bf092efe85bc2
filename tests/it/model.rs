//! A scripted model on the loopback interface. It speaks OpenAI's protocol or Anthropic's, by the
//! path that it is asked on, and keeps what it was asked.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

pub struct Model {
    /// Such as `127.0.0.1:1234`, for `--allow-net`.
    pub host: String,
    /// The base URL.
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    script: VecDeque<Value>,
    requests: Vec<Request>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

/// A reply that is only text.
pub fn says(text: &str) -> Value {
    json!({ "text": text })
}

/// A reply that calls one tool.
pub fn calls(tool: &str, input: Value) -> Value {
    json!({ "calls": [{ "name": tool, "input": input }] })
}

impl Model {
    /// Each request gets the next reply, which has some of these fields:
    ///
    /// - `reasoning`, `text`, `calls: [{name, input, id?}]`: what the model says. Ids count up from
    ///   `call_<request>_1`. Every reply costs 10 tokens in and 5 out.
    /// - `finish`: the reason, in the protocol's own word.
    /// - `events`: the stream's events, in place of all the above.
    /// - `then`: `"cut"` or `"stall"` before the stream's ending.
    /// - `status`, `headers`, `body`: an answer that is no stream.
    /// - `when`: it is only for a request whose body has this text.
    pub fn start(script: impl IntoIterator<Item = Value>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let model = Self {
            url: format!("http://{host}/v1"),
            host,
            state: Arc::default(),
        };
        model.add(script);
        let state = model.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || serve(stream, &state));
            }
        });
        model
    }

    pub fn add(&self, replies: impl IntoIterator<Item = Value>) {
        self.state.lock().unwrap().script.extend(replies);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let request = read_request(&stream)?;
    let (is_anthropic, text) = (
        request.path.ends_with("/messages"),
        request.body.to_string(),
    );
    let (reply, number) = {
        let mut state = state.lock().unwrap();
        state.requests.push(request);
        let fits = |reply: &Value| text.contains(reply["when"].as_str().unwrap_or_default());
        let next = state.script.iter().position(fits);
        let reply = next.and_then(|index| state.script.remove(index));
        (reply, state.requests.len())
    };
    let reply = reply.unwrap_or_else(
        || json!({ "status": 400, "body": { "error": { "message": "the script has ended" } } }),
    );

    if let Some(status) = reply["status"].as_u64() {
        write!(
            stream,
            "HTTP/1.1 {status} Scripted\r\nconnection: close\r\n"
        )?;
        for (name, value) in reply["headers"].as_object().into_iter().flatten() {
            write!(stream, "{name}: {}\r\n", value.as_str().unwrap())?;
        }
        let body = &reply["body"];
        return write!(stream, "content-type: application/json\r\n\r\n{body}");
    }

    let (mut events, ending) = match (reply["events"].as_array(), is_anthropic) {
        (Some(events), _) => (events.clone(), Vec::new()),
        (None, true) => anthropic_events(&reply, number),
        (None, false) => openai_events(&reply, number),
    };
    if reply["then"].is_null() {
        events.extend(ending);
    }
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n"
    )?;
    for event in events {
        let name = event["type"].as_str();
        let name = name.map_or(String::new(), |name| format!("event: {name}\n"));
        let data = event.as_str().map_or(event.to_string(), str::to_owned);
        stream.write_all(format!("{name}data: {data}\n\n").as_bytes())?;
    }
    if reply["then"] == "stall" {
        // Until the client hangs up.
        stream.read_exact(&mut [0])?;
    }
    Ok(())
}

fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let first = lines.next().unwrap_or_default();
    let headers: BTreeMap<_, _> = lines
        .map_while(|line| {
            let (name, value) = line.split_once(':')?;
            Some((name.to_lowercase(), value.trim().to_owned()))
        })
        .collect();
    let length = headers.get("content-length").and_then(|n| n.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Request {
        path: first.split(' ').nth(1).unwrap_or_default().to_owned(),
        headers,
        body: serde_json::from_slice(&body)?,
    })
}

/// A text goes word by word.
fn words(text: &Value) -> impl Iterator<Item = &str> {
    text.as_str().unwrap_or_default().split_inclusive(' ')
}

/// Each call's id, name and input. The input goes in pieces that split after every colon.
fn tool_calls(reply: &Value, number: usize) -> Vec<(Value, Value, Vec<String>)> {
    let calls = reply["calls"].as_array().into_iter().flatten().zip(1..);
    let describe = |(call, position): (&Value, usize)| {
        let id = call.get("id").cloned();
        let id = id.unwrap_or_else(|| format!("call_{number}_{position}").into());
        let input = call["input"].to_string();
        let pieces = input.split_inclusive(':').map(str::to_owned).collect();
        (id, call["name"].clone(), pieces)
    };
    calls.map(describe).collect()
}

/// What is said, and the events that end the reply.
fn openai_events(reply: &Value, number: usize) -> (Vec<Value>, Vec<Value>) {
    let mut deltas = vec![json!({ "role": "assistant", "content": "" })];
    deltas.extend(words(&reply["reasoning"]).map(|word| json!({ "reasoning_content": word })));
    deltas.extend(words(&reply["text"]).map(|word| json!({ "content": word })));
    let calls = tool_calls(reply, number);
    for (index, (id, name, pieces)) in calls.iter().enumerate() {
        let function = json!({ "name": name, "arguments": "" });
        let start = json!({ "index": index, "id": id, "type": "function", "function": function });
        let rest = pieces.iter();
        let rest = rest.map(|piece| json!({ "index": index, "function": { "arguments": piece } }));
        let fragments = [start].into_iter().chain(rest);
        deltas.extend(fragments.map(|call| json!({ "tool_calls": [call] })));
    }
    let usual = if calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    };
    let finish = reply["finish"].as_str().unwrap_or(usual);
    let chunk = |delta| json!({ "choices": [{ "index": 0, "delta": delta }] });
    let ending = vec![
        json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": finish }] }),
        json!({ "choices": [], "usage": { "prompt_tokens": 10, "completion_tokens": 5 } }),
        json!("[DONE]"),
    ];
    (deltas.into_iter().map(chunk).collect(), ending)
}

fn anthropic_events(reply: &Value, number: usize) -> (Vec<Value>, Vec<Value>) {
    let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
    if reply["reasoning"].is_string() {
        let deltas = words(&reply["reasoning"])
            .map(|word| json!({ "type": "thinking_delta", "thinking": word }))
            .chain([json!({ "type": "signature_delta", "signature": "signed" })]);
        blocks.push((
            json!({ "type": "thinking", "thinking": "" }),
            deltas.collect(),
        ));
    }
    if reply["text"].is_string() {
        let deltas =
            words(&reply["text"]).map(|word| json!({ "type": "text_delta", "text": word }));
        blocks.push((json!({ "type": "text", "text": "" }), deltas.collect()));
    }
    let calls = tool_calls(reply, number);
    for (id, name, pieces) in &calls {
        let delta = |piece| json!({ "type": "input_json_delta", "partial_json": piece });
        let block = json!({ "type": "tool_use", "id": id, "name": name, "input": {} });
        blocks.push((block, pieces.iter().map(delta).collect()));
    }

    let message = json!({ "id": "msg_1", "usage": { "input_tokens": 10, "output_tokens": 1 } });
    let mut events = vec![json!({ "type": "message_start", "message": message })];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        let event =
            |delta| json!({ "type": "content_block_delta", "index": index, "delta": delta });
        events.extend(deltas.into_iter().map(event));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let usual = if calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    let delta = json!({ "stop_reason": reply["finish"].as_str().unwrap_or(usual) });
    let ending = vec![
        json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": 5 } }),
        json!({ "type": "message_stop" }),
    ];
    (events, ending)
}
