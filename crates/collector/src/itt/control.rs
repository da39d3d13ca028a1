//! Pausing, and naming threads.

use std::ffi::{c_char, c_int};

use rangemark_recorder::{self as recorder, guard};

use super::values::counted_text;
use crate::session;
use crate::strings::CText;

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

pub extern "C" fn thread_set_name(name: CText<'_>) {
    guard(|| recorder::name_thread(name.name()));
}

pub unsafe extern "C" fn thr_name_set(name: *const c_char, length: c_int) -> c_int {
    guard(|| {
        // SAFETY: ITT passes null or a name of that length.
        recorder::name_thread(unsafe { counted_text(name, length as isize) });
        0
    })
}
