//! The part of the recorder that runs inside the traced process.

mod arena;
mod args;
mod blocks;
mod buffer;
mod clock;
mod config;
mod control;
mod descriptor;
pub mod device;
mod disk;
mod events;
mod file;
pub mod folder;
mod gate;
mod guard;
mod hooks;
mod identity;
pub mod log;
mod names;
mod once;
mod open_ranges;
mod open_tasks;
mod pool;
mod process;
mod room;
mod seats;
mod slabs;
mod start;
mod sys;
mod tally;
mod thread;

// What `gate` and `seats` build on. The loom tests compile those two with loom's instead.
use std::sync::atomic;

pub use arena::Arena;
pub use args::{Arg, Time, Value};
pub use clock::{boot_ns, raw_ns};
pub use config::{
    Role, configure, disable, enable, env, is_enabled, settings, settings_from, settings_from_env,
};
pub use control::Claim;
pub use disk::has_room_in;
pub use events::*;
pub use gate::Gate;
pub use guard::guard;
pub use names::{
    EventName, NAME_OF_TASK, Name, NameMap, Site, domain, event_name, formatted_label, hash, label, name,
    site, site_scope,
};
pub use process::{
    claim, count, is_forked, is_paused, is_recording, name_other_thread, note, pause, resume, trace_file,
};
pub use start::{GUEST_FILE_VARIABLE, offer_to_read_at_exit};
pub use sys::{BlockedSignals, KeepErrno, thread_id, thread_name};
pub use thread::name_thread;
