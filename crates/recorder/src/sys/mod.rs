//! Everything that the recorder asks of the operating system.
//!
//! The lists below are the whole interface, and each backend has all of it. No other part of the crate names a system
//! call, an error number or a system's path.
//!
//! | backend | for | built on |
//! | --- | --- | --- |
//! | `linux` | Linux | the kernel's own calls, and `unix` |
//! | `posix` | macOS; and Linux under `--cfg rangemark_posix`, which is how it is tested | the C library, and `unix` |
//! | `windows` | Windows 10 and later | `kernel32` and `ntdll` |
//!
//! Whatever the system, each item must be safe to call in a signal handler, inside the program's allocator and in a
//! forked child. So it may not use Rust's heap, take a lock or be a cancellation point. Only [`pin_library`], the
//! functions that register callbacks, and those that say so are excused. A call that fails may change `errno`, so callers
//! hold a [`KeepErrno`] or a [`BlockedSignals`]. Each call that writes to a file takes the latter as proof that a failure
//! raises no signal.
//!
//! Each module uses only those before it: `types`, `counter`, `last_call`, `loader`, `unix`, `linux`, `posix`, `windows`, `single_writes`.
#![allow(unsafe_code)]

mod counter;
mod last_call;
mod types;

#[cfg(target_os = "linux")]
mod loader;
#[cfg(any(not(target_os = "linux"), rangemark_posix))]
mod single_writes;
#[cfg(unix)]
mod unix;

#[cfg(all(target_os = "linux", not(rangemark_posix)))]
mod linux;
#[cfg(any(target_os = "macos", all(target_os = "linux", rangemark_posix)))]
mod posix;
#[cfg(windows)]
mod windows;

#[cfg(all(target_os = "linux", not(rangemark_posix)))]
use linux as system;
#[cfg(any(target_os = "macos", all(target_os = "linux", rangemark_posix)))]
use posix as system;
#[cfg(windows)]
use windows as system;

/// What other crates get from here.
pub(crate) mod public {
    // Guards that leave the calling thread as it was found.
    pub use super::system::{BlockedSignals, KeepErrno};

    pub use super::system::{boot_ns, env, raw_ns, real_ns, thread_id, thread_name};

    // For the `sys` modules of other crates.
    #[cfg(unix)]
    pub use super::unix::{errno::errno_location, process::is_setuid};
    #[cfg(windows)]
    pub use super::windows::{exists, to_wide};

    // For the GPU tracers, and the search for profilers that a variable does not name.
    #[cfg(target_os = "linux")]
    pub use super::loader::any_library;
    #[cfg(target_os = "linux")]
    pub use super::unix::callbacks::{at_exit, in_forked_child};
}
pub(crate) use public::{BlockedSignals, KeepErrno, boot_ns, env, raw_ns, real_ns, thread_id, thread_name};

pub(crate) use types::{DiskSpace, FileId, FileKind, OpenMode, OsError, OsErrorKind, OsResult};

// The CPU's counter, whether it may stand in for the clocks, and the thread's CPU time.
pub(crate) use counter::{ClockPair, HAS_COUNTER, read_counter, read_counter_in_order, read_together};
pub(crate) use system::{is_counter_stable, thread_cpu_ns};

// Memory. A `Mapping` is made by `zeroed`, `zeroed_in_children` or `Fd::map`, and has `start` and `leak`.
pub(crate) use system::{Mapping, discard, page_size};
pub(crate) use types::zeros;

// Open files. `OpenFile` has `open` and `leak`, and owns an `Fd`. That is a 32-bit number, with:
// - `STDERR`, `NONE`, `duplicate_from` and `close`;
// - `status`, `id`, `id_and_links`, `disk_space` and `read_at`, which ask about the file;
// - `write_at` and `write_if_ready`, which fill it;
// - `map` for a part that has been written, and `map_new` for one whose blocks are then each given to `start_block`;
// - `lock_for_life` and `lock_byte`, by which readers know that its writer is alive.
pub(crate) use system::{Fd, OpenFile, drop_inherited_lock};

// Paths. They are bytes, with `/` between their parts; `push_path` takes one as the user spells it.
pub(crate) use system::{
    check_writable, disk_space, for_each_entry, link_status, make_folder, push_path, push_temporary_folder,
    remove, rename, root_length, status, working_folder,
};

// How a second copy of the recorder in a process finds the first.
pub(crate) use system::{find_control_page, publish_control_page};

// Threads.
pub(crate) use system::{is_thread_gone, wait_for_other_thread};

// The process, and what tells it and its host from others. Where a system has no such fact, 0 or an error will do.
pub(crate) use system::{
    boot_id, exec_random, host_name, parent_process_id, pid_namespace, process_id, program_name, start_ns,
    start_stamp, time_namespace, user_id,
};

// Callbacks from the loader and the C library. `ThreadExitKey` has `create` and `arm`.
pub(crate) use last_call::after_exit_handlers;
pub(crate) use system::{ThreadExitKey, at_exit, follow_forks, pin_library, run_at_load};
