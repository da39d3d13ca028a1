//! A trace's samples, each with the trace's thread that it is of.
//!
//! The sampler and the recorders know a process by its host and pid, but a pid outlasts an `exec` and is used again. So a
//! recorded process is the first sampled one with its pid that lived until it began to record. Processes and threads that
//! made no annotation are added to the trace.

use std::collections::BTreeMap;
use std::path::Path;

use rangemark_format::samples::{About, SampledThread, ThreadActivity, symbols_path};
use rangemark_trace::text::units;
use rangemark_trace::{Ending, Process, Selection, Thread, ThreadId, Trace};
use rustc_hash::FxHashMap;

use super::file::{SampledRun, ThreadSample};
use super::stacks::{Frame, Function, StackId, StackTree};

/// The samples of one thread.
#[derive(Default)]
pub(super) struct ThreadSamples {
    /// An index into [`Samples::runs`].
    pub run: usize,
    /// In time order.
    pub samples: Vec<ThreadSample>,
}

pub struct Samples {
    pub(super) tree: StackTree,
    pub(super) runs: Vec<About>,
    /// By the trace's thread.
    pub(super) threads: Vec<ThreadSamples>,
    /// Samples that were due, and are not in the trace.
    pub lost: u64,
    /// What the user should know.
    pub notes: Vec<String>,
    /// Those of the notes that the sampler said as it ran.
    said: Vec<String>,
}

/// Finds the trace's processes and threads by their ids. Each list is in order of start.
struct Roster {
    processes: FxHashMap<(String, u32), Vec<usize>>,
    threads: FxHashMap<(usize, u32), Vec<usize>>,
    /// The start of the trace as it was recorded, from which `--from` counts with and without samples.
    start_ns: u64,
}

type SampledProcess = Vec<(SampledThread, Vec<ThreadSample>)>;

impl Samples {
    /// Reads the trace's files of samples, if it has any.
    pub fn attach(trace: &mut Trace) -> Option<Self> {
        let mut by_symbols = BTreeMap::<_, Vec<&Path>>::new();
        for path in &trace.sample_files {
            by_symbols.entry(symbols_path(path)).or_default().push(path);
        }
        if by_symbols.is_empty() {
            return None;
        }
        let mut tree = StackTree::new();
        let runs: Vec<_> =
            by_symbols.iter().map(|(symbols, files)| SampledRun::read(symbols, files, &mut tree)).collect();
        let mut all = Self {
            tree,
            runs: Vec::new(),
            threads: Vec::new(),
            lost: 0,
            notes: Vec::new(),
            said: Vec::new(),
        };
        let mut roster = Roster::of(trace);
        for run in runs {
            all.add_run(run, trace, &mut roster);
        }
        all.threads.resize_with(trace.threads.len(), ThreadSamples::default);
        for thread in &mut all.threads {
            thread.samples.sort_by_key(|sample| sample.ns);
        }
        all.notes.sort();
        all.notes.dedup();
        if all.lost > 0 {
            all.notes.push(format!(
                "{} lost, at the size limit or while `rangemark record` was kept from running",
                units::counted(all.lost, "sample")
            ));
        }
        if trace.processes.iter().any(|process| process.was_paused) {
            all.notes
                .push("sampling goes on during a pause, and counts for no range that began in one".into());
        }
        Some(all)
    }

    fn add_run(&mut self, run: SampledRun, trace: &mut Trace, roster: &mut Roster) {
        let SampledRun { about, threads, lost, said, notes, .. } = run;
        self.lost = self.lost.saturating_add(lost);
        self.notes.extend(said.iter().cloned().chain(notes));
        self.said.extend(said);
        let first_boot_ns = *trace.boot_moment_ns.get_or_insert(about.boot_moment_ns);
        let offset_ns =
            trace.boot_offset_ns(about.boot).unwrap_or(about.boot_moment_ns.wrapping_sub(first_boot_ns));
        let mut processes = BTreeMap::<_, SampledProcess>::new();
        for (thread, mut samples) in threads.into_values() {
            for sample in &mut samples {
                sample.ns = sample.ns.wrapping_add(offset_ns);
            }
            processes.entry(thread.process).or_default().push((thread, samples));
        }
        for threads in processes.into_values() {
            let Some(process) = roster.process(&threads, &about, trace) else { continue };
            for (thread, samples) in threads {
                for sample in samples.into_iter().filter(|sample| sample.count > 0) {
                    let Some(index) = roster.thread(process, &thread, sample.ns, trace) else { continue };
                    self.threads.resize_with(self.threads.len().max(index + 1), ThreadSamples::default);
                    self.threads[index].run = self.runs.len();
                    self.threads[index].samples.push(sample);
                }
            }
        }
        self.runs.push(about);
    }

    /// Drops the notes that the sampler has said already, for a reader that prints below them.
    pub fn forget_sampler_notes(&mut self) {
        self.notes.retain(|note| !self.said.contains(note));
    }

