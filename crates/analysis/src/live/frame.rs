//! One picture of a job, as tables of text.

use std::collections::BTreeMap;

use rangemark_format::filter;
use rangemark_trace::Kind;
use rangemark_trace::runs::RunEnding;
use rangemark_trace::text::units::{self, time};
use rangemark_trace::text::{Table, TextColumn, brief_kernel_name, printable};
use rustc_hash::FxHashMap;

use super::job::LiveJob;
use super::part::{OpenTask, TaskKey};
use super::period::{LiveName, LiveRow, Period, covered_ns};

/// Younger tasks have no line.
const OLD_TASK_NS: u64 = 100_000_000;
const MAX_AWAITED: usize = 16;

/// What the names can be sorted by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LiveColumn {
    Busy,
    Cpu,
    Calls,
    P50,
    P99,
    Max,
    Name,
}

impl LiveColumn {
    pub const ALL: [Self; 7] =
        [Self::Busy, Self::Cpu, Self::Calls, Self::P50, Self::P99, Self::Max, Self::Name];

    pub fn word(self) -> &'static str {
        ["busy", "cpu", "calls", "p50", "p99", "max", "name"][self as usize]
    }

    /// Nanoseconds, or a count. `None` if the row has no such figure.
    fn figure(self, name: &LiveName, row: &LiveRow) -> Option<f64> {
        let calls = row.calls();
        let is_timed = calls.count() > 0 && name.kind != Kind::Mark;
        match self {
            Self::Busy => (row.busy_ns > 0).then_some(row.busy_ns as f64),
            Self::Cpu => row.busy_cpu_ns(),
            Self::Calls => Some(calls.count() as f64),
            Self::P50 => is_timed.then(|| calls.percentile(50) as f64),
            Self::P99 => is_timed.then(|| calls.percentile(99) as f64),
            Self::Max => is_timed.then(|| calls.max() as f64),
            Self::Name => None,
        }
    }
}

pub struct FrameOptions {
    pub sort: LiveColumn,
    /// A list like `RANGEMARK_FILTER`.
    pub filter: String,
}

impl FrameOptions {
    fn admits(&self, texts: &[&str]) -> bool {
        filter::admits(self.filter.as_bytes(), &Vec::from_iter(texts.iter().map(|text| text.as_bytes())))
    }
}

pub struct Frame {
    /// What runs and how it stands, a printable line each.
    pub header: Vec<String>,
    pub names: Option<Table>,
    /// Those that have a row, of the devices, counters, threads and old tasks.
    pub others: Vec<Table>,
}

impl Frame {
    pub fn new(job: &LiveJob, options: &FrameOptions) -> Self {
        let mut window = Period::default();
        if let (Some(first), Some(last)) = (job.periods.front(), job.periods.back()) {
            window.span = first.span.start..last.span.end;
        }
        for period in &job.periods {
            window.merge(period);
        }
        let now_ns = window.span.end;
        Self {
            header: header(job, &window).iter().map(|line| printable(line)).collect(),
            names: names(&window, options),
            others: [
                counters(job, &window, options),
                devices(window),
                threads(job, now_ns, options),
                tasks(job, now_ns, options),
            ]
            .into_iter()
            .flatten()
            .collect(),
        }
    }
}

fn header(job: &LiveJob, window: &Period) -> Vec<String> {
    let running = job.running().count() as u64;
    let unended = job.runs.iter().find(|run| run.ending == RunEnding::Unknown);
    let first = match (running, unended, job.runs.iter().min_by_key(|run| run.ending)) {
        (1.., _, run) => {
            let command = run.map(|run| format!("{}: ", run.command)).unwrap_or_default();
            format!("{command}{} running", units::inflected(running, "process{ is|es are}"))
        }
        (0, Some(run), _) => format!("no process is recording; {} {}", run.command, run.outcome()),
        (0, None, Some(run)) => format!("the job has ended: {} {}", run.command, run.outcome()),
        (0, None, None) => "the job has ended".into(),
    };
    let mut second = format!("the last {}", time(window.span.end - window.span.start));
    if window.length_ns < window.span.end - window.span.start {
        second += &format!(", of which the flight recorder still held {}", time(window.length_ns));
    }
    if running > 0 && job.processes.len() as u64 > running {
        second += &format!(
            "; {} ended",
            units::inflected(job.processes.len() as u64 - running, "process{ has|es have}")
        );
    }
    if job.lost > 0 {
        second += &format!("; {} lost", units::inflected(job.lost, "event{ was|s were}"));
    }
    if job.periods.is_empty() { vec![first] } else { vec![first, second] }
}

fn share(ns: f64, window: &Period) -> String {
    format!("{:.1}%", 100.0 * ns / window.length_ns.max(1) as f64)
}

