//! The model providers that are built in. `runtime-js` reads the same table.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BuiltInProvider {
    pub base_url: String,
    pub env: Vec<String>,
    pub default_model_id: String,
    pub alias: Option<String>,
}

pub static BUILT_IN: LazyLock<BTreeMap<String, BuiltInProvider>> = LazyLock::new(|| {
    let table = include_str!("../../../runtime-js/cline/llms/providers.json");
    serde_json::from_str(table).expect("the table of providers is well formed")
});
