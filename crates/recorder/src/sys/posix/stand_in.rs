//! Linux's answers to the questions in `apple`, so that the rest of this backend can be tested there.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rangemark_format::text::Text;

use crate::sys::types::{OsError, OsErrorKind, OsResult};

pub(crate) const PTHREAD_CANCEL_DISABLE: c_int = 1;

/// On macOS no thread has its process's id. So that tests see this, the thread that comes through a fork has another.
pub fn thread_id() -> u32 {
    static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);
    let pid = std::process::id();
    let is_forked = FIRST_PROCESS.compare_exchange(0, pid, Relaxed, Relaxed).is_err_and(|first| first != pid);
    // SAFETY: the function has no preconditions.
    let tid = unsafe { libc::gettid() as u32 };
    if is_forked && tid == pid { tid | 1 << 24 } else { tid }
}

pub(crate) fn program_path() -> Option<&'static CStr> {
    // SAFETY: any entry may be asked for.
    let path = unsafe { libc::getauxval(libc::AT_EXECFN) } as *const c_char;
    if path.is_null() {
        return None;
    }
    // SAFETY: the kernel put this string, with its NUL, on the first thread's stack, which is never unmapped.
    Some(unsafe { CStr::from_ptr(path) })
}

/// When the process was first looked at, which is near enough.
pub(crate) fn start_stamp() -> Option<u64> {
    // SAFETY: a `stat` holds only numbers, so all zeros is valid.
    let mut status: libc::stat = unsafe { std::mem::zeroed() };
    // SAFETY: the path ends with a NUL, and the call fills no more than one `stat`.
    let result = unsafe { libc::stat(c"/proc/self/".as_ptr(), &mut status) };
    if result == 0 { Some((status.st_ctime * 1_000_000_000 + status.st_ctime_nsec) as u64) } else { None }
}

pub(crate) fn boot_id(into: &mut [u8; 64]) -> OsResult<&[u8]> {
    let path = c"/proc/sys/kernel/random/boot_id";
    // SAFETY: the path ends with a NUL.
    let fd = unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), libc::O_CLOEXEC) };
    // SAFETY: the call writes at most the array's length.
    let length = unsafe { libc::syscall(libc::SYS_read, fd, into.as_mut_ptr(), into.len()) };
    // SAFETY: the descriptor was opened above, or is -1.
    unsafe { libc::syscall(libc::SYS_close, fd) };
    into.get(..length as usize).ok_or(OsError::new("read", OsErrorKind::NotFound))
}

pub(crate) fn path_of_descriptor(fd: c_int, into: &mut [u8]) -> usize {
    let mut link = Text::<32>::new();
    link.print(format_args!("/proc/self/fd/{fd}"));
    // SAFETY: the path ends with a NUL, and the call writes at most the slice's length.
    unsafe { libc::readlink(link.as_c_str().as_ptr(), into.as_mut_ptr().cast(), into.len()) }.max(0) as usize
}
