//! The interface on plain POSIX calls, for macOS. The comments in `linux` say what each item must do.
//!
//! It is built on Linux too, under `--cfg rangemark_posix`, so that the recorder's tests can run on it. For that it
//! uses nothing that macOS lacks, and the few things that POSIX has no call for are in `apple` and in `stand_in`.
//!
//! | Linux has | here instead |
//! | --- | --- |
//! | raw system calls, which are no cancellation points | cancellation is switched off around each call |
//! | a failed write's signal can be taken back | macOS sends it to the whole process, so no write is made that would raise one |
//! | memory that a fork zeroes | the handler of `pthread_atfork`, which every fork on macOS runs |
//! | a lock held by a mapping | a descriptor of its own, which a forked child closes |
//! | `/proc/self/maps` | the control page stays open, and is looked for among the descriptors |
//!
//! Each module uses only those before it: `apple`, `stand_in`, `host`, `thread`, `memory`, `file`, `kept_file`, `path`,
//! `callbacks`.

#[cfg(target_os = "macos")]
mod apple;
mod callbacks;
mod file;
mod host;
mod kept_file;
mod memory;
mod path;
#[cfg(target_os = "linux")]
mod stand_in;
mod thread;

pub use super::unix::shared::*;
pub(crate) use {callbacks::*, file::*, kept_file::*, memory::*, path::*};
pub use {host::*, thread::*};
