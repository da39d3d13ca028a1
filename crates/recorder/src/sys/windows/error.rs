//! The thread's last error, which is Windows's `errno`.

use windows_sys::Win32::Foundation::{self as codes, GetLastError, SetLastError};
use windows_sys::core::BOOL;

use crate::sys::types::{OsError, OsErrorKind, OsResult};

pub(super) fn last_code() -> u32 {
    // SAFETY: the function has no preconditions.
    unsafe { GetLastError() }
}

/// Turns what a call returned into a result. `call` is its name in messages.
pub(super) fn check(call: &'static str, succeeded: BOOL) -> OsResult<()> {
    if succeeded == 0 { Err(last_error(call)) } else { Ok(()) }
}

#[cold]
pub(super) fn last_error(call: &'static str) -> OsError {
    let kind = match last_code() {
        codes::ERROR_ACCESS_DENIED | codes::ERROR_SHARING_VIOLATION => OsErrorKind::PermissionDenied,
        codes::ERROR_FILE_NOT_FOUND
        | codes::ERROR_PATH_NOT_FOUND
        | codes::ERROR_BAD_NETPATH
        | codes::ERROR_BAD_NET_NAME => OsErrorKind::NotFound,
        codes::ERROR_DIRECTORY => OsErrorKind::NotAFolder,
        codes::ERROR_FILE_EXISTS | codes::ERROR_ALREADY_EXISTS => OsErrorKind::AlreadyExists,
        codes::ERROR_DISK_FULL | codes::ERROR_HANDLE_DISK_FULL => OsErrorKind::NoSpace,
        codes::ERROR_DISK_QUOTA_EXCEEDED => OsErrorKind::QuotaExceeded,
        codes::ERROR_FILE_TOO_LARGE => OsErrorKind::FileTooLarge,
        codes::ERROR_WRITE_PROTECT => OsErrorKind::ReadOnly,
        codes::ERROR_TOO_MANY_OPEN_FILES => OsErrorKind::TooManyOpenFiles,
        codes::ERROR_INVALID_HANDLE => OsErrorKind::BadDescriptor,
        codes::ERROR_NOT_ENOUGH_MEMORY | codes::ERROR_OUTOFMEMORY | codes::ERROR_COMMITMENT_LIMIT => {
            OsErrorKind::OutOfMemory
        }
        codes::ERROR_FILENAME_EXCED_RANGE => OsErrorKind::NameTooLong,
        codes::ERROR_INVALID_NAME => OsErrorKind::InvalidName,
        codes::ERROR_IO_DEVICE => OsErrorKind::InputOutput,
        other => OsErrorKind::Other(other as i32),
    };
    OsError { call, kind }
}

/// Puts the last error back as it was when dropped. The recorder calls nothing that sets the C library's `errno`.
pub struct KeepErrno(u32);

impl KeepErrno {
    /// Remembers the present value.
    #[expect(clippy::new_without_default, reason = "making one reads the thread's state")]
    pub fn new() -> Self {
        Self(last_code())
    }
}

impl Drop for KeepErrno {
    fn drop(&mut self) {
        // SAFETY: the function has no preconditions.
        unsafe { SetLastError(self.0) };
    }
}

/// There are no signals to block.
pub type BlockedSignals = KeepErrno;
