//! Ranges on command lists, which a copy of the crate asks of whichever tracer the process has.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};

use level_zero_sys::ze_command_list_handle_t;
use rangemark_recorder::{self as recorder, Source};

use crate::{append, attach, calls};

/// What the collector's `rangemark_level_zero_v1` points to. Copies of different versions rely on this layout.
///
/// The list must be open and, during either call, in use by no other thread.
#[repr(C)]
pub struct Ranges {
    /// Starts a range, and returns its id or 0.
    pub begin: unsafe extern "C" fn(list: *mut c_void, name: *const u8, length: usize) -> u64,
    /// Ends a range, unless its list has since been closed, reset or destroyed.
    pub end: unsafe extern "C" fn(list: *mut c_void, id: u64),
}

static IN_COLLECTOR: AtomicPtr<Ranges> = AtomicPtr::new(std::ptr::null_mut());

/// This copy's functions, if it is the tracer.
pub fn own_ranges() -> Option<&'static Ranges> {
    attach::attached().map(|_| &Ranges { begin, end })
}

/// The functions of this copy or of the collector, if either is the tracer.
pub fn ranges() -> Option<&'static Ranges> {
    // SAFETY: null, or a constant in the collector, which is never unloaded.
    own_ranges().or_else(|| unsafe { IN_COLLECTOR.load(Ordering::Relaxed).as_ref() })
}

/// Whether the collector is in the process and is the tracer.
pub(crate) fn find_in_collector() -> bool {
    // SAFETY: the name ends with a NUL; null becomes `None`; the collector defines it with this signature.
    let ask: Option<extern "C" fn() -> *mut Ranges> =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"rangemark_level_zero_v1".as_ptr())) };
    let found = ask.map(|ask| ask()).filter(|ranges| !ranges.is_null());
    found.inspect(|&ranges| IN_COLLECTOR.store(ranges, Ordering::Relaxed)).is_some()
}

unsafe extern "C" fn begin(list: *mut c_void, name: *const u8, length: usize) -> u64 {
    // SAFETY: the caller passes its text, and keeps the rules for the list.
    calls::as_tracer(|| unsafe {
        let name =
            recorder::name(recorder::domain(Source::Rust, b"app"), std::slice::from_raw_parts(name, length));
        let ze = attach::attached().filter(|_| name.is_wanted())?;
        append::begin_range(ze, ze_command_list_handle_t(list), name)
    })
    .unwrap_or(0)
}

unsafe extern "C" fn end(list: *mut c_void, id: u64) {
    // SAFETY: the caller keeps the rules for the list.
    calls::as_tracer(|| unsafe {
        append::end_range(attach::attached()?, ze_command_list_handle_t(list), Some(id))
    });
}
