//! `errno`.

use std::ffi::{c_int, c_long};
use std::ptr::NonNull;

use crate::sys::types::{OsError, OsErrorKind, OsResult};

unsafe extern "C" {
    /// Where the calling thread's `errno` is.
    #[cfg_attr(target_os = "linux", link_name = "__errno_location")]
    #[cfg_attr(target_os = "macos", link_name = "__error")]
    pub safe fn errno_location() -> NonNull<c_int>;
}

pub(crate) fn errno() -> c_int {
    // SAFETY: a thread's own `errno` is readable for as long as the thread runs.
    unsafe { errno_location().read() }
}

/// Turns what a system call returned into a result. `call` is its name in messages.
pub(crate) fn check(call: &'static str, returned: c_long) -> OsResult<usize> {
    if returned < 0 { Err(last_error(call)) } else { Ok(returned as usize) }
}

/// The failure that `errno` describes.
#[cold]
pub(crate) fn last_error(call: &'static str) -> OsError {
    let kind = match errno() {
        libc::EACCES | libc::EPERM => OsErrorKind::PermissionDenied,
        libc::ENOENT => OsErrorKind::NotFound,
        libc::ENOTDIR => OsErrorKind::NotAFolder,
        libc::EEXIST => OsErrorKind::AlreadyExists,
        libc::ENOSPC => OsErrorKind::NoSpace,
        libc::EDQUOT => OsErrorKind::QuotaExceeded,
        libc::EFBIG => OsErrorKind::FileTooLarge,
        libc::EROFS => OsErrorKind::ReadOnly,
        libc::EMFILE | libc::ENFILE => OsErrorKind::TooManyOpenFiles,
        libc::EBADF => OsErrorKind::BadDescriptor,
        libc::ESTALE => OsErrorKind::Replaced,
        libc::ENOMEM => OsErrorKind::OutOfMemory,
        libc::ENAMETOOLONG => OsErrorKind::NameTooLong,
        libc::ELOOP => OsErrorKind::SymbolicLink,
        libc::ENODEV => OsErrorKind::CannotMap,
        libc::EIO => OsErrorKind::InputOutput,
        other => OsErrorKind::Other(other),
    };
    OsError { call, kind }
}

/// Puts `errno` back as it was when dropped.
pub struct KeepErrno(c_int);

impl KeepErrno {
    /// Remembers the present value.
    #[expect(clippy::new_without_default, reason = "making one reads the thread's state")]
    pub fn new() -> Self {
        Self(errno())
    }
}

impl Drop for KeepErrno {
    fn drop(&mut self) {
        // SAFETY: a thread's own `errno` is writable for as long as the thread runs.
        unsafe { errno_location().write(self.0) };
    }
}
