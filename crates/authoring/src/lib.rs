//! What a plugin's author uses: `plugin new`, `plugin test` and `plugin validate`.

pub mod scaffold;
pub mod testing;
pub mod validate;
