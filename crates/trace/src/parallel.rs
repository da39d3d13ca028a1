//! Sharing numbered jobs among the cores.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;

/// Each worker holds a few files open, and clusters often allow only 256.
const MAX_WORKERS: usize = 32;

static ONE_THREAD: AtomicBool = AtomicBool::new(false);

/// From now on, this process does all jobs on the thread that asks.
#[cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]
pub(crate) fn use_one_thread() {
    ONE_THREAD.store(true, Ordering::Relaxed);
}

/// Runs `job` for each number below `jobs`, in order of starting. Each worker has a state from `new`.
pub(crate) fn share<S: Send>(
    jobs: usize,
    new: impl Fn() -> S + Sync,
    job: impl Fn(&mut S, usize) + Sync,
) -> Vec<S> {
    let next = AtomicUsize::new(0);
    let states = Mutex::new(Vec::new());
    on_workers(jobs, &|| {
        let mut state = new();
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&index| index < jobs)
            .for_each(|index| job(&mut state, index));
        states.lock().unwrap_or_else(PoisonError::into_inner).push(state);
    });
    states.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Not generic, so that the spawning of threads is compiled once.
fn on_workers(jobs: usize, work: &(dyn Fn() + Sync)) {
    if jobs <= 1 || ONE_THREAD.load(Ordering::Relaxed) {
        return work();
    }
    let workers = thread::available_parallelism().map_or(1, usize::from).min(jobs).min(MAX_WORKERS);
    thread::scope(|scope| {
        // A process at its thread limit still gets its answer.
        let others: Vec<_> =
            (1..workers).map_while(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        work();
        for other in others {
            other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
}
