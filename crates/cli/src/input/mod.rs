//! What every subcommand that reads a trace shares: which trace, which part of it, and a progress bar.
//!
//! Each module uses only those before it: `latest`, `progress`, `opened`, `args`.

mod args;
mod latest;
mod opened;
mod progress;

pub use args::{FoldingArgs, InputArgs, SelectionArgs};
pub use latest::or_latest;
pub use opened::{Opened, shorten_kernel_names};
pub use progress::with_progress;
