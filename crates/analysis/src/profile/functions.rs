//! The samples of each row of a report, and the functions in them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rangemark_format::samples::ThreadActivity;
use rangemark_trace::Trace;
use rangemark_trace::stats::{RowLabels, Statistics};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::join::{Profile, rows_of_paths};
use super::samples::Samples;
use super::stacks::{Frame, Function, FunctionId, StackId};
use crate::json::{JsonFields, without_nulls};

/// A row with this many periods of self time is all but sure to have samples.
const LONG_PERIODS: u64 = 10;

/// Some samples, counted by what their threads were doing.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub running: u64,
    pub waiting: u64,
}

impl Tally {
    fn add(&mut self, activity: ThreadActivity, count: u64) {
        *if activity == ThreadActivity::Waiting { &mut self.waiting } else { &mut self.running } += count;
    }

    pub fn all(self) -> u64 {
        self.running + self.waiting
    }
}

/// The samples of one row.
#[derive(Default)]
pub(super) struct RowSamples {
    pub stacks: BTreeMap<(StackId, ThreadActivity), u64>,
    pub tally: Tally,
    /// The index of a run that sampled it.
    pub run: usize,
}

impl RowSamples {
    fn add(&mut self, stack: StackId, activity: ThreadActivity, count: u64) {
        *self.stacks.entry((stack, activity)).or_default() += count;
        self.tally.add(activity, count);
    }

    /// Only those that were waiting, or only the others.
    pub fn part(&self, is_waiting: bool) -> Self {
        let mut part = Self { run: self.run, ..Self::default() };
        for (&(stack, activity), &count) in &self.stacks {
            if (activity == ThreadActivity::Waiting) == is_waiting {
                part.add(stack, activity, count);
            }
        }
        part
    }
}

/// The samples of one thread.
pub(super) struct ThreadTally {
    pub program: String,
    pub name: String,
    pub tid: u32,
    pub tally: Tally,
}

/// What `report --functions` adds to a report.
pub struct FunctionReport<'a> {
    pub samples: &'a Samples,
    /// By the index of the report's row.
    pub(super) rows: BTreeMap<usize, RowSamples>,
    /// By group: those outside any range.
    pub(super) outside: BTreeMap<u32, RowSamples>,
    /// Those of every range and of none.
    pub(super) all: RowSamples,
    pub(super) threads: Vec<ThreadTally>,
    /// See [`Profile`].
    pub(super) is_whole: bool,
}

#[derive(Default)]
struct FunctionTally<'a> {
    /// Those with it anywhere on the stack.
    tally: Tally,
    /// Those in which it was running, and not a function that it had called.
    own: u64,
    /// The samples of each place in it.
    places: BTreeMap<&'a Frame, u64>,
}

impl<'a> FunctionReport<'a> {
    /// The rows must be in their final order, and have these `labels`.
    pub fn new(profile: &Profile<'a>, statistics: &Statistics, trace: &Trace, labels: &RowLabels) -> Self {
        let samples = profile.samples;
        let mut report = Self {
            samples,
            rows: BTreeMap::new(),
            outside: BTreeMap::new(),
            all: RowSamples::default(),
            threads: Vec::new(),
            is_whole: profile.is_whole,
        };
        let row_of = rows_of_paths(statistics, trace, labels);
        let mut of_thread = vec![Tally::default(); trace.threads.len()];
        for (path, counts) in &profile.by_path {
            for (kind, &count) in counts {
                of_thread[kind.thread.0 as usize].add(kind.activity, count);
                report.all.add(kind.stack, kind.activity, count);
                let group = statistics.grouping.rows_of(kind.thread);
                let row = match row_of(group, path) {
                    Some(index) => report.rows.entry(index).or_default(),
                    None if path.is_empty() => report.outside.entry(group).or_default(),
                    None => continue,
                };
                row.add(kind.stack, kind.activity, count);
                row.run = samples.threads[kind.thread.0 as usize].run;
            }
        }
        // A long range with no samples needs an explanation too.
        let long_ns = samples.runs.first().map_or(u64::MAX, |run| run.period_ns.saturating_mul(LONG_PERIODS));
        for (index, row) in statistics.rows.iter().enumerate() {
            if row.kind.is_range() && row.totals.self_ns >= long_ns && profile.is_whole {
                report.rows.entry(index).or_default();
            }
        }
        for (thread, tally) in trace.threads.iter().zip(of_thread).filter(|(_, tally)| tally.all() > 0) {
            let program = trace.processes[thread.process].program.clone();
            report.threads.push(ThreadTally { program, name: thread.name.clone(), tid: thread.tid, tally });
        }
        report
    }

