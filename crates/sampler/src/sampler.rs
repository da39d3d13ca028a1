//! The sampler's life, and the thread that wakes once a period.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::{fs, io};

use rangemark_format::samples::{About, symbols_path};
use rangemark_recorder::{BlockedSignals, boot_key, boot_ns, boot_time_ns, log};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::binary::{Binaries, Vdso};
use crate::chunk_file::ChunkFile;
use crate::cpu;
use crate::family::Family;
use crate::namer::Namer;
use crate::perf::PerfRings;
use crate::process::Recording;
use crate::schedule::{FLUSH_NS, LookSchedule};
use crate::writer::{SampleWriter, SizeLimit, samples_path};

pub struct SamplerOptions {
    /// Samples of each thread in a second, from 1 to [`MAX_HZ`](rangemark_format::samples::MAX_HZ).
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
        let mut family = Family::new(pid, Recording::new(writer, Binaries::new(vdso), has_running_stacks));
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
