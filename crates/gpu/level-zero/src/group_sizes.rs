//! Kernels' group sizes, which programs set before every launch. Most kernels have a slot in this set-associative
//! table, which can be written without the tracer's lock.
//!
//! Level Zero lets only one thread at a time use a kernel, and slots are taken and freed under the lock, so
//! every access is relaxed.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use crate::driver::ZeKernel;

const SET_BITS: u32 = 8;
const SLOTS_PER_SET: usize = 4;
const FREE: usize = 0;

pub(crate) struct GroupSizeSlot {
    /// The kernel's address, or [`FREE`].
    owner: AtomicUsize,
    size: [AtomicU32; 3],
}

static SETS: [[GroupSizeSlot; SLOTS_PER_SET]; 1 << SET_BITS] =
    [const { [const { GroupSizeSlot::new() }; SLOTS_PER_SET] }; 1 << SET_BITS];

/// The slot with this owner in the kernel's set.
#[inline]
fn find(kernel: ZeKernel, owner: usize) -> Option<&'static GroupSizeSlot> {
    if kernel.0.is_null() {
        return None;
    }
    // Fibonacci hashing: the top bits of the product depend on all bits of the address.
    let set = kernel.0.addr().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SET_BITS);
    SETS[set].iter().find(|slot| slot.owner.load(Relaxed) == owner)
}

impl GroupSizeSlot {
    const fn new() -> Self {
        Self { owner: AtomicUsize::new(FREE), size: [const { AtomicU32::new(0) }; 3] }
    }

    #[inline]
    pub fn of(kernel: ZeKernel) -> Option<&'static Self> {
        find(kernel, kernel.0.addr())
    }

    /// The kernel's slot, or a free one for it. Call it with the tracer's lock.
    pub fn take(kernel: ZeKernel) -> Option<&'static Self> {
        if let Some(slot) = Self::of(kernel) {
            return Some(slot);
        }
        let slot = find(kernel, FREE)?;
        slot.owner.store(kernel.0.addr(), Relaxed);
        Some(slot)
    }

    /// Call it with the tracer's lock.
    pub fn free(kernel: ZeKernel) {
        if let Some(slot) = Self::of(kernel) {
            slot.owner.store(FREE, Relaxed);
        }
    }

    #[inline]
    pub fn set(&self, [x, y, z]: [u32; 3]) {
        self.size[0].store(x, Relaxed);
        self.size[1].store(y, Relaxed);
        self.size[2].store(z, Relaxed);
    }

    pub fn get(&self) -> [u32; 3] {
        let [x, y, z] = &self.size;
        [x.load(Relaxed), y.load(Relaxed), z.load(Relaxed)]
    }
}
