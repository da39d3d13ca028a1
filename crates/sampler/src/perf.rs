//! The kernel's samples of running threads, and its news of mappings, forks and `exec`.
//!
//! The launcher opens a disabled event for itself on each CPU. Every descendant inherits those, and they start at its
//! `exec`. So the program is sampled from its first instruction, and nothing must be done for a new thread or process.

use std::{fs, io};

use perf_event::data::{Record, SampleRegsAbi};
use perf_event::events::Software;
use perf_event::{Builder, Clock, ReadFormat, SampleFlag, Sampler};
use rangemark_format::u64_at;

use crate::binary::MapsLine;
use crate::cpu::{self, Registers};

/// The top of a stack that the kernel copies. Frames beyond it are not known.
const STACK_BYTES: usize = 32 << 10;
/// All rings together take this much at the default rate, within the limits for one.
const ALL_RINGS_BYTES: usize = 16 << 20;
const MAX_RING_BYTES: usize = 8 << 20;
const MIN_RING_BYTES: usize = 4 * STACK_BYTES;
/// A ring holds at most this long a time, for when the launcher is kept from its core.
const RING_NS: u64 = 250_000_000;

// From `linux/perf_event.h`.
const MISC_CPUMODE_MASK: u16 = 7;
const MISC_KERNEL: u16 = 1;
const MISC_COMM_EXEC: u16 = 1 << 13;

pub struct PerfEvent {
    pub ns: u64,
    pub pid: u32,
    pub tid: u32,
    pub news: PerfNews,
}

pub enum PerfNews {
    /// The program counter, the registers and the stack are those in user mode. A thread that is exiting has none.
    Sample {
        is_in_kernel: bool,
        user: Option<(u64, Registers)>,
        stack: Vec<u8>,
    },
    Mapped {
        start: u64,
        length: u64,
        offset: u64,
        path: Vec<u8>,
    },
    Forked {
        parent_pid: u32,
    },
    /// The thread has a new name, perhaps because the process has become another program.
    Named {
        name: String,
        is_exec: bool,
    },
}

impl PerfNews {
    pub fn mapping(&self) -> Option<MapsLine<'_>> {
        let Self::Mapped { start, length, offset, path } = self else { return None };
        Some(MapsLine { addresses: *start..start.checked_add(*length)?, offset: *offset, path })
    }
}

pub struct PerfRings {
    rings: Vec<Sampler>,
    pub has_kernel: bool,
    /// The records that the rings have said they had no room for.
    lost: u64,
}

impl PerfRings {
    /// The error gives the cause and the cure.
    pub fn open(period_ns: u64) -> Result<Self, String> {
        let cpus = online_cpus().map_err(|error| format!("the list of CPUs cannot be read: {error}"))?;
        let mut builder = builder(period_ns);
        // Sampling in the kernel takes privilege, and asking for the count of lost records takes Linux 6.0.
        let mut refusal = Ok(false);
        for (has_kernel, format) in [true, false]
            .into_iter()
            .flat_map(|has_kernel| [(has_kernel, ReadFormat::LOST), (has_kernel, ReadFormat::empty())])
        {
            refusal = builder
                .exclude_kernel(!has_kernel)
                .read_format(format)
                .one_cpu(cpus[0])
                .build()
                .map(|_| has_kernel);
            if refusal.is_ok() {
                break;
            }
        }
        let has_kernel = refusal.map_err(|error| explain(&error))?;

        let wanted = (RING_NS / period_ns + 4) as usize * STACK_BYTES;
        let share = (ALL_RINGS_BYTES / cpus.len()).max(16 * STACK_BYTES);
        let mut size = wanted.min(share).min(MAX_RING_BYTES).next_power_of_two();
        loop {
            let open = |&cpu: &usize| builder.one_cpu(cpu).build()?.sampled(size);
            match cpus.iter().map(open).collect() {
                Ok(rings) => return Ok(Self { rings, has_kernel, lost: 0 }),
                Err(_) if size > MIN_RING_BYTES => size /= 2,
                Err(error) => {
                    return Err(format!(
                        "no buffers for perf events: {error}; raise `ulimit -l` and `ulimit -n`"
                    ));
                }
            }
        }
    }

    /// What has come since the last call, in time order.
    pub fn drain(&mut self) -> Vec<PerfEvent> {
        let mut events = Vec::new();
        for ring in &mut self.rings {
            while let Some(record) = ring.next_record() {
                match record.parse_record() {
                    Ok(Record::Lost(lost)) => self.lost += lost.lost,
                    Ok(parsed) => events.extend(event(parsed, &record)),
                    Err(_) => self.lost += 1,
                }
            }
        }
        events.sort_by_key(|event| event.ns);
        events
    }

