//! Converts a tool's outcome to MCP content.

use clinch_base::Error;
use clinch_base::json::{Kind, Text, View};
use clinch_session::{Tool, ToolSource};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::Value;

use super::attachments::Attachments;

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
            ContentBlock::Text(block) => large.shorten(&mut block.text),
            ContentBlock::Image(block) => large.shorten(&mut block.data),
            _ => {}
        }
    }
    result
}

/// For output that is content already: a string, an MCP result or Cline's blocks.
fn as_it_is(output: View, is_from_server: bool, large: &Attachments) -> Option<CallToolResult> {
    match output.kind() {
        Kind::String => Some(CallToolResult::success(vec![ContentBlock::text(
            output.as_string()?,
        )])),
        Kind::Array if output.items().next().is_some() => {
            let block = |item: View| item.get("type").and_then(|_| as_block(&item.to_value()));
            output
                .items()
                .map(block)
                .collect::<Option<_>>()
                .map(CallToolResult::success)
        }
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
    let mut content = Vec::new();
    if output.as_str().contains(r#""type":"image""#) {
        let mut value = output.to_value();
        extract_images(&mut value, &mut content);
        output = value.into();
    }
    content.insert(0, ContentBlock::text(output.as_str()));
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
fn as_block(item: &Value) -> Option<ContentBlock> {
    match (item["type"].as_str()?, item.as_object()?.len()) {
        ("text", 2) => Some(ContentBlock::text(item["text"].as_str()?)),
        ("image", 3) => {
            let (data, kind) = (item["data"].as_str()?, item["mediaType"].as_str()?);
            Some(ContentBlock::image(data, kind))
        }
        _ => None,
    }
}

/// Moves images out of `value`. A model cannot see an image that is base64 inside JSON, as
/// `read_files` returns one.
fn extract_images(value: &mut Value, images: &mut Vec<ContentBlock>) {
    if value["type"] == "image"
        && let Some(image) = as_block(value)
    {
        images.push(image);
        *value = format!("[image {}]", images.len()).into();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| extract_images(it, images)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|it| extract_images(it, images)),
        _ => {}
    }
}
