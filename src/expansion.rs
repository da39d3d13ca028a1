//! What the expansion of `#[traced]` calls in async code. The macro crate explains each expansion.

#![allow(missing_docs, reason = "public only for the macro")]

use std::marker::PhantomData;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll};

use crate::engine::Flag;
use crate::future::Traced;
use crate::range::Range;
use crate::task::Task;

#[inline]
pub fn in_task<F: Future>(task: Task, future: F) -> Traced<F> {
    Traced::new(task, future)
}

/// Calls a function's body, which begins a task and returns a future.
#[inline]
pub fn call_in_task<F: Future>(body: impl FnOnce(&mut Task) -> F) -> Traced<F> {
    let mut task = Task(None);
    let future = body(&mut task);
    Traced::new(task, future)
}

/// Carries a function's return type into an `async` block, for type inference. It holds nothing.
pub struct ReturnTypeHint<T>(PhantomData<fn(T) -> T>);

impl<T> ReturnTypeHint<T> {
    #[inline(always)]
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn none(&self) -> Option<T> {
        None
    }
}

/// The operand of a `*` that may be no pointer. Its own `follow` is chosen before that of [`NoPointer`].
pub struct MaybePointer<'a, T: ?Sized>(pub &'a T);

impl<'a, T: Deref + ?Sized> MaybePointer<'a, T> {
    #[inline(always)]
    pub fn follow(self) -> &'a T::Target {
        self.0
    }
}

/// The `follow` that does nothing, for an operand that is not `Deref`.
pub trait NoPointer<'a, T: ?Sized> {
    fn follow(self) -> &'a T;
}

impl<'a, T: ?Sized> NoPointer<'a, T> for MaybePointer<'a, T> {
    #[inline(always)]
    fn follow(self) -> &'a T {
        self.0
    }
}

/// Where a future puts the task that it begins during its first poll. The task ends with the slot.
///
/// A task's arguments can be evaluated only inside the future, and its polls can be seen only from outside. So the
/// future begins the task and opens the range of the first poll, and its wrapper, `InSlot`, ends that range and
/// does the later polls.
pub struct TaskSlot(OnceLock<BegunTask>);

struct BegunTask {
    task: Task,
    /// The open range of the first poll. A [`Range`] here would make the future not `Send`.
    first_poll: Flag,
}

impl TaskSlot {
    #[inline]
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self(OnceLock::new())
    }

    /// Called once, by the future that was given to [`wrap`](Self::wrap).
    #[inline]
    pub fn begin(&self, task: Task) {
        if let Some(active) = &task.0 {
            let first_poll = active.enter();
            self.0.get_or_init(|| BegunTask { task, first_poll });
        }
    }

    #[inline]
    pub fn wrap<F: Future>(&self, future: F) -> InSlot<'_, F> {
        InSlot { future, slot: self }
    }
}

/// A future with a range for each poll, once its task is in the slot.
pub struct InSlot<'a, F> {
    future: F,
    slot: &'a TaskSlot,
}

impl<F: Future> Future for InSlot<'_, F> {
    type Output = F::Output;

    #[inline]
    #[allow(unsafe_code)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let slot = self.slot;
        // SAFETY: `future` is never moved: it is private, and this type has neither `Drop` nor an
        // `Unpin` of its own.
        let future = unsafe { self.map_unchecked_mut(|this| &mut this.future) };
        if let Some(begun) = slot.0.get() {
            let _polling = begun.task.enter();
            future.poll(context)
        } else {
            let _polling = EndFirstPoll { slot };
            future.poll(context)
        }
    }
}

/// Ends the range that [`TaskSlot::begin`] opened, also during a panic.
struct EndFirstPoll<'a> {
    slot: &'a TaskSlot,
}

impl Drop for EndFirstPoll<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(begun) = self.slot.0.get() {
            drop(Range::new(begun.first_poll));
        }
    }
}
