//! Everything that the recorder asks of the operating system.
//!
//! The lists below are the whole interface. To support another system, add a module beside `linux` that has these
//! items, and choose it here. No other part of the crate names a system call, an error number or a system's path.
//!
//! Whatever the system, each item must be safe to call in a signal handler, inside `malloc` and in a forked child.
//! So it may not use the heap, take a lock or be a cancellation point. Only [`pin_library`], [`any_library`] and the
//! functions that register callbacks are excused. A call that fails may change `errno`, so callers hold a [`KeepErrno`]
//! or a [`BlockedSignals`]. Each call that writes to a file takes the latter as proof that a failure raises no signal.
//!
//! Each module uses only those before it: `types`, `linux`.
#![allow(unsafe_code)]

mod types;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
use linux as system;

pub(crate) use types::{DiskSpace, FileId, FileKind, OpenMode, OsError, OsErrorKind, OsResult};

// Guards that leave the calling thread as it was found.
pub use system::{errno::KeepErrno, signals::BlockedSignals};

// Three clocks in nanoseconds, whether the CPU's counter may stand in for them, and the thread's CPU time.
pub use system::clock::{boot_ns, raw_ns};
pub(crate) use system::clock::{is_counter_stable, real_ns, thread_cpu_ns};

// Memory. A `Mapping` is made by `zeroed`, `zeroed_in_children` or `Fd::map`, and has `start` and `leak`.
pub(crate) use system::memory::{Mapping, discard, page_size, zeros};

// Open files. `OpenFile` has `open` and `leak`, and owns an `Fd`. That is a 32-bit number, with:
// - `STDERR`, `NONE`, `duplicate_from` and `close`;
// - `status`, `id`, `id_and_links`, `disk_space` and `read_at`, which ask about the file;
// - `write_at`, `write_if_ready`, `allocate` and `map`, which fill it;
// - `lock_for_life` and `lock_byte`, by which readers know that its writer is alive.
pub(crate) use system::file::{Fd, OpenFile};

// Paths. They are bytes, with `/` between their parts.
pub(crate) use system::path::{
    check_writable, disk_space, find_mapped_file, for_each_entry, link_status, make_folder, remove, rename,
    status, temporary_folder, working_folder,
};

// Threads.
pub(crate) use system::thread::{is_thread_gone, sleep_briefly};
pub use system::thread::{thread_id, thread_name};

// The process, and what tells it and its host from others. Where a system has no such fact, 0 or an error will do.
pub use system::process::env;
pub(crate) use system::process::{
    boot_id, exec_random, host_name, parent_process_id, pid_namespace, process_id, program_name, start_ns,
    start_stamp, time_namespace, user_id,
};

// Callbacks from the loader and the C library. `ThreadExitKey` has `create` and `arm`.
pub(crate) use system::callbacks::{ThreadExitKey, pin_library, run_at_load};
pub use system::callbacks::{any_library, at_exit, in_forked_child};
