//! Encoding and writing beside the reading, so that even a trace of one thread uses several cores.
//!
//! ```text
//! producer ──(job, result sender)──► workers
//!     │                                 │ result
//!     └───────(result receiver)───────► ▼ calling thread
//! ```
//!
//! Each job has a channel of its own for its result. The calling thread waits on these in the order of
//! submission, so the output keeps that order. Both queues are bounded, which bounds the memory. When the
//! calling thread fails it drops its queue, so the next submission fails and the producer stops.

use std::{io, panic, thread};

use crossbeam_channel::{Receiver, Sender, bounded};

/// The reader cannot keep more busy, and each holds a job's memory.
const MAX_WORKERS: usize = 8;

/// Hands a job on. It waits while too many are under way.
pub type Submit<'a, J> = &'a (dyn Fn(J) -> io::Result<()> + Sync);

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Runs `work` on each job that `produce` submits. `collect` gets the results on the calling thread, in
/// the order of submission.
pub fn run<J: Send, R: Send, T: Send>(
    produce: impl FnOnce(Submit<'_, J>) -> io::Result<T> + Send,
    work: impl Fn(J) -> io::Result<R> + Sync,
    collect: impl FnMut(R) -> io::Result<()>,
) -> io::Result<T> {
    let workers = cores().min(MAX_WORKERS);
    let work = &work;
    // The channels are made inside the scope, so that an early return closes them before it joins the threads.
    thread::scope(|scope| {
        let (job_sender, jobs) = bounded::<(J, Sender<io::Result<R>>)>(workers);
        let (pending_sender, pending) = bounded(workers + 1);
        for jobs in vec![jobs; workers] {
            thread::Builder::new().spawn_scoped(scope, move || {
                for (job, result_sender) in jobs {
                    // This fails only after an error, when nobody wants the result.
                    let _ = result_sender.send(work(job));
                }
            })?;
        }
        let producer = thread::Builder::new().spawn_scoped(scope, move || {
            produce(&|job| {
                let (result_sender, result) = bounded(1);
                pending_sender.send(result).map_err(stopped)?;
                job_sender.send((job, result_sender)).map_err(stopped)
            })
        })?;
        let collected = collect_in_order(pending, collect);
        let produced = producer.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
        collected.and(produced)
    })
}

fn collect_in_order<R>(
    pending: Receiver<Receiver<io::Result<R>>>,
    mut collect: impl FnMut(R) -> io::Result<()>,
) -> io::Result<()> {
    for result in pending {
        collect(result.recv().map_err(stopped)??)?;
    }
    Ok(())
}

fn stopped<E>(_closed_channel: E) -> io::Error {
    io::Error::other("the export was stopped")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order() {
        let mut seen = Vec::new();
        let collect = |number| {
            seen.push(number);
            Ok(())
        };
        run(|submit| (0..500).try_for_each(submit), |number| Ok(number * 2), collect).unwrap();
        assert_eq!(seen, (0..1000).step_by(2).collect::<Vec<_>>());
    }

    #[test]
    fn a_failed_write_stops_an_endless_producer_and_is_the_error() {
        let full = |_: u64| Err(io::ErrorKind::StorageFull.into());
        let error = run(|submit| (0..).try_for_each(submit), Ok, full).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    }
}
