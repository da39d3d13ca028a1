//! Tasks, frames, device work and marks that may change: begun on one thread and ended on any, paired by their keys.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};

use rangemark_format::block::OpenTask;

use super::attributes::{Attributes, Origin, TaskRef};
use super::pending::Pending;
use super::stack::{Poll, Stack};
use super::{Out, Plan};
use crate::index::Unit;
use crate::order::Order;
use crate::{Event, Kind, NameId, Sink, ThreadId};

/// Cores' counters differ a little, so an end may be stamped before its begin on another thread.
const REORDER_NS: u64 = 20_000;

/// The file's index, and the key in it.
type Key = (usize, u64);

#[derive(Default)]
struct KeyHasher(u64);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_usize(&mut self, number: usize) {
        self.write_u64(number as u64);
    }

    fn write_u64(&mut self, number: u64) {
        let product = u128::from(self.0 ^ number) * 0x9E37_79B9_7F4A_7C15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Default)]
pub(super) struct Keyed {
    /// A stack for each key, since a program may choose one key for several.
    pending: HashMap<Key, Vec<Pending>, BuildHasherDefault<KeyHasher>>,
    /// Tasks that the first pass saw cancelled, from their open to their cancel.
    withdrawn: HashSet<Key, BuildHasherDefault<KeyHasher>>,
    /// Recent ends that had no begin: key, time and arguments.
    early: VecDeque<(Key, u64, Vec<u8>)>,
    /// The flight recorder's files, and the threads to which their tasks' tids belong.
    flight: Vec<usize>,
    threads: HashMap<u32, ThreadId>,
    /// The key and start of each task in their tables. One is taken out of the table just after its end is recorded,
    /// so it may be in both, and is then taken out of here.
    listed: HashSet<(Key, u64), BuildHasherDefault<KeyHasher>>,
}

impl Keyed {
    pub fn new(plan: &Plan<'_>, unit: &Unit) -> Self {
        let files = plan.trace.files.iter().enumerate();
        let flight: Vec<_> = if unit.keyed {
            files
                .filter(|(_, file)| file.flight && file.process == unit.process)
                .map(|(index, _)| index)
                .collect()
        } else {
            Vec::new()
        };
        let threads = unit
            .threads
            .iter()
            .filter(|_| !flight.is_empty())
            .map(|&(thread, _)| (plan.trace.thread(thread).tid, thread));
        let mut listed = HashSet::default();
        for source in flight.iter().map(|&file| Origin::new(plan.trace, file)) {
            let tasks = source.file.open_tasks.0.iter();
            listed.extend(tasks.map(|task| ((source.index, task.key), source.ns(task.start_tick))));
        }
        Self { threads: threads.collect(), listed, flight, ..Self::default() }
    }

    fn newest(&mut self, key: Key) -> Option<&mut Pending> {
        self.pending.get_mut(&key)?.last_mut()
    }

    fn take(&mut self, key: Key) -> Option<Pending> {
        let std::collections::hash_map::Entry::Occupied(mut entry) = self.pending.entry(key) else {
            return None;
        };
        if entry.get().len() > 1 { entry.get_mut().pop() } else { entry.remove().pop() }
    }

    pub fn find(&mut self, task: TaskRef) -> Option<&mut Pending> {
        self.pending.get_mut(&task.key)?.iter_mut().rfind(|pending| pending.event.id == task.id)
    }

    /// Tells a task, if it is still open, that it has a child more or less.
    fn change_children(&mut self, task: Option<TaskRef>, ns: u64, change: i32) {
        if let Some(task) = task.and_then(|task| self.find(task)) {
            task.change_children(ns, change);
        }
    }

    pub fn open<S: Sink>(
        &mut self,
        source: &Origin<'_>,
        key: u64,
        event: Event<'static>,
        stack: &Stack,
        mut attributes: Attributes,
        out: &mut Out<'_, S>,
    ) {
        if out.hindsight.withdrawn.contains(event.id) {
            self.withdrawn.insert((source.index, key));
            return;
        }
        attributes.details.ancestors = stack.ancestors();
        let (key, mut pending) = ((source.index, key), Pending::new(event, attributes));
        let early = self
            .early
            .iter()
            .position(|early| early.0 == key && event.start_ns.saturating_sub(early.1) < REORDER_NS);
        if let Some((_, ns, args)) = early.and_then(|index| self.early.remove(index)) {
            source.apply(&args, &mut pending.attributes);
            return pending.deliver(ns, false, out);
        }
        if event.kind == Kind::Task && out.plan.admits(event.kind, event.name) {
            pending.parent = stack.polled_task();
            self.change_children(pending.parent, event.start_ns, 1);
        }
        self.pending.entry(key).or_insert_with(|| Vec::with_capacity(1)).push(pending);
    }

    /// A thread enters a task, whose id is `spare_id` if its begin has aged out.
    pub fn enter<S>(
        &mut self,
        source: &Origin<'_>,
        key: u64,
        (spare_id, ns): (u64, u64),
        stack: &Stack,
        out: &Out<'_, S>,
    ) -> Option<TaskRef> {
        let key = (source.index, key);
        if source.file.wrapped && !self.withdrawn.contains(&key) && !self.pending.contains_key(&key) {
            if out.hindsight.withdrawn.contains(spare_id) {
                self.withdrawn.insert(key);
                return None;
            }
            self.pending.insert(key, vec![Pending::unbegun(spare_id, ns)]);
        }
        let task = self.newest(key)?;
        let this = TaskRef { key, id: task.event.id };
        let may_move = !task.is_entered() && (!task.begun || out.plan.admits(Kind::Task, task.event.name));
        task.enter(ns);
        if let Some(poller) = stack.polled_task().filter(|_| may_move) {
            self.adopt(this, poller, ns);
        }
        Some(this)
    }

