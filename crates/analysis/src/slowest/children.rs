//! What lies directly within each slow call.
//!
//! The children of a task are those of its polls. A task among the children stands for its own polls: it is listed
//! once, for as long as it lived within the call, whether the call began it or only awaited it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rangemark_trace::{Event, Kind, NameId, Sink, Trace};

use super::call::{ChildCalls, SlowCall};

/// One core reads all of a task's polls, so no two sinks have the same key.
pub(super) fn add_to(calls: &mut [SlowCall], sums: ChildSums, trace: &Trace) {
    for (key, sum) in sums {
        let name = trace.name(key.name);
        calls[key.call].children.push(ChildCalls {
            name: name.text.clone(),
            kind: key.kind.as_str(),
            site: name.site.clone(),
            calls: sum.calls,
            total_ns: sum.total_ns,
            busy_ns: if sum.busy_ns > 0 { Some(sum.busy_ns) } else { None },
        });
    }
    for call in calls {
        call.children.sort_by_key(|child| Reverse(child.total_ns));
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ChildKey {
    /// An index into the slow calls.
    call: usize,
    name: NameId,
    kind: Kind,
}

#[derive(Default)]
pub(super) struct ChildSum {
    calls: u64,
    total_ns: u64,
    busy_ns: u64,
}

pub(super) type ChildSums = BTreeMap<ChildKey, ChildSum>;

pub(super) struct ChildSink<'a> {
    calls: &'a [SlowCall],
    /// By the id of a slow call, or of an open poll of one: the index of that call.
    owners: BTreeMap<u64, usize>,
    /// By the id of an open task: the calls that have polled it.
    pollers: BTreeMap<u64, BTreeSet<usize>>,
    pub sums: ChildSums,
}

impl<'a> ChildSink<'a> {
    pub fn new(calls: &'a [SlowCall]) -> Self {
        let owners = calls.iter().enumerate().map(|(index, call)| (call.id, index)).collect();
        Self { calls, owners, pollers: BTreeMap::new(), sums: BTreeMap::new() }
    }

    fn add(&mut self, call: usize, child: &Event<'_>, duration_ns: u64) {
        let sum = self.sums.entry(ChildKey { call, name: child.name, kind: child.kind }).or_default();
        sum.calls += 1;
        sum.total_ns = sum.total_ns.saturating_add(duration_ns);
        sum.busy_ns = sum.busy_ns.saturating_add(child.details.busy_ns.min(duration_ns));
    }

    fn add_task(&mut self, task: &Event<'_>) {
        let mut parents = self.pollers.remove(&task.id).unwrap_or_default();
        parents.extend(self.owners.get(&task.parent));
        if let Some(parent_task) = task.details.parent_task {
            parents.extend(self.owners.get(&parent_task));
        }
        for index in parents {
            let call = &self.calls[index];
            if call.id != task.id {
                let start_ns = task.start_ns.max(call.start_ns);
                let end_ns = task.end_ns.min(call.start_ns + call.duration_ns);
                self.add(index, task, end_ns.saturating_sub(start_ns));
            }
        }
    }
}

impl Sink for ChildSink<'_> {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        let Some(task) = range.details.task else { return };
        if let Some(&call) = self.owners.get(&task) {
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
            return;
        }
        match (event.kind, owner) {
            (Kind::Task, _) => self.add_task(event),
            (Kind::Counter, _) | (_, None) => {}
            (_, Some(call)) => self.add(call, event, event.duration_ns()),
        }
    }
}
