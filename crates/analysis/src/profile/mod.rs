//! Stack samples: reading them, finding the range that each fell in, and the functions of each row of a report.
//!
//! A sample counts for the innermost range that was open on its thread, as self time does, and so only once.
//!
//! Each module uses only those before it: `stacks`, `file`, `samples`, `join`, `branches`, `functions`, `entries`, `text`.

mod branches;
mod entries;
mod file;
mod functions;
mod join;
mod samples;
mod stacks;
mod text;

pub use branches::FlameBranch;
pub use functions::FunctionReport;
pub use join::{OUTSIDE_ANY_RANGE, Profile, rows_of_paths};
pub use samples::Samples;
pub use stacks::{Function, FunctionId};
