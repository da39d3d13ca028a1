//! Handles and structures.

use std::ffi::{c_char, c_void};

use crate::result::ze_result_t;

macro_rules! handles {
    ($(#[doc = $doc:literal] $name:ident;)*) => {$(
        #[doc = $doc]
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub *mut c_void);

        impl Default for $name {
            fn default() -> Self {
                Self(std::ptr::null_mut())
            }
        }

        // SAFETY: a handle is only a name; each function that takes one states which threads may use it.
        unsafe impl Send for $name {}
        // SAFETY: a shared reference gives only the address, and nothing here reads through that.
        unsafe impl Sync for $name {}
    )*};
}

handles! {
    /// A driver.
    ze_driver_handle_t;
    /// A device, or a tile of one.
    ze_device_handle_t;
    /// A context, which owns memory, lists and events.
    ze_context_handle_t;
    /// A queue that executes regular lists.
    ze_command_queue_handle_t;
    /// A regular or immediate command list.
    ze_command_list_handle_t;
    /// A fence, signalled when one execution on a queue has ended.
    ze_fence_handle_t;
    /// A pool of events.
    ze_event_pool_handle_t;
    /// An event.
    ze_event_handle_t;
    /// An image.
    ze_image_handle_t;
    /// A compiled module.
    ze_module_handle_t;
    /// The log of a module's compilation.
    ze_module_build_log_handle_t;
    /// A kernel, with its arguments and group size.
    ze_kernel_handle_t;
    /// A tracer on the loader's tracing layer.
    zel_tracer_handle_t;
}

/// A prologue or epilogue. `params` points to one pointer for each argument of the traced call.
///
/// ```
/// use level_zero_sys::{ze_result_t, zel_tracer_callback_t};
/// use std::ffi::c_void;
///
/// unsafe extern "C" fn ignore(_: *mut c_void, _: ze_result_t, _: *mut c_void, _: *mut *mut c_void) {}
/// let _callback: zel_tracer_callback_t = ignore;
/// ```
pub type zel_tracer_callback_t = unsafe extern "C" fn(
    params: *mut c_void,
    result: ze_result_t,
    user_data: *mut c_void,
    call_data: *mut *mut c_void,
);

/// What `header_check` compares with the C compiler's view of a structure.
#[cfg(test)]
pub(crate) struct StructureLayout {
    pub name: &'static str,
    pub size: usize,
    /// The name and value of its `stype`, if it has one.
    pub stype: &'static [(&'static str, u32)],
    pub fields: &'static [FieldLayout],
}

#[cfg(test)]
pub(crate) struct FieldLayout {
    pub name: &'static str,
    pub offset: usize,
    pub size: usize,
}

/// Each structure is followed by its size on 64-bit targets, and by its `stype` if it has one.
macro_rules! structures {
    ($(
        #[doc = $doc:literal]
        $name:ident, $size:literal $(, $stype_name:ident = $stype:literal)? { $($field:ident: $type:ty,)* }
    )*) => {
        $(
            #[doc = $doc]
            #[doc = ""]
            #[doc = "The default has every field zero, but for `stype`."]
            #[repr(C)]
            #[derive(Clone, Copy, Debug)]
            pub struct $name {
                $(
                    #[doc = concat!("`", stringify!($field), "` in the C header.")]
                    pub $field: $type,
                )*
            }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: every field is an integer, a raw pointer or an array of integers.
                    Self { $(stype: $stype,)? ..unsafe { std::mem::zeroed() } }
                }
            }

            #[cfg(target_pointer_width = "64")]
            static_assertions::assert_eq_size!($name, [u8; $size]);
        )*

        #[cfg(test)]
        pub(crate) const STRUCTURES: &[StructureLayout] = &[$(StructureLayout {
            name: stringify!($name),
            size: size_of::<$name>(),
            stype: &[$((stringify!($stype_name), $stype))?],
            fields: &[$(FieldLayout {
                name: stringify!($field),
                offset: std::mem::offset_of!($name, $field),
                size: size_of::<$type>(),
            }),*],
        }),*];
    };
}

