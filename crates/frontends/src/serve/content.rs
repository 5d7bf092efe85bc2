//! Converts a tool's outcome to MCP content.

use clinch_base::Error;
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::Value;

pub fn result(outcome: Result<Value, Error>) -> CallToolResult {
    let mut output = match outcome {
        Ok(Value::String(text)) => return CallToolResult::success(vec![ContentBlock::text(text)]),
        Ok(output) => output,
        Err(error) => return CallToolResult::error(vec![ContentBlock::text(error.message())]),
    };
    if let Some(result) = as_result(&output) {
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
    result.structured_content = output.is_object().then_some(output);
    result
}

/// Recognises an MCP server's result, or a plugin's output that has exactly that shape.
fn as_result(output: &Value) -> Option<CallToolResult> {
    const KEYS: [&str; 5] = [
        "content",
        "structuredContent",
        "isError",
        "resultType",
        "_meta",
    ];
    let mut keys = output.as_object()?.keys();
    let is_result = output["content"].is_array() && keys.all(|key| KEYS.contains(&key.as_str()));
    is_result.then(|| CallToolResult::deserialize(output).ok())?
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
