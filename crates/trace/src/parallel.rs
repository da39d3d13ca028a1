//! Sharing numbered jobs among the cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

/// Each worker holds a few files open, and clusters often allow only 256.
const MAX_WORKERS: usize = 32;

/// The numbers below `count`, each of which one worker gets.
pub(crate) struct Jobs {
    count: usize,
    next: AtomicUsize,
}

impl Jobs {
    pub fn new(count: usize) -> Self {
        Self { count, next: AtomicUsize::new(0) }
    }

    pub fn take(&self) -> Option<usize> {
        let job = self.next.fetch_add(1, Ordering::Relaxed);
        if job < self.count { Some(job) } else { None }
    }
}

/// Calls a worker, which takes jobs until none is left, on one thread or on several.
pub(crate) type RunWorkers = fn(&Jobs, &(dyn Fn() + Sync));

#[cfg(feature = "at-exit")]
pub(crate) fn on_this_thread(_: &Jobs, worker: &(dyn Fn() + Sync)) {
    worker();
}

/// `inline` leaves it to be compiled where it is used, which a traced program does not.
#[inline]
pub(crate) fn on_all_cores(jobs: &Jobs, worker: &(dyn Fn() + Sync)) {
    if jobs.count <= 1 {
        return worker();
    }
    let workers = thread::available_parallelism().map_or(1, usize::from).min(jobs.count).min(MAX_WORKERS);
    thread::scope(|scope| {
        // A process at its thread limit still gets its answer.
        let others: Vec<_> =
            (1..workers).map_while(|_| thread::Builder::new().spawn_scoped(scope, worker).ok()).collect();
        worker();
        for other in others {
            other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
}

/// A worker's panic reaches the caller anyway, so a poisoned lock needs no handling of its own.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
