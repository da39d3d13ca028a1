//! Running out of memory, which must stop the tracer and not the program.
//!
//! Rust aborts when an ordinary allocation fails. The tracer's allocations are of two sorts:
//!
//! - Containers that grow with the program grow through [`reserve`], [`push`] or `Map`, which can fail.
//! - The rest are small, and few in any one call. In the collector, `Allocator` serves them from a static reserve
//!   when `malloc` fails. In a Rust program the allocator is the program's, and they can still abort.
//!
//! Either failure sets one flag. The call in progress finishes, and `tracer::lock` then stops the tracer for good.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// It guards no other memory, and a thread needs to see only its own change at once.
static EXHAUSTED: AtomicBool = AtomicBool::new(false);

/// Whether an allocation has ever failed.
#[inline]
pub(crate) fn is_exhausted() -> bool {
    EXHAUSTED.load(Relaxed)
}

#[cold]
pub(crate) fn set_exhausted() {
    EXHAUSTED.store(true, Relaxed);
}

/// Makes room for `more` items, and tells whether it could.
#[inline]
#[must_use]
pub(crate) fn reserve<T>(items: &mut Vec<T>, more: usize) -> bool {
    let has_room = items.try_reserve(more).is_ok();
    if !has_room {
        set_exhausted();
    }
    has_room
}

/// Adds an item, or drops it if there is no room.
#[inline]
pub(crate) fn push<T>(items: &mut Vec<T>, item: T) {
    if reserve(items, 1) {
        items.push(item);
    }
}
