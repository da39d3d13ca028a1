//! When the sampler wakes, and when it looks at the threads.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::Duration;

use rangemark_format::samples::Sample;
use rangemark_recorder::boot_ns;
use rustix::time::{ClockId, clock_gettime};

use crate::family::Family;
use crate::thread::LookWeight;

const MIN_SLEEP_NS: u64 = 1_000_000;
/// The most that is lost if the launcher is killed.
pub const FLUSH_NS: u64 = 200_000_000;
/// A sleep that overruns by this much means that the launcher was stopped.
const STALL_NS: u64 = 250_000_000;
/// The CPU time that looking at threads may take at once, beyond its share.
const BURST_NS: i64 = 50_000_000;

/// Threads are looked at once a period, unless there are so many that it would take more than a set share
/// of the CPU: then looks are fewer, and each stands for more samples.
pub struct LookSchedule {
    period_ns: u64,
    /// The periods up to here have been looked at, or are in `weight`.
    counted_ns: u64,
    weight: LookWeight,
    /// Of one core: 1 for each that the launcher may use, and from 2 to 25.
    share_percent: u64,
    allowance_ns: i64,
    /// It ends with the newest pid, so it changes when any thread starts.
    load_average: Option<File>,
    newest_pid: Vec<u8>,
    next_scan_ns: u64,
}

impl LookSchedule {
    pub fn new(period_ns: u64) -> Self {
        Self {
            period_ns,
            counted_ns: boot_ns(),
            weight: LookWeight { periods: 0, missed: 0 },
            share_percent: thread::available_parallelism().map_or(1, usize::from).clamp(2, 25) as u64,
            allowance_ns: BURST_NS,
            load_average: File::open("/proc/loadavg").ok(),
            newest_pid: Vec::new(),
            next_scan_ns: 0,
        }
    }

    /// Until the next period starts, or the files are due.
    pub fn sleep(&self) -> Duration {
        let ns = (self.counted_ns + self.period_ns.max(MIN_SLEEP_NS)).saturating_sub(boot_ns());
        Duration::from_nanos(ns.min(FLUSH_NS))
    }

    /// `must_scan` says that nothing else tells of new threads.
    pub fn look_if_due(&mut self, family: &mut Family, must_scan: bool) {
        let periods = (boot_ns() - self.counted_ns) / self.period_ns;
        let passed_ns = periods * self.period_ns;
        self.counted_ns += passed_ns;
        self.allowance_ns = (self.allowance_ns + (passed_ns * self.share_percent / 100) as i64).min(BURST_NS);
        let missed = if passed_ns > self.period_ns + STALL_NS { periods - 1 } else { 0 };
        let add = |sum: u32, more: u64| (u64::from(sum) + more).min(u64::from(Sample::MAX_COUNT) / 4) as u32;
        self.weight = LookWeight {
            periods: add(self.weight.periods, periods - missed),
            missed: add(self.weight.missed, missed),
        };
        if periods == 0 || self.allowance_ns < 0 {
            return;
        }
        let before_ns = cpu_ns();
        if must_scan && self.may_have_new_threads() {
            family.scan();
        }
        family.look(std::mem::replace(&mut self.weight, LookWeight { periods: 0, missed: 0 }));
        self.allowance_ns -= cpu_ns() - before_ns;
    }

    fn may_have_new_threads(&mut self) -> bool {
        let mut line = [0; 128];
        let length = self.load_average.as_ref().and_then(|file| file.read_at(&mut line, 0).ok()).unwrap_or(0);
        let newest_pid = line[..length].rsplit(|&byte| byte == b' ').next().unwrap_or_default();
        // Some containers make that file up.
        if newest_pid == self.newest_pid && self.counted_ns < self.next_scan_ns {
            return false;
        }
        self.newest_pid = newest_pid.into();
        self.next_scan_ns = self.counted_ns + FLUSH_NS;
        true
    }
}

fn cpu_ns() -> i64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}
