//! The arguments of a traced call, as the tracing layer hands them over: one pointer for each, in order.
//!
//! A structure of references has that same layout, so each `*Params` below is a view of the first arguments of some
//! calls. A test in `hook` compares them with the C header.

use std::ffi::{c_char, c_void};

use level_zero_sys::{ze_base_desc_t, ze_copy_region_t, ze_image_region_t};

use crate::driver::{ZeContext, ZeDevice, ZeImage, ZeKernel, ZeList};

/// The driver receives what a prologue writes through these pointers.
#[derive(Clone, Copy)]
pub(crate) struct Params(pub *const *mut c_void);

impl Params {
    /// # Safety
    ///
    /// The call must have an argument at this position.
    unsafe fn address(self, position: usize) -> *mut c_void {
        // SAFETY: the layer's array has a pointer for each argument.
        unsafe { self.0.wrapping_add(position).read() }
    }

    /// # Safety
    ///
    /// The call must have an argument of this type at this position.
    pub unsafe fn get<T: Copy>(self, position: usize) -> T {
        // SAFETY: the call has an argument at this position.
        let address = unsafe { self.address(position) };
        // SAFETY: the argument is a `T`, which lives until the call returns.
        unsafe { address.cast::<T>().read() }
    }

    /// # Safety
    ///
    /// The call must have an argument of this type at this position, and no view may refer to it.
    pub unsafe fn set<T: Copy>(self, position: usize, value: T) {
        // SAFETY: the call has an argument at this position.
        let address = unsafe { self.address(position) };
        // SAFETY: the argument is a `T`, and is the tracing layer's own copy.
        unsafe { address.cast::<T>().write(value) }
    }

    /// # Safety
    ///
    /// `View` must be the view for this call. If it includes what the driver writes, the call must have succeeded.
    pub unsafe fn view<View>(&self) -> &View {
        // SAFETY: a view is `repr(C)`, and holds one reference for each of the first arguments.
        unsafe { &*self.0.cast::<View>() }
    }
}

/// `zeCommandListAppendLaunchKernel`, and the launches that start as it does.
#[repr(C)]
pub(crate) struct LaunchParams<'a> {
    _list: &'a ZeList,
    pub kernel: &'a ZeKernel,
    pub group_count: &'a Option<&'a [u32; 3]>,
}

#[repr(C)]
pub(crate) struct LaunchWithArgumentsParams<'a> {
    _list: &'a ZeList,
    pub kernel: &'a ZeKernel,
    pub group_count: &'a [u32; 3],
    pub group_size: &'a [u32; 3],
}

#[repr(C)]
pub(crate) struct CopyParams<'a> {
    _list: &'a ZeList,
    pub to: &'a *const c_void,
    pub from: &'a *const c_void,
    pub bytes: &'a usize,
}

#[repr(C)]
pub(crate) struct CopyFromContextParams<'a> {
    _list: &'a ZeList,
    pub to: &'a *const c_void,
    pub from_context: &'a ZeContext,
    pub from: &'a *const c_void,
    pub bytes: &'a usize,
}

#[repr(C)]
pub(crate) struct CopyRegionParams<'a> {
    _list: &'a ZeList,
    pub to: &'a *const c_void,
    pub region: &'a Option<&'a ze_copy_region_t>,
    _pitches: [&'a u32; 2],
    pub from: &'a *const c_void,
}

#[repr(C)]
pub(crate) struct FillParams<'a> {
    _list: &'a ZeList,
    pub to: &'a *const c_void,
    _pattern: &'a *const c_void,
    _pattern_bytes: &'a usize,
    pub bytes: &'a usize,
}

#[repr(C)]
pub(crate) struct ImageRegionParams<'a> {
    _list: &'a ZeList,
    pub to: &'a ZeImage,
    _from: &'a ZeImage,
    pub region: &'a Option<&'a ze_image_region_t>,
}

#[repr(C)]
pub(crate) struct ImageToMemoryParams<'a> {
    _list: &'a ZeList,
    pub to: &'a *const c_void,
    pub from: &'a ZeImage,
    pub region: &'a Option<&'a ze_image_region_t>,
}

#[repr(C)]
pub(crate) struct MemoryToImageParams<'a> {
    _list: &'a ZeList,
    pub to: &'a ZeImage,
    pub from: &'a *const c_void,
    pub region: &'a Option<&'a ze_image_region_t>,
}

/// The calls that execute lists, on a queue or on an immediate list.
#[repr(C)]
pub(crate) struct ExecuteParams<'a> {
    _queue_or_list: &'a *mut c_void,
    pub count: &'a u32,
    pub lists: &'a *const ZeList,
}

/// `zeDeviceGet` and `zeDeviceGetSubDevices`.
#[repr(C)]
pub(crate) struct GetDevicesParams<'a> {
    _driver_or_device: &'a *mut c_void,
    pub count: &'a Option<&'a u32>,
    pub devices: &'a *const ZeDevice,
}

/// The calls that make a queue, a list, an image or a counter-based event.
#[repr(C)]
pub(crate) struct CreateOnDeviceParams<'a, Desc, Created> {
    pub context: &'a ZeContext,
    pub device: &'a ZeDevice,
    pub desc: &'a Option<&'a Desc>,
    pub created: &'a Option<&'a Created>,
}

/// The calls that make an event in a pool, or a kernel in a module.
#[repr(C)]
pub(crate) struct CreateInParams<'a, Desc, Created> {
    _pool_or_module: &'a *mut c_void,
    pub desc: &'a Option<&'a Desc>,
    pub created: &'a Option<&'a Created>,
}

#[repr(C)]
pub(crate) struct GroupSizeParams<'a> {
    pub kernel: &'a ZeKernel,
    pub axes: [&'a u32; 3],
}

impl GroupSizeParams<'_> {
    pub fn size(&self) -> [u32; 3] {
        let [x, y, z] = self.axes;
        [*x, *y, *z]
    }
}

#[repr(C)]
pub(crate) struct GetExtensionParams<'a> {
    _driver: &'a *mut c_void,
    pub name: &'a *const c_char,
    pub function: &'a *mut *mut c_void,
}

/// An array that is passed as a pointer and a count. It is empty if the pointer is null.
///
/// # Safety
///
/// Any other pointer must be to `count` items that outlive the result.
pub(crate) unsafe fn array<'a, T>(first: *const T, count: u32) -> &'a [T] {
    if first.is_null() {
        return &[];
    }
    // SAFETY: the pointer is not null, so it has that many items.
    unsafe { std::slice::from_raw_parts(first, count as usize) }
}

/// Whether a chain of descriptors has one of this type.
///
/// # Safety
///
/// `next` must be the `pNext` of a valid descriptor.
pub(crate) unsafe fn chain_has(mut next: *const c_void, stype: u32) -> bool {
    // SAFETY: every structure of a chain starts with these two fields, and null ends it.
    while let Some(link) = unsafe { next.cast::<ze_base_desc_t>().as_ref() } {
        if link.stype == stype {
            return true;
        }
        next = link.pNext;
    }
    false
}
