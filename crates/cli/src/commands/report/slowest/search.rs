//! Two readings: one finds the longest calls, and the next what lies within them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rangemark_trace::{Event, Findings, Kind, NameId, Selection, Sink, Trace};

use super::{Call, Child};
use crate::input::{Opened, with_progress};

struct Longest<'a> {
    trace: &'a Trace,
    trace_start_ns: u64,
    is_wanted: &'a [bool],
    count: usize,
    /// How many calls of the wanted names there have been.
    selected: usize,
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
        self.selected += 1;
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

/// The `count` longest selected calls of the wanted names, and how many there are in all.
pub fn longest(opened: &Opened, is_wanted: &[bool], count: usize) -> Result<(Vec<Call>, usize, Findings)> {
    let (trace, trace_start_ns) = (&opened.trace, opened.trace.start_ns());
    let reading = opened.read(|| Longest {
        trace,
        trace_start_ns,
        is_wanted,
        count,
        selected: 0,
        calls: BTreeMap::new(),
    })?;
    let selected = reading.sinks.iter().map(|sink| sink.selected).sum();
    let all: BTreeMap<_, _> = reading.sinks.into_iter().flat_map(|sink| sink.calls).collect();
    Ok((all.into_values().take(count).collect(), selected, reading.findings))
}

#[derive(Default)]
struct Sum {
    calls: u64,
    total_ns: u64,
    busy_ns: u64,
}

/// The children of a task are those of its polls. A task among the children stands for its own polls: it is
/// listed once, for as long as it lived, whether the call began it or only awaited it.
struct Children<'a> {
    calls: &'a [Call],
    /// By id, the index of the call that its children count for: the call itself, or an open poll of it.
    owners: BTreeMap<u64, usize>,
    /// By id, for each open task: the calls that have polled it.
    pollers: BTreeMap<u64, BTreeSet<usize>>,
    /// By call, name and kind.
    found: BTreeMap<(usize, NameId, Kind), Sum>,
}

impl Children<'_> {
    fn add(&mut self, call: usize, child: &Event<'_>, duration_ns: u64) {
        let sum = self.found.entry((call, child.name, child.kind)).or_default();
        sum.calls += 1;
        sum.total_ns = sum.total_ns.saturating_add(duration_ns);
        sum.busy_ns = sum.busy_ns.saturating_add(child.details.busy_ns.min(duration_ns));
    }

    fn add_task(&mut self, task: &Event<'_>) {
        let mut indices = self.pollers.remove(&task.id).unwrap_or_default();
        indices.extend(
            [Some(task.parent), task.details.parent_task]
                .iter()
                .flatten()
                .filter_map(|id| self.owners.get(id)),
        );
        for index in indices {
            let call = &self.calls[index];
            if call.id != task.id {
                let end_ns = task.end_ns.min(call.start_ns + call.duration_ns);
                self.add(index, task, end_ns.saturating_sub(task.start_ns.max(call.start_ns)));
            }
        }
    }
}

impl Sink for Children<'_> {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        if let Some(&call) = range.details.task.and_then(|task| self.owners.get(&task)) {
            self.owners.insert(range.id, call);
        }
    }

    fn event(&mut self, event: &Event<'_>) {
        let owner = self.owners.get(&event.parent).copied();
        if let Some(task) = event.details.task {
            self.owners.remove(&event.id);
            if let Some(call) = owner {
                self.pollers.entry(task).or_default().insert(call);
            }
        } else if event.kind == Kind::Task {
            self.add_task(event);
        } else if let Some(call) = owner.filter(|_| event.kind != Kind::Counter) {
            self.add(call, event, event.duration_ns());
        }
    }
}

/// Children count whatever their length, and outside the time window too.
pub fn add_children(opened: &Opened, calls: &mut [Call]) -> Result<()> {
    let owners: BTreeMap<_, _> = calls.iter().enumerate().map(|(index, call)| (call.id, index)).collect();
    let new_sink =
        || Children { calls, owners: owners.clone(), pollers: BTreeMap::new(), found: BTreeMap::new() };
    let trace = &opened.trace;
    let selection = Selection { from_ns: None, to_ns: None, min_duration_ns: 0, ..opened.selection.clone() };
    let reading = with_progress(trace, |progress| trace.read_with_progress(&selection, progress, new_sink))?;
    // One core reads all of a task's polls, so no two sinks have the same key.
    let found: Vec<_> = reading.sinks.into_iter().flat_map(|sink| sink.found).collect();
    for ((call, name, kind), sum) in found {
        let name = trace.name(name);
        calls[call].children.push(Child {
            name: name.text.clone(),
            kind: kind.as_str(),
            site: name.site.clone(),
            calls: sum.calls,
            total_ns: sum.total_ns,
            busy_ns: (sum.busy_ns > 0).then_some(sum.busy_ns),
        });
    }
    calls.iter_mut().for_each(|call| call.children.sort_by_key(|child| Reverse(child.total_ns)));
    Ok(())
}
