//! One sampled process: its code, its threads, and turning their stacks into samples.
//!
//! Its maps are read from `/proc` when a stack leads to an unknown address. With perf events that is seldom needed.

use std::path::PathBuf;
use std::{fs, io, mem};

use rangemark_format::samples::{EMPTY_STACK, SampledThread, ThreadActivity, UNKNOWN_CALLERS};
use rustc_hash::FxHashMap;

use crate::address_space::AddressSpace;
use crate::binary::{Binaries, MapsLine};
use crate::thread::{LookWeight, Thread, Wait};
use crate::unwind::{StackCopy, StackWalker, WalkEnd};
use crate::waiting::{Sighting, ThreadProbe};
use crate::writer::{SampleWriter, WrittenThread};

/// The maps of a process are read again after this long at first, and then ever more seldom.
const MIN_MAPS_PAUSE_NS: u64 = 5_000_000;
const MAX_MAPS_PAUSE_NS: u64 = 1_000_000_000;
/// A thread is out of reach for a moment as it execs or exits. After this many looks in a row, it is refused.
const REFUSED_LOOKS: u32 = 20;

/// What all processes share.
pub struct Recording {
    pub writer: SampleWriter,
    pub binaries: Binaries,
    walker: StackWalker,
    pub has_perf: bool,
    has_warned: bool,
    /// How many threads and processes have been given numbers.
    numbered: u32,
}

impl Recording {
    pub fn new(writer: SampleWriter, binaries: Binaries, has_perf: bool) -> Self {
        Self { writer, binaries, walker: StackWalker::new(), has_perf, has_warned: false, numbered: 0 }
    }

    fn warn_of_refusal(&mut self, thread: &SampledThread, error: &io::Error) {
        let SampledThread { pid, tid, program, .. } = thread;
        let has_ended = fs::read(format!("/proc/{pid}/task/{tid}/cmdline")).is_ok_and(|line| line.is_empty());
        if !has_ended && !mem::replace(&mut self.has_warned, true) {
            self.writer.warn(format!(
                "waiting threads of {program:?} are not sampled: /proc/{pid}/task/{tid}/syscall: {error}; that needs \
                 kernel.yama.ptrace_scope=1 or less, and a program that keeps its user and stays dumpable"
            ));
        }
    }
}

pub struct Process {
    number: u32,
    pid: u32,
    pub program: String,
    /// Where `/proc/PID/exe` has led.
    executable: Option<PathBuf>,
    pub space: AddressSpace,
    born_ns: u64,
    next_maps_ns: u64,
    pub threads: FxHashMap<u32, Thread>,
}

/// The kernel's name for a thread.
pub fn comm(pid: u32, tid: u32) -> Option<String> {
    let name = fs::read(format!("/proc/{pid}/task/{tid}/comm")).ok()?;
    Some(String::from_utf8_lossy(name.strip_suffix(b"\n")?).into())
}

impl Process {
    pub fn new(pid: u32, program: String, recording: &mut Recording) -> Self {
        recording.numbered += 1;
        Self {
            number: recording.numbered,
            pid,
            program,
            executable: None,
            space: AddressSpace::default(),
            born_ns: rangemark_recorder::boot_ns(),
            next_maps_ns: 0,
            threads: FxHashMap::default(),
        }
    }

    /// It has called `exec`.
    pub fn replace(&mut self, program: String, recording: &mut Recording) {
        for thread in self.threads.values_mut() {
            thread.write_wait(&mut recording.writer);
        }
        *self = Self::new(self.pid, program, recording);
        self.thread(self.pid, recording);
    }

    /// Adds the thread if it is new.
    pub fn thread(&mut self, tid: u32, recording: &mut Recording) -> &mut Thread {
        self.threads.entry(tid).or_insert_with(|| {
            recording.numbered += 1;
            let (name, program) = (self.program.clone(), self.program.clone());
            let about = SampledThread {
                number: recording.numbered,
                process: self.number,
                pid: self.pid,
                tid,
                name,
                program,
            };
            let written = WrittenThread { about, in_file: 0 };
            Thread { written, probe: None, wait: None, looks: 0, refusals: 0, is_gone: false }
        })
    }