    /// Forgets all but this many rows, those with the most samples.
    pub fn keep_busiest(&mut self, count: usize) {
        let mut rows = Vec::from_iter(std::mem::take(&mut self.rows));
        rows.sort_by_key(|(_, row)| Reverse(row.tally.all()));
        self.rows.extend(rows.into_iter().take(count));
    }

    pub(super) fn function(&self, id: FunctionId) -> &'a Function {
        &self.samples.functions()[id.0 as usize]
    }

    /// The fields to add to the row with this index.
    pub fn row_fields(&self, index: usize) -> JsonFields {
        self.fields(self.rows.get(&index).unwrap_or(&RowSamples::default()))
    }

    /// The same for the samples outside any range, with the number of each group that has some.
    pub fn outside_fields(&self) -> impl Iterator<Item = (u32, JsonFields)> + Clone {
        self.outside.iter().map(|(&group, row)| (group, self.fields(row)))
    }

    fn fields(&self, row: &RowSamples) -> JsonFields {
        let mut functions = FxHashMap::<FunctionId, FunctionTally<'_>>::default();
        for (&(stack, activity), &count) in &row.stacks {
            let frames = self.samples.tree.frames(stack, activity);
            let mut seen = FxHashSet::default();
            for &frame in frames.iter().rev().filter(|frame| seen.insert(frame.function)) {
                let function = functions.entry(frame.function).or_default();
                function.tally.add(activity, count);
                *function.places.entry(frame).or_default() += count;
            }
            if activity != ThreadActivity::Waiting {
                functions.entry(frames[innermost_called(&frames)].function).or_default().own += count;
            }
        }
        let mut functions: Vec<_> = functions.into_iter().collect();
        functions.sort_by_key(|(id, function)| {
            (Reverse((function.own, function.tally.all())), self.function(*id))
        });
        without_nulls(json!({
            "samples": row.tally.all(),
            "waiting_samples": row.tally.waiting,
            "functions": Vec::from_iter(functions.iter().map(|(id, function)| self.function_fields(*id, function))),
        }))
    }

    fn function_fields(&self, id: FunctionId, function: &FunctionTally<'_>) -> Value {
        let Function { name, library } = self.function(id);
        let place = commonest(&function.places);
        let known = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        Value::Object(without_nulls(json!({
            "name": &**name,
            "samples": function.tally.all(),
            "self_samples": function.own,
            "waiting_samples": function.tally.waiting,
            "library": known(library),
            "file": place.and_then(|place| known(&place.file)),
            "line": place.map(|place| place.line).filter(|&line| line > 0),
            "inlined": function.places.keys().all(|place| place.is_inlined).then_some(true),
        })))
    }
}

/// The index of the innermost frame that was not inlined.
pub(super) fn innermost_called(frames: &[&Frame]) -> usize {
    frames.iter().rposition(|frame| !frame.is_inlined).unwrap_or(0)
}

/// The place with the most samples, of those with a line if there are any.
pub(super) fn commonest<'a>(places: &BTreeMap<&'a Frame, u64>) -> Option<&'a Frame> {
    places.iter().max_by_key(|&(place, count)| (place.line > 0, count)).map(|(&place, _)| place)
}
