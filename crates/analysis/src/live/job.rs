//! What is remembered of a job from one refresh to the next.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use rangemark_trace::follow::{Follower, whole_since_ns};
use rangemark_trace::runs::RecordedRun;
use rangemark_trace::{Ending, Naming, Process, Selection, Trace};
use rustc_hash::FxHashSet;

use super::part::{OpenRange, OpenTasks, PartSink, TaskKey, process_key};
use super::period::{CounterSamples, Period};

/// The figures are of at least this long, if the job is that old.
const WINDOW_NS: u64 = 5_000_000_000;

pub(super) struct LiveThread {
    pub title: String,
    /// The outermost first.
    pub ranges: Vec<OpenRange>,
}

pub struct LiveJob {
    follower: Follower,
    /// Every process so far, as it was last seen.
    pub(super) processes: BTreeMap<String, Process>,
    pub(super) runs: Vec<RecordedRun>,
    /// The oldest first.
    pub(super) periods: VecDeque<Period>,
    /// The last sample of each, however old.
    pub(super) counters: BTreeMap<String, CounterSamples>,
    /// Those that are inside something.
    pub(super) threads: Vec<LiveThread>,
    pub(super) tasks: OpenTasks,
    /// One thread's buffer is copied before another's, so an end may come a part before its begin.
    ended_in_last_part: FxHashSet<TaskKey>,
    pub(super) lost: u64,
}

impl LiveJob {
    pub fn new(paths: Vec<PathBuf>) -> Self {
        Self {
            follower: Follower::new(paths, WINDOW_NS),
            processes: BTreeMap::new(),
            runs: Vec::new(),
            periods: VecDeque::new(),
            counters: BTreeMap::new(),
            threads: Vec::new(),
            tasks: OpenTasks::default(),
            ended_in_last_part: FxHashSet::default(),
            lost: 0,
        }
    }

    /// What has been recorded since the last call, for [`add`](Self::add).
    pub fn open_next(&mut self) -> Result<Trace> {
        Ok(self.follower.next_part(&Naming::Folded(Vec::new()))?)
    }

    /// Reads a part. `now_ns` is the wall time just before it was opened.
    pub fn add(&mut self, trace: &Trace, progress: &AtomicU64, now_ns: u64) -> Result<()> {
        self.runs.clone_from(&trace.runs);
        // Each that still runs is in every part, unless its file has been deleted.
        for process in self.processes.values_mut().filter(|process| process.ending.may_be_running()) {
            process.ending = Ending::CutShort;
        }
        if trace.processes.is_empty() {
            self.threads.clear();
            self.tasks.clear();
            return Ok(());
        }
        let wall = |ns: u64| ns.saturating_add(trace.boot_moment_ns.unwrap_or(0));
        let is_running = trace.processes.iter().any(|process| process.ending.may_be_running());
        let last_ns = self.periods.back().map(|last| last.span.end);
        let end_ns = wall(trace.end_ns()).max(if is_running { now_ns } else { 0 }).max(last_ns.unwrap_or(0));
        let start_ns = last_ns.unwrap_or(end_ns.saturating_sub(WINDOW_NS).max(wall(trace.start_ns())));
        // Rates are of the time for which all events are there.
        let span = start_ns.max(wall(whole_since_ns(trace))).min(end_ns)..end_ns;
        let selection = Selection { with_untimed_work: true, ..Selection::default() };
        let new_sink = || PartSink::new(trace, &self.tasks, &span, last_ns == Some(span.start));
        let reading = trace.read_with_progress(&selection, progress, new_sink)?;
        let found: Vec<_> = reading.sinks.into_iter().map(PartSink::finish).collect();
        self.lost = self.lost.max(reading.findings.lost);

        // A flight recorder lists all its open tasks each time.
        let mut carried = FxHashSet::default();
        for (index, process) in trace.processes.iter().enumerate() {
            self.processes.insert(process_key(trace, index), process.clone());
            if !process.has_wrapped {
                carried.insert(process_key(trace, index));
            }
        }
        self.tasks.retain(|_, task| carried.contains(&task.process));
        let mut period = Period { length_ns: span.end - span.start, span, ..Period::default() };
        let mut ranges = Vec::new();
        let mut ended = FxHashSet::default();
        for contents in found {
            period.merge(&contents.period);
            ranges.extend(contents.ranges);
            ended.extend(contents.ended);
            self.tasks.extend(contents.open);
        }
        self.tasks.retain(|key, task| {
            let has_ended = ended.contains(key) || self.ended_in_last_part.contains(key);
            !has_ended && self.processes[&task.process].ending.may_be_running()
        });
        self.ended_in_last_part = ended;
        self.threads = threads(ranges, trace, self.processes.len() > 1);
        self.add_period(period);
        Ok(())
    }

    fn add_period(&mut self, period: Period) {
        self.counters.extend(period.counters.iter().map(|(name, &samples)| (name.clone(), samples)));
        let oldest_ns = period.span.end.saturating_sub(WINDOW_NS);
        self.periods.push_back(period);
        while self.periods.get(1).is_some_and(|second| second.span.start <= oldest_ns) {
            self.periods.pop_front();
        }
    }

    /// Those that may still be recording.
    pub fn running(&self) -> impl Iterator<Item = &Process> {
        self.processes.values().filter(|process| process.ending.may_be_running())
    }
}

/// The thread that has been longest in its innermost range comes first.
fn threads(mut ranges: Vec<OpenRange>, trace: &Trace, names_process: bool) -> Vec<LiveThread> {
    ranges.sort_by_key(|range| (range.start_ns, range.depth));
    let mut by_thread = BTreeMap::<_, Vec<_>>::new();
    for range in ranges {
        by_thread.entry(range.thread).or_default().push(range);
    }
    let mut threads = Vec::new();
    for (id, ranges) in by_thread {
        let (thread, process) = (trace.thread(id), trace.process_of(id));
        let of_process = match process.rank {
            Some(rank) => format!("rank {rank}, "),
            None if names_process => format!("{} {}, ", process.program, process.pid),
            None => String::new(),
        };
        threads.push(LiveThread { title: format!("{of_process}{} {}", thread.tid, thread.name), ranges });
    }
    threads.sort_by_key(|thread| thread.ranges.last().map(|range| range.start_ns));
    threads
}