    pub fn notice_exec(&mut self, recording: &mut Recording) {
        let pid = self.pid;
        let Ok(executable) = fs::read_link(format!("/proc/{pid}/exe")) else { return };
        if self.executable.as_ref().is_some_and(|known| *known != executable) {
            self.replace(comm(pid, pid).unwrap_or_default(), recording);
        }
        self.executable = Some(executable);
    }

    fn read_maps(&mut self, recording: &mut Recording) {
        let pid = self.pid;
        for line in MapsLine::all(&fs::read(format!("/proc/{pid}/maps")).unwrap_or_default()) {
            // What was read from a file before it was deleted is still good.
            if !(line.path.ends_with(b" (deleted)") && self.space.has_code_at(line.addresses.start)) {
                self.space.add(pid, &line, &mut recording.binaries);
            }
        }
    }

    /// Walks the stack that a thread had at `ns`, and gives its number in the file.
    pub fn stack_number(
        &mut self,
        copy: &StackCopy<'_>,
        ns: u64,
        recording: &mut Recording,
    ) -> (u32, WalkEnd) {
        let (frames, end) = recording.walker.walk(&self.space, copy);
        if end == WalkEnd::UnknownCode && ns >= self.next_maps_ns {
            self.read_maps(recording);
            self.next_maps_ns =
                ns + (ns.saturating_sub(self.born_ns) / 8).clamp(MIN_MAPS_PAUSE_NS, MAX_MAPS_PAUSE_NS);
            return self.stack_number(copy, ns, recording);
        }
        let writer = &mut recording.writer;
        let mut locations: Vec<_> =
            frames.iter().map(|code| code.location(self.number, self.pid, writer)).collect();
        if end != WalkEnd::Complete {
            locations.push(UNKNOWN_CALLERS);
        }
        (writer.stack(&locations), end)
    }

    pub fn look_at(&mut self, tid: u32, weight: LookWeight, buffer: &mut [u8], recording: &mut Recording) {
        let pid = self.pid;
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        thread.looks += 1;
        // A thread is named just after it has started.
        if !recording.has_perf && thread.looks.is_power_of_two() {
            thread.rename(comm(pid, tid).unwrap_or_else(|| thread.written.about.name.clone()));
        }
        let run_count = thread.probe.as_ref().and_then(ThreadProbe::run_count);
        if thread.is_still_waiting(&run_count, weight, &recording.writer) {
            return;
        }
        thread.write_wait(&mut recording.writer);
        thread.wait = None;
        let sighting = match &thread.probe {
            Some(probe) => probe.look(buffer),
            None => ThreadProbe::open(pid, tid).and_then(|probe| thread.probe.insert(probe).look(buffer)),
        };
        thread.refusals = if sighting.is_ok() { 0 } else { thread.refusals.saturating_add(1) };
        match sighting {
            Ok(Sighting::Blocked(ns, copy)) => {
                let may_read_maps = ns >= self.next_maps_ns;
                let (stack, end) = self.stack_number(&copy, ns, recording);
                let thread = self.thread(tid, recording);
                let sample = thread.sample(stack, ThreadActivity::Waiting, weight.periods, ns);
                // The walk is worth another try if it went without the newest maps.
                let run_count = run_count.filter(|_| end != WalkEnd::UnknownCode || may_read_maps);
                thread.wait = Some(Wait { sample, file_number: recording.writer.file_number, run_count });
                recording.writer.count_lost(weight.missed.into());
            }
            Ok(Sighting::Running) if !recording.has_perf => {
                let now = rangemark_recorder::boot_ns();
                let sample = thread.sample(EMPTY_STACK, ThreadActivity::Running, weight.periods, now);
                recording.writer.add(&mut thread.written, sample);
                recording.writer.count_lost(weight.missed.into());
            }
            Ok(Sighting::Running | Sighting::Ended) => {}
            Err(_) if !fs::exists(format!("/proc/{pid}/task/{tid}")).unwrap_or(true) => {
                thread.end(&mut recording.writer)
            }
            Err(error) => {
                thread.probe = None;
                if thread.refusals == REFUSED_LOOKS {
                    recording.warn_of_refusal(&thread.written.about, &error);
                }
            }
        }
    }
}
