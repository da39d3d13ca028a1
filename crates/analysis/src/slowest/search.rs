//! The longest calls of a name, and the readings that find them and what lies within them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::atomic::AtomicU64;

use anyhow::{Result, ensure};
use rangemark_format::filter::glob;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::text::units;
use rangemark_trace::{Event, Kind, Name, Selection, Sink, Trace};
use serde::Serialize;

use super::call::SlowCall;
use super::children::{self, ChildSink};
use super::descendants::{DescendantSink, MAX_NODES};
use super::{pieces, queues};
use crate::json::{JsonFields, write_document};
use crate::scope::Scope;

/// The longest calls of a name, the slowest first.
#[derive(Serialize)]
pub struct Slowest {
    pub(super) calls: Vec<SlowCall>,
    /// Calls of any name that are not among those, and that some of those were queued behind.
    pub(super) culprits: Vec<SlowCall>,
    lost: u64,
    #[serde(flatten)]
    scope: JsonFields,
    pub(super) notes: Vec<String>,
}

impl Slowest {
    /// Finds up to `count` calls, without their children. `pattern` is a name or, if nothing has that name, a glob.
    pub fn find(input: ExportInput<'_>, pattern: &str, count: usize) -> Result<Self> {
        let ExportInput { trace, selection, progress } = input;
        let is_wanted = wanted_names(&trace.names, pattern);
        let trace_start_ns = trace.start_ns();
        let new_sink = || LongestCalls {
            trace,
            trace_start_ns,
            is_wanted: &is_wanted,
            count,
            seen: 0,
            calls: BTreeMap::new(),
        };
        let reading = trace.read_with_progress(selection, progress, new_sink)?;
        let mut seen = 0;
        let mut longest = BTreeMap::new();
        for mut sink in reading.sinks {
            seen += sink.seen;
            longest.append(&mut sink.calls);
        }
        let calls: Vec<_> = longest.into_values().take(count).collect();
        ensure!(
            !calls.is_empty() || count == 0,
            "no selected call is named {pattern:?}; `rangemark report` lists the names"
        );

        let scope = Scope::of(trace, selection);
        let left_out = seen - calls.len();
        let mut notes = scope.notes();
        if left_out > 0 {
            notes.push(format!(
                "{} not shown; --top N shows more",
                units::counted(left_out as u64, "faster call")
            ));
        }
        notes.extend(reading.findings.notes);
        Ok(Self {
            calls,
            culprits: Vec::new(),
            lost: reading.findings.lost,
            scope: scope.fields(left_out),
            notes,
        })
    }

    /// Reads the same input again, for what lies within the calls. That counts whatever its length, and outside the time
    /// window too.
    pub fn add_children(&mut self, input: ExportInput<'_>) -> Result<()> {
        let selection =
            &Selection { from_ns: None, to_ns: None, min_duration_ns: 0, ..input.selection.clone() };
        if read_within(&mut self.calls, ExportInput { selection, ..input })? {
            let limit = units::count(MAX_NODES as u64);
            self.notes.push(format!("short pieces past the first {limit} are left out, of the chains too"));
        }
        let input = ExportInput { trace: input.trace, selection, progress: &AtomicU64::new(0) };
        queues::explain(&mut self.calls, input)?;
        self.add_culprits(input)
    }

    /// Tells each call whom it has held up. That need not have made it one of the slowest.
    fn add_culprits(&mut self, input: ExportInput<'_>) -> Result<()> {
        let mut held_up = BTreeMap::<u64, Vec<u64>>::new();
        for call in &self.calls {
            let culprits = call.pieces.iter().filter_map(|piece| piece.behind.as_ref()?.call);
            for culprit in culprits.filter(|&culprit| culprit != call.id) {
                held_up.entry(culprit).or_default().push(call.id);
            }
        }
        for call in &mut self.calls {
            call.held_up = held_up.remove(&call.id).unwrap_or_default();
        }
        if held_up.is_empty() {
            return Ok(());
        }
        let new_sink = || Culprits { trace: input.trace, held_up: &held_up, calls: Vec::new() };
        let sinks = input.trace.read(input.selection, new_sink)?.sinks;
        self.culprits = sinks.into_iter().flat_map(|sink| sink.calls).collect();
        self.culprits.sort_by_key(|call| (call.start_ns, call.id));
        read_within(&mut self.culprits, input)?;
        Ok(())
    }

