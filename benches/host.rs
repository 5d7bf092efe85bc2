//! The embedding program that `hosting.mjs` times. It prints its figures as JSON.
//!
//! ```text
//! host <clinch> <plugin> latency <calls>   microseconds for a warm call of `echo`
//! host <clinch> <plugin> argument <bytes>  the same for one that large
//! ```

use std::error::Error;
use std::time::Instant;

use clinch::{Session, SessionOptions};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [clinch, plugin, work, size] = &args[..] else {
        return Err("this is for `make bench` to run".into());
    };
    let size = size.parse()?;
    let (input, warm_ups, rounds) = match work.as_str() {
        "latency" => (json!({ "text": "hello" }), 100, size),
        "argument" => (json!({ "text": "x".repeat(size) }), 1, 5),
        _ => return Err(format!("there is no work {work:?}").into()),
    };

    let session = Session::start(SessionOptions::new(clinch).plugin(plugin)).await?;
    let mut times = Vec::new();
    for _ in 0..warm_ups + rounds {
        let (sent, start) = (input.clone(), Instant::now());
        let output = session.call_tool("echo", sent).await?;
        times.push(start.elapsed().as_secs_f64() * 1e6);
        assert!(output == input);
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
