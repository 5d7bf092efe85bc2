//! The error for source that does not parse.

use std::borrow::Cow;
use std::error::Error;
use std::{fmt, iter};

use deno_ast::ParseDiagnostic;
use deno_error::{AdditionalProperties, JsErrorBox, JsErrorClass};
use url::Url;

/// JavaScript sees this as a `SyntaxError` that has a `description` beside its message.
#[derive(Debug)]
pub struct SyntaxError {
    pub description: String,
    pub url: Box<Url>,
    /// The line and the column, counted from 1.
    pub position: Option<(usize, usize)>,
}

impl From<&ParseDiagnostic> for SyntaxError {
    fn from(diagnostic: &ParseDiagnostic) -> Self {
        let place = diagnostic.display_position();
        Self {
            description: diagnostic.kind().msg().into_owned(),
            url: diagnostic.specifier().clone().into(),
            position: Some((place.line_number, place.column_number)),
        }
    }
}

impl From<SyntaxError> for JsErrorBox {
    fn from(error: SyntaxError) -> Self {
        Self::from_err(error)
    }
}

/// The position is written like a stack frame's, so it heads the error's stack trace.
impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)?;
        match self.position {
            Some((line, column)) => write!(f, " ({}:{line}:{column})", self.url),
            None => Ok(()),
        }
    }
}

impl Error for SyntaxError {}

impl JsErrorClass for SyntaxError {
    fn get_class(&self) -> Cow<'static, str> {
        "SyntaxError".into()
    }

    fn get_message(&self) -> Cow<'static, str> {
        self.to_string().into()
    }

    fn get_additional_properties(&self) -> AdditionalProperties {
        Box::new(iter::once((
            "description".into(),
            self.description.clone().into(),
        )))
    }

    fn get_ref(&self) -> &(dyn Error + Send + Sync + 'static) {
        self
    }
}
