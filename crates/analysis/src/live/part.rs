//! Reading one part of a followed trace.

use std::ops::Range;

use rangemark_trace::{Event, Kind, NameId, Sink, ThreadId, Trace};
use rustc_hash::FxHashMap;

use super::period::{CounterSamples, LiveName, LiveRow, Period};

pub(super) type TaskKey = [u64; 2];
pub(super) type OpenTasks = FxHashMap<TaskKey, OpenTask>;

/// A task or launch that has not ended. Times are in nanoseconds since 1970.
#[derive(Clone)]
pub(super) struct OpenTask {
    pub name: LiveName,
    /// What its process is known by.
    pub process: String,
    pub start_ns: u64,
    pub last_poll_ns: Option<u64>,
    /// The task that awaits it.
    pub parent: Option<TaskKey>,
    device: Option<String>,
}

pub(super) struct OpenRange {
    pub thread: ThreadId,
    pub depth: u32,
    pub name: String,
    pub start_ns: u64,
    /// For a poll, its task.
    pub task: Option<TaskKey>,
}

/// What one core has found.
#[derive(Default)]
pub(super) struct PartContents {
    pub period: Period,
    pub ranges: Vec<OpenRange>,
    pub open: OpenTasks,
    /// Those that began in an earlier part.
    pub ended: Vec<TaskKey>,
}

pub(super) fn process_key(trace: &Trace, process: usize) -> String {
    let process = &trace.processes[process];
    format!("{} {}", process.control_file.display(), process.control_offset)
}

pub(super) struct PartSink<'a> {
    trace: &'a Trace,
    /// What was open after the last part.
    earlier: &'a OpenTasks,
    /// On the trace's clock.
    span: Range<u64>,
    /// What ended before this is too old to count.
    oldest_ns: u64,
    is_repeating: bool,
    rows: FxHashMap<(NameId, Kind), LiveRow>,
    counters: FxHashMap<NameId, CounterSamples>,
    devices: FxHashMap<(usize, Option<NameId>), Vec<Range<u64>>>,
    /// By the id of an unfinished task, its key and the id of its parent.
    family: FxHashMap<u64, (TaskKey, Option<u64>)>,
    found: PartContents,
}

impl<'a> PartSink<'a> {
    /// `span` is in wall time. If it follows on from the last part's, what ended before it is late, and counts all the same.
    pub fn new(trace: &'a Trace, earlier: &'a OpenTasks, span: &Range<u64>, follows_on: bool) -> Self {
        let on_clock = |ns: u64| ns.saturating_sub(trace.boot_moment_ns.unwrap_or(0));
        Self {
            trace,
            earlier,
            span: on_clock(span.start)..on_clock(span.end),
            oldest_ns: if follows_on { 0 } else { on_clock(span.start) },
            is_repeating: false,
            rows: FxHashMap::default(),
            counters: FxHashMap::default(),
            devices: FxHashMap::default(),
            family: FxHashMap::default(),
            found: PartContents::default(),
        }
    }

    pub fn finish(mut self) -> PartContents {
        let trace = self.trace;
        for ((name, kind), row) in std::mem::take(&mut self.rows) {
            let name = self.live_name(name, kind);
            self.found.period.rows.entry(name).or_default().merge(&row);
        }
        for (name, samples) in std::mem::take(&mut self.counters) {
            self.found.period.add_counter(&trace.name(name).text, samples);
        }
        for ((process, label), spans) in std::mem::take(&mut self.devices) {
            self.add_device_time(process, label.map(|label| trace.name(label).text.as_str()), &spans);
        }
        for (key, parent) in self.family.values() {
            if let (Some(task), Some((parent, _))) =
                (self.found.open.get_mut(key), parent.and_then(|id| self.family.get(&id)))
            {
                task.parent = Some(*parent);
            }
        }
        self.found
    }

    fn wall(&self, ns: u64) -> u64 {
        ns.saturating_add(self.trace.boot_moment_ns.unwrap_or(0))
    }

    fn live_name(&self, name: NameId, kind: Kind) -> LiveName {
        let name = self.trace.name(name);
        LiveName { text: name.text.clone(), domain: name.domain.clone(), kind }
    }

    fn add_device_time(&mut self, process: usize, label: Option<&str>, spans: &[Range<u64>]) {
        let device = (self.trace.processes[process].host.clone(), label.unwrap_or("device").into());
        self.found.period.devices.entry(device).or_default().extend_from_slice(spans);
    }

