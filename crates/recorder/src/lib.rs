//! Internal to `rangemark`: settings, clock, file format and writing. It knows no vendor.
//!
//! [`format`](mod@format), [`settings`](mod@settings), [`fields`], [`filter`], [`launcher`] and [`limits`] are
//! plain code for every target. The rest exists on 64-bit little-endian Linux and runs inside the traced program, so it
//! never uses the heap, takes no lock, keeps `errno`, calls no cancellation point, and may be
//! entered from a signal handler, an allocator or a forked child.
//!
//! A user of this crate calls `configure` once, `enable` if it is to record, looks names up with
//! `domain` and `name`, and records with `begin`, `end` and their relatives. The first of those
//! calls creates the files.

pub mod launcher;
pub mod settings;

pub use rangemark_format::{self as format, Count, Kind, Source, fields, filter, limits, text};
pub use settings::{Level, Modes, Settings};

cfg_if::cfg_if! {
    if #[cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))] {
        mod live;
        pub use live::*;
    }
}
