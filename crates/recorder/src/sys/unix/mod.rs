//! What the backends for Linux and for POSIX have in common.
//!
//! Each module uses only those before it: `errno`, `clock`, `memory`, `status`, `file`, `process`, `path`, `callbacks`.

pub(super) mod callbacks;
pub(super) mod clock;
pub(super) mod errno;
pub(super) mod file;
pub(super) mod memory;
pub(super) mod path;
pub(super) mod process;
pub(super) mod status;

/// The part of the interface that needs nothing more.
pub(super) mod shared {
    pub(crate) use super::callbacks::ThreadExitKey;
    pub(crate) use super::callbacks::at_exit;
    pub(crate) use super::clock::thread_cpu_ns;
    pub use super::clock::{boot_ns, raw_ns, real_ns};
    pub use super::errno::KeepErrno;
    pub(crate) use super::memory::Mapping;
    pub(crate) use super::path::*;
    pub use super::process::*;
    pub(crate) use super::status::{link_status, status};
}
