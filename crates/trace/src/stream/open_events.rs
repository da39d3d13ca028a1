//! Tasks, frames, device work and marks that may change: begun on one thread and ended on any, paired by their keys.
//!
//! A key belongs to a file. A program may choose one key for several events, and a close then ends the newest. Three
//! things can part a close from its open:
//!
//! - Cores' counters differ a little, so a close may be stamped just before its open. It waits among the early closes.
//! - The flight recorder may have dropped the open. Its closes repeat what the open said, and its tables list what is
//!   still open. Polls that come before either are gathered in an event that has not begun.
//! - A cancelled task never happened. The first pass finds it, and the second keeps it only as *withdrawn*.
//!
//! A launch may run as several kernels and copies, as a graph does. Each of those *parts* is an event, with the thread,
//! parent and time of submission of the launch, which is then no event itself.

use rangemark_format::Kind;
use rangemark_format::block::OpenTask;
use rangemark_format::record::RanPart;

use super::anomalies::Anomalies;
use super::attributes::{FileView, TaskRef};
use super::delivery::Delivery;
use super::open_event::OpenEvent;
use super::stack::{EndedPoll, RangeStack};
use crate::index::ThreadGroup;
use crate::maps::NumberMap;
use crate::model::{Event, NameId, ThreadId};
use crate::sort::sort_by;
use crate::trace::Trace;

/// A close may be stamped this long before its open on another thread.
const REORDER_NS: u64 = 20_000;
const MAX_EARLY_CLOSES: usize = 1024;

/// The record at hand.
#[derive(Clone, Copy)]
pub(super) struct KeyedRecord<'a> {
    pub file: FileView<'a>,
    pub key: u64,
    /// An id that no event has, for one whose open is gone.
    pub spare_id: u64,
    pub ns: u64,
}

impl KeyedRecord<'_> {
    fn map_key(&self) -> [u64; 2] {
        [self.file.index as u64, self.key]
    }

    /// The event that it is about, if nothing is open under its key.
    fn without_begin(&self) -> Box<OpenEvent> {
        let mut open = OpenEvent::without_begin(self.file.index, self.spare_id, self.ns);
        open.attributes.details.part_key = self.file.part_key(self.key, true);
        open
    }
}

struct EarlyClose {
    map_key: [u64; 2],
    ns: u64,
    arguments: Vec<u8>,
}

#[derive(Default)]
pub(super) struct OpenEvents<'a> {
    slots: Vec<Option<Box<OpenEvent>>>,
    free_slots: Vec<usize>,
    /// From a file and key to the slot of the newest event that is open under them.
    newest: NumberMap,
    /// The oldest first.
    early_closes: Vec<EarlyClose>,
    /// The indices of the flight recorder's files, and the threads to which their tasks' tids belong.
    flight_recorders: &'a [usize],
    threads: NumberMap,
    /// The key and start of each task in their tables. One is taken out of the table just after its end is recorded,
    /// so it may be in both, and is then taken out of here.
    listed: NumberMap,
}

impl<'a> OpenEvents<'a> {
    pub fn new(trace: &Trace, group: &'a ThreadGroup) -> Self {
        let mut events = Self { flight_recorders: &group.flight_recorders, ..Self::default() };
        for &index in &group.flight_recorders {
            let view = FileView::new(trace, index);
            for task in &view.file.open_tasks {
                events.listed.insert([task.key, view.ns(task.start_tick)], 0);
            }
            for &thread in &group.threads {
                events.threads.insert([trace.thread(thread).tid.into(), 0], thread.0 as usize);
            }
        }
        events
    }

    fn insert(&mut self, map_key: [u64; 2], mut event: Box<OpenEvent>) {
        let slot = self.free_slots.pop().unwrap_or(self.slots.len());
        if slot == self.slots.len() {
            self.slots.push(None);
        }
        event.shadows = self.newest.insert(map_key, slot);
        self.slots[slot] = Some(event);
    }