    /// Writes one object with the calls and the notes.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        write_document(self, out)
    }
}

/// By name: whether the pattern asks for it. A name with no domain is not an event's.
fn wanted_names(names: &[Name], pattern: &str) -> Vec<bool> {
    let exact: Vec<_> = names.iter().map(|name| !name.domain.is_empty() && name.text == pattern).collect();
    if exact.contains(&true) {
        return exact;
    }
    names
        .iter()
        .map(|name| !name.domain.is_empty() && glob(pattern.as_bytes(), name.text.as_bytes()))
        .collect()
}

/// The longest call comes first, and of equals the one with the lower id.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CallOrder {
    duration_ns: Reverse<u64>,
    id: u64,
}

/// Keeps one core's `count` longest calls.
struct LongestCalls<'a> {
    trace: &'a Trace,
    trace_start_ns: u64,
    is_wanted: &'a [bool],
    count: usize,
    /// How many calls of the wanted names there have been.
    seen: usize,
    calls: BTreeMap<CallOrder, SlowCall>,
}

impl Sink for LongestCalls<'_> {
    fn event(&mut self, event: &Event<'_>) {
        if !self.is_wanted[event.name.0 as usize] {
            return;
        }
        // A poll has its task's name, and is listed with it.
        if matches!(event.kind, Kind::Mark | Kind::Counter) || event.details.task.is_some() {
            return;
        }
        self.seen += 1;
        let order = CallOrder { duration_ns: Reverse(event.duration_ns()), id: event.id };
        if self.calls.len() < self.count || self.calls.last_key_value().is_some_and(|(last, _)| order < *last)
        {
            self.calls.insert(order, SlowCall::new(event, self.trace, self.trace_start_ns));
            if self.calls.len() > self.count {
                self.calls.pop_last();
            }
        }
    }
}

/// Finds calls by their ids.
struct Culprits<'a> {
    trace: &'a Trace,
    held_up: &'a BTreeMap<u64, Vec<u64>>,
    calls: Vec<SlowCall>,
}

impl Sink for Culprits<'_> {
    fn event(&mut self, event: &Event<'_>) {
        if let Some(held_up) = self.held_up.get(&event.id) {
            let mut call = SlowCall::new(event, self.trace, self.trace.start_ns());
            call.held_up.clone_from(held_up);
            self.calls.push(call);
        }
    }
}

/// Gives the calls their children and pieces, and says whether some pieces were left out.
fn read_within(calls: &mut [SlowCall], input: ExportInput<'_>) -> Result<bool> {
    let ExportInput { trace, selection, progress } = input;
    let new_sink = || WithinCalls {
        children: ChildSink::new(calls),
        descendants: trace.has_tasks_or_links().then(|| DescendantSink::new(calls)),
    };
    let sinks = trace.read_with_progress(selection, progress, new_sink)?.sinks;
    let found: Vec<_> = sinks.into_iter().map(|sink| (sink.children.sums, sink.descendants)).collect();
    let mut has_overflowed = false;
    for (sums, descendants) in found {
        children::add_to(calls, sums, trace);
        if let Some(descendants) = descendants {
            pieces::add_to(calls, &descendants, trace);
            has_overflowed |= descendants.has_overflowed;
        }
    }
    Ok(has_overflowed)
}

struct WithinCalls<'a> {
    children: ChildSink<'a>,
    descendants: Option<DescendantSink>,
}

impl Sink for WithinCalls<'_> {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        self.children.begin(range);
        if let Some(descendants) = &mut self.descendants {
            descendants.begin(range);
        }
    }

    fn event(&mut self, event: &Event<'_>) {
        self.children.event(event);
        if let Some(descendants) = &mut self.descendants {
            descendants.event(event);
        }
    }
}
