//! Two readings: one finds the longest calls, and the next what lies within them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rangemark_trace::{Event, Findings, Kind, NameId, Selection, Sink, Trace};

use super::{Call, Child};
use crate::input::{Opened, with_progress};

struct Longest<'a> {
    trace: &'a Trace,
    trace_start_ns: u64,
    is_wanted: &'a [bool],
    count: usize,
    /// The longest first; of equals, the one with the lower id.
    calls: BTreeMap<(Reverse<u64>, u64), Call>,
}

impl Sink for Longest<'_> {
    fn event(&mut self, event: &Event<'_>) {
        // A poll has its task's name, and is listed with it.
        let is_call = || !matches!(event.kind, Kind::Mark | Kind::Counter) && event.details.task.is_none();
        if !(self.is_wanted[event.name.0 as usize] && is_call()) {
            return;
        }
        let order = (Reverse(event.duration_ns()), event.id);
        if self.calls.len() < self.count || self.calls.last_key_value().is_some_and(|(last, _)| order < *last)
        {
            self.calls.insert(order, Call::new(event, self.trace, self.trace_start_ns));
            if self.calls.len() > self.count {
                self.calls.pop_last();
            }
        }
    }
}

/// The `count` longest selected calls of the wanted names.
pub fn longest(opened: &Opened, is_wanted: &[bool], count: usize) -> Result<(Vec<Call>, Findings)> {
    let (trace, trace_start_ns) = (&opened.trace, opened.trace.start_ns());
    let reading =
        opened.read(|| Longest { trace, trace_start_ns, is_wanted, count, calls: BTreeMap::new() })?;
    let all: BTreeMap<_, _> = reading.sinks.into_iter().flat_map(|sink| sink.calls).collect();
    Ok((all.into_values().take(count).collect(), reading.findings))
}

#[derive(Default)]
struct Children {
    /// By id, the index of the call that its children count for: the call itself, or an open poll of it.
    owners: BTreeMap<u64, usize>,
    /// By call, name and kind: how many, and their total time.
    found: BTreeMap<(usize, NameId, Kind), (u64, u64)>,
}

impl Sink for Children {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        if let Some(&call) = range.details.task.and_then(|task| self.owners.get(&task)) {
            self.owners.insert(range.id, call);
        }
    }

    fn event(&mut self, event: &Event<'_>) {
        if event.details.task.is_some() {
            self.owners.remove(&event.id);
        }
        if let Some(&call) = self.owners.get(&event.parent).filter(|_| event.kind != Kind::Counter) {
            let (calls, total_ns) = self.found.entry((call, event.name, event.kind)).or_default();
            (*calls, *total_ns) = (*calls + 1, total_ns.saturating_add(event.duration_ns()));
        }
    }
}

/// Children count whatever their length, and outside the time window too.
pub fn add_children(opened: &Opened, calls: &mut [Call]) -> Result<()> {
    let owners: BTreeMap<_, _> = calls.iter().enumerate().map(|(index, call)| (call.id, index)).collect();
    let (trace, new_sink) = (&opened.trace, || Children { owners: owners.clone(), ..Children::default() });
    let selection = Selection { from_ns: None, to_ns: None, min_duration_ns: 0, ..opened.selection.clone() };
    let reading = with_progress(trace, |progress| trace.read_with_progress(&selection, progress, new_sink))?;
    // One core reads all of a task's polls, so no two sinks have the same key.
    for ((call, name, kind), (count, total_ns)) in reading.sinks.into_iter().flat_map(|sink| sink.found) {
        let name = trace.name(name).text.clone();
        calls[call].children.push(Child { name, kind: kind.as_str(), calls: count, total_ns });
    }
    calls.iter_mut().for_each(|call| call.children.sort_by_key(|child| Reverse(child.total_ns)));
    Ok(())
}
