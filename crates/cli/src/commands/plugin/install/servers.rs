//! A plugin's MCP servers, in the report of an install.

use clinch_install::Server;
use clinch_mcp::registered::Registered;
use clinch_mcp::registered::declaration::Kind;
use clinch_sandbox::advice::quoted;
use clinch_store::permissions::Needs;
use serde_json::{Value, json};

pub fn lines(server: &Server) -> Vec<String> {
    let Registered {
        declaration,
        missing,
        grant,
        owner,
        ..
    } = &server.registered;
    let (name, needs) = (&declaration.name, declaration.needs());
    let mut lines = vec![match &declaration.kind {
        Kind::Remote(_) => format!("  MCP server {name}: {}", String::from_iter(needs.urls)),
        Kind::Program(program) if server.is_private => {
            format!("  MCP server {name}: runs {} ...", quoted(&program.command))
        }
        Kind::Program(program) => {
            let words = [&program.command].into_iter().chain(&program.args);
            let words: Vec<_> = words.map(|word| quoted(word)).collect();
            format!("  MCP server {name}: runs {}", words.join(" "))
        }
    }];
    lines.extend(
        missing
            .phrases()
            .map(|phrase| format!("    may not {phrase}")),
    );
    let is_offline = grant.grants.hosts().next().is_none() && !grant.grants.is_all();
    if matches!(declaration.kind, Kind::Program(_)) && is_offline {
        let command = Needs::default().command(&owner.argument(), name);
        lines.push(format!(
            "    confined, with no network until `{command} --net HOST`"
        ));
    }
    lines
}

pub fn json(server: &Server) -> Value {
    let Registered {
        declaration,
        missing,
        ..
    } = &server.registered;
    json!({
        "name": declaration.name,
        "transportType": match &declaration.kind {
            Kind::Program(_) => json!("stdio"),
            Kind::Remote(endpoint) => json!(endpoint.protocol),
        },
        "requested": declaration.needs(),
        "granted": missing.is_empty(),
        "synced": server.is_synced,
    })
}
