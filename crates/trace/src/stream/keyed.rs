//! Tasks, frames and device work: begun on one thread and ended on any, paired by their keys.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};

use rangemark_recorder::format::block::OpenTask;

use super::attributes::{Attributes, Origin};
use super::{Out, Plan};
use crate::index::Unit;
use crate::order::Order;
use crate::{Details, Ending, Event, Kind, NameId, Sink, ThreadId};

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

struct Pending {
    event: Event<'static>,
    attributes: Attributes,
    /// False while only polls of it have been seen.
    begun: bool,
    /// How many threads are inside it.
    entered: u32,
}

impl Pending {
    fn unbegun(id: u64) -> Self {
        let (name, thread, details) = (NameId(0), ThreadId(0), Details::NONE);
        let event = Event {
            kind: Kind::Task,
            name,
            thread,
            id,
            parent: 0,
            parent_name: name,
            start_ns: 0,
            end_ns: 0,
            self_ns: 0,
            depth: 0,
            unfinished: false,
            stacked: false,
            details,
        };
        Self { event, attributes: Attributes::default(), begun: false, entered: 0 }
    }

    /// Adds the time since the last change to the busy time, if a thread was inside.
    fn touch(&mut self, ns: u64) {
        let details = &mut self.attributes.details;
        if self.entered > 0 {
            details.busy_ns =
                details.busy_ns.saturating_add(ns.saturating_sub(details.last_poll_ns.unwrap_or(ns)));
        }
        details.last_poll_ns = Some(ns);
    }

    fn deliver<S: Sink>(mut self, ns: u64, unfinished: bool, out: &mut Out<'_, S>) {
        if self.entered > 0 {
            self.touch(ns);
        }
        let Self { event, mut attributes, .. } = self;
        attributes.details.submitted_ns = event.kind.is_device().then_some(event.start_ns);
        let start_ns = attributes.start_ns.unwrap_or(event.start_ns);
        let end_ns = attributes.end_ns.unwrap_or(ns.max(start_ns));
        let name = attributes.name.unwrap_or(event.name);
        out.free_standing(Event {
            name,
            start_ns,
            end_ns,
            self_ns: u64::MAX,
            unfinished,
            details: &attributes.details,
            ..event
        });
    }
}

#[derive(Default)]
pub(super) struct Keyed {
    /// A stack for each key, since a program may choose one key for several.
    pending: HashMap<Key, Vec<Pending>, BuildHasherDefault<KeyHasher>>,
    /// Recent ends that had no begin: key, time and arguments.
    early: VecDeque<(Key, u64, Vec<u8>)>,
    /// The flight recorder's files, and the threads to which their tasks' tids belong.
    flight: Vec<usize>,
    threads: HashMap<u32, ThreadId>,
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
        Self { threads: threads.collect(), flight, ..Self::default() }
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

    pub fn open<S: Sink>(
        &mut self,
        source: &Origin<'_>,
        key: u64,
        event: Event<'static>,
        ancestors: Vec<NameId>,
        mut attributes: Attributes,
        out: &mut Out<'_, S>,
    ) {
        attributes.details.ancestors = ancestors;
        let (key, mut pending) =
            ((source.index, key), Pending { event, attributes, begun: true, entered: 0 });
        let early = self
            .early
            .iter()
            .position(|early| early.0 == key && event.start_ns.saturating_sub(early.1) < REORDER_NS);
        match early.and_then(|index| self.early.remove(index)) {
            Some((_, ns, args)) => {
                source.apply(&args, &mut pending.attributes);
                pending.deliver(ns, false, out);
            }
            None => self.pending.entry(key).or_insert_with(|| Vec::with_capacity(1)).push(pending),
        }
    }

    /// A thread enters a task. Gives the task's id, which is `spare_id` if its begin has aged out.
    pub fn enter(&mut self, source: &Origin<'_>, key: u64, spare_id: u64, ns: u64) -> Option<u64> {
        if source.file.wrapped {
            self.pending.entry((source.index, key)).or_insert_with(|| vec![Pending::unbegun(spare_id)]);
        }
        let task = self.newest((source.index, key))?;
        task.touch(ns);
        task.entered = task.entered.saturating_add(1);
        task.attributes.details.polls += 1;
        Some(task.event.id)
    }

    pub fn leave(&mut self, source: &Origin<'_>, key: u64, ns: u64) {
        if let Some(task) = self.newest((source.index, key)) {
            task.touch(ns);
            task.entered = task.entered.saturating_sub(1);
        }
    }

    pub fn annotate(&mut self, source: &Origin<'_>, key: u64, args: &[u8]) {
        if let Some(pending) = self.newest((source.index, key)) {
            source.apply(args, &mut pending.attributes);
        }
    }

    pub fn cancel(&mut self, source: &Origin<'_>, key: u64) {
        self.take((source.index, key));
    }

    pub fn close<S: Sink>(
        &mut self,
        source: &Origin<'_>,
        key: u64,
        args: &[u8],
        (id, ns): (u64, u64),
        thread: ThreadId,
        out: &mut Out<'_, S>,
    ) {
        let mut pending = self.take((source.index, key)).unwrap_or_else(|| Pending::unbegun(id));
        source.apply(args, &mut pending.attributes);
        let repeated = pending.attributes.opened.zip(pending.attributes.opened_ns);
        // A begin that is only a moment older may yet come. An older one has aged out.
        if let Some((about, start_ns)) = repeated.filter(|(_, start_ns)| !pending.begun && *start_ns < ns) {
            if let Some(task) = OpenTask::decode([key, about, 0, 0]) {
                self.restore(&mut pending, source, task, start_ns, thread);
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
                let mut pending = self.take((source.index, task.key)).unwrap_or_else(|| Pending::unbegun(id));
                // In a running process, the table may be a moment older or newer than the blocks.
                let is_recent = source.file.growing
                    && source
                        .file
                        .streams
                        .iter()
                        .any(|stream| stream.tid == task.tid && stream.first_tick <= task.start_tick);
                if !pending.begun && !is_recent {
                    self.restore(&mut pending, &source, task, source.ns(task.start_tick), ThreadId(0));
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
            if !pending.event.kind.is_device() {
                pending.deliver(last_ns, true, out);
            } else if trace.files[file].about.ending != Ending::Running {
                out.tally.never_completed += 1;
            }
        }
    }
}
