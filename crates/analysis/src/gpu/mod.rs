//! The account of where each GPU's time went, for every vendor and for imports.
//!
//! ```text
//! first reading   kernels and copies ─► sorted by device and start ─► sweep ─► busy time, and the gaps
//!                 calls that blocked, short kernels, collectives                              │
//! second reading  the ranges of each thread that ended a gap by launching ─► idle time by range
//! ```
//!
//! The work is sorted on disk if there is much of it. What stays in memory is 8 bytes for each gap that the host caused,
//! and 8 for each collective.
//!
//! Each module uses only those before it: `names`, `devices`, `blocking`, `short`, `collectives`, `gaps`, `sweep`,
//! `survey`, `idle`, `account`, `text`.

mod account;
mod blocking;
mod collectives;
mod devices;
mod gaps;
mod idle;
mod names;
mod short;
mod survey;
mod sweep;
#[cfg(test)]
mod tests;
mod text;

pub use account::GpuAccount;
