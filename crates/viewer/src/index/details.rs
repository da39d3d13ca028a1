//! All that is known of one event, and what its arrows lead to.

use anyhow::Result;
use rangemark_trace::{Event, NameId, Sink, ThreadId, Trace};
use serde_json::{Value, json};

use super::event::{Facts, LaneEvent};
use super::node::Node;
use super::search::Found;
use super::tile::label;
use super::tracks::{LaneId, TimelineIndex, TrackKind, thread_title};
use super::walk::Visitor;

/// The most effects, and the most polls, that an event lists.
const MAX_LISTED: usize = 300;
/// The most events that are looked at to find them.
const MAX_VISITED: usize = 500_000;
/// A thread's waiting is spread over the gaps that follow it, so reading starts this long before a range.
const WARM_UP_NS: u64 = 1_000_000;

impl TimelineIndex {
    /// As `Details` in `web/types.d.ts`.
    pub fn details(&self, trace: &Trace, found: &Found) -> Result<Value> {
        let event = &found.event;
        let thread = ThreadId(event.thread);
        let facts = if found.facts.is_empty() {
            self.decode_facts(trace, event)?
        } else {
            postcard::from_bytes(&found.facts)?
        };
        let (name, kind) = (trace.name(NameId(event.name)), event.kind());
        let origin_ns = event.origin_ns.unwrap_or(event.start_ns);

        let mut parent = self.find_id(
            trace,
            found,
            event.parent,
            if kind.is_device() { origin_ns } else { event.start_ns },
        )?;
        if parent.is_none() && event.parent != 0 && found.facts.is_empty() {
            // A run's blocks do not have the true id of a parent that began before them.
            parent = self.find_above(trace, found)?;
        }
        let task = self.find_id(trace, found, facts.parent_task.unwrap_or(event.task), event.start_ns)?;
        let cause = if event.task == 0 { self.find_id(trace, found, event.cause, origin_ns)? } else { None };
        let related = self.related(trace, found)?;

        let reference = |found: &Found| self.reference(trace, found.lane, &found.event);
        let references = |list: &[(LaneId, LaneEvent)]| {
            Vec::from_iter(list.iter().map(|(lane, event)| self.reference(trace, *lane, event)))
        };
        let process = trace.thread(thread).process;
        let args =
            facts.args.iter().map(|(key, value)| (&trace.name(NameId(*key)).text, value.0.to_string()));
        Ok(json!({
            "event": reference(found),
            "name": name.text,
            "id": event.id,
            "kind": kind.as_str(),
            "domain": name.domain,
            "source": name.source.as_str(),
            "site": name.site.as_ref().map(ToString::to_string),
            "unfinished": event.unfinished,
            "thread": thread_title(trace, thread),
            "process": format!("{} on {}", self.processes[process].title, trace.processes[process].host),
            "self_ns": (kind.is_range() || facts.polls > 0).then_some(facts.self_ns),
            "cpu_ns": facts.cpu_ns,
            "alloc_bytes": facts.allocations.map(|(bytes, _)| bytes),
            "alloc_calls": facts.allocations.map(|(_, calls)| calls),
            "poll_count": facts.polls,
            "busy_ns": facts.busy_ns,
            "value": facts.value.map(|value| value.0.to_string()),
            "args": Vec::from_iter(args),
            "parent": parent.as_ref().map(reference),
            "task": task.as_ref().map(reference),
            "cause": cause.as_ref().map(reference),
            "cause_name": facts.cause_name.map(|name| &trace.name(NameId(name)).text),
            "effects": references(&related.effects),
            "polls": references(&related.polls),
            "has_more": related.has_more,
        }))
    }

    /// As `Reference` there.
    fn reference(&self, trace: &Trace, lane: LaneId, event: &LaneEvent) -> Value {
        json!({
            "track": self.tracks[lane.track].key,
            "lane": lane.lane,
            "start": self.clock.to_page(event.start_ns),
            "duration": event.duration_ns,
            "name": label(trace, event.name, event.kind),
            "origin": event.origin_ns.filter(|_| event.task == 0).map(|ns| self.clock.to_page(ns)),
        })
    }

    fn decode_facts(&self, trace: &Trace, event: &LaneEvent) -> Result<Facts> {
        let mut sink = FactsOf { id: event.id, facts: Facts::default() };
        let window = (event.start_ns.saturating_sub(WARM_UP_NS), event.end_ns());
        self.reader.read(trace, ThreadId(event.thread), &[window], &mut sink)?;
        Ok(sink.facts)
    }

    fn related(&self, trace: &Trace, found: &Found) -> Result<Related> {
        let mut related =
            Related { of: found.event, effects: Vec::new(), polls: Vec::new(), visited: 0, has_more: false };
        let mut lanes = self.lanes_of(self.processes[self.tracks[found.lane.track].process].tracks.clone());
        // Threads have the most events, and the fewest effects.
        lanes.sort_by_key(|lane| self.tracks[lane.track].kind == TrackKind::Thread);
        self.walk(trace, &lanes, &mut related)?;
        related.effects.sort_by_key(|(_, event)| event.start_ns);
        related.polls.sort_by_key(|(_, event)| event.start_ns);
        Ok(related)
    }
}

struct FactsOf {
    id: u64,
    facts: Facts,
}

impl Sink for FactsOf {
    fn event(&mut self, event: &Event<'_>) {
        if event.id == self.id {
            self.facts = Facts::of(event);
        }
    }
}

/// Finds the work that an event launched or caused, and a task's polls.
struct Related {
    of: LaneEvent,
    effects: Vec<(LaneId, LaneEvent)>,
    polls: Vec<(LaneId, LaneEvent)>,
    visited: usize,
    has_more: bool,
}

impl Related {
    fn is_effect(&self, other: &LaneEvent) -> bool {
        let of = &self.of;
        let is_within = other.origin_ns.is_some_and(|ns| of.start_ns <= ns && ns <= of.end_ns());
        if other.kind().is_device() {
            let is_of_its_thread = other.thread == of.thread || other.caller == Some(of.thread);
            return of.kind().is_range() && is_of_its_thread && is_within;
        }
        // A link that is taken in a poll leads to its task.
        other.task == 0 && other.cause != 0 && (other.cause == of.id || (other.cause == of.task && is_within))
    }
}

impl Visitor for Related {
    fn enters(&mut self, _: LaneId, node: &Node) -> bool {
        let may_have_some = node.origin_ns <= self.of.end_ns() && node.end_ns >= self.of.start_ns;
        self.has_more |= may_have_some && self.visited >= MAX_VISITED;
        may_have_some && self.visited < MAX_VISITED
    }

    fn event(&mut self, lane: LaneId, event: &LaneEvent, _: &[u8]) {
        self.visited += 1;
        let list = if event.task == self.of.id {
            &mut self.polls
        } else if self.is_effect(event) {
            &mut self.effects
        } else {
            return;
        };
        if list.len() < MAX_LISTED {
            list.push((lane, *event));
        } else {
            self.has_more = true;
        }
    }
}
