//! Giving lanes to what may overlap: tasks, device work, and ranges that do not nest.
//!
//! They come as they end, and a GPU's in batches of any order. So the newest are held back and placed in order of start, each
//! in the first lane that is free. A stream then needs one lane, and a task stands above those that it began. One that comes
//! later than that still overlaps nothing, but may need a lane more.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use rangemark_trace::timeline::Track;
use rustc_hash::FxHashMap;

use super::tree::EncodedEvent;

const MAX_HELD: usize = 1 << 15;

/// The start, the end and the id.
type Order = (u64, Reverse<u64>, u64);

#[derive(Default)]
pub struct Placer {
    held: BTreeMap<Order, (Track, Box<EncodedEvent>)>,
    tracks: FxHashMap<Track, TrackLanes>,
}

impl Placer {
    /// Says whether one must be taken now.
    pub fn hold(&mut self, track: Track, event: EncodedEvent) -> bool {
        let node = &event.node;
        self.held.insert((node.start_ns, Reverse(node.end_ns), event.id), (track, Box::new(event)));
        self.held.len() > MAX_HELD
    }

    /// The earliest, with its lane.
    pub fn take(&mut self) -> Option<(Track, usize, Box<EncodedEvent>)> {
        let (_, (track, event)) = self.held.pop_first()?;
        let lane = self.tracks.entry(track).or_default().place(event.node.start_ns, event.node.end_ns);
        Some((track, lane, event))
    }
}

#[derive(Default)]
struct TrackLanes {
    /// Each lane is in one of these, with the time at which its last event ends.
    busy: BinaryHeap<Reverse<(u64, usize)>>,
    free: BTreeSet<(usize, u64)>,
}

impl TrackLanes {
    fn place(&mut self, start_ns: u64, end_ns: u64) -> usize {
        while let Some(&Reverse((free_ns, lane))) = self.busy.peek().filter(|first| first.0.0 <= start_ns) {
            self.busy.pop();
            self.free.insert((lane, free_ns));
        }
        let new = (self.busy.len() + self.free.len(), 0);
        let (lane, free_ns) =
            self.free.iter().copied().find(|&(_, free_ns)| free_ns <= start_ns).unwrap_or(new);
        self.free.remove(&(lane, free_ns));
        self.busy.push(Reverse((end_ns, lane)));
        lane
    }
}
