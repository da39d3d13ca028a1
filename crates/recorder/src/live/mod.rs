//! The part of the recorder that runs inside the traced process.

mod args;
mod buffer;
mod clock;
mod config;
mod control;
mod events;
mod file;
pub mod folder;
mod gate;
mod hooks;
mod identity;
pub mod log;
mod names;
mod once;
mod open_tasks;
mod pool;
mod process;
mod room;
mod seats;
mod sys;
mod thread;

// What `gate` and `seats` build on. The loom tests compile those two with loom's instead.
use std::sync::atomic;

pub use args::{Arg, Time, Value};
pub use clock::{boot_ns, raw_ns};
pub use config::{Role, configure, enable, env, is_enabled, settings, settings_from, settings_from_env};
pub use control::Claim;
pub use events::*;
pub use gate::Gate;
pub use names::{Name, Site, domain, label, name, site};
pub use process::{
    claim, count, is_forked, is_paused, is_recording, name_other_thread, note, pause, resume, trace_file,
};
pub use sys::{KeepErrno, Shield, thread_id, thread_name};
pub use thread::name_thread;
