//! Which thread owns each slot of a pool. It makes no system calls, so that loom can check it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::atomics::AtomicU32;

const FREE: u32 = 0;
/// Marks an owner that took its slot while it was exiting, and may get no chance to release it.
const EXITING: u32 = 1 << 31;

/// All zeros has every slot free.
#[repr(C)]
pub(crate) struct SlotOwners<const N: usize> {
    /// How many slots have ever been needed at once. The others are never looked at, so they take no memory.
    pub used: AtomicU32,
    /// For each slot, [`FREE`] or the owner's tid.
    pub owners: [AtomicU32; N],
}

impl<const N: usize> SlotOwners<N> {
    /// Takes a free slot, or that of an exiting owner which `is_gone`, or else a new one. `None` if all are taken.
    pub fn acquire(&self, tid: u32, is_exiting: bool, is_gone: impl Fn(u32) -> bool) -> Option<usize> {
        let caller = if is_exiting { tid | EXITING } else { tid };
        loop {
            let used = self.used.load(Relaxed);
            for slot in (0..used as usize).rev() {
                let owner = self.owners[slot].load(Relaxed);
                let is_free = owner == FREE || (owner & EXITING != 0 && is_gone(owner & !EXITING));
                // Pairs with the swap in `release`, so that the last owner's writes are visible.
                if is_free && self.owners[slot].compare_exchange(owner, caller, Acquire, Relaxed).is_ok() {
                    return Some(slot);
                }
            }
            if used as usize == N {
                return None;
            }
            // Whichever thread adds the slot, all of them compete for it in the next round.
            let _ = self.used.compare_exchange(used, used + 1, Relaxed, Relaxed);
        }
    }

    pub fn release(&self, slot: usize) {
        self.owners[slot].swap(FREE, Release);
    }
}
