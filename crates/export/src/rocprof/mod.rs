//! The tables of AMD's rocprofv3, as CSV files or as its JSON.
//!
//! rocprofv3 numbers its calls, kernels, agents and queues, and a trace does not. So an export reads the trace
//! twice: the `survey` gives out the numbers, and then `csv` or `json` writes the rows. The tables have no place
//! for a counter or for a range that never ended, so those are left out.
//!
//! The import reads the same formats, and shares `tables`, `agents` and `records`.
//!
//! Each module uses only those before it: `kernel_name`, `marker_text`, `tables`, `records`, `agents`,
//! `rank_set`, `survey`, `stats`, `csv`, `json`.

pub mod csv;
pub mod json;

pub(crate) mod agents;
pub(crate) mod records;
pub(crate) mod tables;

mod kernel_name;
mod marker_text;
mod rank_set;
mod stats;
mod survey;

pub use kernel_name::bare_kernel_name;
pub use tables::call_domain;
