//! The consumer of events that fills the rows.

use super::keys::Keys;
use super::paths::{Paths, Place};
use super::{Totals, Values};
use crate::{Event, Kind, Sink, ThreadId, Value};

/// One group's total time in one name.
pub(super) struct Share {
    pub label: u32,
    pub kind: Kind,
    pub group: u32,
    pub total_ns: u64,
}

/// One core's rows: a call tree if `TREE`, else flat.
pub(super) struct Tally<'a, const TREE: bool> {
    pub paths: Paths,
    keys: &'a Keys<'a>,
    /// The thread of the latest event, its group, and the root of its rows.
    thread: ThreadId,
    group: u32,
    root: Place,
    /// For a flat report, by name: the row of its latest range, and that range's thread.
    latest: Vec<(ThreadId, Place)>,
    /// For a tree, the open ranges: this thread's, and by thread the others'.
    open: Vec<Place>,
    others_open: Vec<Vec<Place>>,
    /// Where ranks share rows, each one's part of them.
    shares: Vec<Share>,
    /// The rows that have had events since they were last shared out, each with its total before those.
    dirty: Vec<(usize, u64)>,
    /// By row: whether it is in `dirty`.
    is_dirty: Vec<bool>,
}

impl<'a, const TREE: bool> Tally<'a, TREE> {
    pub fn new(keys: &'a Keys<'a>) -> Self {
        Self {
            paths: Paths::new(keys),
            keys,
            thread: ThreadId(u32::MAX),
            group: 0,
            root: Place::root(0),
            latest: vec![(ThreadId(u32::MAX), Place::root(0)); if TREE { 0 } else { keys.trace.names.len() }],
            open: Vec::new(),
            others_open: vec![Vec::new(); if TREE { keys.group_of.len() } else { 0 }],
            shares: Vec::new(),
            dirty: Vec::new(),
            is_dirty: Vec::new(),
        }
    }

    /// The shares of a flat report. A group may have several for one name.
    pub fn take_shares(&mut self) -> Vec<Share> {
        self.share_out();
        std::mem::take(&mut self.shares)
    }

    /// Gives the time added since the last call to the group whose row it is, or else to the current one.
    /// A core reads a thread, or a process, at a time, so this tells the ranks apart at no cost per event.
    fn share_out(&mut self) {
        for (row, before_ns) in self.dirty.drain(..) {
            self.is_dirty[row] = false;
            let path = self.paths.paths[row];
            let group = match path.parent.node() {
                Err(group) if self.keys.is_split => group as u32,
                _ => self.group,
            };
            let total_ns = self.paths.totals[row].durations.total() - before_ns;
            if total_ns > 0 {
                self.shares.push(Share { label: path.label, kind: path.kind, group, total_ns });
            }
        }
    }

    /// A thread's first event in each row comes here, since `latest` does not have it yet.
    fn mark_dirty(&mut self, place: Place) {
        let Ok(row) = place.node() else { return };
        self.is_dirty.resize(self.paths.paths.len(), false);
        if !std::mem::replace(&mut self.is_dirty[row], true) {
            self.dirty.push((row, self.paths.totals[row].durations.total()));
        }
    }

    #[inline(always)]
    fn follow(&mut self, thread: ThreadId) {
        if thread != self.thread {
            self.switch(thread);
        }
    }

    #[cold]
    fn switch(&mut self, thread: ThreadId) {
        let group = self.keys.group_of[thread.0 as usize];
        if self.keys.is_split {
            self.root = Place::root(group);
        } else if group != self.group {
            self.share_out();
        }
        if TREE {
            let open =
                std::mem::replace(&mut self.open, std::mem::take(&mut self.others_open[thread.0 as usize]));
            if let Some(slot) = self.others_open.get_mut(self.thread.0 as usize) {
                *slot = open;
            }
        }
        (self.thread, self.group) = (thread, group);
    }

    #[inline(always)]
    fn below_open(&mut self, event: &Event<'_>) -> Place {
        let parent = if TREE { self.open.last().copied().unwrap_or(self.root) } else { self.root };
        self.paths.child(parent, event.name, event.kind, self.keys)
    }

