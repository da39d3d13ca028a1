//! The calls that record events.
//!
//! Each tries the [fast path](reservation) inline, and leaves all else to a cold function that takes the
//! [slow path](slow_path). Both end in the same few lines, which write the record. The arguments of a cold
//! function are built only in the branch that calls it, or the fast path would pay for storing them.
//!
//! Each module uses only those before it: `args`, `usage`, `overdue`, `slow_path`, `reservation`, `ranges`, `lanes`, `instants`,
//! `tasks`, `links`, `parts`.

mod args;
mod instants;
mod lanes;
mod links;
mod overdue;
mod parts;
mod ranges;
mod reservation;
mod slow_path;
mod tasks;
mod usage;

pub use args::{Arg, Key, Value};
pub use instants::{counter, mark};
pub use lanes::{Lane, annotate_lane, annotate_tagged, is_open, pop, pop_with, push, push_with, tag_lane};
pub use links::{enter_link, link};
pub(crate) use parts::{ran, share};
pub use ranges::{Token, annotate, begin, begin_unpaused, begin_with, end, end_with, try_begin_with_numbers};
pub use tasks::{annotate_key, cancel, close, enter, open};
