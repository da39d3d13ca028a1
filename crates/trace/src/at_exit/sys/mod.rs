//! Keeping the work at exit from harming the program. Each backend has all of it, and `child` says what it must do.
//!
//! Each module uses only those before it: `linux`, `posix`, `child`, `unix`, `windows`.
#![allow(unsafe_code)]

#[cfg(unix)]
mod child;
#[cfg(all(target_os = "linux", not(rangemark_posix)))]
mod linux;
#[cfg(any(target_os = "macos", rangemark_posix))]
mod posix;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(windows)]
pub(super) use windows::{ClosedStderr, allow_time_for, on_safe_thread, print, run_apart};
#[cfg(unix)]
pub(super) use {
    child::{ClosedStderr, allow_time_for, run_apart},
    unix::{on_safe_thread, print},
};
