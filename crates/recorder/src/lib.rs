//! Internal to `rangemark`: the settings, the clock, and writing the trace. It knows no vendor.
//!
//! A user of this crate calls [`configure`] once and [`enable`] if it is to record, looks names up with [`domain`] and
//! [`name`], and records with [`begin`], [`end`] and their relatives. The first of those calls creates the files. GPU
//! tracers record their work through [`device`].
//!
//! All of it runs inside the traced program, and may be entered from a signal handler, an allocator or a forked child.
//! So it never uses the heap, holds no lock that such a caller could find taken, keeps `errno`, and calls no
//! cancellation point. When a call returns, its record is in a mapping of the file, or is counted as lost.
//!
//! | to learn | read |
//! | --- | --- |
//! | what an annotation costs, and why | `events/reservation.rs` |
//! | why a kill loses nothing | `file/buffer.rs` |
//! | how text becomes an id | `name_table/mod.rs` |
//! | what happens at the first annotation, and after a fork | `start.rs` |
//! | how a slow range is noticed at no cost to the others | `events/overdue.rs` |
//! | what a new operating system needs | `sys/mod.rs` |
//!
//! Each module uses only those before it: `bytes`, `launcher`, `settings`, `sys`, `sync`, `arena`, `config`, `log`,
//! `clock`, `identity`, `disk`, `folder`, `file`, `name_table`, `triggers`, `process`, `thread`, `pause_word`, `start`, `recording`, `snapshot`, `guard`,
//! `attach`, `allocations`, `names`, `events`, `device`, `setup`.

// The crate is empty where `sys` has no backend, and where the format's numbers are not the CPU's own.
#![cfg(all(
    any(target_os = "linux", target_os = "macos", windows),
    target_pointer_width = "64",
    target_endian = "little"
))]

mod allocations;
mod arena;
mod attach;
pub mod bytes;
mod clock;
mod config;
pub mod device;
mod disk;
mod events;
mod file;
pub mod folder;
mod guard;
mod identity;
pub mod launcher;
pub mod log;
mod name_table;
mod names;
mod pause_word;
mod process;
mod recording;
pub mod settings;
mod setup;
pub mod snapshot;
mod start;
mod sync;
mod sys;
mod thread;
mod triggers;

pub use rangemark_format::argument::Time;
pub use rangemark_format::{self as format, Count, Kind, Source, fields, filter, limits, text};

pub use allocations::{OwnWork, count_allocation};
pub use arena::Arena;
pub use attach::name_thread;
pub use clock::boot_time_ns;
pub use config::{Role, configure, disable, is_enabled, settings};
pub use disk::{free_bytes_in, has_room_in};
pub use events::*;
pub use file::Claim;
pub use guard::guard;
pub use identity::boot_key;
pub use name_table::{NAME_OF_TASK, Name, NameMap, Site, hash};
pub use names::{EventName, domain, event_name, formatted_label, label, name, site, site_scope};
pub use recording::{
    OnceWarning, claim, count, is_claimed, is_forked, is_recording, name_other_thread, note, note_own_time,
    pause, resume, skips_for_pause, trace_file, warn,
};
pub use settings::{Level, Modes, Settings};
pub use setup::{enable, settings_from, settings_from_env};
pub use start::{GUEST_FILE_VARIABLE, is_paused, read_at_exit};
pub use sync::{AtomicRef, OnceFlag};
pub use sys::public::*;
