//! A global allocator that counts.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

use crate::engine;

/// Wraps a global allocator, and gives each range and task the exact bytes and calls that it asked for.
///
/// ```
/// use std::alloc::System;
///
/// #[global_allocator]
/// static HEAP: rangemark::Allocator<System> = rangemark::Allocator::new(System);
/// # fn main() {}
/// ```
///
/// Each `alloc`, `alloc_zeroed` and `realloc` that succeeds is a call, with the size that it asks for. Nothing is taken
/// off when memory is freed. In a build whose annotations compile to nothing, this is the plain allocator.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allocator<A = System>(A);

impl<A> Allocator<A> {
    /// Counts what is asked of `inner`.
    pub const fn new(inner: A) -> Self {
        Self(inner)
    }
}

#[inline(always)]
fn counted(memory: *mut u8, bytes: usize) -> *mut u8 {
    if !memory.is_null() {
        engine::count_allocation(bytes);
    }
    memory
}

// SAFETY: each call goes unchanged to an allocator that keeps the contract, and counting neither allocates nor unwinds.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Allocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that the inner allocator needs.
        counted(unsafe { self.0.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        counted(unsafe { self.0.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as in `alloc`, and the memory came from the inner allocator.
        counted(unsafe { self.0.realloc(memory, layout, new_size) }, new_size)
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as in `realloc`.
        unsafe { self.0.dealloc(memory, layout) }
    }
}
