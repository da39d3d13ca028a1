//! The whole timeline in a bounded number of boxes, for a page that has nobody to ask.
//!
//! If the lanes are too many, each process keeps its first ones. A lane of few events has a box for each, and leaves the rest
//! of its share to the others.

use anyhow::Result;
use rangemark_trace::Trace;
use rayon::prelude::*;

use super::event::LaneEvent;
use super::node::Node;
use super::tile::{LaneRequest, Tile, TileBox};
use super::tracks::{LaneId, TimelineIndex, sum};
use super::walk::Visitor;

/// Lanes are left out so that the others can have this many boxes each.
const MIN_LANE_BOXES: u64 = 40;
/// What a track's own fields take, in boxes.
const TRACK_BOXES: u64 = 6;
/// More than this, and memory would no longer follow the budget.
const MAX_BINS: u64 = 1 << 17;

pub struct Outline {
    /// By track: how many of its lanes the tile has.
    pub kept: Vec<usize>,
    pub tile: Tile,
    pub lanes_left_out: usize,
    /// Whether each event of those lanes has a box of its own.
    pub is_exact: bool,
}

impl TimelineIndex {
    pub fn outline(&self, trace: &Trace, budget: u64) -> Result<Outline> {
        let mut lanes = Vec::from_iter(
            self.lanes_of(0..self.tracks.len()).into_iter().map(|id| (id, sum(self.trees(id)))),
        );
        let all = lanes.len();
        lanes.sort_by_key(|(id, _)| {
            id.track - self.processes[self.tracks[id.track].process].tracks.start + id.lane
        });
        let mut spent = 0;
        lanes.retain(|(id, sum)| {
            spent += sum.count.min(MIN_LANE_BOXES) + if id.lane == 0 { TRACK_BOXES } else { 0 };
            spent <= budget
        });
        lanes.sort_by_key(|(id, _)| *id);

        let mut counts = Vec::from_iter(lanes.iter().map(|(_, sum)| sum.count));
        counts.sort_unstable();
        let (mut share, mut left) = (0, budget);
        for (index, count) in counts.iter().enumerate() {
            share = left / (counts.len() - index) as u64;
            left -= share.min(*count);
        }

        let mut outline = Outline {
            kept: vec![0; self.tracks.len()],
            tile: Tile::default(),
            lanes_left_out: all - lanes.len(),
            is_exact: counts.last().is_none_or(|&most| most <= share),
        };
        let boxes: Result<Vec<_>> =
            lanes.par_iter().map(|(id, sum)| self.whole_lane(trace, *id, sum, share.max(1))).collect();
        for ((id, _), boxes) in lanes.iter().zip(boxes?) {
            outline.kept[id.track] += 1;
            outline.tile.add_lane(boxes, trace);
        }
        Ok(outline)
    }

    fn whole_lane(&self, trace: &Trace, id: LaneId, sum: &Node, share: u64) -> Result<Vec<TileBox>> {
        if sum.count <= share {
            let mut all = EveryEvent(Vec::new());
            self.walk(trace, &[id], &mut all)?;
            all.0.sort_by_key(|node| node.start_ns);
            return Ok(all.0.into_iter().map(|node| TileBox { node, clock: self.clock }).collect());
        }
        let from_ns = sum.start_ns.max(self.span_ns.start);
        let to_ns = sum.end_ns.min(self.span_ns.end).max(from_ns);
        let in_bins = |bins: u64| {
            let lane = LaneRequest {
                track: self.tracks[id.track].key.clone(),
                lane: id.lane,
                bins: bins.min(MAX_BINS) as u32,
            };
            anyhow::Ok(self.boxes_of_track(trace, &[lane], from_ns, to_ns)?.remove(0))
        };
        // Work that comes in bursts leaves most bins empty.
        let boxes = in_bins(share)?;
        let finer = share / boxes.len().max(1) as u64;
        if finer > 1 { in_bins(share * finer) } else { Ok(boxes) }
    }
}

struct EveryEvent(Vec<Node>);

impl Visitor for EveryEvent {
    fn enters(&mut self, _: LaneId, _: &Node) -> bool {
        true
    }

    fn event(&mut self, _: LaneId, event: &LaneEvent, _: &[u8]) {
        self.0.push(Node::of(event));
    }
}
