//! Starting a program so that it is recorded.
//!
//! A launch unpacks the collector, creates the trace folder, leaves a note there, and starts the program with the
//! variables that lead to both. It then passes signals on until the program ends, completes the note, and ends as the
//! program did. Whatever goes wrong with the recording, the program still runs, and its status is the command's.
//!
//! Each module uses only those before it: `options`, `shell`, `libraries`, `variable`, `folder`, `run_note`, `sys`,
//! `environment`, `out_of_memory`, `program`, `quiet`.

pub mod environment;
pub mod folder;
#[allow(dead_code, reason = "macOS has none")]
pub mod libraries;
pub mod options;
mod out_of_memory;
mod program;
mod quiet;
mod run_note;
mod shell;
pub mod sys;
#[allow(dead_code, reason = "each system needs only some kinds")]
mod variable;

pub use options::{LaunchOptions, log_level};
pub use program::launch;
pub use quiet::record_quietly;
