//! On whose behalf work is done.

use std::fmt;

use crate::engine::{self, LinkKey};
use crate::range::Range;

/// Takes a link to this thread's innermost open range, or to the task that it is polling.
///
/// Send the link along with a piece of work, and [`enter`](Link::enter) it where that is done. Reports then put the
/// work under its cause, and show how long it was queued.
///
/// ```
/// let (jobs, queue) = std::sync::mpsc::channel::<(rangemark::Link, u32)>();
/// let worker = std::thread::spawn(move || {
///     for (link, id) in queue {
///         let _for_request = link.enter();
///         rangemark::scope!("query", id = id);
///     }
/// });
///
/// rangemark::scope!("request");
/// jobs.send((rangemark::link(), 7)).unwrap();
/// # drop(jobs);
/// # worker.join().unwrap();
/// ```
#[inline]
#[must_use]
pub fn link() -> Link {
    Link(if engine::flag().is_on() { engine::link() } else { None })
}

/// The range or task on whose behalf something is done; see [`link`].
///
/// It may outlive its origin, and be entered any number of times, by several threads at once. One that is taken outside
/// any range or while recording is paused, one that has crossed a `fork`, and the default one, give no cause. Links are
/// in the trace only: a vendor's profiler is not told of them.
#[derive(Clone, Copy, Default)]
pub struct Link(Option<LinkKey>);

impl Link {
    /// Makes this the cause of the outermost ranges, tasks and marks that begin on this thread until the guard is dropped.
    #[inline]
    pub fn enter(self) -> Range {
        match self.0 {
            Some(key) => Range::new(engine::enter_link(key)),
            None => Range::none(),
        }
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link").field("collected", &self.0.is_some()).finish()
    }
}
