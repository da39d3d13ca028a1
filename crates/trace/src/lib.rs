//! Internal to rangemark: trace files as one event stream, statistics, the summary and Perfetto.

pub mod runs;
pub mod stats;
pub mod text;
