//! The timeline's index, from which a picture of any stretch takes time in step with its pixels.
//!
//! A *track* is a thread, a stream of a device, a domain's tasks or a counter. It has *lanes*, in which events do not
//! overlap: a thread has one for each depth. A lane is a tree whose nodes sum up what is below them, and keep its longest
//! event. A query goes down only while nodes are wider than a pixel.
//!
//! ```text
//! root                  in memory
//! pages of 16 nodes     in a temporary file
//! runs                  some 250 ranges, which are decoded again from the trace's block when they are needed
//! pages of events       what one thread's block cannot tell: tasks, polls, links, device work, marks, counters, long ranges
//! ```
//!
//! Each module uses only those before it: `pages`, `event`, `node`, `tree`, `placer`, `build`, `gaps`, `tracks`, `walk`, `tile`,
//! `outline`, `search`, `stretch`, `details`, `layout`.

mod build;
mod details;
mod event;
mod gaps;
mod layout;
mod node;
mod outline;
mod pages;
mod placer;
mod search;
mod stretch;
#[cfg(test)]
mod tests;
mod tile;
mod tracks;
mod tree;
mod walk;

pub use outline::Outline;
pub use search::{CallAddress, EventAddress, SearchRequest};
pub use tile::{Tile, TileRequest};
pub use tracks::TimelineIndex;