    /// Takes any event.
    #[inline(never)]
    fn unusual(&mut self, event: &Event<'_>) {
        self.follow(event.thread);
        let place = match event.kind {
            _ if TREE && event.stacked => self.open.pop().unwrap_or(self.root),
            Kind::Counter => self.paths.child(self.root, event.name, event.kind, self.keys),
            Kind::Mark if event.depth > 0 && event.details.ancestors.is_empty() => self.below_open(event),
            _ => self.below_ancestors(event),
        };
        if !TREE && event.kind == Kind::Range {
            self.latest[event.name.0 as usize] = (event.thread, place);
        }
        if !TREE && self.keys.groups.len() > 1 {
            self.mark_dirty(place);
        }
        let keys = self.keys;
        let argument =
            |key| event.details.args.iter().find(|arg| keys.trace.name(arg.0).text == key).map(|arg| &arg.1);
        let Some(totals) = self.paths.totals(place) else { return };
        if event.unfinished {
            totals.unfinished += 1;
            return;
        }
        add(totals, event);
        let more = |sum: &mut u64, amount: u64| *sum = sum.saturating_add(amount);
        more(
            &mut totals.waited_ns,
            event.details.submitted_ns.map_or(0, |ns| event.start_ns.saturating_sub(ns)),
        );
        match event.kind {
            Kind::Task => more(&mut totals.busy_ns, event.details.busy_ns),
            Kind::Api => totals.failed += u64::from(argument("result").is_some()),
            Kind::Copy => more(&mut totals.bytes, argument("bytes").and_then(Value::as_u64).unwrap_or(0)),
            Kind::Counter => {
                let value = event.details.value.as_ref().and_then(Value::as_f64).unwrap_or(f64::NAN);
                totals.add_values(Values {
                    min: value,
                    max: value,
                    sum: value,
                    last: value,
                    last_ns: event.start_ns,
                });
            }
            _ => {}
        }
    }

    /// Also charges kernels and copies to every range that was open when they were launched.
    fn below_ancestors(&mut self, event: &Event<'_>) -> Place {
        let is_work = matches!(event.kind, Kind::Kernel | Kind::Copy);
        let mut parent = self.root;
        for &name in event.details.ancestors.iter().filter(|_| TREE || is_work) {
            let is_call = self.keys.trace.name(name).source.is_gpu_runtime();
            let place =
                self.paths.child(parent, name, if is_call { Kind::Api } else { Kind::Range }, self.keys);
            if let Some(totals) = self.paths.totals(place).filter(|_| is_work) {
                totals.device_ns = totals.device_ns.saturating_add(event.duration_ns());
            }
            parent = if TREE { place } else { parent };
        }
        self.paths.child(parent, event.name, event.kind, self.keys)
    }
}

#[inline(always)]
fn add(totals: &mut Totals, event: &Event<'_>) {
    totals.durations.add(event.duration_ns());
    totals.self_ns = totals.self_ns.saturating_add(event.self_ns);
}

impl<const TREE: bool> Sink for Tally<'_, TREE> {
    const NESTED: bool = TREE;

    #[inline(always)]
    fn begin(&mut self, range: &Event<'_>) {
        self.follow(range.thread);
        let place = self.below_open(range);
        self.open.push(place);
    }

    #[inline(always)]
    fn event(&mut self, event: &Event<'_>) {
        let is_complete = event.stacked && !event.unfinished;
        let is_range = event.kind == Kind::Range;
        let place = match self.latest.get(event.name.0 as usize) {
            // The reader's fast path has only bare events, so for a tree it compiles to this arm alone.
            _ if TREE && is_complete && (is_range || event.is_bare()) => {
                self.follow(event.thread);
                self.open.pop().unwrap_or(self.root)
            }
            Some(&(thread, place)) if !TREE && is_complete && is_range && thread == event.thread => place,
            // A copy made here, so that the usual event can stay in registers.
            _ => return self.unusual(&{ *event }),
        };
        if let Some(totals) = self.paths.totals(place) {
            add(totals, event);
        }
    }
}
