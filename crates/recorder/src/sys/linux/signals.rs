//! Keeping signal handlers out of the recorder, and the recorder's signals out of the program.

use std::ffi::c_int;

use super::syscall::syscall;
use crate::sys::unix::errno::{KeepErrno, errno};

/// The kernel's set of signals has a bit for each.
type SignalSet = u64;
const SET_SIZE: usize = size_of::<SignalSet>();

const fn bit(signal: c_int) -> SignalSet {
    1 << (signal - 1)
}

/// The signals that a fault or a sandbox raises. Blocking one would turn it into a kill.
const FAULTS: SignalSet = bit(libc::SIGSEGV)
    | bit(libc::SIGBUS)
    | bit(libc::SIGILL)
    | bit(libc::SIGFPE)
    | bit(libc::SIGTRAP)
    | bit(libc::SIGSYS);

/// While it lives, no handler interrupts the thread and a write raises no signal. It keeps `errno` too.
pub struct BlockedSignals {
    blocked_before: SignalSet,
    _errno: KeepErrno,
}

impl BlockedSignals {
    /// Blocks signals from now on.
    #[expect(clippy::new_without_default, reason = "making one changes the thread's state")]
    pub fn new() -> Self {
        let errno = KeepErrno::new();
        Self { blocked_before: change_mask(libc::SIG_BLOCK, !FAULTS), _errno: errno }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        change_mask(libc::SIG_SETMASK, self.blocked_before);
    }
}

/// Gives the mask as it was before.
fn change_mask(how: c_int, set: SignalSet) -> SignalSet {
    let mut before: SignalSet = 0;
    // SAFETY: both sets are live, and of the size that the call is told.
    unsafe { syscall!(SYS_rt_sigprocmask, how, &raw const set, &raw mut before, SET_SIZE) };
    before
}

/// The signals that were waiting before a write. Those are the program's own, and must be left to it.
pub(super) struct PendingSignals(SignalSet);

impl PendingSignals {
    pub fn before_write(_: &BlockedSignals) -> Self {
        let mut pending: SignalSet = 0;
        // SAFETY: the set is live, and of the size that the call is told.
        unsafe { syscall!(SYS_rt_sigpending, &raw mut pending, SET_SIZE) };
        Self(pending)
    }

    /// Takes back the signal that the write which has just failed raised, if any. This changes `errno`.
    pub fn discard_raised(self) {
        let raised = match errno() {
            libc::EFBIG => bit(libc::SIGXFSZ),
            libc::EPIPE => bit(libc::SIGPIPE),
            _ => 0,
        };
        let ours = raised & !self.0;
        let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set and the time are live, and the call only reads them.
        unsafe { syscall!(SYS_rt_sigtimedwait, &raw const ours, 0, &raw const no_wait, SET_SIZE) };
    }
}
