//! Running out of memory, which must stop the tracer and not the program.
//!
//! Rust aborts when an ordinary allocation fails. The tracer's allocations are of two sorts:
//!
//! - Containers that grow with the program grow through [`reserve`], [`push`], `HandleMap` or `RunMap`, which can fail.
//! - The rest are small, and few in any one call. In the collector, `Allocator` serves them from a static reserve
//!   when `malloc` fails. In a Rust program the allocator is the program's, and they can still abort.
//!
//! Either failure sets one flag. The call in progress finishes, and the next lock of the tracer stops it for good.

use std::collections::TryReserveError;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// It guards no other memory, and a thread needs to see only its own change at once.
static EXHAUSTED: AtomicBool = AtomicBool::new(false);

/// An allocation has failed, and the flag has been set.
#[derive(Debug)]
pub(crate) struct OutOfMemory;

/// Whether an allocation has ever failed.
#[inline]
pub(crate) fn is_exhausted() -> bool {
    EXHAUSTED.load(Relaxed)
}

#[cold]
pub(crate) fn set_exhausted() {
    EXHAUSTED.store(true, Relaxed);
}

/// Sets the flag if a container's `try_reserve` failed.
pub(crate) fn check(reserved: Result<(), TryReserveError>) -> Result<(), OutOfMemory> {
    if reserved.is_err() {
        set_exhausted();
        return Err(OutOfMemory);
    }
    Ok(())
}

pub(crate) fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<(), OutOfMemory> {
    check(items.try_reserve(more))
}

/// Adds an item, or drops it if there is no room.
pub(crate) fn push<T>(items: &mut Vec<T>, item: T) {
    if reserve(items, 1).is_ok() {
        items.push(item);
    }
}
