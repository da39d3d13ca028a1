//! The statistics behind the summary: a row for each name, with its calls and times, as tables of text.
//!
//! ```text
//! events ─► FlatSink, one for each core ─► RowSet ─► merged ─► Statistics ─► arranged ─► layout
//!              │ RowLabels: which names share a row
//!              │ Grouping: which threads share a row, or are compared for imbalance
//! ```
//!
//! Every annotated program compiles this, so it holds only what the summary at exit can show, in plain loops: each
//! iterator adapter, sort and hash map would be compiled anew for its types. `rangemark-analysis` builds the call tree
//! and the other formats from the same parts.
//!
//! Each module uses only those before it: `sorting`, `histogram`, `durations`, `totals`, `labels`, `row`, `metric`,
//! `grouping`, `row_set`, `imbalance`, `sink`, `hints`, `statistics`, `tables`, `layout`.

mod durations;
mod grouping;
mod hints;
mod histogram;
mod imbalance;
mod labels;
pub mod layout;
mod metric;
mod row;
mod row_set;
mod sink;
mod sorting;
mod statistics;
mod tables;
mod totals;

pub use durations::Durations;
pub use grouping::{Grouping, ranks};
pub use imbalance::Imbalance;
pub use labels::RowLabels;
pub use metric::{Combination, Figure, Metric, MetricUnit, Presence};
pub use row::{Row, RowArgument};
pub use row_set::{RowId, RowKey, RowSet};
pub use sink::ancestor_kind;
pub use statistics::{Statistics, keep_rows, rows_left_out_note};
pub use tables::{NameAndSite, ambiguous_sites, site_column};
pub use totals::Totals;
