//! Giving each event a lane of its track.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;

use super::lanes::Lanes;
use super::tracks::{Timeline, Track};
use crate::model::Event;

/// Where an event goes.
#[derive(Clone, Copy, Debug)]
pub struct LanePlace {
    pub track: Track,
    /// The lane's number among all lanes of the timeline, from 0.
    pub lane: u64,
    /// Whether this is the first event in the lane.
    pub is_new: bool,
}

#[derive(Default)]
struct TrackLanes {
    lanes: Lanes,
    /// The number that each has in the timeline.
    numbers: Vec<u64>,
}

/// One sink's lanes. The reader gives all events of a track to one sink, with no other process between.
#[derive(Default)]
pub struct Layout {
    process: usize,
    in_time_order: bool,
    tracks: FxHashMap<Track, TrackLanes>,
}

impl Layout {
    /// A layout in which each event goes after those already in its lane.
    #[inline]
    pub fn in_time_order() -> Self {
        Self { in_time_order: true, ..Self::default() }
    }

    /// Finds a lane in which the event overlaps nothing.
    pub fn place(&mut self, timeline: &Timeline<'_>, event: &Event<'_>) -> LanePlace {
        let process = timeline.trace.thread(event.thread).process;
        if self.process != process {
            self.process = process;
            self.tracks.clear();
        }
        let track = timeline.track(event);
        let TrackLanes { lanes, numbers } = self.tracks.entry(track).or_default();
        let index = lanes.place(event.start_ns, event.end_ns, !self.in_time_order) as usize;
        let is_new = index == numbers.len();
        if is_new {
            numbers.push(timeline.next_lane.fetch_add(1, Ordering::Relaxed));
        }
        LanePlace { track, lane: numbers[index], is_new }
    }
}
