//! The word behind a [`OnceFlag`](super::OnceFlag). It makes no system calls, so that loom can check it.
//!
//! ```text
//!             acquire                    release(true)
//!   IDLE ─────────────► pid and tid ─────────────────► DONE
//!     ▲                     │
//!     └─────────────────────┘ release(false)
//! ```
//!
//! While a thread runs the initialisation, the word holds its pid and tid. That is how the same thread knows that it
//! has come back in, and how a forked child knows that the thread it would wait for does not exist.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::atomics::AtomicU64;

const IDLE: u64 = 0;
const DONE: u64 = u64::MAX;

/// All zeros is idle.
pub(crate) struct OnceState(pub AtomicU64);

/// How [`OnceState::acquire`] ended.
pub(crate) enum OnceTurn {
    /// The caller is to run the initialisation, and then call [`OnceState::release`].
    Acquired,
    /// It has succeeded, and all that it wrote is visible.
    Done,
    /// The caller is inside it already.
    Reentered,
    /// Another thread is still inside it.
    TimedOut,
}

impl OnceState {
    #[inline]
    pub fn is_done(&self) -> bool {
        // Pairs with the swap in `release`, so that what the initialisation wrote is visible.
        self.0.load(Acquire) == DONE
    }

    /// While another thread is inside the initialisation, this calls `wait` until that gives false.
    pub fn acquire(&self, pid: u32, tid: u32, wait: &mut dyn FnMut() -> bool) -> OnceTurn {
        let caller = u64::from(pid) << 32 | u64::from(tid);
        loop {
            let state = self.0.load(Acquire);
            if state == DONE {
                return OnceTurn::Done;
            }
            if state == caller {
                return OnceTurn::Reentered;
            }
            if state >> 32 == u64::from(pid) {
                if !wait() {
                    return OnceTurn::TimedOut;
                }
                continue;
            }
            // It is idle, or held by a thread of the parent, which does not exist after a fork.
            if self.0.compare_exchange(state, caller, Acquire, Relaxed).is_ok() {
                return OnceTurn::Acquired;
            }
        }
    }

    /// After a failure, the next caller tries again.
    pub fn release(&self, succeeded: bool) {
        self.0.swap(if succeeded { DONE } else { IDLE }, Release);
    }
}
