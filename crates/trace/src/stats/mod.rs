//! Statistics over the event stream.

mod durations;
mod histogram;

pub use durations::Durations;
pub use histogram::Histogram;
