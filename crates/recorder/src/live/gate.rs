//! Run-once start-up that neither deadlocks on re-entry nor stays shut after a passing failure.

use super::atomic::{AtomicU64, Ordering};

const IDLE: u64 = 0;
const OPEN: u64 = u64::MAX;

/// All zeros is an idle gate. While start-up runs it holds the pid and tid of the thread that runs it.
pub struct Gate(pub AtomicU64);

impl Gate {
    /// Whether start-up has finished. If so, all that it wrote is visible.
    #[inline]
    pub fn is_open(&self) -> bool {
        // Pairs with the release in `pass_while`.
        self.0.load(Ordering::Acquire) == OPEN
    }

    /// Runs `start` unless it has succeeded before, or waits for the thread that is running it.
    /// Gives false if it failed, which lets a later call try again, or if it called back into here.
    pub fn pass_as(&self, pid: u32, tid: u32, wait: fn(), start: impl FnOnce() -> bool) -> bool {
        let for_ever = || {
            wait();
            true
        };
        self.pass_while(pid, tid, for_ever, start)
    }

    /// The same, but it also gives false when `wait` does.
    pub fn pass_while(
        &self,
        pid: u32,
        tid: u32,
        mut wait: impl FnMut() -> bool,
        start: impl FnOnce() -> bool,
    ) -> bool {
        let me = u64::from(pid) << 32 | u64::from(tid);
        loop {
            match self.0.load(Ordering::Acquire) {
                OPEN => return true,
                runner if runner == me => return false,
                runner if runner >> 32 == u64::from(pid) => {
                    if !wait() {
                        return false;
                    }
                }
                // Idle, or taken by a thread of the parent, which does not exist after a fork.
                stale => {
                    if self.0.compare_exchange(stale, me, Ordering::Acquire, Ordering::Relaxed).is_ok() {
                        let started = start();
                        self.0.swap(if started { OPEN } else { IDLE }, Ordering::Release);
                        return started;
                    }
                }
            }
        }
    }
}
