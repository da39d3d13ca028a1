//! What the contenders share. A tracer is set up once per process, so each measurement is a process.

pub mod cases;
mod tracy_viewer;

use std::hint::black_box;
use std::sync::Barrier;
use std::time::{Duration, Instant};

const WARM_UP: u64 = 20_000;

/// A contender's arguments: `CASE PAIRS THREADS`.
pub struct Job {
    pub case: String,
    pub pairs: u64,
    pub threads: usize,
}

/// Distinct names, made beforehand so that formatting is not timed. A NUL follows each.
pub struct Names(String);

impl Names {
    const STRIDE: usize = "GET /users/12345678\0".len();

    pub fn new(count: u64) -> Self {
        Self((0..count.max(WARM_UP)).map(|index| format!("GET /users/{index:08}\0")).collect())
    }

    pub fn get(&self, index: u64) -> &str {
        &self.0[index as usize * Self::STRIDE..][..Self::STRIDE - 1]
    }
}

fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is live.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Waits until the process's background threads have nothing left to do.
pub fn until_idle() {
    loop {
        let before = cpu_time();
        std::thread::sleep(Duration::from_millis(20));
        if cpu_time() - before < Duration::from_millis(1) {
            return;
        }
    }
}

impl Job {
    pub fn from_arguments() -> Self {
        let argument = |index| std::env::args().nth(index).expect("CASE PAIRS THREADS");
        Self {
            case: argument(1),
            pairs: argument(2).parse().expect("PAIRS"),
            threads: argument(3).parse().expect("THREADS"),
        }
    }

    pub fn time(&self, pair: impl Fn(u64) + Sync) {
        self.time_with_flush(pair, || {});
    }

    /// Runs `pair` on each thread. Prints nanoseconds: the slowest thread's wall time, and the CPU time
    /// of the whole process, with the kernel, background threads and `flush`.
    pub fn time_with_flush(&self, pair: impl Fn(u64) + Sync, flush: impl FnOnce()) {
        let (barrier, pairs) = (Barrier::new(self.threads), self.pairs);
        let work = || {
            (0..WARM_UP).for_each(&pair);
            barrier.wait();
            let started = (Instant::now(), cpu_time());
            (0..black_box(pairs)).for_each(&pair);
            (started.0.elapsed(), started.1)
        };
        let (wall, cpu_before) = std::thread::scope(|scope| {
            let others: Vec<_> = (1..self.threads).map(|_| scope.spawn(work)).collect();
            let own = work();
            others
                .into_iter()
                .map(|other| other.join().unwrap())
                .fold(own, |a, b| (a.0.max(b.0), a.1.min(b.1)))
        });
        flush();
        println!("{} {}", wall.as_nanos(), (cpu_time() - cpu_before).as_nanos());
    }
}
