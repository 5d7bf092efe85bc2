//! Blanks a tied secret out of an answer, since hosts quote keys in their errors.

use std::io;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::{BodyDataStream, BodyExt, StreamBody};
use hyper::Response;
use hyper::body::{Frame, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_ENCODING, HeaderValue};
use memchr::memmem;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use url::form_urlencoded;

use super::http::Body;

/// Each byte of a secret becomes a `*`, so every length stays as it was.
#[derive(Clone, Default)]
pub struct Mask(Vec<Vec<u8>>);

impl Mask {
    /// For these secrets as they are, and as a URL or JSON would have them.
    pub fn of<'a>(secrets: impl Iterator<Item = &'a str>) -> Self {
        let mut mask = Self::default();
        for secret in secrets {
            let json = serde_json::Value::from(secret).to_string();
            mask.add(secret);
            mask.add(&json[1..json.len() - 1]);
            mask.add(&secret.replace('/', "\\/"));
            mask.add(&String::from_iter(form_urlencoded::byte_serialize(
                secret.as_bytes(),
            )));
        }
        mask
    }

    pub fn add(&mut self, text: &str) {
        if self.0.iter().all(|known| known != text.as_bytes()) {
            self.0.push(text.into());
        }
    }

    fn cover(&self, bytes: &mut [u8]) {
        for secret in &self.0 {
            for start in Vec::from_iter(memmem::find_iter(bytes, secret)) {
                bytes[start..start + secret.len()].fill(b'*');
            }
        }
    }

    /// Adds a piece to what is `held`, and takes out all that cannot be the start of a secret. That
    /// goes by the kind of byte and not by a match, or delays would show how much of a guess is right.
    fn pass(&self, held: &mut Vec<u8>, piece: &[u8]) -> Vec<u8> {
        held.extend(piece);
        self.cover(held);
        let longest = self.0.iter().map(Vec::len).max().unwrap_or(1);
        let may_belong = |byte: &&u8| {
            byte.is_ascii_alphanumeric()
                || b"%+-./=\\_".contains(byte)
                || self.0.iter().any(|it| it.contains(byte))
        };
        let kept = held
            .iter()
            .rev()
            .take(longest - 1)
            .take_while(may_belong)
            .count();
        held.drain(..held.len() - kept).collect()
    }

    pub fn apply(self, response: Response<Incoming>) -> io::Result<Response<Body>> {
        let (mut head, body) = response.into_parts();
        let body = body.map_err(io::Error::other);
        if self.0.is_empty() {
            return Ok(Response::from_parts(head, body.boxed_unsync()));
        }
        if head
            .headers
            .get_all(CONTENT_ENCODING)
            .iter()
            .any(|it| it != "identity")
        {
            return Err(io::Error::other(
                "it compressed its answer unasked, so that could not be searched for the secret",
            ));
        }
        head.extensions.remove::<ReasonPhrase>();
        for value in head.headers.values_mut() {
            let mut bytes = value.as_bytes().to_vec();
            self.cover(&mut bytes);
            *value = HeaderValue::from_bytes(&bytes).map_err(io::Error::other)?;
        }
        let mut held = Vec::new();
        let pieces = BodyDataStream::new(body)
            .map(Some)
            .chain(stream::iter([None]));
        let frames = pieces.map(move |piece| {
            let bytes = match piece {
                Some(piece) => self.pass(&mut held, &piece?),
                None => std::mem::take(&mut held),
            };
            Ok(Frame::data(Bytes::from(bytes)))
        });
        Ok(Response::from_parts(
            head,
            StreamBody::new(frames).boxed_unsync(),
        ))
    }

    /// For a connection that is no longer HTTP. Nothing is held back, since a reply may depend on it.
    pub async fn copy(
        &self,
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut bytes = vec![0; 64 << 10];
        while let count @ 1.. = from.read(&mut bytes).await? {
            self.cover(&mut bytes[..count]);
            to.write_all(&bytes[..count]).await?;
            to.flush().await?;
        }
        to.shutdown().await
    }
}

#[cfg(test)]
mod tests {
    use super::Mask;

    #[test]
    fn a_secret_is_masked_however_the_answer_is_cut() {
        let mask = Mask::of(["k3y/+ab"].into_iter());
        let mut random = fastrand::Rng::with_seed(14);
        for _ in 0..2000 {
            let parts = ["k3y/+ab", "k3y%2F%2Bab", "k3y", "ab", " ", "\n", "x"];
            let text: String = (0..8).map(|_| *random.choice(&parts).unwrap()).collect();
            let (mut held, mut passed) = (Vec::new(), Vec::new());
            for piece in text.as_bytes().chunks(random.usize(1..12)) {
                passed.extend(mask.pass(&mut held, piece));
            }
            passed.extend(held);
            let expected = text
                .replace(parts[0], "*******")
                .replace(parts[1], "***********");
            assert_eq!(String::from_utf8(passed).unwrap(), expected);
        }
    }
}
