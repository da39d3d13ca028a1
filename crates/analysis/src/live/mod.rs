//! `rangemark top`: the last seconds of a running job, and what it is inside now.
//!
//! Each refresh reads one part of the [followed](rangemark_trace::follow) trace into a period, and the figures are those of
//! the last few periods. Nothing in a part is valid in the next, so what is kept is kept by its text, and in wall time.
//!
//! Each module uses only those before it: `period`, `part`, `job`, `frame`.

mod frame;
mod job;
mod part;
mod period;

pub use frame::{Frame, FrameOptions, LiveColumn};
pub use job::LiveJob;
