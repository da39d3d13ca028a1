//! What reading a trace asks of the operating system. Each backend has all of it, and `unix` says what it must do.
//!
//! Each module uses only those before it: `unix`, `windows`.
#![allow(unsafe_code)]

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

#[cfg(feature = "follow")]
pub(crate) use system::next_data;
pub use system::{FileAt, host_name, os_str};
pub(crate) use system::{is_locked, is_locked_by_guest, terminal_takes_escapes, terminal_width};
