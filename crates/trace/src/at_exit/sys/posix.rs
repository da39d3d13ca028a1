//! A child process for the work at exit, where there is only `fork`. The program's fork handlers run, and it gets a
//! `SIGCHLD`.

use std::ffi::c_int;

pub(super) const COPY_CALL: &str = "fork";
pub(super) const WAIT_FLAGS: c_int = 0;

pub(super) fn copy_process() -> c_int {
    // SAFETY: the child gets a copy of this process, and leaves by `_exit`.
    unsafe { libc::fork() }
}

pub(super) fn confine_child(_budget: u64) {}
