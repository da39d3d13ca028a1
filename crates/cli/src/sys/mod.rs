//! What the command asks of the operating system, apart from launching, which has `launch/sys`. Each backend has all of
//! it, and `unix` says what it must do.
//!
//! Each module uses only those before it: `unix`, `windows`.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// Whether this build has sampling, GPU tracing, the C library and the stand-ins for other tools.
pub const IS_LINUX: bool = cfg!(target_os = "linux");