    /// The task or launch that the event is, or is a poll of, if that began in an earlier part.
    fn earlier_task(&self, event: &Event<'_>) -> Option<&'a OpenTask> {
        self.earlier.get(&event.details.part_key.as_ref()?.key)
    }

    fn row(&mut self, name: NameId, kind: Kind) -> &mut LiveRow {
        self.rows.entry((name, row_kind(kind))).or_default()
    }

    fn add_range(&mut self, range: &Event<'_>) {
        let is_running = range.unfinished && self.trace.process_of(range.thread).ending.may_be_running();
        let is_open = is_running && !self.trace.thread(range.thread).ended;
        let busy_ns = if is_open { self.span.end } else { range.end_ns }
            .saturating_sub(range.start_ns.max(self.span.start));
        let earlier = self.earlier_task(range);
        if is_open {
            self.found.ranges.push(OpenRange {
                thread: range.thread,
                depth: range.depth,
                name: earlier.map_or(&self.trace.name(range.name).text, |task| &task.name.text).clone(),
                start_ns: self.wall(range.start_ns),
                task: range.details.part_key.as_ref().map(|part| part.key),
            });
        }
        // The poll of a task whose name travelled in its record has no name of its own.
        let row = match earlier.filter(|_| self.trace.name(range.name).domain.is_empty()) {
            Some(task) => self.found.period.rows.entry(row_name(task)).or_default(),
            None => self.row(range.name, range.kind),
        };
        row.busy_ns = row.busy_ns.saturating_add(busy_ns);
        row.has_polls |= range.details.task.is_some();
        if range.measured.cpu {
            row.cpu_ns = row.cpu_ns.saturating_add(range.usage.cpu_ns);
            row.measured_ns = row.measured_ns.saturating_add(range.duration_ns());
        }
        if !range.unfinished && range.details.task.is_none() {
            row.others.add(range.duration_ns());
        }
    }

    fn add_unfinished(&mut self, event: &Event<'_>, key: TaskKey, began_earlier: bool) {
        let details = event.details;
        self.family.insert(event.id, (key, details.parent_task));
        let mut task = match self.earlier.get(&key) {
            Some(earlier) => earlier.clone(),
            None if began_earlier => return,
            None => OpenTask {
                name: self.live_name(event.name, event.kind),
                process: process_key(self.trace, self.trace.thread(event.thread).process),
                start_ns: self.wall(event.start_ns),
                last_poll_ns: None,
                parent: None,
                device: details.device.map(|label| self.trace.name(label).text.clone()),
            },
        };
        task.last_poll_ns = task.last_poll_ns.max(details.last_poll_ns.map(|ns| self.wall(ns)));
        self.found.open.insert(key, task);
    }

    /// The end of something whose begin is known only from an earlier part.
    fn add_late_end(&mut self, event: &Event<'_>, task: &OpenTask) {
        let span = self.wall(event.start_ns)..self.wall(event.end_ns);
        let row = self.found.period.rows.entry(row_name(task)).or_default();
        match task.name.kind {
            _ if event.kind == Kind::Mark => {}
            Kind::Task | Kind::Frame => row.tasks.add(span.end.saturating_sub(task.start_ns)),
            kind => {
                row.others.add(event.duration_ns());
                row.busy_ns = row.busy_ns.saturating_add(event.duration_ns());
                if kind != Kind::DeviceRange {
                    self.add_device_time(
                        self.trace.thread(event.thread).process,
                        task.device.as_deref(),
                        &[span],
                    );
                }
            }
        }
    }

    fn add_other(&mut self, event: &Event<'_>) {
        match event.kind {
            Kind::Task | Kind::Frame => self.row(event.name, event.kind).tasks.add(event.duration_ns()),
            Kind::Mark => self.row(event.name, event.kind).others.add(0),
            Kind::Counter => {
                let Some(last) = event.details.value.as_ref().and_then(|value| value.as_f64()) else {
                    return;
                };
                let samples =
                    CounterSamples { last_ns: self.wall(event.start_ns), last, min: last, max: last };
                self.counters.entry(event.name).and_modify(|known| known.merge(samples)).or_insert(samples);
            }
            _ => {
                let row = self.row(event.name, event.kind);
                row.others.add(event.duration_ns());
                row.busy_ns = row.busy_ns.saturating_add(event.duration_ns());
                if event.kind != Kind::DeviceRange {
                    let span = self.wall(event.start_ns)..self.wall(event.end_ns);
                    self.devices
                        .entry((self.trace.thread(event.thread).process, event.details.device))
                        .or_default()
                        .push(span);
                }
            }
        }
    }
}

fn row_kind(kind: Kind) -> Kind {
    if matches!(kind, Kind::Task | Kind::Frame) { Kind::Range } else { kind }
}

fn row_name(task: &OpenTask) -> LiveName {
    LiveName { kind: row_kind(task.name.kind), ..task.name.clone() }
}

impl Sink for PartSink<'_> {
    fn event(&mut self, event: &Event<'_>) {
        if self.is_repeating {
            return;
        }
        let is_recent = event.unfinished || event.end_ns >= self.oldest_ns;
        if event.kind.is_range() {
            if is_recent {
                self.add_range(event);
            }
            return;
        }
        let Some(part) = &event.details.part_key else {
            if is_recent {
                self.add_other(event);
            }
            return;
        };
        if event.unfinished {
            return self.add_unfinished(event, part.key, part.began_earlier);
        }
        let earlier = self.earlier.get(&part.key);
        if part.began_earlier || earlier.is_some() {
            self.found.ended.push(part.key);
        }
        // A kernel that says itself what it is needs no begin.
        let is_whole = !part.began_earlier || (event.kind.is_device() && event.details.device.is_some());
        match earlier {
            _ if is_whole && is_recent => self.add_other(event),
            Some(task) if !is_whole => self.add_late_end(event, task),
            _ => {}
        }
    }

    fn set_repeating(&mut self, is_repeating: bool) {
        self.is_repeating = is_repeating;
    }
}
