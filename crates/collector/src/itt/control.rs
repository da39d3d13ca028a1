//! Pausing, and naming threads.

use std::ffi::{c_char, c_int};

use rangemark_recorder::{self as recorder, guard};

use crate::session::{self, name_bytes};

/// The bit of `__itt_collection_scope` for the host. Devices cannot be paused apart from it.
const HOST: c_int = 1;

/// OpenCV sends no tasks unless this gives a string.
pub extern "C" fn api_version() -> *const c_char {
    concat!("rangemark ", env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

pub extern "C" fn pause() {
    guard(recorder::pause);
}

pub extern "C" fn resume() {
    guard(session::resume);
}

pub extern "C" fn pause_scoped(scope: c_int) {
    guard(|| {
        if scope & HOST != 0 {
            pause();
        }
    })
}

pub extern "C" fn resume_scoped(scope: c_int) {
    guard(|| {
        if scope & HOST != 0 {
            resume();
        }
    })
}

pub extern "C" fn detach() {
    guard(session::detach);
}

pub unsafe extern "C" fn thread_set_name(name: *const c_char) {
    // SAFETY: ITT passes null or a C string.
    guard(|| recorder::name_thread(unsafe { name_bytes(name) }));
}

pub unsafe extern "C" fn thr_name_set(name: *const c_char, length: c_int) -> c_int {
    guard(|| {
        // SAFETY: ITT passes null or that many bytes.
        recorder::name_thread(unsafe { counted(name, length as usize) });
        0
    })
}

/// A string that ends at `length` or at a NUL. A length of 0 or -1 means that it was not given.
///
/// # Safety
/// `text` must be null, or readable that far.
pub unsafe fn counted<'a>(text: *const c_char, length: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe {
        if text.is_null() || length as isize <= 0 {
            return name_bytes(text);
        }
        std::slice::from_raw_parts(text.cast(), libc::strnlen(text, length))
    }
}
