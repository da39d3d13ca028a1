//! Internal to `rangemark`: the Level Zero tracer, which runs on the loader's own tracing layer.
//!
//! `calls` records each API call and hands some to `hooks`. Those keep a model of the program's lists and queues
//! (`tracer`), see that each command signals an event with timestamps (`append`), and read the times when the
//! program itself waits (`ledger`). The tracer never starts a driver and never appends a wait.

#![cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]
#![allow(unsafe_code, reason = "nearly every module calls the driver")]

mod allocator;
mod append;
mod attach;
mod calls;
mod clock;
mod devices;
mod events;
mod extensions;
mod group_sizes;
mod hook_table;
mod hooks;
mod ledger;
mod map;
mod memory;
mod output;
mod params;
mod ranges;
mod stock;
mod tracer;
mod work;

pub use allocator::Allocator;
pub use attach::{attach_in_loader, attach_late, warn_if_never_attached};
pub use level_zero_sys::Loader;
pub use ranges::{Ranges, own_ranges, ranges};

type Context = level_zero_sys::ze_context_handle_t;
type Event = level_zero_sys::ze_event_handle_t;
type ListHandle = level_zero_sys::ze_command_list_handle_t;
