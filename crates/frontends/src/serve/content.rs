//! Converts a tool's outcome to MCP content.

use clinch_base::Error;
use clinch_session::{Tool, ToolSource};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::Value;

pub fn error(error: &Error) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(error.message())])
}

pub fn result(outcome: Result<Value, Error>, tool: &Tool) -> CallToolResult {
    let mut output = match outcome {
        Ok(Value::String(text)) => return CallToolResult::success(vec![ContentBlock::text(text)]),
        Ok(output) => output,
        Err(failure) => return error(&failure),
    };
    let is_from_server = matches!(tool.source(), ToolSource::Server(_));
    if (is_from_server || has_only_result_keys(&output))
        && output["content"].is_array()
        && let Ok(result) = CallToolResult::deserialize(&output)
    {
        return result;
    }
    let blocks = output.as_array().filter(|items| !items.is_empty());
    if let Some(content) = blocks.and_then(|items| items.iter().map(as_block).collect()) {
        return CallToolResult::success(content);
    }
    let mut content = Vec::new();
    extract_images(&mut output, &mut content);
    content.insert(0, ContentBlock::text(output.to_string()));
    let mut result = CallToolResult::success(content);
    if output["isError"] == true && (is_from_server || output["content"].is_array()) {
        result.is_error = Some(true);
    }
    result.structured_content = output.is_object().then_some(output);
    result
}

/// A plugin's output is taken for an MCP result only if that loses nothing of it.
fn has_only_result_keys(output: &Value) -> bool {
    const KEYS: [&str; 5] = [
        "content",
        "structuredContent",
        "isError",
        "resultType",
        "_meta",
    ];
    let fields = output.as_object();
    fields.is_some_and(|fields| fields.keys().all(|key| KEYS.contains(&key.as_str())))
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