    fn take_newest(&mut self, map_key: [u64; 2]) -> Option<Box<OpenEvent>> {
        let slot = self.newest.remove(&map_key)?;
        let event = self.slots[slot].take()?;
        self.free_slots.push(slot);
        if let Some(older) = event.shadows {
            self.newest.insert(map_key, older);
        }
        Some(event)
    }

    /// `None` once it has closed.
    pub fn find(&mut self, task: TaskRef) -> Option<&mut OpenEvent> {
        let open = self.slots[task.slot].as_deref_mut()?;
        if open.event.id == task.id { Some(open) } else { None }
    }

    /// The newest event that is open under the record's key.
    pub fn newest_under(&mut self, record: &KeyedRecord<'_>) -> Option<&mut OpenEvent> {
        self.slots[*self.newest.get(&record.map_key())?].as_deref_mut()
    }

    /// Tells a task, if it is still open, that it has a child more or less.
    fn change_children(&mut self, task: Option<TaskRef>, ns: u64, change: i32) {
        let Some(task) = task else { return };
        if let Some(task) = self.find(task) {
            task.change_children(ns, change);
        }
    }

    pub fn open(
        &mut self,
        record: &KeyedRecord<'_>,
        mut open: Box<OpenEvent>,
        stack: &RangeStack,
        delivery: &mut Delivery<'_>,
    ) {
        let event = open.event;
        open.attributes.details.part_key = record.file.part_key(record.key, false);
        if delivery.corrections.cancelled.contains(event.id) {
            open.is_withdrawn = true;
            return self.insert(record.map_key(), open);
        }
        let is_its_close = |close: &EarlyClose| {
            close.map_key == record.map_key() && event.start_ns.saturating_sub(close.ns) < REORDER_NS
        };
        if let Some(index) = self.early_closes.iter().position(is_its_close) {
            let close = self.early_closes.remove(index);
            // What is unknown in them was counted at the close.
            record.file.apply(&close.arguments, &mut open.attributes, &mut Anomalies::default());
            return open.deliver(close.ns, false, delivery);
        }
        if event.kind == Kind::Task && delivery.selector.admits(Kind::Task, event.name) {
            open.parent = stack.polled_task();
            self.change_children(open.parent, event.start_ns, 1);
        }
        self.insert(record.map_key(), open);
    }

    /// A thread enters the task with this key. `None` if there is none, which makes the poll a plain range.
    pub fn enter(
        &mut self,
        record: &KeyedRecord<'_>,
        stack: &RangeStack,
        delivery: &Delivery<'_>,
    ) -> Option<TaskRef> {
        let map_key = record.map_key();
        if (record.file.file.has_wrapped || record.file.file.is_part) && !self.newest.contains_key(&map_key) {
            let mut task = record.without_begin();
            task.is_withdrawn = delivery.corrections.cancelled.contains(record.spare_id);
            self.insert(map_key, task);
        }
        let slot = *self.newest.get(&map_key)?;
        let task = self.slots[slot].as_deref_mut()?;
        if task.attributes.has_unknown_kind {
            return None;
        }
        let entered = TaskRef { slot, id: task.event.id };
        let is_selected = !task.has_begun || delivery.selector.admits(Kind::Task, task.event.name);
        let may_move = is_selected && !task.is_entered() && !task.is_withdrawn;
        task.enter(stack.thread, record.ns);
        if let (true, Some(poller)) = (may_move, stack.polled_task()) {
            self.adopt(entered, poller, record.ns);
        }
        Some(entered)
    }

    /// A future may be made in one task and awaited in another, which is then its parent.
    fn adopt(&mut self, child: TaskRef, parent: TaskRef, ns: u64) {
        let Some(open_parent) = self.find(parent) else { return };
        if open_parent.parent == Some(child) {
            return;
        }
        let Some(open_child) = self.find(child) else { return };
        let former = open_child.parent.replace(parent);
        self.change_children(former, ns, -1);
        self.change_children(Some(parent), ns, 1);
    }