fn names(window: &Period, options: &FrameOptions) -> Option<Table> {
    let mut rows: Vec<_> =
        window.rows.iter().filter(|(name, _)| options.admits(&[&name.text, &name.domain])).collect();
    rows.sort_by_cached_key(|(name, row)| {
        std::cmp::Reverse(options.sort.figure(name, row).map(|figure| figure as u64))
    });
    let cells = |column: LiveColumn, show: &dyn Fn(f64) -> String| -> Vec<_> {
        rows.iter().map(|(name, row)| column.figure(name, row).map(show).unwrap_or_default()).collect()
    };
    let seconds = window.length_ns.max(1) as f64 / 1e9;
    let rate = |calls: f64| match calls / seconds {
        rate @ ..100.0 => format!("{rate:.1}"),
        rate => units::count(rate.round() as u64),
    };
    let text = |name: &LiveName| {
        if name.kind == Kind::Kernel { brief_kernel_name(&name.text) } else { name.text.clone() }
    };
    let kind = |name: &LiveName, row: &LiveRow| if row.is_task() { Kind::Task } else { name.kind }.as_str();
    let mut table = Table::default();
    table.text("name", rows.iter().map(|(name, _)| text(name)));
    table.add_if_varied(TextColumn::left("domain").with(rows.iter().map(|(name, _)| &name.domain)));
    table.add_if_varied(TextColumn::left("kind").with(rows.iter().map(|(name, row)| kind(name, row))));
    table
        .figures("calls/s", cells(LiveColumn::Calls, &rate))
        .figures("busy", cells(LiveColumn::Busy, &|ns| share(ns, window)))
        .figures("cpu", cells(LiveColumn::Cpu, &|ns| share(ns, window)));
    for column in [LiveColumn::P50, LiveColumn::P99, LiveColumn::Max] {
        table.figures(column.word(), cells(column, &units::duration));
    }
    (!rows.is_empty()).then_some(table)
}

fn counters(job: &LiveJob, window: &Period, options: &FrameOptions) -> Option<Table> {
    let rows: Vec<_> = job.counters.iter().filter(|(name, _)| options.admits(&[name])).collect();
    let recent = || rows.iter().map(|(name, _)| window.counters.get(*name));
    let mut table = Table::default();
    table
        .text("counter", rows.iter().map(|(name, _)| name.to_string()))
        .figures("last", rows.iter().map(|(_, samples)| units::value(samples.last)))
        .figures(
            "min",
            recent().map(|samples| samples.map(|samples| units::value(samples.min)).unwrap_or_default()),
        )
        .figures(
            "max",
            recent().map(|samples| samples.map(|samples| units::value(samples.max)).unwrap_or_default()),
        );
    (!rows.is_empty()).then_some(table)
}

fn devices(mut window: Period) -> Option<Table> {
    let mut devices = std::mem::take(&mut window.devices);
    let mut table = Table::default();
    table.text("GPU", devices.keys().map(|(_, label)| label.clone()));
    table.add_if_varied(TextColumn::left("host").with(devices.keys().map(|(host, _)| host)));
    table.figures(
        "in use",
        devices.values_mut().map(|spans| share(covered_ns(spans, &window.span) as f64, &window)),
    );
    (!devices.is_empty()).then_some(table)
}

fn threads(job: &LiveJob, now_ns: u64, options: &FrameOptions) -> Option<Table> {
    let names =
        |index: usize| Vec::from_iter(job.threads[index].ranges.iter().map(|range| range.name.as_str()));
    let rows: Vec<_> = (0..job.threads.len()).filter(|&index| options.admits(&names(index))).collect();
    let age = |index: usize| Some(time(now_ns.saturating_sub(job.threads[index].ranges.last()?.start_ns)));
    let mut table = Table::default();
    table
        .text("thread", rows.iter().map(|&index| job.threads[index].title.clone()))
        .figures("for", rows.iter().map(|&index| age(index).unwrap_or_default()))
        .text("inside", rows.iter().map(|&index| names(index).join(" > ")));
    (!rows.is_empty()).then_some(table)
}

/// A line for each name that has an old task, about its oldest.
fn tasks(job: &LiveJob, now_ns: u64, options: &FrameOptions) -> Option<Table> {
    let mut oldest_first: Vec<_> =
        job.tasks.iter().filter(|(_, task)| task.name.kind == Kind::Task).collect();
    oldest_first.sort_by_key(|&(key, task)| (task.start_ns, key));
    let mut oldest_child = FxHashMap::default();
    let mut by_name = BTreeMap::new();
    for &(key, task) in &oldest_first {
        by_name.entry(&task.name).or_insert((key, task, 0)).2 += 1;
        if let Some(parent) = task.parent {
            oldest_child.entry(parent).or_insert((key, task));
        }
    }
    let age = |ns: u64| now_ns.saturating_sub(ns);
    let mut rows: Vec<_> = by_name.into_values().collect();
    rows.retain(|(_, task, _)| {
        age(task.start_ns) >= OLD_TASK_NS && options.admits(&[&task.name.text, &task.name.domain])
    });
    rows.sort_by_key(|(_, task, _)| task.start_ns);
    let doing = |key: &TaskKey, task: &OpenTask| {
        polled_on(job, key).unwrap_or_else(|| {
            let awaited = std::iter::successors(oldest_child.get(key), |(child, _)| oldest_child.get(*child));
            let names: Vec<_> =
                awaited.take(MAX_AWAITED).map(|(_, child)| child.name.text.as_str()).collect();
            let waiting = format!("waiting for {}", time(age(task.last_poll_ns.unwrap_or(task.start_ns))));
            if names.is_empty() { waiting } else { format!("{waiting}, in {}", names.join(" > ")) }
        })
    };
    let mut table = Table::default();
    table
        .text("task", rows.iter().map(|(_, task, _)| task.name.text.clone()))
        .figures("open", rows.iter().map(|&(_, _, open)| units::count(open)))
        .figures("oldest", rows.iter().map(|(_, task, _)| time(age(task.start_ns))))
        .text("which is", rows.iter().map(|(key, task, _)| doing(key, task)));
    (!rows.is_empty()).then_some(table)
}

fn polled_on(job: &LiveJob, task: &TaskKey) -> Option<String> {
    job.threads.iter().find_map(|thread| {
        let poll = thread.ranges.iter().position(|range| range.task.as_ref() == Some(task))?;
        let names: Vec<_> = thread.ranges[poll..].iter().map(|range| range.name.as_str()).collect();
        Some(format!("running on {}, in {}", thread.title, names.join(" > ")))
    })
}
