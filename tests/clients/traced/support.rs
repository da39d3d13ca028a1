//! What the generated functions of tests/system/traced_shapes.py are written with. Every drop is printed.

#![allow(dead_code, clippy::all, clippy::pedantic)]

use std::fmt::Debug;
use std::future::Future;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

#[derive(Debug)]
pub struct Noisy(pub &'static str);

impl Noisy {
    pub fn get(&self) -> usize {
        self.0.len()
    }

    pub fn lend(&self) -> Loan<'_> {
        Loan(self)
    }
}

impl Drop for Noisy {
    fn drop(&mut self) {
        print!(" {}", self.0);
    }
}

/// A temporary that borrows until it is dropped, like a lock's guard.
pub struct Loan<'a>(&'a Noisy);

impl Loan<'_> {
    pub fn get(&self) -> usize {
        self.0.get()
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        print!(" loan-of-{}", self.0 .0);
    }
}

pub struct Wrapper<T>(pub T);

pub struct Pair {
    pub left: Noisy,
    pub right: Noisy,
}

/// A pattern can copy its field, and leave all of it behind.
pub struct Ticket(pub usize);

impl Drop for Ticket {
    fn drop(&mut self) {
        print!(" ticket");
    }
}

pub struct Unit;

impl Drop for Unit {
    fn drop(&mut self) {
        print!(" unit");
    }
}

static PATH: AtomicU8 = AtomicU8::new(0);

/// Whether this call takes the branches that move a value or leave early.
pub fn detour() -> bool {
    PATH.load(Relaxed) == 1
}

pub fn may_panic() {
    assert!(PATH.load(Relaxed) != 2);
}

pub fn may_fail() -> Result<(), std::fmt::Error> {
    if detour() {
        Err(std::fmt::Error)
    } else {
        Ok(())
    }
}

pub async fn pause() {
    let mut paused = false;
    std::future::poll_fn(
        |_| if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending },
    )
    .await;
}

pub fn show(value: impl Debug) {
    print!(" ={value:?}");
}

/// Polls at most `polls` times, then drops the future.
pub fn drive<F: Future>(future: F, polls: u8, finish: impl FnOnce(F::Output)) {
    let mut future = std::pin::pin!(future);
    for _ in 0..polls {
        print!(" poll");
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return finish(output);
        }
    }
    print!(" cancel");
}

/// `Probe(&value).is_send()` finds the inherent method if the value is `Send`, or else the trait's.
pub struct Probe<'a, T>(pub &'a T);

impl<T: Send> Probe<'_, T> {
    pub fn is_send(&self) -> bool {
        true
    }
}

pub trait NotSend {
    fn is_send(&self) -> bool {
        false
    }
}

impl<T> NotSend for Probe<'_, T> {}

/// Prints one line for each shape: its calls on every path, with every number of polls.
pub fn run(shapes: &[fn(u8)]) {
    std::panic::set_hook(Box::new(|_| {}));
    for call in shapes {
        for path in 0..3 {
            PATH.store(path, Relaxed);
            for polls in [0, 1, 2, u8::MAX] {
                let panicked = catch_unwind(AssertUnwindSafe(|| call(polls))).is_err();
                print!("{}", if panicked { " panic;" } else { ";" });
            }
        }
        println!();
    }
}
