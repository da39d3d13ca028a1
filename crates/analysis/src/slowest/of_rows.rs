//! The slowest calls of every row of a report, found in one reading, and their children, in another.

use std::cmp::Reverse;

use anyhow::Result;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Event, Kind, NameId, Selection, Sink, ThreadId, Trace};
use rustc_hash::FxHashMap;

use super::call::{ChildCalls, SlowCall};
use super::children::{self, ChildSink};
use crate::json::JsonFields;
use crate::report::Report;

/// One of the slowest calls of a row.
pub struct RowCall {
    pub thread: ThreadId,
    pub name: NameId,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub unfinished: bool,
    pub args: JsonFields,
    /// The longest total first.
    pub children: Vec<ChildCalls>,
}

/// A call, and whose it is.
struct Candidate {
    row: usize,
    thread: ThreadId,
    name: NameId,
    is_poll: bool,
    call: SlowCall,
}

impl Candidate {
    /// The longest call of a row comes first, and of equals the one with the lower id.
    fn order(&self) -> (usize, Reverse<u64>, u64) {
        (self.row, Reverse(self.call.duration_ns), self.call.id)
    }
}

/// By row of a flat report: up to `count` calls, the slowest first.
pub fn of_rows(
    input: ExportInput<'_>,
    report: &Report,
    count: usize,
    with_children: bool,
) -> Result<Vec<Vec<RowCall>>> {
    let ExportInput { trace, selection, progress } = input;
    let rows = &report.statistics.rows;
    let mut finder =
        RowFinder { trace, report, key: None, plain: FxHashMap::default(), by_value: FxHashMap::default() };
    for (index, row) in
        rows.iter().enumerate().filter(|(_, row)| !matches!(row.kind, Kind::Mark | Kind::Counter))
    {
        match &row.argument {
            Some(argument) => {
                finder.key = Some(&argument.key);
                finder.by_value.insert((row.label, row.kind, argument.value.to_string()), index)
            }
            None => finder.plain.insert((row.label, row.kind, row.group), index),
        };
    }
    let new_sink = || LongestOfRows {
        finder: &finder,
        count,
        calls: rows.iter().map(|_| Vec::new()).collect(),
        least_ns: vec![0; rows.len()],
    };
    let sinks = trace.read_with_progress(selection, progress, new_sink)?.sinks;
    let mut candidates: Vec<_> = sinks.into_iter().flat_map(|sink| sink.calls).flatten().collect();
    candidates.sort_by_key(Candidate::order);
    let mut kept = vec![0; rows.len()];
    candidates.retain(|candidate| {
        kept[candidate.row] += 1;
        kept[candidate.row] <= count
    });

    let (polls, others): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|candidate| candidate.is_poll);
    let split = |candidates: Vec<Candidate>| -> (Vec<_>, Vec<_>) {
        candidates
            .into_iter()
            .map(|Candidate { row, thread, name, call, .. }| ((row, thread, name), call))
            .unzip()
    };
    let ((poll_owners, mut polls), (owners, mut others)) = (split(polls), split(others));
    if with_children {
        add_children(input, &mut polls, &mut others)?;
    }
    let mut calls: Vec<Vec<_>> = rows.iter().map(|_| Vec::new()).collect();
    for ((row, thread, name), call) in
        poll_owners.into_iter().zip(polls).chain(owners.into_iter().zip(others))
    {
        let SlowCall { start_ns, duration_ns, unfinished, args, children, .. } = call;
        calls[row].push(RowCall { thread, name, start_ns, duration_ns, unfinished, args, children });
    }
    calls.iter_mut().for_each(|calls| calls.sort_by_key(|call| Reverse(call.duration_ns)));
    Ok(calls)
}

/// What is in a poll is its task's child too, so polls have a sink of their own.
fn add_children(input: ExportInput<'_>, polls: &mut [SlowCall], others: &mut [SlowCall]) -> Result<()> {
    let selection = Selection { from_ns: None, to_ns: None, min_duration_ns: 0, ..input.selection.clone() };
    let sinks =
        input.trace.read(&selection, || BothSinks(ChildSink::new(polls), ChildSink::new(others)))?.sinks;
    let sums: Vec<_> = sinks.into_iter().map(|sinks| (sinks.0.sums, sinks.1.sums)).collect();
    for (of_polls, of_others) in sums {
        children::add_to(polls, of_polls, input.trace);
        children::add_to(others, of_others, input.trace);
    }
    Ok(())
}

struct BothSinks<'a>(ChildSink<'a>, ChildSink<'a>);

impl Sink for BothSinks<'_> {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        self.0.begin(range);
        self.1.begin(range);
    }

    fn event(&mut self, event: &Event<'_>) {
        self.0.event(event);
        self.1.event(event);
    }
}

struct RowFinder<'a> {
    trace: &'a Trace,
    report: &'a Report,
    /// The argument that the report is by.
    key: Option<&'a str>,
    /// By label, kind, and group or value.
    plain: FxHashMap<(u32, Kind, u32), usize>,
    by_value: FxHashMap<(u32, Kind, String), usize>,
}

impl RowFinder<'_> {
    #[inline(always)]
    fn row_of(&self, event: &Event<'_>) -> Option<usize> {
        let label = self.report.labels.of(event.name);
        match self.key.and_then(|key| self.trace.arg(event, key)) {
            Some(value) => self.by_value.get(&(label, event.kind, value.to_string())).copied(),
            None => self
                .plain
                .get(&(label, event.kind, self.report.statistics.grouping.rows_of(event.thread)))
                .copied(),
        }
    }
}

struct LongestOfRows<'a> {
    finder: &'a RowFinder<'a>,
    count: usize,
    /// By row: its longest calls so far, in order, and how long a call must be to join them.
    calls: Vec<Vec<Candidate>>,
    least_ns: Vec<u64>,
}

impl LongestOfRows<'_> {
    #[inline(never)]
    fn add(&mut self, row: usize, event: &Event<'_>) {
        let call = SlowCall::new(event, self.finder.trace, 0);
        let calls = &mut self.calls[row];
        calls.reserve_exact(1);
        calls.push(Candidate {
            row,
            thread: event.thread,
            name: event.name,
            is_poll: event.details.task.is_some(),
            call,
        });
        calls.sort_by_key(Candidate::order);
        calls.truncate(self.count);
        if let (true, Some(last)) = (calls.len() == self.count, calls.last()) {
            self.least_ns[row] = last.call.duration_ns.saturating_add(1);
        }
    }
}

impl Sink for LongestOfRows<'_> {
    #[inline(always)]
    fn event(&mut self, event: &Event<'_>) {
        match self.finder.row_of(event) {
            Some(row) if event.duration_ns() >= self.least_ns[row] => self.add(row, &{ *event }),
            _ => {}
        }
    }
}
