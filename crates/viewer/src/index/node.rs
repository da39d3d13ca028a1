//! A node of a lane's tree: the sum of some events, and where they are.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::event::LaneEvent;

/// `place` is the offset of a page of nodes, and `length` its bytes.
pub const NODES: u16 = 0;
/// The same for a page of events, each followed by its facts.
pub const EVENTS: u16 = 1;
/// `place` is the id of a range. The others are the ranges that follow it at its depth.
pub const RUN: u16 = 2;

/// It goes to the file as it lies in memory.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Node {
    pub start_ns: u64,
    pub end_ns: u64,
    /// The earliest [origin](LaneEvent::origin_ns) or start of a task, or `u64::MAX`.
    pub origin_ns: u64,
    /// The latest [close](LaneEvent::closed_ns), or 0.
    pub closed_ns: u64,
    pub count: u64,
    pub busy_ns: u64,
    /// The [`name_bit`] of each event.
    pub names: u64,
    pub longest_start_ns: u64,
    pub longest_ns: u64,
    pub place: u64,
    pub length: u32,
    pub longest_name: u32,
    /// A counter's least, greatest and latest value.
    pub low: f32,
    pub high: f32,
    pub last: f32,
    pub longest_kind: u8,
    pub longest_is_unfinished: u8,
    /// What lies below it: one of the constants above.
    pub content: u16,
}

/// A search passes over the nodes that have none of its names' bits.
#[inline(always)]
pub fn name_bit(name: u32) -> u64 {
    1 << (name % 64)
}

impl Node {
    #[inline(always)]
    pub fn of(event: &LaneEvent) -> Self {
        let value = event.value.unwrap_or(f64::NAN) as f32;
        Self {
            start_ns: event.start_ns,
            end_ns: event.end_ns(),
            origin_ns: event.origin_ns.or(event.closed_ns.and(Some(event.start_ns))).unwrap_or(u64::MAX),
            closed_ns: event.closed_ns.unwrap_or(0),
            count: 1,
            busy_ns: event.duration_ns,
            names: name_bit(event.name),
            longest_start_ns: event.start_ns,
            longest_ns: event.duration_ns,
            longest_name: event.name,
            longest_kind: event.kind,
            longest_is_unfinished: event.unfinished.into(),
            low: value,
            high: value,
            last: value,
            ..Self::default()
        }
    }

    /// One with a count of 0 takes on the other's figures.
    #[inline(always)]
    pub fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            *self = *other;
            return;
        }
        if other.end_ns >= self.end_ns {
            self.end_ns = other.end_ns;
            self.last = other.last;
        }
        self.start_ns = self.start_ns.min(other.start_ns);
        self.origin_ns = self.origin_ns.min(other.origin_ns);
        self.closed_ns = self.closed_ns.max(other.closed_ns);
        self.count += other.count;
        self.busy_ns = self.busy_ns.saturating_add(other.busy_ns);
        self.names |= other.names;
        self.low = self.low.min(other.low);
        self.high = self.high.max(other.high);
        if other.longest_ns > self.longest_ns {
            self.longest_start_ns = other.longest_start_ns;
            self.longest_ns = other.longest_ns;
            self.longest_name = other.longest_name;
            self.longest_kind = other.longest_kind;
            self.longest_is_unfinished = other.longest_is_unfinished;
        }
    }

    pub fn overlaps(&self, from_ns: u64, to_ns: u64) -> bool {
        self.end_ns >= from_ns && self.start_ns <= to_ns
    }
}
