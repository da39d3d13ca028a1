//! What tells the process and its host from others.

use std::ffi::CStr;

#[cfg(target_os = "macos")]
pub use super::apple::*;
#[cfg(target_os = "linux")]
pub use super::stand_in::*;
use crate::bytes::after_last;
use crate::sys::counter::is_invariant;
use crate::sys::unix::clock::{boot_ns, real_ns};

pub(crate) fn is_counter_stable() -> bool {
    is_invariant()
}

pub(crate) fn program_name() -> &'static [u8] {
    after_last(program_path().map_or(b"program", CStr::to_bytes), b'/')
}

/// The kernel puts the path at a random address at each `exec`.
pub(crate) fn exec_random() -> [u8; 16] {
    (program_path().map_or(0, |path| path.as_ptr().addr()) as u128).to_le_bytes()
}

pub(crate) fn start_ns() -> Option<u64> {
    let age_ns = real_ns().saturating_sub(start_stamp()?);
    Some(boot_ns().saturating_sub(age_ns))
}

pub(crate) fn time_namespace() -> u64 {
    0
}

pub(crate) fn pid_namespace() -> u64 {
    0
}
