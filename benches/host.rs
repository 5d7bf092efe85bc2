//! The embedding program that `hosting.mjs` times. It prints its figures as JSON.
//!
//! ```text
//! host <clinch> <plugin> latency <calls>     microseconds for a warm call of `echo`
//! host <clinch> <plugin> argument <bytes>    the same for one that large
//! host <clinch> <plugin> history <messages>  the same for a `beforeModel` hook that returns them all
//! ```

use std::error::Error;
use std::time::Instant;

use clinch::{Hook, Session, SessionOptions};
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [clinch, plugin, work, size] = &args[..] else {
        return Err("this is for `make bench` to run".into());
    };
    let (size, work) = (size.parse()?, work.as_str());
    let (input, warm_ups, rounds) = match work {
        "latency" => (json!({ "text": "hello" }), 100, size),
        "argument" => (json!({ "text": "x".repeat(size) }), 1, 5),
        _ => (history(size), 1, 5),
    };

    let session = Session::start(SessionOptions::new(clinch).plugin(plugin)).await?;
    let mut times = Vec::new();
    for _ in 0..warm_ups + rounds {
        let (sent, start) = (input.clone(), Instant::now());
        let output = match work {
            "history" => session.run_hook(Hook::BeforeModel, sent).await?,
            _ => session.call_tool("echo", sent).await?,
        };
        times.push(start.elapsed().as_secs_f64() * 1e6);
        assert!(output == *input.get("request").unwrap_or(&input));
    }
    let times = &mut times[warm_ups..];
    times.sort_by(f64::total_cmp);
    let percentile = |share: usize| times[(rounds * share).div_ceil(100) - 1];
    println!(
        "{}",
        json!({ "p50": percentile(50), "p99": percentile(99) })
    );
    // The benchmark reads the memory of the processes, and then closes standard input.
    std::io::stdin().read_line(&mut String::new())?;
    session.close().await;
    Ok(())
}

fn history(length: usize) -> Value {
    let message = |index| {
        let content = json!([{ "type": "text", "text": "word ".repeat(40) }]);
        json!({ "id": format!("msg_{index}"), "role": "user", "content": content, "createdAt": 0 })
    };
    json!({ "request": { "messages": (0..length).map(message).collect::<Value>() } })
}
