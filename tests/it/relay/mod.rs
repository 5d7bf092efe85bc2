//! `clinch cline`.

mod launching;
mod protocol;
mod stock;
