//! One task, frame, mark or piece of device work between its open and its close, and the times that it gathers.
//!
//! A task is busy while a thread is inside it. Its self time is what is left of its life without its children:
//! the self time of its polls, and the waits during which no child task is alive. So a task that sleeps has the
//! sleep as self time, as a function does, and one that awaits it has not. Its CPU time and allocations are those of its
//! polls.

use rangemark_format::Kind;

use super::attributes::{EventAttributes, FileView, TaskRef};
use super::delivery::Delivery;
use crate::index::NAME_LOST;
use crate::model::{Cause, Event, Measured, ThreadId};

pub(super) struct OpenEvent {
    /// The index of the file whose key it has.
    pub file: usize,
    pub event: Event<'static>,
    pub attributes: EventAttributes,
    /// False while only polls of it have been seen.
    pub has_begun: bool,
    /// It is a task that will be cancelled, so its entries are plain ranges, and it is only here for their cause.
    pub is_withdrawn: bool,
    /// For such a task, the id of the range that it was last entered as.
    pub entered_as: Option<u64>,
    /// Where and when it was first entered.
    pub first_entry: Option<(ThreadId, u64)>,
    /// The task in whose poll it was last polled, or else begun.
    pub parent: Option<TaskRef>,
    /// The slot of the next older event that is open under the same key.
    pub shadows: Option<usize>,
    /// For a launch, how many of its kernels and copies have been delivered.
    pub delivered_parts: u64,
    /// How many threads are inside it.
    entered: u32,
    /// How many open tasks have it as their parent.
    children: u32,
    /// The time up to which busy and self time have been added up.
    counted_ns: u64,
}

impl OpenEvent {
    pub fn new(file: usize, event: Event<'static>) -> Box<Self> {
        Box::new(Self {
            file,
            event,
            attributes: EventAttributes::default(),
            has_begun: true,
            is_withdrawn: false,
            entered_as: None,
            first_entry: None,
            parent: None,
            shadows: None,
            delivered_parts: 0,
            entered: 0,
            children: 0,
            counted_ns: event.start_ns,
        })
    }

    /// One that is first heard of at `ns`, by something other than its open.
    pub fn without_begin(file: usize, id: u64, ns: u64) -> Box<Self> {
        let mut open = Self::new(file, Event::new(Kind::Task, id, NAME_LOST, ThreadId(0), ns));
        open.has_begun = false;
        open
    }

    /// Counts a part of this launch, and gives its id. The first has the launch's, which its call knows it by.
    pub fn next_part_id(&mut self, spare_id: u64) -> u64 {
        self.delivered_parts += 1;
        if self.delivered_parts == 1 { self.event.id } else { spare_id }
    }

    /// How many kernels and copies of this launch have no times.
    pub fn missing_parts(&self) -> u64 {
        self.attributes.details.parts.unwrap_or(1).saturating_sub(self.delivered_parts).max(1)
    }

    pub fn set_cause(&mut self, cause: Cause) {
        self.attributes.details.ancestors = cause.path.to_vec();
        self.attributes.details.cause = Some(cause);
    }

    /// The id of the event that stands for it in the trace, if there is one yet.
    pub fn id_as_cause(&self) -> Option<u64> {
        if self.is_withdrawn { self.entered_as } else { Some(self.event.id) }
    }

    pub fn is_entered(&self) -> bool {
        self.entered > 0
    }

    fn count_until(&mut self, ns: u64) {
        let passed_ns = ns.saturating_sub(self.counted_ns);
        self.counted_ns = self.counted_ns.max(ns);
        if self.entered > 0 {
            self.attributes.details.busy_ns += passed_ns;
        } else if self.children == 0 {
            self.event.self_ns = self.event.self_ns.saturating_add(passed_ns);
        }
    }

    pub fn enter(&mut self, thread: ThreadId, ns: u64) {
        self.count_until(ns);
        self.entered = self.entered.saturating_add(1);
        if self.attributes.details.polls == 0 {
            self.event.measured = Measured { cpu: true, allocations: true };
            self.first_entry = Some((thread, ns));
        }
        self.attributes.details.polls += 1;
        self.attributes.details.last_poll_ns = Some(ns);
    }

    pub fn leave(&mut self, ns: u64, poll: &Event<'_>) {
        self.count_until(ns);
        self.entered = self.entered.saturating_sub(1);
        self.event.self_ns = self.event.self_ns.saturating_add(poll.self_ns);
        self.event.self_usage.add(poll.self_usage);
        self.event.measured.cpu &= poll.measured.cpu;
        self.event.measured.allocations &= poll.measured.allocations;
        self.attributes.details.last_poll_ns = Some(ns);
    }

    /// `change` is 1 for a new child and -1 for one that has gone.
    pub fn change_children(&mut self, ns: u64, change: i32) {
        self.count_until(ns);
        self.children = self.children.saturating_add_signed(change);
    }

    /// What it is, as far as is known.
    pub fn kind(&self) -> Kind {
        self.attributes.kind.unwrap_or(self.event.kind)
    }

    /// Ends it at `ns`, unless its attributes have its true end.
    pub fn deliver(&mut self, ns: u64, unfinished: bool, delivery: &mut Delivery<'_>) {
        if self.attributes.has_unknown_kind {
            delivery.anomalies.unknown_kinds += 1;
            return;
        }
        self.count_until(ns);
        let mut event = self.event;
        event.kind = self.kind();
        event.name = self.attributes.name.unwrap_or(event.name);
        event.start_ns = self.attributes.start_ns.unwrap_or(event.start_ns);
        event.end_ns = self.attributes.end_ns.unwrap_or(ns.max(event.start_ns));
        event.unfinished = unfinished;
        if event.kind == Kind::Mark {
            event.end_ns = event.start_ns;
            event.unfinished = false;
        }

        let details = &mut self.attributes.details;
        details.closed_ns = Some(ns);
        if details.polls == 0 {
            // Nothing is within it, so all its time is its own.
            event.self_ns = event.start_ns.abs_diff(event.end_ns);
        }
        if self.entered > 0 {
            details.last_poll_ns = Some(ns);
        }
        if self.entered > 0 || unfinished {
            event.measured = Measured::NOTHING;
        }
        if let Some(parent) = self.parent {
            details.parent_task = Some(parent.id);
        }
        if event.kind.is_device() && delivery.selector.admits(event.kind, event.name) {
            details.submitted_ns = if self.has_begun { Some(self.event.start_ns) } else { None };
            FileView::new(delivery.selector.trace, self.file).complete_device_details(event.name, details);
        }
        delivery.deliver_unstacked(Event { details, ..event });
    }
}
