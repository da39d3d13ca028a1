//! The tool's failures never reach the program: they become warnings.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark_recorder::{self as recorder, KeepErrno};

/// Keeps `errno` and any panic from the program.
pub(crate) fn guarded<T: Default>(body: impl FnOnce() -> T) -> T {
    let _errno = KeepErrno::new();
    recorder::guard(body)
}

/// Says something on stderr and in the trace.
pub(crate) fn warn(text: fmt::Arguments<'_>) {
    recorder::log::warn(text);
    recorder::note(text);
}

#[cold]
pub(crate) fn warn_out_of_memory() {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.swap(true, Relaxed) {
        warn(format_args!(
            "out of memory: some HIP work is counted as lost, or lacks the name of its kernel or agent"
        ));
    }
}
