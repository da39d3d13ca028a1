//! The arguments of a traced call, as the tracing layer hands them over.

use std::ffi::c_void;

use level_zero_sys::ze_base_desc_t;

/// One pointer for each argument. The driver receives what a prologue writes through them.
///
/// Every method requires that the call has an argument of that type at that position.
#[derive(Clone, Copy)]
pub(crate) struct Params(pub *const *mut c_void);

impl Params {
    pub unsafe fn get<T: Copy>(self, position: usize) -> T {
        // SAFETY: the caller knows the call's arguments.
        unsafe { self.0.add(position).read().cast::<T>().read() }
    }

    pub unsafe fn set<T: Copy>(self, position: usize, value: T) {
        // SAFETY: the caller knows the call's arguments, which are the tracing layer's own copies.
        unsafe { self.0.add(position).read().cast::<T>().write(value) }
    }

    /// What a pointer argument points to, unless it is null.
    pub unsafe fn pointee<T: Copy>(self, position: usize) -> Option<T> {
        // SAFETY: the driver reads or has written the same value.
        unsafe { self.get::<*const T>(position).as_ref().copied() }
    }

    /// The array that a pointer argument points to; empty if it is null.
    pub unsafe fn array<'a, T>(self, position: usize, count: u32) -> &'a [T] {
        // SAFETY: the driver reads or has written the same array.
        unsafe {
            let first = self.get::<*const T>(position);
            if first.is_null() { &[] } else { std::slice::from_raw_parts(first, count as usize) }
        }
    }
}

/// Whether a descriptor's `pNext` chain, which must be valid, has a structure of this type.
pub(crate) unsafe fn chain_has(mut next: *const c_void, stype: u32) -> bool {
    // SAFETY: every structure of a chain starts with these two fields.
    while let Some(link) = unsafe { next.cast::<ze_base_desc_t>().as_ref() } {
        if link.stype == stype {
            return true;
        }
        next = link.pNext;
    }
    false
}
