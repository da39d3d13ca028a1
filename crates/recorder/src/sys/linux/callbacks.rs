//! Having the loader call the recorder, and keep it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::auxiliary::auxiliary;
use crate::sys::last_call::run_last_call;
use crate::sys::types::OsResult;
use crate::sys::unix::callbacks::{in_forked_child, pin_library_at};

/// Has an `extern "C" fn()` called when the program or library that holds it is loaded.
macro_rules! run_at_load {
    ($function:ident) => {
        #[used]
        #[allow(unsafe_code)]
        // SAFETY: the section holds pointers to functions. The loader passes them arguments, which they may ignore.
        #[unsafe(link_section = ".init_array")]
        static AT_LOAD: extern "C" fn() = $function;
    };
}
pub(crate) use run_at_load;

#[used]
// SAFETY: the section holds pointers to functions that take no arguments.
#[unsafe(link_section = ".fini_array")]
static AT_END: extern "C" fn() = run_last_call;

/// Has `callback` called in each forked child. It fails if a child could then not tell that it is one, which here it
/// can by its zeroed memory.
pub(crate) fn follow_forks(callback: extern "C" fn()) -> OsResult<()> {
    in_forked_child(callback);
    Ok(())
}

/// Keeps the shared library that holds this code mapped even if the program closes it. This takes the loader's lock.
pub(crate) fn pin_library() {
    static TRIED: AtomicBool = AtomicBool::new(false);
    unsafe extern "C" {
        /// The linker's name for the start of this executable or library.
        static __ehdr_start: u8;
    }
    // A static program has nothing to unload, and no `dlopen`.
    if cfg!(target_feature = "crt-static") || TRIED.swap(true, Relaxed) {
        return;
    }
    let here = &raw const __ehdr_start;
    // The executable needs no pin, which spares a first range inside an allocator the loader's locks and `malloc`.
    let is_executable = auxiliary(libc::AT_PHDR).wrapping_sub(here as usize) < 4096;
    if !is_executable {
        pin_library_at(here.cast());
    }
}
