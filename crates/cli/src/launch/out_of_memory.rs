//! Running out of memory after the program has ended.
//!
//! Rust aborts when an allocation fails, which would put status 134 in the place of the program's. The command's
//! allocator sees the failure first.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{self, Write};
use std::process::ExitStatus;
use std::sync::{Mutex, PoisonError};

use super::sys::supervise;

/// How the process ends if an allocation fails.
struct FailurePlan {
    line: String,
    status: ExitStatus,
}

static PLAN: Mutex<Option<FailurePlan>> = Mutex::new(None);

/// From now on, a failed allocation prints `message` and ends this process with `status`.
pub fn end_with(status: ExitStatus, message: &str) {
    let line = format!("rangemark: {message}\n");
    *PLAN.lock().unwrap_or_else(PoisonError::into_inner) = Some(FailurePlan { line, status });
}

#[cold]
fn on_failure() {
    // The lock is held to the end, so of several threads that fail only one prints.
    let plan = PLAN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(FailurePlan { line, status }) = &*plan {
        let _ = io::stderr().write_all(line.as_bytes());
        supervise::exit_at_once(*status);
    }
}

#[inline]
fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        on_failure();
    }
    memory
}

struct CheckedAllocator;

#[global_allocator]
static ALLOCATOR: CheckedAllocator = CheckedAllocator;

// SAFETY: every call goes to the system's allocator, and its result comes back unchanged.
unsafe impl GlobalAlloc for CheckedAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout's size is not zero, as `alloc` demands of its own caller.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the layout's size is not zero, as `alloc_zeroed` demands of its own caller.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block came from the system's allocator, with this layout, and the new size is valid for it.
        checked(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the block came from the system's allocator, with this layout.
        unsafe { System.dealloc(memory, layout) }
    }
}
