//! The result type of this crate.

pub type Result<T, E = clinch_base::Error> = std::result::Result<T, E>;