structures! {
    /// The start of every descriptor, by which a `pNext` chain is walked.
    ze_base_desc_t, 16 { stype: u32, pNext: *const c_void, }

    /// A driver's identity.
    ze_driver_properties_t, 40, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES = 0x1 {
        stype: u32, pNext: *mut c_void, uuid: [u8; 16], driverVersion: u32,
    }

    /// A device's identity, size and clock.
    ze_device_properties_t, 368, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES = 0x3 {
        stype: u32, pNext: *mut c_void, r#type: u32, vendorId: u32, deviceId: u32, flags: u32,
        subdeviceId: u32, coreClockRate: u32, maxMemAllocSize: u64, maxHardwareContexts: u32,
        maxCommandQueuePriority: u32, numThreadsPerEU: u32, physicalEUSimdWidth: u32, numEUsPerSubslice: u32,
        numSubslicesPerSlice: u32, numSlices: u32, timerResolution: u64, timestampValidBits: u32,
        kernelTimestampValidBits: u32, uuid: [u8; 16], name: [c_char; 256],
    }

    /// What one group of a device's engines can do.
    ze_command_queue_group_properties_t, 40, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES = 0x6 {
        stype: u32, pNext: *mut c_void, flags: u32, maxMemoryFillPatternSize: usize, numQueues: u32,
    }

    /// Describes a context to create.
    ze_context_desc_t, 24, ZE_STRUCTURE_TYPE_CONTEXT_DESC = 0xd {
        stype: u32, pNext: *const c_void, flags: u32,
    }

    /// Describes a queue or an immediate list to create.
    ze_command_queue_desc_t, 40, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC = 0xe {
        stype: u32, pNext: *const c_void, ordinal: u32, index: u32, flags: u32, mode: u32, priority: u32,
    }

    /// Describes a regular list to create.
    ze_command_list_desc_t, 24, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC = 0xf {
        stype: u32, pNext: *const c_void, commandQueueGroupOrdinal: u32, flags: u32,
    }

    /// Describes an event pool to create.
    ze_event_pool_desc_t, 24, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC = 0x10 {
        stype: u32, pNext: *const c_void, flags: u32, count: u32,
    }

    /// Describes an event to create.
    ze_event_desc_t, 32, ZE_STRUCTURE_TYPE_EVENT_DESC = 0x11 {
        stype: u32, pNext: *const c_void, index: u32, signal: u32, wait: u32,
    }

    /// The layout of an image's pixels.
    ze_image_format_t, 24 { layout: u32, r#type: u32, x: u32, y: u32, z: u32, w: u32, }

    /// Describes an image to create.
    ze_image_desc_t, 72, ZE_STRUCTURE_TYPE_IMAGE_DESC = 0x13 {
        stype: u32, pNext: *const c_void, flags: u32, r#type: u32, format: ze_image_format_t, width: u64,
        height: u32, depth: u32, arraylevels: u32, miplevels: u32,
    }

    /// Describes device memory to allocate.
    ze_device_mem_alloc_desc_t, 24, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC = 0x15 {
        stype: u32, pNext: *const c_void, flags: u32, ordinal: u32,
    }

    /// Describes host memory to allocate.
    ze_host_mem_alloc_desc_t, 24, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC = 0x16 {
        stype: u32, pNext: *const c_void, flags: u32,
    }

    /// What kind of memory an address lies in.
    ze_memory_allocation_properties_t, 40, ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES = 0x17 {
        stype: u32, pNext: *mut c_void, r#type: u32, id: u64, pageSize: u64,
    }

    /// Describes a module to compile. Format 0 is SPIR-V.
    ze_module_desc_t, 56, ZE_STRUCTURE_TYPE_MODULE_DESC = 0x1b {
        stype: u32, pNext: *const c_void, format: u32, inputSize: usize, pInputModule: *const u8,
        pBuildFlags: *const c_char, pConstants: *const c_void,
    }

    /// Names a kernel in a module.
    ze_kernel_desc_t, 32, ZE_STRUCTURE_TYPE_KERNEL_DESC = 0x1d {
        stype: u32, pNext: *const c_void, flags: u32, pKernelName: *const c_char,
    }

    /// How many groups a launch has.
    ze_group_count_t, 12 { groupCountX: u32, groupCountY: u32, groupCountZ: u32, }

    /// A box in a buffer, in bytes.
    ze_copy_region_t, 24 { originX: u32, originY: u32, originZ: u32, width: u32, height: u32, depth: u32, }

    /// A box in an image, in pixels.
    ze_image_region_t, 24 { originX: u32, originY: u32, originZ: u32, width: u32, height: u32, depth: u32, }

    /// A command's start and end, in device ticks.
    ze_kernel_timestamp_data_t, 16 { kernelStart: u64, kernelEnd: u64, }

    /// A command's times on the device's wall clock, and on one that runs only for its context.
    ze_kernel_timestamp_result_t, 32 {
        global: ze_kernel_timestamp_data_t, context: ze_kernel_timestamp_data_t,
    }

    /// Describes a tracer to create. `pUserData` must not be null.
    zel_tracer_desc_t, 24, ZEL_STRUCTURE_TYPE_TRACER_EXP_DESC = 0x1 {
        stype: u32, pNext: *const c_void, pUserData: *mut c_void,
    }

    /// A library's version.
    zel_version_t, 12 { major: i32, minor: i32, patch: i32, }

    /// The version of the loader or of one of its layers.
    zel_component_version_t, 80 {
        component_name: [c_char; 64], spec_version: u32, component_lib_version: zel_version_t,
    }
}
