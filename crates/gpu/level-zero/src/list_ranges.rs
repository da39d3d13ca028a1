//! Ranges on command lists, which a copy of the crate asks of whichever tracer the process has.
//!
//! A range is one command whose source is a buffer, to which the device writes its clock at each end. On an immediate
//! list its run is accepted only when the range ends, since no wait before that says anything about it.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};

use level_zero_sys::{Loader, ze_command_list_handle_t};
use rangemark_recorder::{self as recorder, Name, Source};

use crate::appender::Appender;
use crate::driver::{ZeList, attached_loader};
use crate::guard::as_tracer;
use crate::lock::lock;
use crate::memory;
use crate::time_source::TimeSource;
use crate::tracer::{ListCommand, OpenListRange, PendingSubmission};
use crate::work::{NamedWork, WorkShape};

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
    attached_loader().map(|_| &Ranges { begin: exported_begin, end: exported_end })
}

/// The functions of this copy or of the collector, if either is the tracer.
pub fn ranges() -> Option<&'static Ranges> {
    if let Some(own) = own_ranges() {
        return Some(own);
    }
    // SAFETY: it is null, or a constant in the collector, which is never unloaded.
    unsafe { IN_COLLECTOR.load(Ordering::Relaxed).as_ref() }
}

/// Whether the collector is in the process and is the tracer. If so, [`ranges`] gives its functions from now on.
pub(crate) fn find_in_collector() -> bool {
    // SAFETY: the name ends with a NUL.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"rangemark_level_zero_v1".as_ptr()) };
    if address.is_null() {
        return false;
    }
    // SAFETY: the collector defines the function with this signature.
    let collectors_ranges: extern "C" fn() -> *mut Ranges = unsafe { std::mem::transmute(address) };
    let ranges = collectors_ranges();
    if ranges.is_null() {
        return false;
    }
    IN_COLLECTOR.store(ranges, Ordering::Relaxed);
    true
}

unsafe extern "C" fn exported_begin(list: *mut c_void, name: *const u8, length: usize) -> u64 {
    // SAFETY: `list_range` passes the address and length of a `str`.
    let text = unsafe { std::slice::from_raw_parts(name, length) };
    let mut id = None;
    as_tracer(&mut || {
        let Some(ze) = attached_loader() else { return };
        let name = recorder::name(recorder::domain(Source::Rust, b"app"), text);
        if name.is_wanted() {
            // SAFETY: `Ranges` requires that the list is open, and in use by no other thread.
            id = unsafe { begin(ze, ze_command_list_handle_t(list), name) };
        }
    });
    id.unwrap_or(0)
}

unsafe extern "C" fn exported_end(list: *mut c_void, id: u64) {
    as_tracer(&mut || {
        if let Some(ze) = attached_loader() {
            // SAFETY: `Ranges` requires that no other thread is using the list.
            unsafe { end(ze, ze_command_list_handle_t(list), Some(id)) };
        }
    });
}

/// Starts a range, and returns its id unless there is nothing to end.
///
/// # Safety
///
/// The list must be null, or open and in use by no other thread.
unsafe fn begin(ze: &'static Loader, handle: ZeList, name: &'static Name) -> Option<u64> {
    let mut tracer = lock(ze)?;
    // SAFETY: the list is open for this thread alone until this function returns.
    let appender = unsafe { Appender::new(&mut tracer, handle) }?;
    let buffer = if appender.can_time_another() { appender.take_buffer(&mut tracer) } else { None };
    let work = Some(NamedWork { name, shape: WorkShape::Range });
    let submission = appender.add(&mut tracer, &ListCommand { work, source: buffer.map(TimeSource::Range) });
    let Some(buffer) = buffer else {
        if let Some(submission) = submission {
            tracer.accept(submission, None);
        }
        return None;
    };
    let id = tracer.new_id();
    let runs = submission.map(PendingSubmission::into_runs);
    drop(tracer);

    if let Err(error) = appender.append_range_start(buffer) {
        error.warn();
        // Nothing will signal the buffer's event, so the range is counted as lost when its queue is next waited for.
        if let Some(runs) = &runs {
            lock(ze)?.ledger.accept(runs);
        }
        return None;
    }
    memory::push(&mut lock(ze)?.lists.get_mut(handle)?.open_ranges, OpenListRange { id, buffer, runs });
    Some(id)
}

/// Ends a range, or with no `id` the innermost. Returns false if there is none, as when the list has since been closed,
/// emptied or destroyed.
///
/// # Safety
///
/// No other thread may be using the list.
pub(crate) unsafe fn end(ze: &'static Loader, handle: ZeList, id: Option<u64>) -> bool {
    let Some(mut tracer) = lock(ze) else { return false };
    let Some(list) = tracer.lists.get_mut(handle) else { return false };
    let Some(position) = list.open_ranges.iter().rposition(|range| id.is_none() || id == Some(range.id))
    else {
        return false;
    };
    let range = list.open_ranges.remove(position);
    // SAFETY: a list that has an open range is open itself, and no other thread is using it.
    let appender = unsafe { Appender::new(&mut tracer, handle) };
    drop(tracer);

    if let Some(appender) = appender {
        if let Err(error) = appender.append_range_end(range.buffer) {
            error.warn();
        }
    }
    if let Some(runs) = &range.runs {
        if let Some(mut tracer) = lock(ze) {
            tracer.ledger.accept(runs);
        }
    }
    true
}
