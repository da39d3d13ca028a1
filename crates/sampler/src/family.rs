//! The program and its descendants: keeping track of which processes and threads there are.
//!
//! Perf events tell of each fork, `exec` and mapping as it happens, which covers processes that are gone by the time that
//! their samples are read. `/proc` gives the same later, and is all there is where perf events are refused: it is then
//! scanned for new threads and children.

use std::fs;

use rangemark_format::samples::{EMPTY_STACK, ThreadActivity};
use rustc_hash::FxHashMap;

use crate::perf::{PerfEvent, PerfNews};
use crate::process::{Process, Recording, comm};
use crate::thread::LookWeight;
use crate::unwind::StackCopy;
use crate::waiting::STACK_BYTES;

pub struct Family {
    pub recording: Recording,
    /// By pid.
    processes: FxHashMap<u32, Process>,
    stack_buffer: Vec<u8>,
}

impl Family {
    pub fn new(pid: u32, recording: Recording) -> Self {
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

    fn fork(&mut self, parent_pid: u32, pid: u32) {
        let Some(parent) = self.processes.get(&parent_pid) else { return };
        let mut child = Process::new(pid, parent.program.clone(), &mut self.recording);
        child.space = parent.space.clone();
        self.processes.insert(pid, child);
    }

    pub fn take(&mut self, PerfEvent { ns, pid, tid, news }: PerfEvent) {
        match news {
            PerfNews::Forked { parent_pid } if parent_pid != pid => self.fork(parent_pid, pid),
            _ => {}
        }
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
