//! The files that a recorder writes, and the parts of them that it maps.
//!
//! Each module uses only those before it: `page`, `control`, `tally`, `descriptor`, `error`, `slabs`, `trace_file`,
//! `buffer`, `open_tasks`.

mod buffer;
mod control;
mod descriptor;
mod error;
mod open_tasks;
mod page;
mod slabs;
mod tally;
mod trace_file;

pub(crate) use buffer::{BufferCursor, ThreadBuffer};
pub use control::Claim;
pub(crate) use control::ControlPage;
pub(crate) use descriptor::Descriptor;
pub(crate) use error::WriteError;
pub(crate) use open_tasks::{KeptTask, OpenTaskTables};
pub(crate) use page::SharedPage;
pub(crate) use tally::LossTally;
pub(crate) use trace_file::TraceFile;
