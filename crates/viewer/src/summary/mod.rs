//! The tables, the flame graph and the GPU account of a trace or a stretch of it, as the pages draw them.
//!
//! A browser has to parse all of it, so each part has a budget of bytes, and a note says what lies past that.
//!
//! Each module uses only those before it: `rows`, `limit`, `flame`, `build`.

mod build;
mod flame;
mod limit;
mod rows;

pub use build::{Summary, SummaryOptions};
pub use rows::for_script;
