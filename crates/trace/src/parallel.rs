//! Sharing numbered jobs among the cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Each worker holds a few files open, and clusters often allow only 256.
const MOST_WORKERS: usize = 32;

/// Runs `job` for each number below `jobs`, in order of starting. Each worker has a state from `new`.
pub(crate) fn share<S: Send>(
    jobs: usize,
    new: impl Fn() -> S + Sync,
    job: impl Fn(&mut S, usize) + Sync,
) -> Vec<S> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut state = new();
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|&index| index < jobs)
            .for_each(|index| job(&mut state, index));
        state
    };
    let workers = if jobs > 1 {
        thread::available_parallelism().map_or(1, usize::from).min(jobs).min(MOST_WORKERS)
    } else {
        1
    };
    thread::scope(|scope| {
        // A process at its thread limit still gets its answer.
        let others: Vec<_> =
            (1..workers).map_while(|_| thread::Builder::new().spawn_scoped(scope, work).ok()).collect();
        let mut states = vec![work()];
        states.extend(
            others
                .into_iter()
                .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        );
        states
    })
}
