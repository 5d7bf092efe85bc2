//! Converts a tool's outcome to MCP content.

use std::cell::RefCell;

use clinch_base::Error;
use clinch_base::json::{Kind, Text, View};
use clinch_session::{Tool, ToolSource};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::attachments::Attachments;

/// Every image has this in its JSON.
const IMAGE_MARK: &str = r#""type":"image""#;

pub fn error(error: &Error) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(error.message())])
}

pub fn result(outcome: Result<Text, Error>, tool: &Tool, large: &Attachments) -> CallToolResult {
    let is_from_server = matches!(tool.source(), ToolSource::Server(_));
    let mut result = match outcome {
        Ok(output) => as_it_is(output.view(), is_from_server, large)
            .unwrap_or_else(|| as_json(output, is_from_server, large)),
        Err(failure) => error(&failure),
    };
    for block in &mut result.content {
        match block {
            ContentBlock::Text(block) => block.text = large.string(&block.text),
            ContentBlock::Image(block) => block.data = large.string(&block.data),
            _ => {}
        }
    }
    result
}

/// For output that is content already: a string, an MCP result or Cline's blocks.
fn as_it_is(output: View, is_from_server: bool, large: &Attachments) -> Option<CallToolResult> {
    match output.kind() {
        Kind::String => Some(CallToolResult::success(vec![ContentBlock::text(
            large.string(&output.as_string()?),
        )])),
        Kind::Array if output.items().next().is_some() => output
            .items()
            .map(as_block)
            .collect::<Option<_>>()
            .map(CallToolResult::success),
        Kind::Object if (is_from_server || has_only_result_keys(output)) && has_content(output) => {
            let mut blocks = output.get("content")?.items();
            blocks.all(|it| it.get("type").is_some()).then_some(())?;
            let fields = output.members().map(|(key, value)| match &*key {
                "structuredContent" => (key, large.value(value.into())),
                _ => (key, value.to_value()),
            });
            CallToolResult::deserialize(fields.collect::<Value>()).ok()
        }
        _ => None,
    }
}

fn as_json(mut output: Text, is_from_server: bool, large: &Attachments) -> CallToolResult {
    let images = &RefCell::default();
    if output.as_str().contains(IMAGE_MARK) {
        let value = output.view();
        let rest = Text::of(&WithoutImages { value, images });
        // An observer may still hold the original, so a copy of it is not kept.
        if !images.borrow().is_empty() {
            output = rest;
        }
    }
    let mut content = images.take();
    content.insert(0, ContentBlock::text(large.string(output.as_str())));
    let (mut result, view) = (CallToolResult::success(content), output.view());
    let says_error = view.get("isError").is_some_and(|it| it.source() == "true");
    if says_error && (is_from_server || has_content(view)) {
        result.is_error = Some(true);
    }
    result.structured_content = (view.kind() == Kind::Object).then(|| large.value(output.clone()));
    result
}

fn has_content(output: View) -> bool {
    (output.get("content")).is_some_and(|content| content.kind() == Kind::Array)
}

/// A plugin's output is taken for an MCP result only if that loses nothing of it.
fn has_only_result_keys(output: View) -> bool {
    const KEYS: [&str; 5] = [
        "content",
        "structuredContent",
        "isError",
        "resultType",
        "_meta",
    ];
    output.members().all(|(key, _)| KEYS.contains(&&*key))
}

/// Recognises Cline's own form of text or an image.
fn as_block(item: View) -> Option<ContentBlock> {
    let field = |name| item.get(name)?.as_string();
    match (&*field("type")?, item.members().count()) {
        ("text", 2) => Some(ContentBlock::text(field("text")?)),
        ("image", 3) => Some(ContentBlock::image(field("data")?, field("mediaType")?)),
        _ => None,
    }
}

/// Writes a value with its images moved to `images`. A model cannot see an image that is base64
/// inside JSON, as `read_files` returns one.
struct WithoutImages<'a> {
    value: View<'a>,
    images: &'a RefCell<Vec<ContentBlock>>,
}

impl Serialize for WithoutImages<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { value, images } = *self;
        if !value.source().contains(IMAGE_MARK) {
            return value.serialize(serializer);
        }
        let part = |value| Self { value, images };
        match as_block(value) {
            Some(image @ ContentBlock::Image(_)) => {
                images.borrow_mut().push(image);
                serializer.collect_str(&format_args!("[image {}]", images.borrow().len()))
            }
            _ if value.kind() == Kind::Array => serializer.collect_seq(value.items().map(part)),
            _ if value.kind() == Kind::Object => {
                serializer.collect_map(value.members().map(|(key, it)| (key, part(it))))
            }
            _ => value.serialize(serializer),
        }
    }
}
