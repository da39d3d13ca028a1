//! Finding one event: by its place, by its id, or as the next with some name.
//!
//! Each is a search for the event of least *rank*. A node tells the least that any event below it can have, nodes are
//! opened in that order, and the search ends when none is left that could beat the best so far.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use anyhow::Result;
use rangemark_format::filter::glob;
use rangemark_trace::{ThreadId, Trace};
use serde::Deserialize;

use super::event::LaneEvent;
use super::node::{Node, name_bit};
use super::tracks::{LaneId, TimelineIndex, Tree};
use super::walk::{PendingRuns, Visitor};

/// Runs are decoded in batches that double up to this, so that a near match is quick and a far one costs one reading.
const MAX_BATCH: usize = 1 << 14;

/// How a page refers to an event that it has drawn.
#[derive(Deserialize)]
pub struct EventAddress {
    pub track: String,
    pub lane: usize,
    pub start: f64,
}

/// How it refers to one of a row's slowest calls, whose times may have been cut at the edges of a stretch.
#[derive(Deserialize)]
pub struct CallAddress {
    pub process: String,
    pub tid: u32,
    pub name_id: u32,
    pub kind: String,
    pub start: f64,
    pub duration: f64,
}

#[derive(Deserialize)]
pub struct SearchRequest {
    /// A part of a name, or a glob for all of it.
    pub pattern: String,
    pub is_backward: bool,
    /// The search goes on from this event, or else from this time.
    pub after: Option<EventAddress>,
    pub from: f64,
}

pub struct Found {
    pub(super) lane: LaneId,
    pub(super) event: LaneEvent,
    /// As a visitor gets them.
    pub(super) facts: Vec<u8>,
}

struct Best<R, F> {
    rank: F,
    best: Option<(R, Found)>,
}

impl<R: Ord + Send, F: Fn(LaneId, &LaneEvent) -> Option<R> + Send> Visitor for Best<R, F> {
    fn enters(&mut self, _: LaneId, _: &Node) -> bool {
        true
    }

    #[inline(always)]
    fn event(&mut self, lane: LaneId, event: &LaneEvent, facts: &[u8]) {
        let Some(rank) = (self.rank)(lane, event) else { return };
        if self.best.as_ref().is_none_or(|(best, _)| rank < *best) {
            self.best = Some((rank, Found { lane, event: *event, facts: facts.into() }));
        }
    }
}

impl TimelineIndex {
    /// `bound` and `rank` give `None` for what is not wanted.
    fn least<R: Ord + Send>(
        &self,
        trace: &Trace,
        lanes: &[LaneId],
        bound: impl Fn(LaneId, &Tree, &Node) -> Option<R>,
        rank: impl Fn(LaneId, &LaneEvent) -> Option<R> + Send,
    ) -> Result<Option<Found>> {
        let mut queue = NodeQueue { heap: BinaryHeap::new(), slots: Vec::new(), free: Vec::new() };
        for &lane in lanes {
            for tree in self.trees(lane) {
                queue.push(bound(lane, tree, &tree.root), lane, tree, tree.root);
            }
        }
        let mut visitor = Best { rank, best: None };
        let (mut runs, mut batch) = (PendingRuns::default(), 1);
        let mut children = Vec::new();
        while let Some((least, lane, tree, node)) = queue.pop() {
            if visitor.best.as_ref().is_some_and(|(best, _)| *best <= least) {
                break;
            }
            self.open(lane, tree, &node, &mut children, &mut runs, &mut visitor)?;
            for child in children.drain(..) {
                queue.push(bound(lane, tree, &child), lane, tree, child);
            }
            if runs.count >= batch {
                self.decode(trace, std::mem::take(&mut runs), &mut visitor)?;
                batch = MAX_BATCH.min(2 * batch);
            }
        }
        self.decode(trace, runs, &mut visitor)?;
        Ok(visitor.best.map(|(_, found)| found))
    }

    /// Of several events that start at once in a lane, all but the last have no length.
    pub fn event_at(&self, trace: &Trace, address: &EventAddress) -> Result<Option<Found>> {
        let Some(lane) = self.lane_id(&address.track, address.lane) else { return Ok(None) };
        let (ns, slack) = (self.clock.to_trace(address.start), rounding_ns(address.start));
        self.least(
            trace,
            &[lane],
            |_, _, node| {
                node.overlaps(ns.saturating_sub(slack), ns.saturating_add(slack)).then_some(Reverse(u64::MAX))
            },
            |_, event| (event.start_ns.abs_diff(ns) <= slack).then_some(Reverse(event.duration_ns)),
        )
    }

