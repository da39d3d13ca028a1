//! Ranges that are timed on an Intel GPU.
//!
//! Most programs need nothing from here. Under `RANGEMARK=l0` or `rangemark record --level-zero`, each kernel and
//! copy already descends from the range that submitted it.
//!
//! ```
//! # let submit_kernels = || ();
//! let _blur = rangemark::range("blur");
//! submit_kernels();
//! ```

#![allow(unsafe_code)]

use std::ffi::c_void;

use crate::range::Range;
use crate::sys::level_zero::{self as device, DeviceRangeGuard};
use crate::{domain, engine};

/// Times what is appended to a Level Zero command list while the guard lives.
///
/// It is a host range, as [`range`](crate::range()) is. When Level Zero is being traced, it also has the device
/// write its clock at both ends, which gives an event of kind `device_range` each time that the list runs. On a
/// list that is not in-order, each end adds a barrier. Closing the list ends the range on the device.
///
/// # Safety
///
/// `list` must be null, which gives only a host range, or a `ze_command_list_handle_t` that is open for appending.
/// No other thread may use it during this call or while the guard is being dropped.
///
/// # Examples
///
/// ```
/// # let (list, append_kernels) = (std::ptr::null_mut(), |_| ());
/// // SAFETY: the list is open, and only this thread uses it.
/// let blur = unsafe { rangemark::level_zero::list_range(list, "blur") };
/// append_kernels(list);
/// drop(blur);
/// ```
#[inline]
pub unsafe fn list_range(list: *mut c_void, name: &str) -> ListRange {
    // The host range comes first, since the tracer attaches at an annotation.
    let host = domain::range(name);
    // SAFETY: the list is null or open, and only this thread uses it, now and when the guard is dropped.
    let device = if engine::flag().is_on() { unsafe { device::begin(list, name) } } else { None };
    ListRange { _device: device, _host: host }
}

/// An open range on a command list. Dropping it ends the range. Like a [`Range`], it is not `Send`.
#[must_use = "the range ends when this guard is dropped; bind it with `let _guard = …`"]
#[derive(Debug)]
pub struct ListRange {
    _device: Option<DeviceRangeGuard>,
    _host: Range,
}
