//! What each thread has asked of the program's allocator, as running totals.
//!
//! The fast path of an annotation does not look at them. An allocation closes that path instead, and the thread's
//! next annotation writes the totals before its record. So they are exact at each begin and end.

use std::cell::Cell;
use std::marker::PhantomData;

use rangemark_format::record::Allocations;

use crate::attach;

thread_local! {
    // Constant and without destructors, since an allocator is called to the thread's last instruction.
    static TOTALS: Cell<Allocations> = const { Cell::new(Allocations::NONE) };
    static IS_OWN_WORK: Cell<bool> = const { Cell::new(false) };
}

/// Counts a call by which this thread got memory.
#[inline(always)]
pub fn count_allocation(bytes: usize) {
    if IS_OWN_WORK.get() {
        return;
    }
    let before = TOTALS.get();
    TOTALS.set(Allocations {
        bytes: before.bytes.wrapping_add(bytes as u64),
        calls: before.calls.wrapping_add(1),
    });
    attach::note_allocation();
}

/// Those of the calling thread.
pub(crate) fn totals() -> Allocations {
    TOTALS.get()
}

/// While one is alive, what its thread allocates is rangemark's own, and is not counted.
pub struct OwnWork {
    was_own_work: bool,
    not_send: PhantomData<*const ()>,
}

impl OwnWork {
    #[inline]
    pub fn begin() -> Self {
        Self { was_own_work: IS_OWN_WORK.replace(true), not_send: PhantomData }
    }
}

impl Drop for OwnWork {
    #[inline]
    fn drop(&mut self) {
        IS_OWN_WORK.set(self.was_own_work);
    }
}
