//! Futures as tasks.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::Task;

/// Adds [`traced`](Self::traced) to every future.
///
/// ```
/// use rangemark::TraceFuture;
///
/// let future = async { 7 }.traced("answer");
/// ```
pub trait TraceFuture: Future + Sized {
    /// Begins a [`Task`] that lasts until the future completes or is dropped, with a range for each poll.
    ///
    /// ```
    /// use rangemark::TraceFuture;
    /// use std::task::{Context, Poll, Waker};
    ///
    /// let future = std::pin::pin!(async { 7 }.traced("answer"));
    /// assert_eq!(future.poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(7));
    /// ```
    #[inline]
    fn traced(self, name: &str) -> Traced<Self> {
        crate::task(name).wrap(self)
    }
}

impl<F: Future> TraceFuture for F {}

/// A future with its [`Task`], from [`TraceFuture::traced`] or [`Task::wrap`].
///
/// ```
/// use rangemark::{TraceFuture, Traced};
///
/// let future: Traced<std::future::Ready<u8>> = std::future::ready(7).traced("answer");
/// ```
#[derive(Debug)]
#[must_use = "futures do nothing unless they are awaited or polled"]
pub struct Traced<F> {
    // First, so that on cancellation the tasks inside it end before this one.
    future: F,
    task: Task,
}

impl<F> Traced<F> {
    #[inline]
    pub(crate) fn new(future: F, task: Task) -> Self {
        Self { future, task }
    }
}

impl<F: Future> Future for Traced<F> {
    type Output = F::Output;

    #[inline]
    #[allow(unsafe_code)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: `future` is never moved: it is private, and this type has neither `Drop` nor an
        // `Unpin` of its own.
        let this = unsafe { self.get_unchecked_mut() };
        // SAFETY: `self` was pinned, and its field stays where it is until it is dropped.
        let future = unsafe { Pin::new_unchecked(&mut this.future) };
        let poll = {
            let _polling = this.task.enter();
            future.poll(context)
        };
        if poll.is_ready() {
            // A finished future may be kept for long, as in `select!` or `join!`.
            this.task = Task(None);
        }
        poll
    }
}
