//! Tells from a client's first bytes what it speaks, and which host it asks for.

use std::io;

use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt};

const TLS_HANDSHAKE: u8 = 22;
const HTTP_PORT: u16 = 80;
const MAX_BYTES: usize = 64 << 10;
const MAX_METHOD_BYTES: usize = 20;

#[derive(Debug, PartialEq)]
pub enum Opening {
    /// With the name that the client gave, if it gave one.
    Tls(Option<String>),
    Http,
    Other,
}

/// Adds to `bytes` until they tell. It is safe to cancel.
pub async fn read(
    client: &mut (impl AsyncRead + Unpin),
    bytes: &mut Vec<u8>,
    port: u16,
) -> io::Result<Opening> {
    loop {
        if let Some(opening) = classify(bytes, port)? {
            return Ok(opening);
        }
        if bytes.len() > MAX_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        if client.read_buf(bytes).await? == 0 {
            return Ok(Opening::Other);
        }
    }
}

/// `None` if it takes more bytes.
fn classify(mut bytes: &[u8], port: u16) -> io::Result<Option<Opening>> {
    match bytes.first() {
        None => return Ok(None),
        Some(&TLS_HANDSHAKE) => {}
        // On its own port, what is not HTTP is not let through as something else.
        _ if port == HTTP_PORT => return Ok(Some(Opening::Http)),
        _ => return Ok(classify_text(bytes.trim_ascii_start())),
    }
    let mut acceptor = Acceptor::default();
    while !bytes.is_empty() {
        acceptor.read_tls(&mut bytes)?;
        if let Some(hello) = acceptor
            .accept()
            .map_err(|(error, _)| io::Error::other(error))?
        {
            return Ok(Some(Opening::Tls(
                hello.client_hello().server_name().map(str::to_owned),
            )));
        }
    }
    Ok(None)
}

/// A request starts with a word in capitals and a space, but so does a command to Redis.
fn classify_text(text: &[u8]) -> Option<Opening> {
    let method = text
        .iter()
        .take_while(|it| it.is_ascii_uppercase() || b"-_".contains(it))
        .count();
    if method > MAX_METHOD_BYTES || *text.get(method)? != b' ' {
        return Some(Opening::Other);
    }
    let line = &text[..memchr::memchr(b'\n', text)?];
    Some(memchr::memmem::find(line, b" HTTP/").map_or(Opening::Other, |_| Opening::Http))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn no_part_of_an_opening_is_taken_for_another() {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(rustls::RootCertStore::empty())
            .with_no_client_auth();
        let mut hello = Vec::new();
        let client = rustls::ClientConnection::new(config.into(), "a.test".try_into().unwrap());
        client.unwrap().write_tls(&mut hello).unwrap();
        for (bytes, expected) in [
            (&hello[..], Opening::Tls(Some("a.test".to_owned()))),
            (b"POST /a HTTP/1.1\r\n", Opening::Http),
            (b"GET key\r\n", Opening::Other),
            (b"\r\nPROPFIND /a HTTP/1.0\r\n", Opening::Http),
            (b"\0", Opening::Other),
        ] {
            for end in 0..bytes.len() {
                assert_eq!(
                    classify(&bytes[..end], 443).unwrap(),
                    None,
                    "{expected:?} {end}"
                );
            }
            assert_eq!(classify(bytes, 443).unwrap(), Some(expected));
        }
    }
}
