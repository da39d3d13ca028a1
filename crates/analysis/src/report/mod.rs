//! `rangemark report`: the statistics of a trace, flat or as a call tree, and as text, JSON or CSV.
//!
//! The flat statistics, the table of metrics and the layout of the text are those of the summary, in
//! [`rangemark_trace::stats`]. This module adds what only the command offers.
//!
//! Each module uses only those before it: `groups`, `header`, `tree`, `by_argument`, `build`, `fields`, `formats`, `summary`.

mod build;
mod by_argument;
mod fields;
mod formats;
mod groups;
mod header;
mod summary;
#[cfg(test)]
mod tests;
mod tree;

pub use build::{Report, ReportOptions};
pub use groups::SplitBy;
pub use header::header;
pub use summary::summary;
pub use tree::path_limit_note;
