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

use crate::Range;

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
    let host = crate::range(name);
    // SAFETY: passed on from the caller.
    ListRange { _device: unsafe { device::begin(list, name) }, _host: host }
}

/// An open range on a command list. Dropping it ends the range. Like a [`Range`], it is not `Send`.
///
/// ```
/// use rangemark::level_zero::{ListRange, list_range};
///
/// // SAFETY: a null list is allowed.
/// let guard: ListRange = unsafe { list_range(std::ptr::null_mut(), "host only") };
/// drop(guard);
/// ```
#[must_use = "the range ends when this guard is dropped; bind it with `let _guard = …`"]
#[derive(Debug)]
pub struct ListRange {
    _device: Option<device::Open>,
    _host: Range,
}

#[cfg(all(
    all(target_os = "linux", target_pointer_width = "64", target_endian = "little"),
    feature = "level-zero",
    not(feature = "disabled"),
))]
mod device {
    use std::ffi::c_void;

    use rangemark_level_zero::ranges;

    #[derive(Debug)]
    pub struct Open {
        list: *mut c_void,
        id: u64,
    }

    #[inline]
    pub unsafe fn begin(list: *mut c_void, name: &str) -> Option<Open> {
        if !crate::engine::flag().is_on() {
            return None;
        }
        // SAFETY: the caller vouches for the list.
        let id = unsafe { (ranges()?.begin)(list, name.as_ptr(), name.len()) };
        (id != 0).then(|| Open { list, id })
    }

    impl Drop for Open {
        fn drop(&mut self) {
            if let Some(ranges) = ranges() {
                // SAFETY: the caller of `begin` vouched for this moment too.
                unsafe { (ranges.end)(self.list, self.id) };
            }
        }
    }
}

#[cfg(not(all(
    all(target_os = "linux", target_pointer_width = "64", target_endian = "little"),
    feature = "level-zero",
    not(feature = "disabled"),
)))]
mod device {
    #[derive(Debug)]
    pub enum Open {}

    #[inline(always)]
    pub unsafe fn begin(_: *mut std::ffi::c_void, _: &str) -> Option<Open> {
        None
    }
}
