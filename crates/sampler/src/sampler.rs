//! The sampler's life, and the thread that wakes once a period.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rangemark_format::samples::{About, Sample, symbols_path};
use rangemark_recorder::{BlockedSignals, boot_key, boot_ns, boot_time_ns, log};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

use crate::binary::{Binaries, Vdso};
use crate::chunk_file::ChunkFile;
use crate::cpu;
use crate::family::{Family, LookWeight};
use crate::namer::Namer;
use crate::perf::PerfRings;
use crate::writer::{SampleWriter, SizeLimit, samples_path};

/// It is prime, so that samples do not keep step with a program's own timers.
pub const DEFAULT_HZ: u32 = 199;
/// Above this, the kernel may throttle the samples.
pub const MAX_HZ: u32 = 10_000;

const MIN_SLEEP_NS: u64 = 1_000_000;
/// The most that is lost if the launcher is killed.
const FLUSH_NS: u64 = 200_000_000;
/// A sleep that overruns by this much means that the launcher was stopped.
const STALL_NS: u64 = 250_000_000;
/// The CPU time that looking at threads may take at once, beyond its share.
const BURST_NS: i64 = 50_000_000;

pub struct SamplerOptions {
    /// Samples of each thread in a second, from 1 to [`MAX_HZ`].
    pub hz: u32,
    /// The start of the files' paths.
    pub stem: PathBuf,
    pub limit: SizeLimit,
    pub host: String,
    pub rank: Option<u32>,
}

/// A sampler for the next program that this thread starts.
pub struct PreparedSampler {
    options: SamplerOptions,
    period_ns: u64,
    rings: Result<PerfRings, String>,
    namer: Namer,
    vdso: Vdso,
}

/// A sampler at work.
pub struct RunningSampler {
    /// Dropping it ends the thread.
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl PreparedSampler {
    /// This process must have only one thread. If perf events are refused, it says so and does without.
    pub fn new(options: SamplerOptions) -> io::Result<Self> {
        if !cpu::IS_SUPPORTED {
            return Err(io::Error::other("stacks can be walked only on x86-64 and 64-bit Arm"));
        }
        if fs::read_link("/proc/self").ok() != Some(std::process::id().to_string().into()) {
            return Err(io::Error::other("/proc is not mounted for this pid namespace"));
        }
        let vdso = Vdso::copy()?;
        let namer = Namer::start(&symbols_path(&samples_path(&options.stem, 1)))?;
        let period_ns = 1_000_000_000 / u64::from(options.hz);
        let rings = PerfRings::open(period_ns).map_err(|why| format!("running code is not sampled: {why}"));
        if let Err(refusal) = &rings {
            log::warn(format_args!("{refusal}"));
        }
        Ok(Self { options, period_ns, rings, namer, vdso })
    }

    /// Samples the program `pid`, which has just been started, and its descendants.
    pub fn start(self, pid: u32) -> io::Result<RunningSampler> {
        // Each thread takes two descriptors. The program has its own limit by now.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
        let (stop, stopped) = mpsc::channel();
        // The thread inherits this. It leaves all signals to the launcher, and a write past a limit only fails.
        let _signals = BlockedSignals::new();
        let thread = thread::Builder::new().name("sampler".into()).spawn(move || self.run(pid, &stopped))?;
        Ok(RunningSampler { stop, thread })
    }

    fn run(self, pid: u32, stopped: &Receiver<()>) {
        let Self { options: SamplerOptions { stem, limit, host, rank, .. }, period_ns, rings, namer, vdso } =
            self;
        let path = samples_path(&stem, 1);
        let file = match ChunkFile::create(&path) {
            Ok(file) => file,
            Err(error) => {
                log::warn(format_args!("no samples: {}: {error}", path.display()));
                return namer.finish();
            }
        };
        let has_running_stacks = rings.is_ok();
        let has_kernel = rings.as_ref().is_ok_and(|rings| rings.has_kernel);
        let boot_moment_ns = boot_time_ns();
        let about =
            About { boot: boot_key(), boot_moment_ns, period_ns, rank, has_kernel, has_running_stacks, host };
        let mut writer = SampleWriter::new(stem, about, limit, file, namer);
        let mut rings = rings.map_err(|refusal| writer.keep_note(refusal)).ok();
        let mut family = Family::new(pid, writer, Binaries::new(vdso), has_running_stacks);
        let mut looks = LookSchedule::new(period_ns);
        let mut next_flush_ns = 0;
        let mut lost = 0;
        loop {
            let is_last = stopped.recv_timeout(looks.sleep()) != Err(RecvTimeoutError::Timeout);
            if let Some(rings) = &mut rings {
                for event in rings.drain() {
                    family.take(event);
                }
                let lost_now = if is_last { rings.lost_in_the_end() } else { rings.lost() };
                family.recording.writer.count_lost(lost_now - lost);
                lost = lost_now;
            }
            if is_last {
                break;
            }
            looks.look_if_due(&mut family, rings.is_none());
            family.recording.writer.namer.send();
            if boot_ns() >= next_flush_ns || family.recording.writer.is_file_full() {
                family.flush();
                next_flush_ns = boot_ns() + FLUSH_NS;
            }
        }
        drop(rings);
        family.finish();
    }
}

impl RunningSampler {
    /// Returns when all samples and names are in their files, and this process has one thread again.
    pub fn finish(self) {
        drop(self.stop);
        if self.thread.join().is_err() {
            log::warn(format_args!("sampling stopped early, on an internal error"));
        }
    }
}

/// When to look at the threads. That is once a period, unless there are so many that it would take more than a set share
/// of the CPU: then looks are fewer, and each stands for more samples.
struct LookSchedule {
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
    fn new(period_ns: u64) -> Self {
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
    fn sleep(&self) -> Duration {
        let ns = (self.counted_ns + self.period_ns.max(MIN_SLEEP_NS)).saturating_sub(boot_ns());
        Duration::from_nanos(ns.min(FLUSH_NS))
    }

    /// `must_scan` says that nothing else tells of new threads.
    fn look_if_due(&mut self, family: &mut Family, must_scan: bool) {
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
