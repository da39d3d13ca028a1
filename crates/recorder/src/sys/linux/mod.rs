//! The interface on Linux. Its comments say what each item must do on every system.
//!
//! Most calls go straight to the kernel, because the C library's wrappers are cancellation points and `std::fs`
//! allocates. The few wrappers that are used are neither.
//!
//! Each module uses only those before it: `syscall`, `signals`, `auxiliary`, `memory`, `file`, `thread`, `process`,
//! `path`, `clock`, `callbacks`.

mod auxiliary;
mod callbacks;
mod clock;
mod file;
mod memory;
mod path;
mod process;
mod signals;
mod syscall;
mod thread;

pub use super::unix::shared::*;
pub(crate) use {callbacks::*, clock::*, file::*, memory::*, path::*, process::*};
pub use {signals::*, thread::*};
