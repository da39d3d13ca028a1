//! The collector's allocator: `malloc`, and behind it a reserve that lets the tracer finish the call it is in.
//!
//! The reserve is never reused. It need not be, since its first use stops the tracer (see `memory`).

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::memory;

const RESERVE_BYTES: usize = 256 << 10;
/// A larger block is a growing container's, which can do without, and must not take all that there is.
const MAX_BLOCK_BYTES: usize = 32 << 10;

/// A global allocator for a library that holds the tracer. It is all zeros, so its reserve takes no room in the file,
/// and no memory until it is used.
pub struct Allocator {
    reserve: UnsafeCell<[u8; RESERVE_BYTES]>,
    used: AtomicUsize,
}

// SAFETY: each byte of the reserve is handed out once, by an atomic addition.
unsafe impl Sync for Allocator {}

impl Allocator {
    #[expect(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        Self { reserve: UnsafeCell::new([0; RESERVE_BYTES]), used: AtomicUsize::new(0) }
    }

    fn reserve_start(&self) -> *mut u8 {
        self.reserve.get().cast()
    }

    fn is_in_reserve(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.reserve_start().addr()) < RESERVE_BYTES
    }

    #[cold]
    fn take_from_reserve(&self, layout: Layout) -> *mut u8 {
        memory::set_exhausted();
        let padded = layout.size() + layout.align() - 1;
        if padded > MAX_BLOCK_BYTES {
            return null_mut();
        }
        let offset = self.used.fetch_add(padded, Relaxed);
        if offset + padded > RESERVE_BYTES {
            return null_mut();
        }
        let start = self.reserve_start().wrapping_add(offset);
        start.map_addr(|address| address.next_multiple_of(layout.align()))
    }
}

// SAFETY: a block is the system allocator's, or an aligned part of the reserve that no other block has.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `GlobalAlloc` requires that the size is not zero, which is all that the system allocator needs.
        let block = unsafe { System.alloc(layout) };
        if block.is_null() { self.take_from_reserve(layout) } else { block }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !self.is_in_reserve(block) {
            // SAFETY: the block came from the system's allocator, with this layout.
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !self.is_in_reserve(block) {
            // SAFETY: the block came from the system's allocator, with this layout.
            let resized = unsafe { System.realloc(block, layout, size) };
            if !resized.is_null() {
                return resized;
            }
        }
        let Ok(new_layout) = Layout::from_size_align(size, layout.align()) else { return null_mut() };
        let moved = self.take_from_reserve(new_layout);
        if !moved.is_null() {
            // SAFETY: both blocks are live and apart, and each has at least the bytes that are copied.
            unsafe { moved.copy_from_nonoverlapping(block, layout.size().min(size)) };
            // SAFETY: the block is this allocator's, and the caller does not use it again.
            unsafe { self.dealloc(block, layout) };
        }
        moved
    }
}
