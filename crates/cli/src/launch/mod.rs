//! Starting a program so that it is recorded.
//!
//! A launch unpacks the collector, creates the trace folder, leaves a note there, and starts the program with the
//! variables that lead to both. It then passes signals on until the program ends, completes the note, and ends as the
//! program did. Whatever goes wrong with the recording, the program still runs, and its status is the command's.
//!
//! Each module uses only those before it: `options`, `shell`, `variable`, `libraries`, `rocm`, `runtimes`, `environment`,
//! `folder`, `guests`, `run_note`, `sampling`, `supervise`, `out_of_memory`, `program`, `quiet`.

pub mod environment;
pub mod folder;
mod guests;
pub mod libraries;
mod options;
mod out_of_memory;
mod program;
mod quiet;
pub mod rocm;
mod run_note;
pub mod runtimes;
mod sampling;
mod shell;
mod supervise;
mod variable;

pub use options::{LaunchOptions, inherited_settings, log_level};
pub use program::launch;
pub use quiet::record_quietly;
