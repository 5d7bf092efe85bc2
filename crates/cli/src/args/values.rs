//! Reads the kinds of argument that several commands take.

use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr};

use clap::builder::TypedValueParser;
use clinch_base::bom;
use clinch_store::permissions::Limits;

/// Parses a memory limit in MiB.
pub fn memory() -> impl TypedValueParser<Value = u32> {
    clap::value_parser!(u32).range(i64::from(Limits::MIN_MEMORY_MIB)..=1 << 24)
}

/// Parses an address to listen on. A port alone is on loopback.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':'));
    let on_loopback = port.unwrap_or(text).parse::<u16>();
    let address = on_loopback.map(|port| (Ipv4Addr::LOCALHOST, port).into());
    address
        .or_else(|_| text.parse())
        .map_err(|_| "give a port, or an address such as 127.0.0.1:8080")
}

/// Returns the argument, or standard input for `-`, without a byte order mark. `what` names it in
/// an error.
pub fn text(argument: &str, what: &str, max_mib: usize) -> Result<String, String> {
    let limit = max_mib << 20;
    let mut bytes = Vec::new();
    match argument {
        "-" => {
            let read = io::stdin().take(limit as u64 + 1).read_to_end(&mut bytes);
            read.map_err(|error| format!("cannot read {what} from standard input: {error}"))?;
        }
        _ => bytes.extend(argument.as_bytes()),
    }
    // The size is checked before decoding, since the limit may have cut a character in two.
    if bytes.len() > limit {
        return Err(format!("{what} is over the limit of {max_mib} MiB"));
    }
    let text = String::from_utf8(bytes).map_err(|_| format!("{what} is not UTF-8 text"))?;
    Ok(bom::strip_owned(text))
}
