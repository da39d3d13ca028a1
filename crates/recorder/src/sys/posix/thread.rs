//! Threads, their signals and their cancellation.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::host::PTHREAD_CANCEL_DISABLE;
use crate::sys::types::ThreadName;
use crate::sys::unix::errno::KeepErrno;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, before: *mut c_int) -> c_int;
}

/// Makes a call that is a cancellation point. A request to cancel the thread waits for one of the program's own.
pub(super) fn uncancelled<T>(call: impl FnOnce() -> T) -> T {
    let mut before = 0;
    // SAFETY: `before` is live.
    unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut before) };
    let result = call();
    let _errno = KeepErrno::new();
    // SAFETY: `before` is live.
    unsafe { pthread_setcancelstate(before, &mut before) };
    result
}

/// While it lives, no handler interrupts the thread. It keeps `errno` too.
pub struct BlockedSignals {
    blocked_before: libc::sigset_t,
    _errno: KeepErrno,
}

impl BlockedSignals {
    /// Blocks signals from now on, but for those that a fault raises: blocking one would turn it into a kill.
    #[expect(clippy::new_without_default, reason = "making one changes the thread's state")]
    pub fn new() -> Self {
        use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        let errno = KeepErrno::new();
        // SAFETY: a set of signals is only bits, so all zeros is valid.
        let [mut set, mut blocked_before]: [libc::sigset_t; 2] = unsafe { std::mem::zeroed() };
        // SAFETY: the set is live.
        unsafe { libc::sigfillset(&mut set) };
        for fault in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS] {
            // SAFETY: the set is live.
            unsafe { libc::sigdelset(&mut set, fault) };
        }
        // SAFETY: both sets are live.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &set, &mut blocked_before) };
        Self { blocked_before, _errno: errno }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is live, and the old mask is not asked for.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.blocked_before, null_mut()) };
    }
}

/// The system's name for the calling thread, padded with zeros.
pub fn thread_name() -> ThreadName {
    let mut name = [0; size_of::<ThreadName>()];
    // SAFETY: the function has no preconditions.
    let thread = unsafe { libc::pthread_self() };
    // SAFETY: the thread is running, and the call writes at most the array's length, its NUL included.
    unsafe { libc::pthread_getname_np(thread, name.as_mut_ptr().cast(), name.len()) };
    name
}

/// POSIX cannot tell. So a thread that annotates after its very last destructor keeps its buffer for good.
pub(crate) fn is_thread_gone(_pid: u32, _tid: u32) -> bool {
    false
}

pub(crate) fn wait_for_other_thread() -> bool {
    let time = libc::timespec { tv_sec: 0, tv_nsec: 50_000 };
    // SAFETY: the time is live, and what is left of it is not asked for.
    uncancelled(|| unsafe { libc::nanosleep(&time, null_mut()) });
    true
}
