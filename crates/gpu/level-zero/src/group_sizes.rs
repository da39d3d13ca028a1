//! Kernels' group sizes, which programs set before every launch. Most kernels have a slot here that can be
//! written without the tracer's lock.
//!
//! Level Zero lets only one thread at a time use a kernel, and slots are taken and freed under the lock, so
//! every access is relaxed.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use level_zero_sys::ze_kernel_handle_t;

pub(crate) struct Slot {
    kernel: AtomicUsize,
    size: [AtomicU32; 3],
}

static SETS: [[Slot; 4]; 256] =
    [const { [const { Slot { kernel: AtomicUsize::new(0), size: [const { AtomicU32::new(0) }; 3] } }; 4] };
        256];

#[inline]
fn find(kernel: ze_kernel_handle_t, holder: usize) -> Option<&'static Slot> {
    let set = (kernel.0 as usize).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
    SETS[set].iter().find(|slot| slot.kernel.load(Relaxed) == holder).filter(|_| !kernel.0.is_null())
}

impl Slot {
    #[inline]
    pub fn of(kernel: ze_kernel_handle_t) -> Option<&'static Self> {
        find(kernel, kernel.0 as usize)
    }

    /// The kernel's slot, or a free one for it. Call it with the tracer's lock.
    pub fn take(kernel: ze_kernel_handle_t) -> Option<&'static Self> {
        Self::of(kernel)
            .or_else(|| find(kernel, 0).inspect(|slot| slot.kernel.store(kernel.0 as usize, Relaxed)))
    }

    /// Call it with the tracer's lock.
    pub fn free(kernel: ze_kernel_handle_t) {
        Self::of(kernel).inspect(|slot| slot.kernel.store(0, Relaxed));
    }

    #[inline]
    pub fn set(&self, size: [u32; 3]) {
        self.size.iter().zip(size).for_each(|(place, value)| place.store(value, Relaxed));
    }

    pub fn get(&self) -> [u32; 3] {
        self.size.each_ref().map(|place| place.load(Relaxed))
    }
}
