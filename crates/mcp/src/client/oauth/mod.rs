//! OAuth for remote servers. A connection uses and refreshes a stored login, and never starts one.

mod callback;
mod discovery;
mod store;
mod token;

pub use self::callback::Callback;
pub use self::discovery::AuthorizationServer;
pub use self::store::{Login, LoginStore};
pub use self::token::AccessToken;
