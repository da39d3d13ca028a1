//! Who sits where in the pool of thread states.

use super::atomic::Ordering::{Acquire, Relaxed, Release};
use super::atomic::{AtomicU32, AtomicUsize};

const FREE: u32 = 0;
/// Marks a thread that took its seat while it was ending, and may get no chance to leave it.
const LATE: u32 = 1 << 31;

/// All zeros is empty.
#[repr(C)]
pub struct Seats<const N: usize> {
    pub used: AtomicUsize,
    pub owners: [AtomicU32; N],
}

impl<const N: usize> Seats<N> {
    /// Takes a free seat, or that of a late thread which `is_gone`, or else a new one.
    pub fn take(&self, tid: u32, late: bool, is_gone: impl Fn(u32) -> bool) -> Option<usize> {
        let me = tid | if late { LATE } else { 0 };
        // Pairs with the release in `leave`, so that the last owner's writes are seen.
        let take = |seat: usize| {
            let owner = self.owners[seat].load(Relaxed);
            (owner == FREE || owner & LATE != 0 && is_gone(owner & !LATE))
                && self.owners[seat].compare_exchange(owner, me, Acquire, Relaxed).is_ok()
        };
        loop {
            let used = self.used.load(Relaxed);
            if let Some(seat) = (0..used).rev().find(|&seat| take(seat)) {
                return Some(seat);
            }
            if used == N {
                return None;
            }
            let _ = self.used.compare_exchange(used, used + 1, Relaxed, Relaxed);
        }
    }

    pub fn leave(&self, seat: usize) {
        self.owners[seat].swap(FREE, Release);
    }
}
