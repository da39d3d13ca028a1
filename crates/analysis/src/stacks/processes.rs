//! The unfinished events of each process: a stack of ranges for each thread, the tasks summed up by name, and the
//! launches on each stream.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use anyhow::Result;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Ending, Process, Site, Trace};
use serde::{Serialize, Serializer};

use super::launches::{self, StreamLaunches};
use super::unfinished::{self, Unfinished, UnfinishedEvent};
use crate::json::write_document;

/// The open ranges and tasks of every process in a trace.
#[derive(Serialize)]
pub struct Stacks {
    pub(super) processes: Vec<ProcessStacks>,
    lost: u64,
    pub(super) notes: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct ProcessStacks {
    pub host: String,
    pub program: String,
    pub pid: u32,
    pub rank: Option<u32>,
    pub state: Liveness,
    /// For a process that was cut short under `record`: it died no later than this after its last record.
    pub died_within_ns: Option<u64>,
    /// Only those with an open range.
    pub threads: Vec<ThreadStack>,
    /// The longest idle first.
    pub tasks: Vec<TaskSummary>,
    /// Only those with a launch that has no times.
    pub streams: Vec<StreamLaunches>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Liveness {
    Running,
    Exited,
    /// It skipped its exit handlers with nothing open. That may be a kill, or the `_exit` of a healthy worker.
    Ended,
    CutShort,
    Copied,
    Unknown,
}

#[derive(Serialize)]
pub(super) struct ThreadStack {
    pub tid: u32,
    pub name: String,
    pub ended: bool,
    /// The outermost first.
    pub ranges: Vec<RangeOnStack>,
}

#[derive(Serialize)]
pub(super) struct RangeOnStack {
    pub name: String,
    domain: String,
    pub age_ns: u64,
    pub args: BTreeMap<String, String>,
}

/// The open tasks of one name, domain and site.
#[derive(Default, Serialize)]
pub(super) struct TaskSummary {
    pub name: String,
    domain: String,
    #[serde(skip)]
    pub site: Option<Site>,
    pub open: u64,
    /// How many a thread is inside of.
    pub running: u64,
    pub oldest_ns: u64,
    /// The longest time since the last poll, or since the begin of one never polled.
    pub longest_idle_ns: u64,
}

impl Stacks {
    /// Ages are counted up to `now_unix_ns` in a running process, and up to its last record in any other.
    pub fn read(input: ExportInput<'_>, now_unix_ns: u64) -> Result<Self> {
        let trace = input.trace;
        let now_ns = trace.boot_moment_ns.map_or(0, |boot_ns| now_unix_ns.saturating_sub(boot_ns));
        let (by_process, findings) = unfinished::read(input)?;
        let mut processes = Vec::new();
        for (process, unfinished) in trace.processes.iter().zip(&by_process) {
            processes.push(ProcessStacks::new(trace, process, unfinished, now_ns));
        }
        Ok(Self { processes, lost: findings.lost, notes: findings.notes })
    }

    /// Writes one object with the processes and the notes.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        write_document(self, out)
    }
}

impl ProcessStacks {
    fn new(trace: &Trace, process: &Process, unfinished: &Unfinished, now_ns: u64) -> Self {
        let Unfinished { events, launches } = unfinished;
        let state = match process.ending {
            Ending::Running => Liveness::Running,
            Ending::Exited => Liveness::Exited,
            Ending::CutShort if events.is_empty() && launches.is_empty() => Liveness::Ended,
            Ending::CutShort => Liveness::CutShort,
            Ending::Copied => Liveness::Copied,
            Ending::Unknown { .. } => Liveness::Unknown,
        };
        let at_ns = if state == Liveness::Running { now_ns.max(process.last_ns) } else { process.last_ns };
        Self {
            host: process.host.clone(),
            program: process.program.clone(),
            pid: process.pid,
            rank: process.rank,
            state,
            died_within_ns: died_within_ns(trace, process),
            threads: thread_stacks(trace, events, at_ns),
            tasks: open_tasks(events, at_ns),
            streams: launches::by_stream(trace, launches, at_ns),
        }
    }
}

impl Liveness {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Exited => "exited",
            Self::Ended => "ended",
            Self::CutShort => "cut short",
            Self::Copied => "in a snapshot",
            Self::Unknown => "running or cut short",
        }
    }
}

impl Serialize for Liveness {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

fn thread_stacks(trace: &Trace, events: &[UnfinishedEvent], at_ns: u64) -> Vec<ThreadStack> {
    let mut stacks = Vec::new();
    for of_thread in events.chunk_by(|a, b| a.thread == b.thread) {
        let mut ranges = Vec::new();
        for event in of_thread {
            if event.is_range {
                ranges.push(RangeOnStack {
                    name: event.name.clone(),
                    domain: event.domain.clone(),
                    age_ns: at_ns.saturating_sub(event.start_ns),
                    args: event.args.clone(),
                });
            }
        }
        if !ranges.is_empty() {
            let thread = trace.thread(of_thread[0].thread);
            stacks.push(ThreadStack {
                tid: thread.tid,
                name: thread.name.clone(),
                ended: thread.ended,
                ranges,
            });
        }
    }
    stacks
}

fn open_tasks(events: &[UnfinishedEvent], at_ns: u64) -> Vec<TaskSummary> {
    let being_polled: HashSet<_> = events.iter().filter_map(|event| event.task).collect();
    let mut by_name = BTreeMap::new();
    for task in events {
        if task.is_range {
            continue;
        }
        let sum = by_name.entry((&task.domain, &task.name, &task.site)).or_insert_with(|| TaskSummary {
            name: task.name.clone(),
            domain: task.domain.clone(),
            site: task.site.clone(),
            ..TaskSummary::default()
        });
        sum.open += 1;
        sum.oldest_ns = sum.oldest_ns.max(at_ns.saturating_sub(task.start_ns));
        if being_polled.contains(&task.id) {
            sum.running += 1;
        } else {
            let idle_ns = at_ns.saturating_sub(task.last_poll_ns.unwrap_or(task.start_ns));
            sum.longest_idle_ns = sum.longest_idle_ns.max(idle_ns);
        }
    }
    let mut tasks: Vec<_> = by_name.into_values().collect();
    tasks.sort_by_key(|sum| Reverse(sum.longest_idle_ns));
    tasks
}

/// A process that hangs records nothing more, so only its launcher knows how long it went on.
fn died_within_ns(trace: &Trace, process: &Process) -> Option<u64> {
    if process.ending != Ending::CutShort {
        return None;
    }
    let last_unix_ns = trace.boot_moment_ns?.saturating_add(process.last_ns);
    let mut longest_ns = None;
    for run in &trace.runs {
        let Some(duration_ns) = run.duration_ns else { continue };
        let ended_unix_ns = run.started_unix_ns.saturating_add(duration_ns);
        if run.host == process.host && (run.started_unix_ns..=ended_unix_ns).contains(&last_unix_ns) {
            longest_ns = longest_ns.max(Some(ended_unix_ns - last_unix_ns));
        }
    }
    longest_ns
}
