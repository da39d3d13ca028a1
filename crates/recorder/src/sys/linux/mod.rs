//! The interface on Linux.
//!
//! Most calls go straight to the kernel, because the C library's wrappers are cancellation points and `std::fs`
//! allocates. The few wrappers that are used are neither.
//!
//! Each module uses only those before it: `errno`, `signals`, `auxiliary`, `memory`, `file`, `thread`, `process`,
//! `path`, `clock`, `callbacks`.

mod auxiliary;
pub(super) mod callbacks;
pub(super) mod clock;
pub(super) mod errno;
pub(super) mod file;
pub(super) mod memory;
pub(super) mod path;
pub(super) mod process;
pub(super) mod signals;
pub(super) mod thread;
