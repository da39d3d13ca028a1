//! Internal to rangemark: trace files as one event stream, statistics, the summary and Perfetto.

#[cfg(all(feature = "at-exit", target_os = "linux", target_pointer_width = "64", target_endian = "little"))]
pub mod at_exit;
pub mod chunks;
pub mod perfetto;
pub mod runs;
pub mod stats;
pub mod text;
pub mod timeline;

#[cfg(all(feature = "at-exit", target_os = "linux", target_pointer_width = "64", target_endian = "little"))]
mod child;
mod clock;
mod error;
mod findings;
mod index;
mod model;
mod order;
mod parallel;
mod records;
mod stream;
mod summary;
mod trace;
pub mod writer;

pub use error::{Error, Problem};
pub use findings::Findings;
pub use index::fold;
pub use model::*;
pub use summary::{summary, summary_of};
pub use trace::{Reading, Trace};