    pub fn leave(&mut self, poll: &EndedPoll, stack: &RangeStack, ns: u64) {
        if let Some(task) = self.find(poll.task) {
            task.leave(ns, &poll.event);
            // An entry within another of the same task is part of that one.
            if !(task.is_entered() && stack.task_of(poll.task.id).is_some()) {
                task.event.usage.add(poll.event.usage);
            }
        }
    }

    pub fn cancel(&mut self, record: &KeyedRecord<'_>, delivery: &mut Delivery<'_>) {
        let open = self.take_newest(record.map_key());
        if record.file.file.is_part && !open.as_ref().is_some_and(|open| open.has_begun) {
            let mut cancelled = record.without_begin();
            cancelled.event.kind = Kind::Mark;
            cancelled.deliver(record.ns, false, delivery);
        }
        let Some(open) = open else { return };
        self.change_children(open.parent, record.ns, -1);
        if open.attributes.details.polls > 0 && !open.is_withdrawn {
            delivery.corrections.cancelled.insert(open.event.id);
        }
    }

    /// `inline_name` is the event's, if the close repeats it.
    pub fn close(
        &mut self,
        record: &KeyedRecord<'_>,
        arguments: &[u8],
        inline_name: Option<NameId>,
        thread: ThreadId,
        delivery: &mut Delivery<'_>,
    ) {
        let KeyedRecord { file, key, ns, .. } = *record;
        let mut open = match self.take_newest(record.map_key()) {
            Some(open) => open,
            None => record.without_begin(),
        };
        self.change_children(open.parent, ns, -1);
        file.apply(arguments, &mut open.attributes, delivery.anomalies);
        if let (Some(about), Some(start_ns)) = (open.attributes.opened, open.attributes.opened_ns) {
            self.listed.remove(&[key, start_ns]);
            // An open that is stamped after this may yet come. An older one has been dropped.
            if let (false, true, Some(task)) =
                (open.has_begun, start_ns < ns, OpenTask::decode([key, about, 0, 0]))
            {
                self.restore(&mut open, &file, &task, start_ns, thread);
                open.event.name = inline_name.unwrap_or(open.event.name);
            }
        }
        if open.has_begun {
            return open.deliver(ns, false, delivery);
        }
        if file.file.is_part {
            open.deliver(ns, false, delivery);
        }

        while let Some(oldest) = self.early_closes.first() {
            if oldest.ns.saturating_add(REORDER_NS) >= ns && self.early_closes.len() < MAX_EARLY_CLOSES {
                break;
            }
            self.early_closes.remove(0);
        }
        self.early_closes.push(EarlyClose { map_key: record.map_key(), ns, arguments: arguments.to_vec() });
    }

    /// A kernel or copy has run. `tick` is the time of the record, and `thread` the one that wrote it.
    pub fn ran(
        &mut self,
        record: &KeyedRecord<'_>,
        ran: &RanPart,
        tick: u64,
        arguments: &[u8],
        thread: ThreadId,
        delivery: &mut Delivery<'_>,
    ) {
        let KeyedRecord { file, key, ns, .. } = *record;
        let mut part = match self.take_part(record, ran.is_last) {
            Some(part) => part,
            // The launch was not recorded, or the flight recorder has dropped it.
            None => record.without_begin(),
        };
        if !part.has_begun {
            part.event.kind = Kind::Kernel;
            part.event.thread = thread;
        } else if ran.is_last && !self.listed.is_empty() {
            self.listed.remove(&[key, part.event.start_ns]);
        }
        file.apply_shared(ran.fields, &mut part.attributes, delivery.anomalies);
        file.apply(arguments, &mut part.attributes, delivery.anomalies);
        let start_tick = tick.wrapping_sub(ran.ticks_ago);
        part.attributes.start_ns = Some(file.ns(start_tick));
        part.attributes.end_ns = Some(file.ns(start_tick.wrapping_add(ran.ticks)));
        part.deliver(ns, false, delivery);
    }

