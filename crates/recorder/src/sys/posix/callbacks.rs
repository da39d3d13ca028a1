//! Having the loader call the recorder, and keep it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::sys::last_call::run_last_call;
use crate::sys::types::{OsError, OsErrorKind, OsResult};
use crate::sys::unix::callbacks::{at_exit, in_forked_child, pin_library_at};

macro_rules! run_at_load {
    ($function:ident) => {
        #[used]
        #[allow(unsafe_code)]
        // SAFETY: the section holds pointers to functions. The loader passes them arguments, which they may ignore.
        #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
        #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
        static AT_LOAD: extern "C" fn() = $function;
    };
}
pub(crate) use run_at_load;

/// Exit handlers run newest first. If the library is unloaded instead, its handlers run then.
extern "C" fn register_last_call() {
    at_exit(run_last_call);
}
run_at_load!(register_last_call);

pub(crate) fn follow_forks(callback: extern "C" fn()) -> OsResult<()> {
    if in_forked_child(callback) {
        Ok(())
    } else {
        Err(OsError::new("pthread_atfork", OsErrorKind::OutOfMemory))
    }
}

pub(crate) fn pin_library() {
    static TRIED: AtomicBool = AtomicBool::new(false);
    if !TRIED.swap(true, Relaxed) {
        pin_library_at((&raw const TRIED).cast());
    }
}
