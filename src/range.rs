//! The guard of a range.

use std::fmt;
use std::marker::PhantomData;

use crate::engine;

/// An open range on this thread. Dropping it ends the range.
///
/// Bind it to a name: `let _ = range("x")` drops it at once. Guards may be dropped in any order.
///
/// ```
/// let parsing = rangemark::range("parse");
/// // …
/// drop(parsing);
/// ```
///
/// It is not `Send`, so a future that holds one across an `.await`, and would count waiting as work,
/// cannot be spawned on a thread pool. Use a [`Task`](crate::Task) there.
///
/// ```compile_fail,E0277
/// let guard = rangemark::range("parse");
/// std::thread::spawn(move || drop(guard));
/// ```
#[must_use = "the range ends when this guard is dropped; bind it with `let _guard = …`, or use `scope!`"]
pub struct Range {
    /// Off, or what the engine needs to end it.
    pub(crate) open: engine::Flag,
    thread_bound: PhantomData<*const ()>,
}

impl Range {
    #[inline(always)]
    pub(crate) fn new(open: engine::Flag) -> Self {
        Self { open, thread_bound: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn none() -> Self {
        Self::new(engine::Flag::OFF)
    }
}

impl Drop for Range {
    // The guard is one register, and when off this is a test of it and a branch not taken.
    #[inline(always)]
    fn drop(&mut self) {
        if self.open.is_on() {
            engine::end(self.open);
        }
    }
}

impl fmt::Debug for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Range").field("collected", &self.open.is_on()).finish()
    }
}
