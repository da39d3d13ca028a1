//! The program's processes and threads, and turning what is seen of them into samples.
//!
//! Perf events tell of each fork, `exec` and mapping as it happens, which covers processes that are gone by the time that
//! their samples are read. `/proc` gives the same later, and is all there is where perf events are refused: it is scanned
//! for new threads and children, and a process's maps are read again when a stack leads to an unknown address.

use std::io;
use std::path::PathBuf;
use std::{fs, mem};

use rangemark_format::samples::{EMPTY_STACK, Sample, SampledThread, ThreadActivity, UNKNOWN_CALLERS};
use rustc_hash::FxHashMap;

use crate::address_space::AddressSpace;
use crate::binary::{Binaries, MapsLine};
use crate::perf::{PerfEvent, PerfNews};
use crate::unwind::{STACK_BYTES, StackCopy, StackWalker, WalkEnd};
use crate::waiting::{RunCount, Sighting, ThreadProbe};
use crate::writer::{SampleWriter, WrittenThread};

/// The maps of a process are read again after this long at first, and then ever more seldom.
const MIN_MAPS_PAUSE_NS: u64 = 5_000_000;
const MAX_MAPS_PAUSE_NS: u64 = 1_000_000_000;
/// A thread is out of reach for a moment as it execs or exits. After this many looks in a row, it is refused.
const REFUSED_LOOKS: u32 = 20;

/// How many samples a look at a thread stands for.
#[derive(Clone, Copy)]
pub struct LookWeight {
    pub periods: u32,
    /// Further periods, during which the launcher did not run. They count only for a thread that has not run either.
    pub missed: u32,
}

struct Process {
    number: u32,
    pid: u32,
    program: String,
    /// Where `/proc/PID/exe` has led.
    executable: Option<PathBuf>,
    space: AddressSpace,
    born_ns: u64,
    next_maps_ns: u64,
    threads: FxHashMap<u32, Thread>,
}

struct Thread {
    written: WrittenThread,
    probe: Option<ThreadProbe>,
    wait: Option<Wait>,
    looks: u64,
    refusals: u32,
    /// It is kept for one more round, since its last perf events may be yet to come.
    is_gone: bool,
}

/// A thread's stay in one blocking call.
struct Wait {
    /// The samples that have not been written yet.
    sample: Sample,
    /// The file in which the sample's stack has its number.
    file_number: u32,
    run_count: Option<RunCount>,
}

/// What all processes share.
pub struct Recording {
    pub writer: SampleWriter,
    binaries: Binaries,
    walker: StackWalker,
    has_perf: bool,
    has_warned: bool,
    /// How many threads and processes have been given numbers.
    numbered: u32,
}

pub struct Family {
    pub recording: Recording,
    /// By pid.
    processes: FxHashMap<u32, Process>,
    stack_buffer: Vec<u8>,
}

fn comm(pid: u32, tid: u32) -> Option<String> {
    let name = fs::read(format!("/proc/{pid}/task/{tid}/comm")).ok()?;
    Some(String::from_utf8_lossy(name.strip_suffix(b"\n")?).into())
}

impl Family {
    pub fn new(pid: u32, writer: SampleWriter, binaries: Binaries, has_perf: bool) -> Self {
        let walker = StackWalker::new();
        let recording = Recording { writer, binaries, walker, has_perf, has_warned: false, numbered: 0 };
        let mut family =
            Self { recording, processes: FxHashMap::default(), stack_buffer: vec![0; STACK_BYTES] };
        family.process(pid);
        family
    }

    /// Adds the process if it is new.
    fn process(&mut self, pid: u32) -> (&mut Process, &mut Recording) {
        let recording = &mut self.recording;
        let process = self.processes.entry(pid).or_insert_with(|| {
            let mut process = Process::new(pid, comm(pid, pid).unwrap_or_default(), recording);
            process.thread(pid, recording);
            process
        });
        (process, recording)
    }

    pub fn take(&mut self, PerfEvent { ns, pid, tid, news }: PerfEvent) {
        let parent = match news {
            PerfNews::Forked { parent_pid } if parent_pid != pid => self.processes.get(&parent_pid),
            _ => None,
        };
        let inherited = parent.map(|parent| (parent.space.clone(), parent.program.clone()));
        let (process, recording) = self.process(pid);
        if let Some(line) = news.mapping() {
            process.space.add(pid, &line, &mut recording.binaries);
        }
        match news {
            PerfNews::Sample { is_in_kernel, user, stack } => {
                let copy = user.map(|(pc, registers)| StackCopy { pc, registers, bytes: &stack });
                let stack = copy.map_or(EMPTY_STACK, |copy| process.stack_number(&copy, ns, recording).0);
                let activity = if is_in_kernel { ThreadActivity::InKernel } else { ThreadActivity::Running };
                let thread = process.thread(tid, recording);
                let sample = thread.sample(stack, activity, 1, ns);
                recording.writer.add(&mut thread.written, sample);
            }
            PerfNews::Forked { .. } => {
                if let Some(inherited) = inherited {
                    (process.space, process.program) = inherited;
                }
                process.thread(tid, recording);
            }
            PerfNews::Named { name, is_exec } => {
                if is_exec {
                    process.replace(name.clone(), recording);
                }
                process.thread(tid, recording).rename(name);
            }
            PerfNews::Mapped { .. } => {}
        }
    }

