//! A descriptor, to which each backend adds its calls, and the arguments of those.

use std::ffi::c_int;

use super::status::descriptor_status;
use crate::sys::types::{FileId, FileStatus, OpenMode, OsResult};

/// A descriptor's number. The program may have closed it, or reused it for a file of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Fd(pub i32);

impl Fd {
    pub const STDERR: Self = Self(libc::STDERR_FILENO);
    /// A number that no file has.
    pub const NONE: Self = Self(-1);

    pub fn status(self) -> OsResult<FileStatus> {
        descriptor_status(self.0)
    }

    /// Which file it is, or `None` if it is closed.
    pub fn id(self) -> Option<FileId> {
        match self.id_and_links() {
            Ok((id, _)) => Some(id),
            Err(_) => None,
        }
    }
}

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
