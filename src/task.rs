//! Work that is not tied to one thread.

use std::fmt;

use crate::engine::ActiveTask;
use crate::range::Range;

/// A piece of work that may overlap others and move between threads. Dropping it ends it.
///
/// Its length is wall time. The time spent inside [`enter`](Self::enter) is its busy time.
///
/// ```
/// let request = rangemark::task("request");
/// std::thread::spawn(move || {
///     let _working = request.enter();
/// })
/// .join()
/// .unwrap();
/// ```
#[must_use = "the task ends when it is dropped"]
pub struct Task(pub(crate) Option<ActiveTask>);

impl Task {
    /// Begins a range on this thread that has the task's name and belongs to it.
    ///
    /// A task may be entered any number of times, by several threads at once.
    ///
    /// ```
    /// let upload = rangemark::task("upload");
    /// for _chunk in 0..4 {
    ///     let _working = upload.enter();
    /// }
    /// ```
    #[inline]
    pub fn enter(&self) -> Range {
        match &self.0 {
            Some(task) => Range::new(task.enter()),
            None => Range::none(),
        }
    }
}

impl Drop for Task {
    #[inline]
    fn drop(&mut self) {
        if let Some(task) = self.0.take() {
            task.end();
        }
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("collected", &self.0.is_some()).finish()
    }
}
