//! The calls that only macOS has. No test runs them; `docs/platforms.md` says what each was checked against.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use crate::bytes::before_first;
use crate::sys::types::OsResult;
use crate::sys::unix::errno::check;

pub(crate) const PTHREAD_CANCEL_DISABLE: c_int = 0;

/// The kernel counts threads in 64 bits. The recorder keeps 31, and has a meaning of its own for 0.
pub fn thread_id() -> u32 {
    let mut id = 0;
    // SAFETY: thread 0 is the caller, and `id` is live.
    unsafe { libc::pthread_threadid_np(0, &mut id) };
    (id as u32 & i32::MAX as u32).max(1)
}

/// The program's first argument.
pub(crate) fn program_path() -> Option<&'static CStr> {
    // SAFETY: the function has no preconditions.
    let variable = unsafe { libc::_NSGetArgv() };
    // SAFETY: that variable is set before any initialiser runs.
    let arguments = unsafe { *variable };
    // SAFETY: the list is on the first thread's stack, which is never unmapped, and has at least the null that ends it.
    let first = unsafe { *arguments };
    if first.is_null() {
        return None;
    }
    // SAFETY: an argument ends with a NUL, and lies on that stack too.
    Some(unsafe { CStr::from_ptr(first) })
}

/// When the process started, in nanoseconds since 1970.
pub(crate) fn start_stamp() -> Option<u64> {
    // SAFETY: the struct holds only numbers, so all zeros is valid.
    let mut about: libc::proc_bsdinfo = unsafe { std::mem::zeroed() };
    let size = size_of_val(&about) as c_int;
    let pid = std::process::id() as c_int;
    // SAFETY: the call writes at most `size` bytes.
    let filled = unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, (&raw mut about).cast(), size) };
    if filled == size {
        Some(about.pbi_start_tvsec * 1_000_000_000 + about.pbi_start_tvusec * 1000)
    } else {
        None
    }
}

pub(crate) fn boot_id(into: &mut [u8; 64]) -> OsResult<&[u8]> {
    let name = c"kern.bootsessionuuid";
    let mut length = into.len();
    // SAFETY: the name ends with a NUL, the call writes at most `length` bytes, and no new value is given.
    let result =
        unsafe { libc::sysctlbyname(name.as_ptr(), into.as_mut_ptr().cast(), &mut length, null_mut(), 0) };
    check("sysctl", result.into())?;
    Ok(before_first(into, 0))
}

/// Puts the path of an open file at the start of `into`, and gives its length. That is 0 if it has none.
pub(crate) fn path_of_descriptor(fd: c_int, into: &mut [u8]) -> usize {
    if into.len() < libc::PATH_MAX as usize {
        return 0;
    }
    // SAFETY: the call writes at most that many bytes.
    let result = unsafe { libc::fcntl(fd, libc::F_GETPATH, into.as_mut_ptr()) };
    if result < 0 { 0 } else { before_first(into, 0).len() }
}