    /// The shortest such event that covers the call's times.
    pub fn find_call(&self, trace: &Trace, call: &CallAddress) -> Result<Option<Found>> {
        let Some(process) = self.processes.iter().find(|process| process.key == call.process) else {
            return Ok(None);
        };
        let slack = rounding_ns(call.start + call.duration);
        let from_ns = self.clock.to_trace(call.start).saturating_add(slack);
        let to_ns = self.clock.to_trace(call.start + call.duration).saturating_sub(slack);
        let is_it = |event: &LaneEvent| {
            event.name == call.name_id
                && event.start_ns <= from_ns
                && event.end_ns() >= to_ns
                && event.kind().as_str() == call.kind
                && trace.thread(ThreadId(event.thread)).tid == call.tid
        };
        let may_hold_it = |tree: &Tree, node: &Node| {
            node.names & name_bit(call.name_id) != 0
                && node.start_ns <= from_ns
                && node.end_ns >= to_ns
                && tree.runs_of.is_none_or(|thread| trace.thread(thread).tid == call.tid)
        };
        self.least(
            trace,
            &self.lanes_of(process.tracks.clone()),
            |_, tree, node| may_hold_it(tree, node).then_some(0),
            |_, event| is_it(event).then_some(event.duration_ns),
        )
    }

    /// The event with this id that is under way at `ns`, in the process of `near`. If it is in a run, that is on its thread.
    pub(super) fn find_id(&self, trace: &Trace, near: &Found, id: u64, ns: u64) -> Result<Option<Found>> {
        if id == 0 {
            return Ok(None);
        }
        let thread = ThreadId(near.event.thread);
        self.least(
            trace,
            &self.lanes_of(self.processes[self.tracks[near.lane.track].process].tracks.clone()),
            |_, tree, node| {
                (node.overlaps(ns, ns) && tree.runs_of.is_none_or(|own| own == thread)).then_some(())
            },
            |_, event| (event.id == id).then_some(()),
        )
    }

    /// The event in the lane above, around this one.
    pub(super) fn find_above(
        &self,
        trace: &Trace,
        Found { lane, event, .. }: &Found,
    ) -> Result<Option<Found>> {
        let Some(above) = lane.lane.checked_sub(1) else { return Ok(None) };
        self.least(
            trace,
            &[LaneId { lane: above, ..*lane }],
            |_, _, node| (node.start_ns <= event.start_ns && node.end_ns >= event.end_ns()).then_some(()),
            |_, other| (other.start_ns <= event.start_ns && other.end_ns() >= event.end_ns()).then_some(()),
        )
    }

    /// How many events match, and the next of them in order of start and lane. After the last comes the first.
    pub fn find_next(&self, trace: &Trace, request: &SearchRequest) -> Result<(u64, Option<Found>)> {
        let pattern = request.pattern.trim();
        let pattern = if pattern.contains(['*', '?']) { pattern.into() } else { format!("*{pattern}*") };
        let mut is_wanted = vec![false; trace.names.len()];
        let (mut bits, mut matches) = (0, 0);
        for (id, name) in trace.names.iter().enumerate() {
            if self.counts[id] > 0 && glob(pattern.as_bytes(), name.text.as_bytes()) {
                is_wanted[id] = true;
                bits |= name_bit(id as u32);
                matches += self.counts[id];
            }
        }

        let sign = if request.is_backward { -1 } else { 1 };
        let order =
            |ns: u64, id: LaneId| (sign * i128::from(ns), sign * id.track as i128, sign * id.lane as i128);
        let current =
            request.after.as_ref().map(|address| self.event_at(trace, address)).transpose()?.flatten();
        let here = match current {
            Some(found) => order(found.event.start_ns, found.lane),
            None => (sign * i128::from(self.clock.to_trace(request.from)), i128::MIN, 0),
        };
        let lanes = self.lanes_of(0..self.tracks.len());
        for after in [here, (i128::MIN, 0, 0)] {
            let bound = |lane, _: &Tree, node: &Node| {
                let ends = [order(node.start_ns, lane), order(node.end_ns, lane)];
                (node.names & bits != 0 && ends[0].max(ends[1]) > after)
                    .then(|| ends[0].min(ends[1]).max(after))
            };
            let rank = |lane, event: &LaneEvent| {
                is_wanted[event.name as usize]
                    .then(|| order(event.start_ns, lane))
                    .filter(|&rank| rank > after)
            };
            if let Some(found) = self.least(trace, &lanes, bound, rank)? {
                return Ok((matches, Some(found)));
            }
        }
        Ok((matches, None))
    }
}

/// How far a script's number may be from the time that it stands for.
fn rounding_ns(page_ns: f64) -> u64 {
    (page_ns.abs() * f64::EPSILON / 2.0) as u64
}

/// The nodes that are still to be opened, the least bound first.
struct NodeQueue<'a, R> {
    heap: BinaryHeap<Reverse<(R, usize)>>,
    slots: Vec<(LaneId, &'a Tree, Node)>,
    free: Vec<usize>,
}

impl<'a, R: Ord> NodeQueue<'a, R> {
    fn push(&mut self, bound: Option<R>, lane: LaneId, tree: &'a Tree, node: Node) {
        let Some(bound) = bound else { return };
        let slot = self.free.pop().unwrap_or(self.slots.len());
        match self.slots.get_mut(slot) {
            Some(reused) => *reused = (lane, tree, node),
            None => self.slots.push((lane, tree, node)),
        }
        self.heap.push(Reverse((bound, slot)));
    }

    fn pop(&mut self) -> Option<(R, LaneId, &'a Tree, Node)> {
        let Reverse((bound, slot)) = self.heap.pop()?;
        self.free.push(slot);
        let (lane, tree, node) = self.slots[slot];
        Some((bound, lane, tree, node))
    }
}
