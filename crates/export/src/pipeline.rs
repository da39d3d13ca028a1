//! Encoding and writing beside the reading, so that even a trace of one thread uses several cores.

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
    mut collect: impl FnMut(R) -> io::Result<()>,
) -> io::Result<T> {
    let workers = cores().min(MAX_WORKERS);
    let (jobs, waiting) = bounded::<(J, Sender<io::Result<R>>)>(workers);
    let (promises, promised) = bounded::<Receiver<io::Result<R>>>(workers + 1);
    let stopped = || io::Error::other("the export was stopped");
    thread::scope(|scope| {
        let (work, jobs) = (&work, jobs);
        for waiting in vec![waiting; workers] {
            let serve = move || waiting.iter().for_each(|(job, result)| drop(result.send(work(job))));
            thread::Builder::new().spawn_scoped(scope, serve)?;
        }
        let producer = thread::Builder::new().spawn_scoped(scope, move || {
            produce(&|job| {
                let (result, promise) = bounded(1);
                promises.send(promise).map_err(|_| stopped())?;
                jobs.send((job, result)).map_err(|_| stopped())
            })
        })?;
        let collected =
            promised.into_iter().try_for_each(|promise| collect(promise.recv().map_err(|_| stopped())??));
        let produced = producer.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
        collected.and(produced)
    })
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
