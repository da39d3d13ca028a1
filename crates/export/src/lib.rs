//! Internal to rangemark: the exporters, export plugins, and the import of rocprofv3's output.
//!
//! Each exporter is a module with a `write` function, which reads the event stream through sinks of its own
//! and returns what the user must be told. Formats with a row for each event share `table`, and timelines
//! share [`rangemark_trace::timeline`]. `tests/snapshots` shows what each one writes.
//!
//! Each module uses only those before it: `sys`, `json`, `pipeline`, `table`, `jsonl`, `parquet`, `plugin`, `chrome`,
//! `perfetto`, `folded`, `otf2`, `rocprof`, `import`.

pub mod chrome;
pub mod folded;
pub mod import;
pub mod jsonl;
pub mod otf2;
pub mod parquet;
pub mod perfetto;
pub mod plugin;
pub mod rocprof;

mod json;
mod pipeline;
mod sys;
mod table;
