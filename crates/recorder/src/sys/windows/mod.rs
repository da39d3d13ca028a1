//! The interface on Windows. The comments in `linux` say what each item must do.
//!
//! Windows has no signals, no fork and no cancellation, so much of that is simple here. What it adds:
//!
//! - Paths, names and variables are UTF-16, and the recorder's are UTF-8. See `text`.
//! - A mapping and a write are not promised to agree, so no byte gets a write once it is mapped. See `file`.
//! - `ExitProcess` kills all other threads where they stand, and runs no `atexit` handler. See `callbacks`.
//!
//! Each module uses only those before it: `error`, `text`, `clock`, `memory`, `file`, `path`, `process`, `thread`,
//! `control_page`, `callbacks`.

mod callbacks;
mod clock;
mod control_page;
mod error;
mod file;
mod memory;
mod path;
mod process;
mod text;
mod thread;

pub(crate) use {callbacks::*, control_page::*, file::*, memory::*};
pub use {clock::*, error::*, path::*, process::*, text::to_wide, thread::*};