    /// The event for the next part of a launch. The last takes the launch's place.
    fn take_part(&mut self, record: &KeyedRecord<'_>, is_last: bool) -> Option<Box<OpenEvent>> {
        if is_last {
            let mut part = self.take_newest(record.map_key())?;
            part.event.id = part.next_part_id(record.spare_id);
            return Some(part);
        }
        let launch = self.newest_under(record)?;
        let id = launch.next_part_id(record.spare_id);
        let mut part = OpenEvent::new(launch.file, Event { id, ..launch.event });
        part.attributes.details = launch.attributes.details.clone();
        Some(part)
    }

    /// Fills in an event from what the flight recorder kept of its open.
    fn restore(
        &self,
        open: &mut OpenEvent,
        file: &FileView<'_>,
        task: &OpenTask,
        start_ns: u64,
        fallback: ThreadId,
    ) {
        match Kind::from_number(task.kind) {
            Some(kind) => open.event.kind = kind,
            None => open.attributes.has_unknown_kind = true,
        }
        open.event.thread = match self.threads.get(&[task.tid.into(), 0]) {
            Some(&thread) => ThreadId(thread as u32),
            None => fallback,
        };
        open.event.name = file.name(task.name);
        open.event.start_ns = start_ns;
        open.has_begun = true;
        open.attributes.details.part_key = file.part_key(task.key, false);
    }

    /// Delivers what is still open, in the order in which it began.
    pub fn finish(&mut self, last_ns: u64, delivery: &mut Delivery<'_>) {
        let trace = delivery.selector.trace;
        // Where old blocks are gone, an open without a close proves nothing: only the tables know what is open.
        let mut unfinished = Vec::new();
        for &index in self.flight_recorders {
            if trace.files[index].has_wrapped {
                self.take_listed(&FileView::new(trace, index), last_ns, &mut unfinished);
            }
        }
        for slot in &mut self.slots {
            let Some(open) = slot.take() else { continue };
            let file = &trace.files[open.file];
            if (open.has_begun || file.is_part) && !file.has_wrapped && !open.is_withdrawn {
                unfinished.push(open);
            }
        }
        sort_by(&mut unfinished, |a, b| (a.event.start_ns, a.event.id).cmp(&(b.event.start_ns, b.event.id)));

        for open in &mut unfinished {
            delivery.was_left_open |= open.kind() != Kind::Mark;
            if !open.kind().is_device() {
                open.deliver(last_ns, true, delivery);
                continue;
            }
            let missing = open.missing_parts();
            if !trace.processes[trace.files[open.file].process].ending.may_go_on() {
                delivery.anomalies.never_completed =
                    delivery.anomalies.never_completed.saturating_add(missing);
            }
            if delivery.selector.with_untimed_work {
                open.attributes.details.parts = Some(missing);
                open.deliver(open.event.start_ns, true, delivery);
            }
        }
    }

    #[expect(clippy::vec_box, reason = "the events are in boxes already")]
    fn take_listed(&mut self, view: &FileView<'_>, last_ns: u64, unfinished: &mut Vec<Box<OpenEvent>>) {
        for (index, task) in view.file.open_tasks.iter().enumerate() {
            let start_ns = view.ns(task.start_tick);
            if !self.listed.contains_key(&[task.key, start_ns]) {
                continue;
            }
            let mut open = match self.take_newest([view.index as u64, task.key]) {
                Some(open) => open,
                None => {
                    OpenEvent::without_begin(view.index, view.file.first_open_task_id + index as u64, last_ns)
                }
            };
            if !open.has_begun {
                self.restore(&mut open, view, task, start_ns, ThreadId(0));
            }
            if task.entered_tick != 0 {
                let last_poll_ns = &mut open.attributes.details.last_poll_ns;
                *last_poll_ns = Some(view.ns(task.entered_tick).max(last_poll_ns.unwrap_or(0)));
            }
            unfinished.push(open);
        }
    }
}
