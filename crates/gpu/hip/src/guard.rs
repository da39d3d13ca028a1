//! The tool's failures never reach the program: they become warnings.

use rangemark_recorder::{self as recorder, KeepErrno, OnceWarning};

/// Keeps `errno` and any panic from the program.
pub(crate) fn guarded<T: Default>(body: impl FnOnce() -> T) -> T {
    let _errno = KeepErrno::new();
    recorder::guard(body)
}

pub(crate) fn warn_out_of_memory() {
    static OUT_OF_MEMORY: OnceWarning = OnceWarning::new();
    OUT_OF_MEMORY.warn(format_args!(
        "out of memory: some HIP work is counted as lost, or lacks the name of its kernel or agent"
    ));
}
