//! What a plugin's author uses: `plugin new`, `plugin test` and `plugin validate`.

mod isolation;
pub mod scaffold;
pub mod testing;
pub mod validate;

pub use self::isolation::Isolation;
