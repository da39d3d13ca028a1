//! Threads.

use super::syscall::syscall;
use crate::sys::types::ThreadName;
use crate::sys::unix::errno::errno;

/// The kernel's id of the calling thread.
pub fn thread_id() -> u32 {
    // SAFETY: the call has no arguments.
    unsafe { syscall!(SYS_gettid) as u32 }
}

/// The kernel's name for the calling thread, padded with zeros.
pub fn thread_name() -> ThreadName {
    let mut name = [0; size_of::<ThreadName>()];
    // SAFETY: the call writes at most 16 bytes.
    unsafe { syscall!(SYS_prctl, libc::PR_GET_NAME, name.as_mut_ptr(), 0, 0, 0) };
    name
}

/// Whether the process `pid` is known to have no thread `tid`.
pub(crate) fn is_thread_gone(pid: u32, tid: u32) -> bool {
    // SAFETY: signal 0 is never sent; the call only looks for the thread.
    let returned = unsafe { syscall!(SYS_tgkill, pid, tid, 0) };
    returned < 0 && errno() == libc::ESRCH
}

/// Lets another thread finish something. False if no other can run any more, which here is never so. Yielding would
/// starve one of lower real-time priority.
pub(crate) fn wait_for_other_thread() -> bool {
    let time = libc::timespec { tv_sec: 0, tv_nsec: 50_000 };
    // SAFETY: the time is live, and the call only reads it.
    unsafe { syscall!(SYS_nanosleep, &raw const time, 0) };
    true
}
