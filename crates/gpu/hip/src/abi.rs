//! The constants and structures of rocprofiler-sdk 1.x that the tool uses. A payload is declared only as far as it is read.
//!
//! `tests/clients/hip/runtime.cpp` asserts the same offsets against AMD's headers.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;

use static_assertions::const_assert_eq;

/// `rocprofiler_callback_tracing_kind_t`.
pub(crate) mod kind {
    pub const HIP_RUNTIME_API: u32 = 5;
    pub const HIP_COMPILER_API: u32 = 6;
    pub const CODE_OBJECT: u32 = 10;
    pub const KERNEL_DISPATCH: u32 = 12;
    pub const MEMORY_COPY: u32 = 13;
    pub const HIP_STREAM: u32 = 20;

    /// Each kind that the tool asks for, and how a message about its refusal starts.
    pub const TRACED: [(u32, &str); 10] = [
        (1, "HSA's core calls are"),
        (2, "HSA's AMD calls are"),
        (3, "HSA's image calls are"),
        (4, "HSA's finalizer calls are"),
        (HIP_RUNTIME_API, "HIP's runtime calls are"),
        (HIP_COMPILER_API, "HIP's compiler calls are"),
        (CODE_OBJECT, "kernel names are"),
        (KERNEL_DISPATCH, "kernels are"),
        (MEMORY_COPY, "copies are"),
        (HIP_STREAM, "streams are"),
    ];
}

/// The phases of a record.
pub(crate) const ENTER: u32 = 1;
pub(crate) const EXIT: u32 = 2;

/// Operations, each within its kind.
pub(crate) const KERNEL_SYMBOL_REGISTER: u32 = 2;
pub(crate) const DISPATCH_ENQUEUE: u32 = 1;
pub(crate) const DISPATCH_COMPLETE: u32 = 2;
pub(crate) const STREAM_SET: u32 = 3;
pub(crate) const COPY_HOST_TO_HOST: u32 = 1;
pub(crate) const COPY_HOST_TO_DEVICE: u32 = 2;
pub(crate) const COPY_DEVICE_TO_HOST: u32 = 3;
pub(crate) const COPY_DEVICE_TO_DEVICE: u32 = 4;

pub(crate) const AGENT_VERSION_0: u32 = 1;
pub(crate) const AGENT_GPU: u32 = 2;
/// A HIP call's payload ends with its return value, a union of this size.
pub(crate) const HIP_RETURN_BYTES: usize = 24;

#[repr(C)]
pub(crate) struct ClientId {
    size: usize,
    pub name: *const c_char,
}

#[repr(C)]
pub(crate) struct ConfigureResult {
    pub size: usize,
    pub initialize: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
    pub finalize: extern "C" fn(*mut c_void),
    pub tool_data: *mut c_void,
}

/// `rocprofiler_callback_tracing_record_t`, which is passed by value.
#[repr(C)]
pub(crate) struct CallbackRecord {
    context: u64,
    thread: u64,
    correlation: [u64; 3],
    pub kind: u32,
    pub operation: u32,
    pub phase: u32,
    pub payload: *const c_void,
}

#[repr(C)]
pub(crate) struct DispatchData {
    size: u64,
    pub start: u64,
    pub end: u64,
    info_size: u64,
    pub agent: u64,
    pub queue: u64,
    pub kernel_id: u64,
    pub dispatch_id: u64,
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub workgroup_size: [u32; 3],
    pub grid_size: [u32; 3],
}

#[repr(C)]
pub(crate) struct CopyData {
    size: u64,
    pub start: u64,
    pub end: u64,
    pub dst_agent: u64,
    pub src_agent: u64,
    pub bytes: u64,
}

#[repr(C)]
pub(crate) struct KernelSymbol {
    size: u64,
    pub kernel_id: u64,
    code_object_id: u64,
    pub name: *const c_char,
    kernel_object: u64,
    segments: [u32; 4],
    pub sgpr_count: u32,
    pub vgpr_count: u32,
    pub accum_vgpr_count: u32,
}

#[repr(C)]
pub(crate) struct StreamData {
    size: u64,
    pub id: u64,
}

/// The start of `rocprofiler_agent_v0_t`.
#[repr(C)]
pub(crate) struct AgentData {
    size: u64,
    pub id: u64,
    pub kind: u32,
    unread: [u32; 61],
    pub product_name: *const c_char,
    model_name: *const c_char,
    node_id: u32,
    pub logical_node_id: i32,
}

/// More of the same structure. The tool does without this part if an agent's size says that it is not there.
#[repr(C)]
pub(crate) struct AgentDataWithUuid {
    start: AgentData,
    logical_node_type_id: i32,
    runtime_visibility: u32,
    pub uuid: [u8; 16],
}

const_assert_eq!(size_of::<ConfigureResult>(), 32);
const_assert_eq!(offset_of!(ClientId, name), 8);
const_assert_eq!(size_of::<CallbackRecord>(), 64);
const_assert_eq!(offset_of!(CallbackRecord, kind), 40);
const_assert_eq!(offset_of!(CallbackRecord, payload), 56);
const_assert_eq!(offset_of!(DispatchData, agent), 32);
const_assert_eq!(offset_of!(DispatchData, grid_size), 84);
const_assert_eq!(offset_of!(CopyData, bytes), 40);
const_assert_eq!(offset_of!(KernelSymbol, name), 24);
const_assert_eq!(offset_of!(KernelSymbol, sgpr_count), 56);
const_assert_eq!(offset_of!(StreamData, id), 8);
const_assert_eq!(offset_of!(AgentData, product_name), 264);
const_assert_eq!(offset_of!(AgentData, logical_node_id), 284);
const_assert_eq!(offset_of!(AgentDataWithUuid, uuid), 296);

/// The structure at `address`, unless that is null or the structure says that it is smaller than `T`.
///
/// # Safety
///
/// `address` must be null, or that of an SDK structure that starts as `T` does and outlives the result.
pub(crate) unsafe fn sized<'a, T>(address: *const c_void) -> Option<&'a T> {
    // SAFETY: every such structure starts with its size.
    let size = *unsafe { address.cast::<u64>().as_ref() }?;
    if size < size_of::<T>() as u64 {
        return None;
    }
    // SAFETY: the structure starts as `T` does, and is at least as long.
    Some(unsafe { &*address.cast() })
}