    /// A future may be made in one task and awaited in another, which is then its parent.
    fn adopt(&mut self, child: TaskRef, parent: TaskRef, ns: u64) {
        if self.find(parent).is_none_or(|parent| parent.parent == Some(child)) {
            return;
        }
        let former = self.find(child).and_then(|child| child.parent.replace(parent));
        self.change_children(former, ns, -1);
        self.change_children(Some(parent), ns, 1);
    }

    pub fn leave(&mut self, poll: Poll, ns: u64) {
        if let Some(task) = self.find(poll.task) {
            task.leave(ns, poll.self_ns);
        }
    }

    pub fn annotate(&mut self, source: &Origin<'_>, key: u64, args: &[u8]) {
        if let Some(pending) = self.newest((source.index, key)) {
            source.apply(args, &mut pending.attributes);
        }
    }

    pub fn cancel<S>(&mut self, source: &Origin<'_>, key: u64, ns: u64, out: &mut Out<'_, S>) {
        let key = (source.index, key);
        if self.withdrawn.remove(&key) {
            return;
        }
        if let Some(pending) = self.take(key) {
            self.change_children(pending.parent, ns, -1);
            if pending.attributes.details.polls > 0 {
                out.hindsight.withdrawn.insert(pending.event.id);
            }
        }
    }

    pub fn close<S: Sink>(
        &mut self,
        source: &Origin<'_>,
        key: u64,
        (args, inline_name): (&[u8], Option<NameId>),
        (id, ns): (u64, u64),
        thread: ThreadId,
        out: &mut Out<'_, S>,
    ) {
        let mut pending = self.take((source.index, key)).unwrap_or_else(|| Pending::unbegun(id, ns));
        self.change_children(pending.parent, ns, -1);
        source.apply(args, &mut pending.attributes);
        let repeated = pending.attributes.opened.zip(pending.attributes.opened_ns);
        if let Some((_, start_ns)) = repeated {
            self.listed.remove(&((source.index, key), start_ns));
        }
        // A begin that is only a moment older may yet come. An older one has aged out.
        if let Some((about, start_ns)) = repeated.filter(|(_, start_ns)| !pending.begun && *start_ns < ns) {
            if let Some(task) = OpenTask::decode([key, about, 0, 0]) {
                self.restore(&mut pending, source, task, start_ns, thread);
                pending.event.name = inline_name.unwrap_or(pending.event.name);
            }
        }
        if pending.begun {
            return pending.deliver(ns, false, out);
        }
        while self.early.front().is_some_and(|early| early.1.saturating_add(REORDER_NS) < ns)
            || self.early.len() >= 1024
        {
            self.early.pop_front();
        }
        self.early.push_back(((source.index, key), ns, args.to_vec()));
    }

    /// Fills in a task from what the flight recorder kept of its begin.
    fn restore(
        &self,
        pending: &mut Pending,
        source: &Origin<'_>,
        task: OpenTask,
        start_ns: u64,
        otherwise: ThreadId,
    ) {
        let thread = self.threads.get(&task.tid).copied().unwrap_or(otherwise);
        let kind = Kind::from_number(task.kind).unwrap_or(Kind::Task);
        pending.event = Event { kind, name: source.name(task.name), thread, start_ns, ..pending.event };
        pending.begun = true;
    }

    /// Delivers what is still open.
    pub fn finish<S: Sink>(mut self, last_ns: u64, out: &mut Out<'_, S>) {
        let trace = out.plan.trace;
        let mut open = Vec::new();
        // Where old blocks are gone, a begin without an end proves nothing: only the table knows what is open.
        for source in std::mem::take(&mut self.flight)
            .into_iter()
            .map(|file| Origin::new(trace, file))
            .filter(|source| source.file.wrapped)
        {
            for (&task, id) in source.file.open_tasks.0.iter().zip(source.file.open_tasks.1..) {
                let (key, start_ns) = ((source.index, task.key), source.ns(task.start_tick));
                if !self.listed.contains(&(key, start_ns)) {
                    continue;
                }
                let mut pending = self.take(key).unwrap_or_else(|| Pending::unbegun(id, last_ns));
                if !pending.begun {
                    self.restore(&mut pending, &source, task, start_ns, ThreadId(0));
                }
                let entered = (task.entered_tick != 0).then(|| source.ns(task.entered_tick));
                pending.attributes.details.last_poll_ns =
                    pending.attributes.details.last_poll_ns.max(entered);
                open.push((source.index, pending));
            }
        }
        let unlisted = self.pending.into_iter().filter(|((file, _), _)| !trace.files[*file].wrapped);
        open.extend(
            unlisted.flat_map(|((file, _), stack)| stack.into_iter().map(move |pending| (file, pending))),
        );
        open.order_by_key(|(_, pending)| (pending.event.start_ns, pending.event.id));
        for (file, pending) in open.into_iter().filter(|(_, pending)| pending.begun) {
            out.left_open |= pending.kind() != Kind::Mark;
            if !pending.kind().is_device() {
                pending.deliver(last_ns, true, out);
            } else if !trace.processes[trace.files[file].process].ending.may_be_running() {
                out.tally.never_completed += 1;
            }
        }
    }
}
