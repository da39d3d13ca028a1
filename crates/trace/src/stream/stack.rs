//! The open ranges of one thread, from all its recorders: the source of parents, depths and self time.
//!
//! The stack has a clock, `now_ns`, that never goes back. Whenever it advances, the time that has passed is self time
//! of the innermost range. So the self times of a thread add up to the time during which anything was open.
//!
//! CPU time is time less waiting, which the [`CpuMeter`] finds in the same gaps.
//!
//! Ranges usually end newest first, but a program that keeps guards in a queue ends them oldest first, with thousands
//! open. So the stack is a deque that is searched from both ends: a range costs its distance from the nearer one. A range
//! that ends below a newer one *crosses* it, and is delivered alone, as not `stacked`. So is one that the program timed
//! itself.
//!
//! A sink may want to be told of each begin. Whether a range is selected depends on its end, so the stack *announces*
//! a range only when it, or something within it, is delivered. The announced ranges are always the oldest ones, and
//! each that is `stacked` is later delivered, newest first: the sink sees proper nesting whatever the file holds.

use std::collections::VecDeque;

use rangemark_format::Kind;

use super::attributes::{EventAttributes, TaskRef};
use super::cpu_meter::CpuMeter;
use super::delivery::Delivery;
use super::selector::TimeSelector;
use crate::model::{Details, Event, Measured, NameId, ThreadId};
use crate::trace::Trace;

const MAX_ANCESTORS: usize = 256;
const MAX_LAUNCHED: usize = 4096;

/// A poll that has ended.
pub(super) struct EndedPoll {
    pub task: TaskRef,
    pub event: Event<'static>,
}

pub(super) struct StackEntry {
    /// As it stood at the begin, but for its self time and usage.
    pub event: Event<'static>,
    attributes: Option<Box<EventAttributes>>,
    /// The thread's waiting at the begin.
    waited_before_ns: u64,
    /// Its waiting while this was the innermost range.
    self_waited_ns: u64,
    /// Whether it stands for only the rest of its range, after a [cut](RangeStack::cut).
    is_piece: bool,
}

impl StackEntry {
    fn new(event: Event<'static>, attributes: Option<Box<EventAttributes>>, waited_before_ns: u64) -> Self {
        Self { event, attributes, waited_before_ns, self_waited_ns: 0, is_piece: false }
    }

    fn complete_usage(&mut self, end_ns: u64, meter: &CpuMeter) {
        let event = &mut self.event;
        event.usage.cpu_ns =
            (end_ns - event.start_ns).saturating_sub(meter.waited_ns - self.waited_before_ns);
        event.self_usage.cpu_ns = event.self_ns - self.self_waited_ns;
        event.measured.cpu &= !meter.is_blind;
    }

    pub fn attributes(&mut self) -> &mut EventAttributes {
        self.attributes.get_or_insert_default()
    }

    fn ended(&self, end_ns: u64, unfinished: bool) -> Event<'_> {
        let details = match &self.attributes {
            Some(attributes) => &attributes.details,
            None => Details::NONE,
        };
        let measured = if unfinished { Measured::NOTHING } else { self.event.measured };
        Event { end_ns, unfinished, measured, details, ..self.event }
    }

    /// The path of its cause, if it was handed over from there.
    fn linked_path(&self) -> Option<&[NameId]> {
        let cause = self.attributes.as_ref()?.details.cause.as_ref()?;
        if cause.is_nested { None } else { Some(&cause.path) }
    }

    fn as_poll(&self) -> Option<EndedPoll> {
        Some(EndedPoll { task: self.attributes.as_ref()?.task?, event: self.event })
    }
}

#[derive(Clone, Copy)]
struct OpenPoll {
    id: u64,
    task: TaskRef,
}

#[derive(Clone, Copy)]
pub(super) struct EnteredLink {
    pub file: usize,
    pub key: u64,
    /// With the file, this tells it from the thread's others.
    pub start_tick: u64,
}

