//! Doing things once, in a process that may fork, take signals and call back into the recorder.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

pub use super::gate::Gate;
use super::sys;

impl Gate {
    /// An idle gate.
    #[expect(clippy::new_without_default, reason = "gates are made in constants")]
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    /// [`pass_as`](Self::pass_as) the calling thread, with signals held back meanwhile.
    pub fn pass(&self, start: impl FnOnce() -> bool) -> bool {
        self.is_open() || {
            let _shield = sys::BlockedSignals::new();
            self.pass_as(sys::process_id(), sys::thread_id(), sys::nap, start)
        }
    }

    /// [`pass`](Self::pass) for start-up that runs foreign code, which may need a lock that a waiting
    /// thread holds. It leaves signals alone, and gives `None` once it has waited for `patience`.
    pub fn pass_within(&self, patience: Duration, start: impl FnOnce() -> bool) -> Option<bool> {
        let (mut since, mut gave_up) = (None, false);
        let wait = || {
            gave_up = since.get_or_insert_with(Instant::now).elapsed() >= patience;
            (!gave_up).then(sys::nap).is_some()
        };
        let passed = self.pass_while(sys::process_id(), sys::thread_id(), wait, start);
        (!gave_up).then_some(passed)
    }
}

/// A value that is written once, in place, behind a [`Gate`].
pub struct Once<T> {
    gate: Gate,
    value: UnsafeCell<T>,
}

// SAFETY: the gate lets one thread write, and only before any may read.
unsafe impl<T: Send + Sync> Sync for Once<T> {}

impl<T> Once<T> {
    pub const fn new(blank: T) -> Self {
        Self { gate: Gate::new(), value: UnsafeCell::new(blank) }
    }

    pub fn get(&self) -> Option<&T> {
        // SAFETY: nothing writes once the gate is open.
        self.gate.is_open().then(|| unsafe { &*self.value.get() })
    }

    pub fn get_or_fill(&self, fill: impl FnOnce(&mut T)) -> Option<&T> {
        self.gate.pass(|| {
            // SAFETY: the gate is shut, and this thread is the one that may open it.
            fill(unsafe { &mut *self.value.get() });
            true
        });
        self.get()
    }
}
