//! The Level Zero tracer.
#![allow(unsafe_code)]

use std::ffi::c_void;

pub use rangemark_level_zero::attach_late;
use rangemark_level_zero::ranges;

pub const IS_BUILT: bool = true;

#[derive(Debug)]
pub struct DeviceRangeGuard {
    list: *mut c_void,
    id: u64,
}

/// # Safety
///
/// The list must be as [`list_range`](crate::level_zero::list_range) requires.
#[inline]
pub unsafe fn begin(list: *mut c_void, name: &str) -> Option<DeviceRangeGuard> {
    let tracer = ranges()?;
    // SAFETY: the list is null or open for this thread alone, and the name has the length given.
    let id = unsafe { (tracer.begin)(list, name.as_ptr(), name.len()) };
    if id == 0 { None } else { Some(DeviceRangeGuard { list, id }) }
}

impl Drop for DeviceRangeGuard {
    fn drop(&mut self) {
        if let Some(tracer) = ranges() {
            // SAFETY: `list_range` requires that no other thread uses the list while its guard is dropped.
            unsafe { (tracer.end)(self.list, self.id) };
        }
    }
}
