//! Selecting a stretch, so that reading it takes time in step with its length.
//!
//! A task or a kernel in the stretch has records outside it, and the reader cannot know how far off they are. The index can.

use anyhow::Result;
use rangemark_trace::{Selection, Trace};

use super::event::LaneEvent;
use super::node::Node;
use super::tracks::{LaneId, TimelineIndex};
use super::walk::Visitor;

/// The call path of linked work comes from its cause, which may be linked too. Through more links than this, that of work
/// at the start of a stretch may lack its first names.
const LINKS_FOLLOWED: usize = 4;

impl TimelineIndex {
    /// The part of `all` between two times of a page, cut at its edges.
    pub fn stretch(&self, trace: &Trace, all: &Selection, from: f64, to: f64) -> Result<Selection> {
        let (from_ns, to_ns) = (self.clock.to_trace(from), self.clock.to_trace(to.max(from)));
        let mut records = RecordTimes { window: (from_ns, to_ns), first_ns: from_ns, last_ns: to_ns };
        let lanes = self.lanes_of(0..self.tracks.len());
        self.walk(trace, &lanes, &mut records)?;
        let last_ns = records.last_ns;
        for _ in 1..LINKS_FOLLOWED {
            records.window = (records.first_ns, from_ns);
            self.walk(trace, &lanes, &mut records)?;
        }
        Ok(Selection {
            from_ns: Some(from_ns),
            to_ns: Some(to_ns),
            is_clipped: true,
            keyed_records_ns: Some((records.first_ns, last_ns)),
            ..all.clone()
        })
    }
}

/// The bounds of the records with keys that the events of a window have.
struct RecordTimes {
    window: (u64, u64),
    first_ns: u64,
    last_ns: u64,
}

impl Visitor for RecordTimes {
    fn enters(&mut self, _: LaneId, node: &Node) -> bool {
        let (from_ns, to_ns) = self.window;
        let adds_nothing = node.origin_ns >= self.first_ns && node.closed_ns <= self.last_ns;
        if adds_nothing || !node.overlaps(from_ns, to_ns) {
            return false;
        }
        if node.count > 1 && (node.start_ns < from_ns || node.end_ns > to_ns) {
            return true;
        }
        self.first_ns = self.first_ns.min(node.origin_ns);
        self.last_ns = self.last_ns.max(node.closed_ns);
        false
    }

    fn event(&mut self, lane: LaneId, event: &LaneEvent, _: &[u8]) {
        self.enters(lane, &Node::of(event));
    }
}
