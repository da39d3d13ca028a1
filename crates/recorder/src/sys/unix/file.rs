//! The arguments of calls on files.

use std::ffi::c_int;

use crate::sys::types::OpenMode;

/// With these, `open` never follows a link in the last part of the path, and never waits for the other end of a FIFO.
pub(crate) fn open_flags(mode: OpenMode) -> c_int {
    let access = match mode {
        OpenMode::Read => libc::O_RDONLY,
        OpenMode::ReadWrite => libc::O_RDWR,
        OpenMode::Create => libc::O_RDWR | libc::O_CREAT,
        OpenMode::CreateNew => libc::O_RDWR | libc::O_CREAT | libc::O_EXCL,
    };
    access | libc::O_CLOEXEC | libc::O_NOFOLLOW | libc::O_NOCTTY | libc::O_NONBLOCK
}

pub(crate) fn byte_lock(offset: u64) -> libc::flock {
    // SAFETY: a `flock` holds only numbers, so all zeros is valid.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = libc::F_WRLCK as _;
    lock.l_start = offset as _;
    lock.l_len = 1;
    lock
}
