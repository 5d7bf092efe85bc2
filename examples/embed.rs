//! Embeds clinch: loads a plugin, lists its tools and calls one.
//!
//! Each plugin runs in a process of the `clinch` binary, so build that first:
//!
//! ```sh
//! cargo build
//! cargo run --example embed -- target/debug/clinch benches/word-count.ts count_words '{"text": "to be"}'
//! ```

use std::error::Error;

use clinch::{Event, Session, SessionOptions};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [clinch, plugin, tool, input] = &args[..] else {
        return Err("usage: embed <clinch binary> <plugin> <tool> <json>".into());
    };
    let input = serde_json::from_str(input)?;

    let options = SessionOptions::new(clinch)
        .plugin(plugin)
        .on_event(|event| {
            if let Event::Warning(warning) = event {
                eprintln!("warning: {warning}");
            }
        });
    let session = Session::start(options).await?;
    // A plugin that does not load does not fail the session, which may have others.
    if let Some(failure) = session.failures().first() {
        return Err(failure.to_string().into());
    }

    for tool in session.tools() {
        println!("{}: {}", tool.name(), tool.description());
    }
    let output = session.call_tool(tool, input).await;
    session.close().await;
    println!("{}", output?);
    Ok(())
}
