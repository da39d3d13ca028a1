//! Internal to `rangemark`: the Level Zero tracer, which runs on the loader's own tracing layer.
//!
//! The layer calls the tracer before and after each API call, and lets it change the arguments. The tracer records the
//! call, sees to it that each command signals an event with timestamps, and reads those when the program itself waits.
//! It never starts a driver and never appends a wait.
//!
//! | to learn how | read |
//! | --- | --- |
//! | the tracer gets into the process | `attach` |
//! | a call is recorded, and which calls it acts on | `calls`, `hook`, `before_call`, `after_call` |
//! | a command gets an event | `append`, `appender` |
//! | a list's commands are submitted | `tracer` |
//! | a submitted command gets its times | `ledger`, `clock` |
//! | it survives a lack of memory | `memory` |
//!
//! Each module uses only those before it: `memory`, `allocator`, `warning`, `driver`, `handle_map`, `run_map`, `params`,
//! `clock`, `work`, `devices`, `group_sizes`, `kernels`, `images`, `describe`, `events`, `event_cache`, `time_source`,
//! `ledger`, `tracer`, `lock`, `guard`, `exit`, `appender`, `append`, `list_ranges`, `extensions`, `hook`, `before_call`,
//! `after_call`, `calls`, `attach`.

#![cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]
#![allow(unsafe_code, reason = "nearly every module calls the driver")]

mod after_call;
mod allocator;
mod append;
mod appender;
mod attach;
mod before_call;
mod calls;
mod clock;
mod describe;
mod devices;
mod driver;
mod event_cache;
mod events;
mod exit;
mod extensions;
mod group_sizes;
mod guard;
mod handle_map;
mod hook;
mod images;
mod kernels;
mod ledger;
mod list_ranges;
mod lock;
mod memory;
mod params;
mod run_map;
mod time_source;
mod tracer;
mod warning;
mod work;

pub use allocator::Allocator;
pub use attach::{attach_in_loader, attach_late, warn_if_never_attached};
pub use level_zero_sys::Loader;
pub use list_ranges::{Ranges, own_ranges, ranges};