pub(super) struct RangeStack {
    pub thread: ThreadId,
    /// The oldest first.
    open: VecDeque<StackEntry>,
    /// Those of `open` that are polls.
    polls: VecDeque<OpenPoll>,
    /// The oldest first, each with how many of `open` are older.
    links: Vec<(EnteredLink, usize)>,
    /// How many of `open` the sink has been told of.
    announced: usize,
    pub now_ns: u64,
    /// It may stop the clock at the edges of a window.
    times: TimeSelector,
    /// Whether the record at hand lies beyond them, so that what it begins or ends is cut.
    pub is_beyond_window: bool,
    pub meter: CpuMeter,
    /// How many of the thread's streams have not ended.
    streams: usize,
}

impl RangeStack {
    pub fn new(thread: ThreadId, times: TimeSelector) -> Self {
        Self {
            thread,
            open: VecDeque::new(),
            polls: VecDeque::new(),
            links: Vec::new(),
            announced: 0,
            now_ns: times.clipped(0),
            times,
            is_beyond_window: false,
            meter: CpuMeter::default(),
            streams: 0,
        }
    }

    pub fn add_stream(&mut self) {
        self.streams += 1;
    }

    /// One of the thread's streams has ended. After the last, what is open is unfinished.
    pub fn end_stream(&mut self, last_ns: u64, delivery: &mut Delivery<'_>) {
        self.streams -= 1;
        if self.streams > 0 {
            return;
        }
        while let Some(innermost) = self.open.back() {
            self.end(innermost.event.id, last_ns, true, delivery);
        }
        *self = Self::new(self.thread, self.times);
        delivery.sink.thread_done(self.thread);
    }

    /// Charges the time since the last record to the innermost range, and gives the new time.
    pub fn advance(&mut self, ns: u64) -> u64 {
        let ns = self.times.clipped(ns).max(self.now_ns);
        let waited_ns = self.meter.pass(ns - self.now_ns);
        if let Some(innermost) = self.open.back_mut() {
            innermost.event.self_ns += ns - self.now_ns;
            innermost.self_waited_ns += waited_ns;
        }
        self.now_ns = ns;
        ns
    }

    /// Advances to a record that has a reading of the thread's CPU clock.
    pub fn advance_to_reading(&mut self, ns: u64, cpu_ns: u64) {
        self.meter.has_skipped |= ns < self.times.clipped(ns);
        self.meter.read(ns, cpu_ns, ns.saturating_sub(self.now_ns));
        self.advance(ns);
    }

    /// Passes over time that is not the innermost range's own.
    pub fn skip_to(&mut self, ns: u64) {
        self.now_ns = self.now_ns.max(self.times.clipped(ns));
    }

