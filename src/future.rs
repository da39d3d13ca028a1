//! Futures as tasks, and under links.

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::domain::APP;
use crate::link::{Link, link};
use crate::task::Task;

/// Adds [`traced`](Self::traced) and [`linked`](Self::linked) to every future.
pub trait TraceFuture: Future + Sized {
    /// Begins a [`Task`] that lasts until the future completes or is dropped, with a range for each poll.
    /// Its cause is what [`link`] would give now, wherever it is spawned.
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
        Traced::new(APP.linked_task(name), self)
    }

    /// Takes a [`link`] now, and enters it for each poll. It adds no task of its own.
    ///
    /// ```
    /// use rangemark::TraceFuture;
    /// # fn spawn(_: impl Future + Send + 'static) {}
    ///
    /// rangemark::scope!("request");
    /// spawn(async { rangemark::scope!("audit"); }.linked());
    /// ```
    #[inline]
    fn linked(self) -> Linked<Self> {
        link().wrap(self)
    }
}

impl<F: Future> TraceFuture for F {}

/// A future with its [`Task`], from [`TraceFuture::traced`] or [`Task::wrap`].
#[derive(Debug)]
#[must_use = "futures do nothing unless they are awaited or polled"]
pub struct Traced<F> {
    // First, so that on cancellation the tasks inside it end before this one.
    future: F,
    task: Task,
}

impl<F> Traced<F> {
    #[inline]
    pub(crate) fn new(task: Task, future: F) -> Self {
        Self { future, task }
    }
}

impl Task {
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
        if let Some(task) = &self.0 {
            task.set_cause(None);
        }
        Traced::new(self, future)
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

/// A future with its [`Link`], from [`TraceFuture::linked`] or [`Link::wrap`].
#[derive(Debug)]
#[must_use = "futures do nothing unless they are awaited or polled"]
pub struct Linked<F> {
    future: F,
    link: Link,
}

impl Link {
    /// Enters the link for each poll of `future`. The guard of [`enter`](Self::enter) cannot be held across an `.await`.
    ///
    /// ```
    /// # async fn query() {}
    /// # async fn example(link: rangemark::Link) {
    /// link.wrap(query()).await;
    /// # }
    /// # let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    /// # assert!(std::future::Future::poll(std::pin::pin!(example(rangemark::link())), &mut context).is_ready());
    /// ```
    #[inline]
    pub fn wrap<F: Future>(self, future: F) -> Linked<F> {
        Linked { future, link: self }
    }
}

impl<F: Future> Future for Linked<F> {
    type Output = F::Output;

    #[inline]
    #[allow(unsafe_code)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let _entered = self.link.enter();
        // SAFETY: `future` is never moved: it is private, and this type has neither `Drop` nor an
        // `Unpin` of its own.
        unsafe { self.map_unchecked_mut(|this| &mut this.future) }.poll(context)
    }
}
