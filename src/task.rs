//! Work that is not tied to one thread.

use std::fmt;

use crate::{Range, Traced, engine};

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
pub struct Task(pub(crate) Option<engine::Task>);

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
        self.0.as_ref().map_or_else(Range::none, |task| Range::new(task.enter()))
    }

    /// Makes the task last until `future` completes or is dropped, and enters it for each poll.
    ///
    /// This is [`traced`](crate::TraceFuture::traced) for a task with a domain or arguments.
    ///
    /// ```
    /// # async fn fetch() {}
    /// # async fn example() {
    /// rangemark::task!("fetch", attempt = 2).wrap(fetch()).await;
    /// # }
    /// # let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    /// # assert!(std::future::Future::poll(std::pin::pin!(example()), &mut context).is_ready());
    /// ```
    #[inline]
    pub fn wrap<F: Future>(self, future: F) -> Traced<F> {
        Traced::new(future, self)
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