    /// How many records have been lost so far.
    pub fn lost(&self) -> u64 {
        self.lost
    }

    /// The same with the last of them, which a ring tells of only before its next record.
    pub fn lost_in_the_end(&mut self) -> u64 {
        let counted = self.rings.iter_mut().filter_map(|ring| ring.read_full().ok()?.lost());
        self.lost.max(counted.sum())
    }
}

/// Whether running code can be sampled in the kernel too, or else why it cannot be sampled at all.
pub fn check_perf_events() -> Result<bool, String> {
    PerfRings::open(RING_NS).map(|rings| rings.has_kernel)
}

fn builder(period_ns: u64) -> Builder<'static> {
    let mut builder = Builder::new(Software::CPU_CLOCK);
    builder.sample_period(period_ns).clockid(Clock::BOOTTIME).inherit(true).enable_on_exec(true);
    builder.sample(SampleFlag::TID | SampleFlag::TIME | SampleFlag::REGS_USER | SampleFlag::STACK_USER);
    builder.sample_regs_user(cpu::PERF_REGISTERS).sample_stack_user(STACK_BYTES as u32);
    builder.mmap(true).mmap2(true).comm(true).comm_exec(true).task(true).sample_id_all(true);
    builder
}

fn event(parsed: Record<'_>, raw: &perf_event::Record<'_>) -> Option<PerfEvent> {
    let (pid, tid, news) = match parsed {
        Record::Sample(sample) => {
            let registers = sample.regs_user().filter(|registers| registers.abi == SampleRegsAbi::ABI_64);
            let news = PerfNews::Sample {
                is_in_kernel: raw.misc() & MISC_CPUMODE_MASK == MISC_KERNEL,
                user: registers.and_then(|registers| cpu::of_perf(&registers.regs)),
                stack: sample.stack_user().unwrap_or_default().into(),
            };
            return Some(PerfEvent { ns: sample.time()?, pid: sample.pid()?, tid: sample.tid()?, news });
        }
        Record::Mmap2(map) => {
            let news = PerfNews::Mapped {
                start: map.addr,
                length: map.len,
                offset: map.pgoff,
                path: map.filename.into(),
            };
            (map.pid, map.tid, news)
        }
        Record::Fork(fork) => (fork.pid, fork.tid, PerfNews::Forked { parent_pid: fork.ppid }),
        Record::Comm(comm) => {
            let name = String::from_utf8_lossy(&comm.comm).into();
            (comm.pid, comm.tid, PerfNews::Named { name, is_exec: raw.misc() & MISC_COMM_EXEC != 0 })
        }
        _ => return None,
    };
    // Every other record ends with its time.
    let bytes = raw.to_contiguous();
    Some(PerfEvent { ns: u64_at(&bytes, bytes.len().checked_sub(8)?)?, pid, tid, news })
}

fn online_cpus() -> io::Result<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in fs::read_to_string("/sys/devices/system/cpu/online")?.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(
            first.parse().map_err(io::Error::other)?..=last.parse::<usize>().map_err(io::Error::other)?,
        );
    }
    Ok(cpus)
}

/// Why even the least was refused.
fn explain(error: &io::Error) -> String {
    let paranoid = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    let is_filtered =
        fs::read_to_string("/proc/self/status").is_ok_and(|status| status.contains("Seccomp:\t2"));
    match (error.raw_os_error(), paranoid.trim().parse::<i32>()) {
        (Some(libc::EACCES), Ok(level @ 3..)) => format!(
            "kernel.perf_event_paranoid is {level}, which refuses perf events; `sudo sysctl \
             kernel.perf_event_paranoid=2` allows them"
        ),
        (Some(libc::EPERM | libc::EACCES | libc::ENOSYS), Ok(_)) if is_filtered => {
            "a seccomp filter refuses perf_event_open, as containers do by default; start the container with \
             `--cap-add PERFMON` or `--security-opt seccomp=unconfined`"
                .into()
        }
        (_, Ok(_)) => format!(
            "perf_event_open: {error}; it needs kernel.perf_event_paranoid=2 or less, and no security policy against it"
        ),
        (_, Err(_)) => {
            "this kernel or sandbox has no perf events; they need a Linux built with CONFIG_PERF_EVENTS"
                .into()
        }
    }
}
