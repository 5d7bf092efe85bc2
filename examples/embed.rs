//! Embeds clinch: loads a plugin, lists its tools and calls one.
//!
//! Each plugin runs in a process of the `clinch` binary, so build that first:
//!
//! ```sh
//! cargo build
//! cargo run --example embed -- target/debug/clinch benches/word-count.ts count_words '{"text": "to be"}'
//! ```

use std::error::Error;
use std::time::Duration;

use clinch::{ErrorKind, Event, Session, SessionOptions};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [clinch, plugin, tool, input] = &args[..] else {
        return Err("usage: embed <clinch binary> <plugin> <tool> <json>".into());
    };
    let (input, scratch) = (serde_json::from_str(input)?, tempfile::tempdir()?);

    // All but `plugin` could be left out.
    let options = SessionOptions::new(clinch)
        .plugin(plugin)
        .workspace(".")
        .cline_dir(scratch.path().join("cline"))
        .allow_read("/usr/share/zoneinfo")
        .allow_write(scratch.path().join("reports"))
        .allow_net("api.example.com")
        .allow_env("EXAMPLE_*")
        .timeout(Duration::from_secs(30))
        .approve_all(false)
        .on_event(report);
    let session = Session::start(options).await?;
    // A plugin that does not load does not fail the session, which may have others.
    if let Some(failure) = session.failures().first() {
        return Err(failure.to_string().into());
    }

    for tool in session.tools() {
        println!("{}: {}", tool.name(), tool.description());
        println!("  {}", tool.input_schema());
    }
    let outcome = session.call_tool(tool, input).await;
    session.close().await;
    match outcome {
        Ok(output) => println!("{output}"),
        Err(error) if error.kind() == ErrorKind::TimedOut => return Err("try again later".into()),
        Err(error) => return Err(error.message().into()),
    }
    Ok(())
}

fn report(event: Event) {
    let text = match event {
        Event::Warning(warning) => match warning.help() {
            Some(help) => format!("warning: {warning}; {help}"),
            None => format!("warning: {warning}"),
        },
        Event::Output { plugin, line, .. } => format!("[{plugin}] {line}"),
        Event::Emitted {
            plugin,
            name,
            payload,
            ..
        } => format!("[{plugin}] {name}: {payload}"),
        Event::ToolUpdate { tool, update, .. } => format!("[{tool}] {update}"),
        _ => return,
    };
    // A plugin's text may hold codes that a terminal would act on.
    eprintln!("{}", text.replace(char::is_control, " "));
}
