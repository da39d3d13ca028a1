//! Finding the cause of what begins. There are three ways to get one:
//!
//! - It begins directly under an entered link, whose cause was put into the [`LinkTable`] when it was taken.
//! - It is a task whose records name another task, as a span of `tracing` names its parent, or that say "here".
//! - It is a poll, and has its task's. A task that has none takes that of its first poll.

use super::attributes::TaskRef;
use super::delivery::Delivery;
use super::link_table::LinkTable;
use super::open_event::OpenEvent;
use super::open_events::{KeyedRecord, OpenEvents};
use super::stack::RangeStack;
use crate::model::Cause;

/// What a record acts on, besides its own stream.
pub(super) struct Targets<'a, 'b, 'c> {
    pub stack: &'a mut RangeStack,
    /// The stacks of the group's other threads.
    pub others: [&'a [RangeStack]; 2],
    pub open_events: &'a mut OpenEvents<'b>,
    pub links: &'a mut LinkTable,
    pub delivery: &'a mut Delivery<'c>,
}

impl Targets<'_, '_, '_> {
    /// The cause of the link that the thread is directly under.
    pub fn entered_cause(&mut self) -> Option<Cause> {
        let link = self.stack.entered_link()?;
        self.links.get(link.file, link.key, self.delivery.anomalies)
    }

    pub fn take_link(&mut self, record: &KeyedRecord<'_>) {
        let Some(cause) = self.cause_here(record.ns) else { return };
        self.links.insert(record.file.index, record.key, &cause);
        let task = self.stack.task_of(cause.id);
        if let Some(task) = task.and_then(|task| self.open_events.find(task)) {
            task.attributes.details.last_link_ns = Some(record.ns);
        }
    }

    /// What the thread is inside. A link that is taken directly under another leads where that does.
    fn cause_here(&mut self, ns: u64) -> Option<Cause> {
        if self.stack.entered_link().is_some() {
            return Some(Cause { taken_ns: ns, ..self.entered_cause()? });
        }
        let id = self.stack.link_to_innermost(ns)?;
        Some(self.cause_on_stack(id, ns))
    }

    fn cause_on_stack(&mut self, id: u64, ns: u64) -> Cause {
        let times = self.delivery.selector.times;
        if times.selects_all {
            // So that a sink hears of a cause before it hears of the effects.
            self.stack.announce(self.delivery);
        }
        let seen_at = if times.selects(ns, ns) { self.stack.start_of_innermost() } else { None };
        Cause { id, taken_ns: ns, seen_at, path: self.links.path(&self.stack.ancestors()), is_nested: false }
    }

    /// The cause that a task's record gives it. The record's key is that of the cause.
    pub fn named_cause(&mut self, record: &KeyedRecord<'_>) -> Option<Cause> {
        if record.key == 0 {
            return self.cause_here(record.ns);
        }
        let origin = self.open_events.newest_under(record)?;
        let id = origin.id_as_cause()?;
        if self.stack.is_within(id) {
            return Some(self.cause_on_stack(id, record.ns));
        }
        if !self.delivery.selector.admits(origin.event.kind, origin.event.name) {
            return None;
        }
        let mut names = origin.attributes.details.ancestors.clone();
        names.push(origin.event.name);
        let seen_at = origin.first_entry.filter(|&(_, ns)| self.delivery.selector.times.selects(ns, ns));
        Some(Cause { id, taken_ns: record.ns, seen_at, path: self.links.path(&names), is_nested: false })
    }

    /// The cause of a range that is about to begin, and that may be an entry of a task.
    pub fn cause_of_range(&mut self, task: Option<TaskRef>) -> Option<Cause> {
        let entered = self.entered_cause();
        let Some(task) = task.and_then(|task| self.open_events.find(task)) else { return entered };
        let is_first_poll = task.attributes.details.polls == 1;
        let mut cause = match entered {
            Some(cause) => cause,
            None => own_cause(task, self.stack, is_first_poll)?,
        };
        if !is_first_poll {
            // One arrow is enough.
            cause.seen_at = None;
        } else if task.has_begun && task.attributes.details.cause.is_none() {
            task.set_cause(cause.clone());
        }
        Some(cause)
    }
}

/// A future that was made in one place and is awaited in another stays where it is awaited.
fn own_cause(task: &mut OpenEvent, stack: &RangeStack, is_first_poll: bool) -> Option<Cause> {
    let is_awaited = task.attributes.cause_key == Some(0) && stack.polled_task().is_some();
    let cause = task.attributes.details.cause.as_mut()?;
    let is_nested = is_awaited || stack.is_within(cause.id);
    if is_first_poll {
        cause.is_nested = is_nested;
    }
    Some(Cause { is_nested, ..cause.clone() })
}
