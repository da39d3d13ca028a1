//! A picture of some lanes, as boxes.
//!
//! The window is cut into bins of a pixel or two. An event that is longer than a bin is a box of its own. The others are
//! summed by the bin in which they start, and the box has the longest of them.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rangemark_trace::text::{brief_kernel_name, shorten};
use rangemark_trace::{Kind, NameId, Trace};
use rayon::prelude::*;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};

use super::event::LaneEvent;
use super::node::Node;
use super::tracks::{LaneId, TimelineIndex, TrackKind};
use super::walk::Visitor;
use crate::input::PageClock;

/// Of all the lanes of a request together. A screen needs a tenth of this.
const MAX_BINS: usize = 1 << 21;
/// A label needs no more.
const MAX_NAME_WIDTH: usize = 160;

#[derive(Deserialize)]
pub struct TileRequest {
    pub from: f64,
    pub to: f64,
    pub lanes: Vec<LaneRequest>,
}

#[derive(Deserialize)]
pub struct LaneRequest {
    pub track: String,
    pub lane: usize,
    pub bins: u32,
}

#[derive(Default, Serialize)]
pub struct Tile {
    /// For each lane that was asked for, its boxes in order of start.
    pub lanes: Vec<Vec<TileBox>>,
    pub names: BTreeMap<u32, String>,
}

pub struct TileBox {
    pub(super) node: Node,
    pub(super) clock: PageClock,
}

/// An array, as `Box` in `web/types.d.ts` has it.
impl Serialize for TileBox {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { node, clock } = self;
        let mut array = serializer.serialize_seq(None)?;
        array.serialize_element(&clock.to_page(node.longest_start_ns))?;
        let flags = u64::from(node.longest_kind) << 1 | u64::from(node.longest_is_unfinished);
        for number in [node.longest_ns, node.longest_name.into(), flags] {
            array.serialize_element(&number)?;
        }
        let is_counter = node.longest_kind == Kind::Counter as u8;
        if node.count > 1 || is_counter {
            let before_ns = node.longest_start_ns - node.start_ns;
            for number in [node.count, node.busy_ns, before_ns, node.end_ns - node.start_ns] {
                array.serialize_element(&number)?;
            }
        }
        if is_counter {
            for value in [node.low, node.high, node.last] {
                array.serialize_element(&value)?;
            }
        }
        array.end()
    }
}

/// The boxes of one lane.
struct LaneBins {
    /// A multiple of `bin_ns`, so that boxes stay as they are while the window pans.
    from_ns: u64,
    to_ns: u64,
    bin_ns: u64,
    bins: Vec<Node>,
    /// The index and the start of the bin of the latest event, which saves a division.
    latest: (usize, u64),
    wide: Vec<Node>,
    /// For a counter, all that lies before the window, whose last value holds at its edge.
    earlier: Option<Node>,
}

impl LaneBins {
    fn new(from_ns: u64, to_ns: u64, bins: u32, is_counter: bool) -> Self {
        let bin_ns = ((to_ns - from_ns) / u64::from(bins.max(1))).saturating_add(1);
        let from_ns = from_ns - from_ns % bin_ns;
        let bins = vec![Node::default(); ((to_ns - from_ns) / bin_ns) as usize + 1];
        let earlier = is_counter.then(Node::default);
        Self { from_ns, to_ns, bin_ns, bins, latest: (0, from_ns), wide: Vec::new(), earlier }
    }

    /// False if it is too wide, and must be taken apart.
    #[inline(always)]
    fn add(&mut self, node: &Node) -> bool {
        if !node.overlaps(self.from_ns, self.to_ns) {
            if let (Some(earlier), true) = (&mut self.earlier, node.end_ns < self.from_ns) {
                earlier.merge(node);
            }
        } else if node.end_ns - node.start_ns <= self.bin_ns {
            let start_ns = node.start_ns.max(self.from_ns);
            if start_ns.wrapping_sub(self.latest.1) >= self.bin_ns {
                let index = (start_ns - self.from_ns) / self.bin_ns;
                self.latest = (index as usize, self.from_ns + index * self.bin_ns);
            }
            self.bins[self.latest.0].merge(node);
        } else if node.count == 1 {
            self.wide.push(*node);
        } else {
            return false;
        }
        true
    }

