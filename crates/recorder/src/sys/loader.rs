//! The libraries that Linux's dynamic loader has loaded.

use std::ffi::{CStr, c_int, c_void};

/// Whether `is_wanted` holds for the path of any loaded library. It is asked in the loader's order, under its lock, until
/// it does. The program's own path is empty.
pub fn any_library(mut is_wanted: &mut dyn FnMut(&CStr) -> bool) -> bool {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, is_wanted: *mut c_void) -> c_int {
        // SAFETY: this is the pointer that is passed below, and nothing else uses it meanwhile.
        let is_wanted = unsafe { &mut *is_wanted.cast::<&mut dyn FnMut(&CStr) -> bool>() };
        // SAFETY: the loader passes a description that is valid during this call.
        let path = unsafe { (*object).dlpi_name };
        // SAFETY: a loaded object's name is null or a C string.
        c_int::from(!path.is_null() && is_wanted(unsafe { CStr::from_ptr(path) }))
    }
    // SAFETY: `visit` takes its last argument for a pointer to that reference.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut is_wanted).cast()) != 0 }
}