    /// Whether nothing is known to have kept a sample out of the trace.
    pub(super) fn are_whole(&self) -> bool {
        self.notes.is_empty() && self.said.is_empty()
    }

    /// Every function, by its id.
    pub fn functions(&self) -> &[Function] {
        self.tree.functions()
    }

    /// The frames to draw for a sample, outermost first.
    pub fn drawn_frames(&self, stack: StackId, activity: ThreadActivity) -> Vec<&Frame> {
        self.tree.drawn_frames(stack, activity)
    }

    /// A thread's samples within the selected time, on the trace's clock.
    pub fn selected(
        &self,
        thread: ThreadId,
        trace: &Trace,
        selection: &Selection,
    ) -> impl Iterator<Item = ThreadSample> + use<'_> {
        let shift_ns = trace.process_of(thread).shift_ns;
        let (from_ns, to_ns) = (selection.from_ns.unwrap_or(0), selection.to_ns.unwrap_or(u64::MAX));
        self.threads[thread.0 as usize].samples.iter().filter_map(move |sample| {
            let ns = sample.ns.saturating_add_signed(shift_ns);
            let first_ns = ns.max(from_ns);
            let span_ns = ns.saturating_add(sample.span_ns.into()).min(to_ns).checked_sub(first_ns)?;
            let count = (u64::from(sample.count) * (span_ns + 1)).div_ceil(u64::from(sample.span_ns) + 1);
            Some(ThreadSample { ns: first_ns, span_ns: span_ns as u32, count: count as u32, ..*sample })
        })
    }

    /// How the thread was sampled.
    pub(super) fn about(&self, thread: ThreadId) -> &About {
        &self.runs[self.threads[thread.0 as usize].run]
    }
}

impl Roster {
    fn of(trace: &Trace) -> Self {
        let mut roster = Self {
            processes: FxHashMap::default(),
            threads: FxHashMap::default(),
            start_ns: trace.start_ns(),
        };
        for (index, process) in trace.processes.iter().enumerate().filter(|(_, process)| !process.imported) {
            roster.processes.entry((process.host.clone(), process.pid)).or_default().push(index);
        }
        for (index, thread) in trace.threads.iter().enumerate() {
            roster.threads.entry((thread.process, thread.tid)).or_default().push(index);
        }
        roster
    }

    /// The index of the process with these threads. `None` if they have no samples.
    fn process(&mut self, threads: &SampledProcess, about: &About, trace: &mut Trace) -> Option<usize> {
        let samples = || threads.iter().flat_map(|(_, samples)| samples);
        let seen_ns = samples().map(|sample| sample.ns).max()?;
        let samples = || samples().filter(|sample| sample.count > 0);
        let first_ns = samples().map(|sample| sample.ns).min()?;
        let last_ns = samples().map(|sample| sample.ns.saturating_add(sample.span_ns.into())).max()?;
        let SampledThread { pid, program, .. } = &threads[0].0;
        let recorded = self.processes.entry((about.host.clone(), *pid)).or_default();
        let earlier =
            recorded.partition_point(|&index| trace.processes[index].first_ns <= last_ns.max(seen_ns));
        // One that is known to have exited before the first sample only had the same pid.
        let has_lived = |&index: &usize| {
            let process = &trace.processes[index];
            process.ending != Ending::Exited || process.last_ns.saturating_add(1_000_000_000) >= first_ns
        };
        if let Some(index) = recorded.drain(..earlier).next_back().filter(has_lived) {
            // What it left open was open for as long as it was sampled.
            trace.processes[index].last_ns = trace.processes[index].last_ns.max(last_ns);
            return Some(index);
        }
        trace.processes.push(Process {
            host: about.host.clone(),
            program: program.clone(),
            pid: *pid,
            rank: about.rank,
            ending: Ending::Exited,
            first_ns: first_ns.max(self.start_ns),
            last_ns,
            ..Process::default()
        });
        Some(trace.processes.len() - 1)
    }

    /// The index of the thread that had this id at `ns`. `None` if the flight recorder has dropped its ranges of then.
    fn thread(
        &mut self,
        process: usize,
        sampled: &SampledThread,
        ns: u64,
        trace: &mut Trace,
    ) -> Option<usize> {
        let namesakes = self.threads.entry((process, sampled.tid)).or_insert_with(|| {
            trace.threads.push(Thread {
                process,
                tid: sampled.tid,
                name: sampled.name.clone(),
                first_ns: 0,
                ended: false,
            });
            vec![trace.threads.len() - 1]
        });
        match namesakes.iter().rfind(|&&index| trace.threads[index].first_ns <= ns) {
            Some(&index) => Some(index),
            None if trace.processes[process].has_wrapped => None,
            None => Some(namesakes[0]),
        }
    }
}
