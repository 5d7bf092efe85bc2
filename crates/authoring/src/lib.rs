//! What a plugin's author uses: `plugin new`, `plugin test`, `plugin pack` and `plugin validate`.

mod isolation;
pub mod scaffold;
pub mod shipment;
pub mod testing;
pub mod validate;

pub use self::isolation::Isolation;