    fn boxes(self, clock: PageClock) -> Vec<TileBox> {
        let last_sample = self.earlier.map(|all| {
            let (ns, value) = (all.end_ns, all.last);
            Node {
                start_ns: ns,
                longest_start_ns: ns,
                low: value,
                high: value,
                count: all.count.min(1),
                ..all
            }
        });
        let nodes = last_sample.into_iter().chain(self.bins).chain(self.wide).filter(|node| node.count > 0);
        let mut boxes: Vec<_> = nodes.map(|node| TileBox { node, clock }).collect();
        boxes.sort_by_key(|tile_box| tile_box.node.start_ns);
        boxes
    }
}

/// The lanes of one track, by their numbers from `first` on.
struct TrackBins {
    first: usize,
    lanes: Vec<Option<LaneBins>>,
}

impl Visitor for TrackBins {
    fn enters(&mut self, id: LaneId, node: &Node) -> bool {
        self.lanes[id.lane - self.first].as_mut().is_some_and(|lane| !lane.add(node))
    }

    #[inline(always)]
    fn event(&mut self, id: LaneId, event: &LaneEvent, _: &[u8]) {
        if let Some(lane) = &mut self.lanes[id.lane - self.first] {
            lane.add(&Node::of(event));
        }
    }
}

impl TimelineIndex {
    pub fn tile(&self, trace: &Trace, request: &TileRequest) -> Result<Tile> {
        let bins: usize = request.lanes.iter().map(|lane| lane.bins as usize + 2).sum();
        ensure!(bins <= MAX_BINS, "a picture of {bins} bins is more than the limit of {MAX_BINS}");
        let from_ns = self.clock.to_trace(request.from);
        let to_ns = self.clock.to_trace(request.to).max(from_ns);
        // The lanes of a thread share its blocks, so they are read together.
        let tracks: Vec<_> =
            request.lanes.chunk_by(|a, b| a.track == b.track && a.lane + 1 == b.lane).collect();
        let tracks: Result<Vec<_>> =
            tracks.into_par_iter().map(|lanes| self.boxes_of_track(trace, lanes, from_ns, to_ns)).collect();
        let mut tile = Tile::default();
        for boxes in tracks?.into_iter().flatten() {
            tile.add_lane(boxes, trace);
        }
        Ok(tile)
    }

    pub(super) fn boxes_of_track(
        &self,
        trace: &Trace,
        lanes: &[LaneRequest],
        from_ns: u64,
        to_ns: u64,
    ) -> Result<Vec<Vec<TileBox>>> {
        let ids: Vec<_> = lanes.iter().map(|lane| self.lane_id(&lane.track, lane.lane)).collect();
        let mut bins = TrackBins { first: lanes[0].lane, lanes: Vec::new() };
        for (lane, id) in lanes.iter().zip(&ids) {
            let is_counter = |id: LaneId| self.tracks[id.track].kind == TrackKind::Counter;
            bins.lanes.push(id.map(|id| LaneBins::new(from_ns, to_ns, lane.bins, is_counter(id))));
        }
        self.walk(trace, &Vec::from_iter(ids.into_iter().flatten()), &mut bins)?;
        Ok(bins
            .lanes
            .into_iter()
            .map(|lane| lane.map(|lane| lane.boxes(self.clock)).unwrap_or_default())
            .collect())
    }
}

impl Tile {
    pub(super) fn add_lane(&mut self, boxes: Vec<TileBox>, trace: &Trace) {
        for TileBox { node, .. } in &boxes {
            self.names
                .entry(node.longest_name)
                .or_insert_with(|| label(trace, node.longest_name, node.longest_kind));
        }
        self.lanes.push(boxes);
    }
}

/// What is drawn of a name.
pub(super) fn label(trace: &Trace, name: u32, kind: u8) -> String {
    let text = &trace.name(NameId(name)).text;
    if kind == Kind::Kernel as u8 {
        shorten(&brief_kernel_name(text), MAX_NAME_WIDTH)
    } else {
        shorten(text, MAX_NAME_WIDTH)
    }
}
