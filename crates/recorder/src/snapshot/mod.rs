//! Snapshots: copies of what the flight recorders of a folder hold, each a trace of its own.
//!
//! The thread that asks for one makes it, since the process may have no thread of ours, and what the ring holds will not
//! wait.
//!
//! Each module uses only those before it: `copy`, `pace`, `take`.

mod copy;
mod pace;
mod take;

pub use copy::copy_file;
pub use take::take;
