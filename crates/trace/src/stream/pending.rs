//! One task, frame, mark or piece of device work between its open and its close, and the times that it gathers.
//!
//! A task is busy while a thread is inside it. Its self time is what is left of its life without its children:
//! the self time of its polls, and the waits during which no child task is alive. So a task that sleeps has the
//! sleep as self time, as a function does, and one that awaits it has not.

use super::Out;
use super::attributes::{Attributes, TaskRef};
use crate::{Details, Event, Kind, NameId, Sink, ThreadId};

pub(super) struct Pending {
    pub event: Event<'static>,
    pub attributes: Attributes,
    /// False while only polls of it have been seen.
    pub begun: bool,
    /// The task in whose poll it was last polled, or else begun.
    pub parent: Option<TaskRef>,
    /// How many threads are inside it.
    entered: u32,
    /// How many open tasks have it as their parent.
    children: u32,
    /// The time up to which busy and self time have been added up.
    counted_ns: u64,
}

impl Pending {
    pub fn new(event: Event<'static>, attributes: Attributes) -> Self {
        Self {
            event,
            attributes,
            begun: true,
            parent: None,
            entered: 0,
            children: 0,
            counted_ns: event.start_ns,
        }
    }

    /// One that is first heard of at `ns`, by something other than its open.
    pub fn unbegun(id: u64, ns: u64) -> Self {
        let event = Event {
            kind: Kind::Task,
            name: NameId(0),
            thread: ThreadId(0),
            id,
            parent: 0,
            parent_name: NameId(0),
            start_ns: ns,
            end_ns: ns,
            self_ns: 0,
            depth: 0,
            unfinished: false,
            stacked: false,
            details: Details::NONE,
        };
        Self { begun: false, ..Self::new(event, Attributes::default()) }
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

    pub fn enter(&mut self, ns: u64) {
        self.count_until(ns);
        self.entered = self.entered.saturating_add(1);
        self.attributes.details.polls += 1;
        self.attributes.details.last_poll_ns = Some(ns);
    }

    pub fn leave(&mut self, ns: u64, poll_self_ns: u64) {
        self.count_until(ns);
        self.entered = self.entered.saturating_sub(1);
        self.event.self_ns = self.event.self_ns.saturating_add(poll_self_ns);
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

    pub fn deliver<S: Sink>(mut self, ns: u64, unfinished: bool, out: &mut Out<'_, S>) {
        self.count_until(ns);
        let (kind, was_entered) = (self.kind(), self.is_entered());
        let Self { event, mut attributes, parent, .. } = self;
        let start_ns = attributes.start_ns.unwrap_or(event.start_ns);
        let end_ns =
            if kind == Kind::Mark { start_ns } else { attributes.end_ns.unwrap_or(ns.max(start_ns)) };
        let details = &mut attributes.details;
        details.submitted_ns = kind.is_device().then_some(event.start_ns);
        details.parent_task = parent.map(|parent| parent.id);
        if was_entered {
            details.last_poll_ns = Some(ns);
        }
        out.free_standing(Event {
            kind,
            name: attributes.name.unwrap_or(event.name),
            start_ns,
            end_ns,
            // With no polls nothing is within it, and the program may have timed it itself.
            self_ns: if details.polls == 0 { u64::MAX } else { event.self_ns },
            unfinished: unfinished && kind != Kind::Mark,
            details,
            ..event
        });
    }
}
