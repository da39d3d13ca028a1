//! Threads.

use super::errno::{errno, syscall};

/// The kernel's id of the calling thread.
pub fn thread_id() -> u32 {
    // SAFETY: the call has no arguments.
    unsafe { syscall!(SYS_gettid) as u32 }
}

/// The kernel's name for the calling thread, padded with zeros.
pub fn thread_name() -> [u8; 16] {
    let mut name = [0; 16];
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

/// Lets another thread finish something. Yielding would starve one of lower real-time priority.
pub(crate) fn sleep_briefly() {
    let time = libc::timespec { tv_sec: 0, tv_nsec: 50_000 };
    // SAFETY: the time is live, and the call only reads it.
    unsafe { syscall!(SYS_nanosleep, &raw const time, 0) };
}
