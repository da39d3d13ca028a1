//! Loading a library, which is for Linux alone, as roctx is.

use core::ffi::{CStr, c_void};

/// Gives a way to look up its symbols.
///
/// # Safety
/// The library's initialisers run.
#[cfg(target_os = "linux")]
pub unsafe fn open(library: &CStr) -> Option<impl Fn(&CStr) -> *mut c_void + use<>> {
    // SAFETY: the name is a C string, and the caller accepts that the library's initialisers run.
    let handle = unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY) };
    if handle.is_null() {
        return None;
    }
    // SAFETY: the handle is open and is never closed, and the name is a C string.
    Some(move |name: &CStr| unsafe { libc::dlsym(handle, name.as_ptr()) })
}

#[cfg(not(target_os = "linux"))]
pub unsafe fn open(_library: &CStr) -> Option<fn(&CStr) -> *mut c_void> {
    None
}