    /// Looks in `/proc` for threads and children that are not known yet.
    pub fn scan(&mut self) {
        let mut unscanned: Vec<_> = self.processes.keys().copied().collect();
        while let Some(pid) = unscanned.pop() {
            for entry in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
                let Ok(tid) = entry.file_name().to_string_lossy().parse() else { continue };
                let (process, recording) = self.process(pid);
                process.thread(tid, recording);
                let children = fs::read_to_string(entry.path().join("children")).unwrap_or_default();
                for child in children.split_whitespace().flat_map(str::parse) {
                    if !self.processes.contains_key(&child) {
                        self.process(child);
                        unscanned.push(child);
                    }
                }
            }
        }
    }

    /// Samples every thread that is blocked, and without perf events the others too.
    pub fn look(&mut self, weight: LookWeight) {
        for process in self.processes.values_mut() {
            process.threads.retain(|_, thread| !thread.is_gone);
            if !self.recording.has_perf {
                process.notice_exec(&mut self.recording);
            }
            for tid in Vec::from_iter(process.threads.keys().copied()) {
                process.look_at(tid, weight, &mut self.stack_buffer, &mut self.recording);
            }
        }
        self.processes.retain(|_, process| !process.threads.is_empty());
    }

    /// Writes the samples of the waits that are still going on, and all else that is pending.
    pub fn flush(&mut self) {
        for thread in self.processes.values_mut().flat_map(|process| process.threads.values_mut()) {
            thread.write_wait(&mut self.recording.writer);
        }
        self.recording.writer.flush();
    }

    /// Returns when all is in the files.
    pub fn finish(mut self) {
        for thread in self.processes.values_mut().flat_map(|process| process.threads.values_mut()) {
            thread.end(&mut self.recording.writer);
        }
        self.recording.writer.finish();
    }
}

impl Process {
    fn new(pid: u32, program: String, recording: &mut Recording) -> Self {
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
    fn replace(&mut self, program: String, recording: &mut Recording) {
        for thread in self.threads.values_mut() {
            thread.write_wait(&mut recording.writer);
        }
        *self = Self::new(self.pid, program, recording);
        self.thread(self.pid, recording);
    }

    /// Adds the thread if it is new.
    fn thread(&mut self, tid: u32, recording: &mut Recording) -> &mut Thread {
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

    fn notice_exec(&mut self, recording: &mut Recording) {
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
    fn stack_number(&mut self, copy: &StackCopy<'_>, ns: u64, recording: &mut Recording) -> (u32, WalkEnd) {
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

    fn look_at(&mut self, tid: u32, weight: LookWeight, buffer: &mut [u8], recording: &mut Recording) {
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

impl Thread {
    fn sample(&self, stack: u32, activity: ThreadActivity, count: u32, ns: u64) -> Sample {
        Sample { thread: self.written.about.number, stack, activity, count, ns, span_ns: 0 }
    }

    fn rename(&mut self, name: String) {
        if mem::replace(&mut self.written.about.name, name) != self.written.about.name {
            self.written.in_file = 0;
        }
    }

    /// If the thread has not run since it was seen blocked, this adds to that wait.
    fn is_still_waiting(
        &mut self,
        run_count: &Option<RunCount>,
        weight: LookWeight,
        writer: &SampleWriter,
    ) -> bool {
        let Some(wait) = &mut self.wait else { return false };
        if run_count.is_none() || wait.run_count != *run_count || wait.file_number != writer.file_number {
            return false;
        }
        let now = rangemark_recorder::boot_ns();
        if wait.sample.count == 0 {
            wait.sample.ns = now;
        }
        wait.sample.count += weight.periods + weight.missed;
        wait.sample.span_ns = (now - wait.sample.ns).try_into().unwrap_or(u32::MAX);
        true
    }

    /// A reader finds a process by its pid and its last sample, which may be long before its first annotation.
    fn end(&mut self, writer: &mut SampleWriter) {
        self.write_wait(writer);
        if !mem::replace(&mut self.is_gone, true) && self.written.about.tid == self.written.about.pid {
            let last = self.sample(EMPTY_STACK, ThreadActivity::Running, 0, rangemark_recorder::boot_ns());
            writer.add(&mut self.written, last);
        }
    }

    fn write_wait(&mut self, writer: &mut SampleWriter) {
        if let Some(wait) = self.wait.as_mut().filter(|wait| wait.sample.count > 0) {
            writer.add(&mut self.written, wait.sample);
            wait.sample.count = 0;
        }
    }
}

impl Recording {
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
