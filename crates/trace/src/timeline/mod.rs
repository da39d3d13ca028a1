//! Where events are drawn. Every timeline format uses this, so that they show the same tracks.
//!
//! Ranges that nest are drawn on their thread. Every other event belongs to a [`Track`], and within that gets a lane in
//! which it overlaps nothing.
//!
//! Each module uses only those before it: `tracks`, `lanes`, `layout`.

mod lanes;
mod layout;
mod tracks;

pub use layout::{LanePlace, Layout};
pub use tracks::{
    DeviceTracks, FIRST_SPARE_ID, ROCPROF_CATEGORIES, Timeline, TimelineOptions, Track, rocprof_category,
};
