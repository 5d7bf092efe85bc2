//! Carries a call's arguments past rmcp, which would parse them into several values.

use clinch_base::json::{Kind, Text};
use http::request::Parts;
use rmcp::model::Extensions;
use serde::Deserialize;
use serde_json::value::RawValue;

/// It travels among the extensions of a request.
#[derive(Clone)]
pub struct Arguments(pub Text);

impl Arguments {
    /// Splits a well-formed `tools/call` request into one with no arguments, and its arguments.
    pub fn detach(message: &[u8]) -> Option<(Vec<u8>, Self)> {
        #[derive(Deserialize)]
        struct Request<'a> {
            method: String,
            #[serde(borrow)]
            params: Params<'a>,
        }
        #[derive(Deserialize)]
        struct Params<'a> {
            #[serde(borrow)]
            arguments: &'a RawValue,
        }
        let request: Request = serde_json::from_slice(message).ok()?;
        let raw = (request.method == "tools/call").then(|| request.params.arguments.get())?;
        let arguments = serde_json::from_str::<Text>(raw).ok();
        let arguments = arguments.filter(|it| it.view().kind() == Kind::Object)?;
        let start = raw.as_ptr().addr() - message.as_ptr().addr();
        let rest = [&message[..start], b"{}", &message[start + raw.len()..]].concat();
        Some((rest, Self(arguments)))
    }

    pub fn find(extensions: &Extensions) -> Option<Text> {
        let over_http = || extensions.get::<Parts>()?.extensions.get::<Self>();
        (extensions.get::<Self>().or_else(over_http)).map(|it| it.0.clone())
    }
}