    /// An event with no length, at the time of the last record and within the innermost range.
    pub fn event_here(&self, kind: Kind, id: u64, name: NameId) -> Event<'static> {
        self.event_at(self.open.len(), Event::new(kind, id, name, self.thread, self.now_ns))
    }

    /// Gives an event the parent and depth of this place in the stack.
    fn event_at(&self, index: usize, mut event: Event<'static>) -> Event<'static> {
        if let Some(parent) = self.open.get(index.wrapping_sub(1)) {
            event.parent = parent.event.id;
            event.parent_name = parent.event.name;
        }
        event.depth = index as u32;
        event
    }

    pub fn ancestors(&self) -> Vec<NameId> {
        self.names_below(self.open.len())
    }

    fn names_below(&self, end: usize) -> Vec<NameId> {
        let mut start = end;
        let mut linked_path = None;
        while start > end.saturating_sub(MAX_ANCESTORS) && linked_path.is_none() {
            start -= 1;
            linked_path = self.open[start].linked_path();
        }
        let linked_path = linked_path.unwrap_or_default();
        let mut names = Vec::with_capacity(linked_path.len() + end - start);
        names.extend_from_slice(linked_path);
        for index in start..end {
            names.push(self.open[index].event.name);
        }
        names
    }

    pub fn enter_link(&mut self, link: EnteredLink) {
        self.links.push((link, self.open.len()));
    }

    pub fn leave_link(&mut self, file: usize, start_tick: u64) {
        let is_it = |(link, _): &(EnteredLink, usize)| link.file == file && link.start_tick == start_tick;
        if let Some(index) = self.links.iter().rposition(is_it) {
            self.links.remove(index);
        }
    }

    /// The newest entered link, unless a range has begun under it and is still open.
    pub fn entered_link(&self) -> Option<EnteredLink> {
        let &(link, older) = self.links.last()?;
        if older >= self.open.len() { Some(link) } else { None }
    }

    /// Notes that a link is taken, and gives the id of the innermost range, or of its task if it is a poll.
    pub fn link_to_innermost(&mut self, ns: u64) -> Option<u64> {
        let innermost = self.open.back_mut()?;
        let id = innermost.event.id;
        let details = &mut innermost.attributes().details;
        details.last_link_ns = Some(ns);
        Some(details.task.unwrap_or(id))
    }

    /// The thread and the start of the innermost range, if that lies on the thread's own track.
    pub fn start_of_innermost(&self) -> Option<(ThreadId, u64)> {
        let innermost = &self.open.back()?.event;
        if innermost.stacked { Some((self.thread, innermost.start_ns)) } else { None }
    }

    /// The task with this id, if the thread is inside it.
    pub fn task_of(&self, id: u64) -> Option<TaskRef> {
        Some(
            self.polls[search_from_both_ends(self.polls.len(), |index| self.polls[index].task.id == id)?]
                .task,
        )
    }

    /// Whether the thread is inside the range or task with this id.
    pub fn is_within(&self, id: u64) -> bool {
        self.task_of(id).is_some() || self.index_of(id).is_some()
    }

    /// The task of the innermost poll.
    pub fn polled_task(&self) -> Option<TaskRef> {
        Some(self.polls.back()?.task)
    }

    pub fn find(&mut self, id: u64) -> Option<&mut StackEntry> {
        let index = self.index_of(id)?;
        self.open.get_mut(index)
    }

    /// The id 0 stands for a range that the filter has left out.
    fn index_of(&self, id: u64) -> Option<usize> {
        if id == 0 {
            return None;
        }
        search_from_both_ends(self.open.len(), |index| self.open[index].event.id == id)
    }

    /// False if the filter leaves it out.
    pub fn begin(
        &mut self,
        id: u64,
        name: NameId,
        ns: u64,
        measured: Measured,
        attributes: Option<Box<EventAttributes>>,
        delivery: &Delivery<'_>,
    ) -> bool {
        let Some(kind) = delivery.selector.range_kind(name) else { return false };
        self.advance(ns);
        let mut event = self.event_here(kind, id, name);
        event.measured = if self.is_beyond_window { Measured::NOTHING } else { measured };
        event.stacked = !(delivery.wants_begins && delivery.corrections.crossing.contains(id));
        if let Some(attributes) = &attributes {
            event.stacked &= attributes.start_ns.is_none();
            if let Some(task) = attributes.task {
                self.polls.push_back(OpenPoll { id, task });
            }
        }
        self.open.push_back(StackEntry::new(event, attributes, self.meter.waited_ns));
        true
    }

    /// Takes up a range whose begin is not in the trace, but which a block lists as open.
    pub fn resume(&mut self, id: u64, name: NameId, start_ns: u64, delivery: &Delivery<'_>) -> bool {
        let start_ns = self.times.clipped(start_ns);
        if start_ns >= self.now_ns {
            self.skip_to(start_ns);
            return self.begin(id, name, start_ns, Measured::NOTHING, None, delivery);
        }
        // Another recorder's part of this thread has been read past its start.
        let Some(kind) = delivery.selector.range_kind(name) else { return false };
        let mut index = self.open.len();
        while index > 0 && self.open[index - 1].event.start_ns > start_ns {
            index -= 1;
        }
        let event = self.event_at(index, Event::new(kind, id, name, self.thread, start_ns));
        self.open.insert(index, StackEntry::new(event, None, 0));
        if index < self.announced {
            self.announced += 1;
        }
        true
    }

    /// Gives what the open ranges have been so far, and lets each begin anew as a piece.
    #[cfg(feature = "seek")]
    pub fn cut(&mut self) -> Vec<Event<'static>> {
        let mut pieces = Vec::new();
        for entry in &mut self.open {
            entry.complete_usage(self.now_ns, &self.meter);
            let Event { kind, id, name, depth, .. } = entry.event;
            pieces.push(Event { end_ns: self.now_ns, ..entry.event });
            let measured = Measured { cpu: true, allocations: true };
            let rest = Event {
                depth,
                measured,
                stacked: true,
                ..Event::new(kind, id, name, self.thread, self.now_ns)
            };
            *entry = StackEntry { is_piece: true, ..StackEntry::new(rest, None, self.meter.waited_ns) };
        }
        pieces
    }

    /// Tells the sink of the open ranges that it does not know yet.
    pub fn announce(&mut self, delivery: &mut Delivery<'_>) {
        if !delivery.wants_begins {
            return;
        }
        for index in self.announced..self.open.len() {
            let entry = &self.open[index];
            if entry.event.stacked {
                delivery.sink.begin(&entry.ended(entry.event.start_ns, false));
            }
        }
        self.announced = self.open.len();
    }

    /// Notes that the sink has been told of all open ranges by someone else.
    pub fn mark_announced(&mut self, delivery: &Delivery<'_>) {
        if delivery.wants_begins {
            self.announced = self.open.len();
        }
    }

    /// Ends a range, and says so if it was a poll.
    pub fn end(
        &mut self,
        id: u64,
        ns: u64,
        unfinished: bool,
        delivery: &mut Delivery<'_>,
    ) -> Option<EndedPoll> {
        let index = self.index_of(id)?;
        let end_ns = self.advance(ns);
        self.open[index].complete_usage(end_ns, &self.meter);
        if self.is_beyond_window {
            self.open[index].event.measured = Measured::NOTHING;
        }
        let poll = self.open[index].as_poll();
        if poll.is_some() {
            self.forget_poll(id);
        }
        for (_, older) in &mut self.links {
            *older -= usize::from(*older > index);
        }
        let is_stacked = self.open[index].event.stacked;
        if is_stacked && index + 1 == self.open.len() {
            self.end_innermost(end_ns, unfinished, delivery);
        } else if is_stacked && (index < self.announced || !self.has_stacked_above(index)) {
            self.end_under_others(index, end_ns, unfinished, delivery);
        } else {
            self.end_unstacked(index, end_ns, unfinished, delivery);
        }
        poll
    }

    fn has_stacked_above(&self, index: usize) -> bool {
        (index + 1..self.open.len()).any(|above| self.open[above].event.stacked)
    }

    fn forget_poll(&mut self, id: u64) {
        if let Some(index) = search_from_both_ends(self.polls.len(), |index| self.polls[index].id == id) {
            self.polls.remove(index);
        }
    }

    fn end_innermost(&mut self, end_ns: u64, unfinished: bool, delivery: &mut Delivery<'_>) {
        let index = self.open.len() - 1;
        if self.open[index].is_piece {
            delivery.last_pieces.push(Event { end_ns, unfinished, ..self.open[index].event });
        } else if index < self.announced
            || delivery.selector.times.selects(self.open[index].event.start_ns, end_ns)
        {
            self.announce(delivery);
            let mut event = self.open[index].ended(end_ns, unfinished);
            self.times.clip(&mut event);
            delivery.sink.event(&event);
        }
        self.open.pop_back();
        self.announced = self.announced.min(index);
    }

    /// Ends a stacked range as if it were the innermost. Usually none of the newer ones is stacked. Only in a damaged
    /// file can the sink have been told of some, and those end here too, unfinished, to keep the nesting.
    fn end_under_others(&mut self, index: usize, end_ns: u64, unfinished: bool, delivery: &mut Delivery<'_>) {
        let mut still_open = Vec::new();
        while self.open.len() > index + 1 {
            let Some(newer) = self.open.pop_back() else { break };
            if newer.event.stacked && self.open.len() < self.announced {
                delivery.sink.event(&newer.ended(end_ns, true));
                self.forget_poll(newer.event.id);
            } else {
                still_open.push(newer);
            }
        }
        self.announced = self.announced.min(index + 1);
        self.end_innermost(end_ns, unfinished, delivery);
        while let Some(newer) = still_open.pop() {
            self.open.push_back(newer);
        }
    }

    fn end_unstacked(&mut self, index: usize, end_ns: u64, unfinished: bool, delivery: &mut Delivery<'_>) {
        let Some(mut entry) = self.open.remove(index) else { return };
        if index < self.announced {
            self.announced -= 1;
        }
        if entry.event.stacked {
            entry.event.stacked = false;
            delivery.corrections.crossing.insert(entry.event.id);
        }
        let ancestors = match entry.linked_path() {
            Some(path) => path.to_vec(),
            None => self.names_below(index),
        };
        let attributes = entry.attributes();
        attributes.details.ancestors = ancestors;
        let EventAttributes { start_ns: own_start_ns, end_ns: own_end_ns, .. } = *attributes;
        let mut event = entry.ended(end_ns, unfinished);
        if let Some(start_ns) = own_start_ns {
            // The program gave the times. Its children are known only by the times of the calls.
            let children_ns = event.duration_ns().saturating_sub(event.self_ns);
            event.measured = Measured::NOTHING;
            event.start_ns = start_ns;
            event.end_ns = own_end_ns.unwrap_or(end_ns.max(start_ns));
            event.self_ns = event.start_ns.abs_diff(event.end_ns).saturating_sub(children_ns);
        }
        delivery.deliver_unstacked(event);
    }

    /// An event that is no range starts on this thread. If it is device work, the innermost range has launched it.
    pub fn start_other(&mut self, kind: Kind, id: u64, name: NameId, ns: u64) -> Event<'static> {
        self.advance(ns);
        if let (true, Some(innermost)) = (kind.is_device(), self.open.back_mut()) {
            let launched = &mut innermost.attributes().details.launched;
            if launched.len() < MAX_LAUNCHED {
                launched.push(id);
            }
        }
        self.event_here(kind, id, name)
    }

    /// Delivers a mark or counter from [`start_other`](Self::start_other), within the open ranges.
    pub fn deliver_instant(
        &mut self,
        event: Event<'_>,
        attributes: &EventAttributes,
        delivery: &mut Delivery<'_>,
    ) {
        let ns = attributes.start_ns.unwrap_or(event.start_ns);
        if delivery.selector.admits(event.kind, event.name) && delivery.selector.times.selects(ns, ns) {
            self.announce(delivery);
            delivery.sink.event(&Event { start_ns: ns, end_ns: ns, details: &attributes.details, ..event });
        }
    }
}

/// Gives a launch the ranges that are open now on the thread with this id, for which it seems to be made. A call that
/// this thread happens to be in has no part in that.
pub(super) fn infer_caller(tid: u64, stacks: [&[RangeStack]; 2], trace: &Trace, details: &mut Details) {
    for stacks in stacks {
        for stack in stacks {
            if stack.streams == 0 || u64::from(trace.thread(stack.thread).tid) != tid {
                continue;
            }
            let mut ranges = stack.open.len();
            while ranges > 0 && stack.open[ranges - 1].event.kind == Kind::Api {
                ranges -= 1;
            }
            details.caller = Some(stack.thread);
            details.inferred_ancestors = stack.names_below(ranges);
            return;
        }
    }
}

/// Looks at the last index, the first, the one before the last, and so on.
fn search_from_both_ends(length: usize, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
    for low in 0..length.div_ceil(2) {
        let high = length - 1 - low;
        if is_wanted(high) {
            return Some(high);
        }
        if is_wanted(low) {
            return Some(low);
        }
    }
    None
}
