//! One-time initialisation that neither deadlocks on re-entry nor hangs a forked child, and that may be tried again.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use super::once_state::{OnceState, OnceTurn};
use crate::sys::{self, BlockedSignals};

/// Lets one thread at a time try an initialisation, until one succeeds. All zeros is a new one.
pub struct OnceFlag(OnceState);

/// The right to run an initialisation. Dropped without [`complete`](Self::complete), it lets the next caller try.
pub(crate) struct OnceGuard<'a> {
    state: &'a OnceState,
    succeeded: bool,
    pub signals: BlockedSignals,
}

impl OnceFlag {
    /// One whose initialisation has not been tried.
    #[expect(clippy::new_without_default, reason = "these are made in constants")]
    pub const fn new() -> Self {
        Self(OnceState(AtomicU64::new(0)))
    }

    /// Whether the initialisation has succeeded. If so, all that it wrote is visible.
    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.0.is_done()
    }

    /// Waits for any other thread that is inside the initialisation, and blocks signals for the caller's attempt.
    /// `None` if it has succeeded, if this thread is inside it already, or if one that was has been killed.
    pub(crate) fn begin(&self) -> Option<OnceGuard<'_>> {
        if self.is_done() {
            return None;
        }
        let signals = BlockedSignals::new();
        match self.0.acquire(sys::process_id(), sys::thread_id(), &mut sys::wait_for_other_thread) {
            OnceTurn::Acquired => Some(OnceGuard { state: &self.0, succeeded: false, signals }),
            _ => None,
        }
    }

    /// Runs `init` unless it has succeeded before, and says whether it has now. A call from inside `init` gives false.
    ///
    /// This is for an initialisation that runs foreign code, which may need a lock that a waiting thread holds. So it
    /// leaves signals alone, and gives `None` once it has waited for another thread for `timeout`.
    pub fn run_within(&self, timeout: Duration, init: impl FnOnce() -> bool) -> Option<bool> {
        match self.acquire_within(timeout) {
            OnceTurn::Acquired => {
                let succeeded = init();
                self.0.release(succeeded);
                Some(succeeded)
            }
            OnceTurn::Done => Some(true),
            OnceTurn::Reentered => Some(false),
            OnceTurn::TimedOut => None,
        }
    }

    fn acquire_within(&self, timeout: Duration) -> OnceTurn {
        let started_ns = sys::raw_ns();
        let mut wait = || {
            if u128::from(sys::raw_ns().saturating_sub(started_ns)) >= timeout.as_nanos() {
                return false;
            }
            sys::wait_for_other_thread()
        };
        self.0.acquire(sys::process_id(), sys::thread_id(), &mut wait)
    }
}

impl OnceGuard<'_> {
    /// Marks the initialisation as done for good.
    pub fn complete(mut self) {
        self.succeeded = true;
    }
}

impl Drop for OnceGuard<'_> {
    fn drop(&mut self) {
        self.state.release(self.succeeded);
    }
}

/// A value that is filled in once. That happens in place, since the first annotation may have only a small stack.
pub(crate) struct OnceValue<T> {
    flag: OnceFlag,
    value: UnsafeCell<T>,
}

// SAFETY: the flag lets one thread write, and only before any may read.
unsafe impl<T: Send + Sync> Sync for OnceValue<T> {}

impl<T> OnceValue<T> {
    pub const fn new(blank: T) -> Self {
        Self { flag: OnceFlag::new(), value: UnsafeCell::new(blank) }
    }

    pub fn get(&self) -> Option<&T> {
        if !self.flag.is_done() {
            return None;
        }
        // SAFETY: nothing writes to the value once the flag is done.
        Some(unsafe { &*self.value.get() })
    }

    /// `None` only if it is called from inside `fill`.
    pub fn get_or_fill(&self, fill: impl FnOnce(&mut T)) -> Option<&T> {
        if let Some(once) = self.flag.begin() {
            // SAFETY: only the holder of the guard writes, and nobody reads before the flag is done.
            fill(unsafe { &mut *self.value.get() });
            once.complete();
        }
        self.get()
    }
}
