//! The part of rocprofiler-sdk 1.x that the tool uses. A payload is declared only as far as it is read.
//!
//! `tests/clients/hip/runtime.cpp` asserts the same offsets against AMD's headers.

use std::ffi::{CStr, c_char, c_int, c_void};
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

pub(crate) const ENTER: u32 = 1;
pub(crate) const EXIT: u32 = 2;
pub(crate) const KERNEL_SYMBOL_REGISTER: u32 = 2;
pub(crate) const DISPATCH_ENQUEUE: u32 = 1;
pub(crate) const DISPATCH_COMPLETE: u32 = 2;
pub(crate) const STREAM_SET: u32 = 3;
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
pub(crate) struct Record {
    context: u64,
    thread: u64,
    correlation: [u64; 3],
    pub kind: u32,
    pub operation: u32,
    pub phase: u32,
    pub payload: *const c_void,
}

#[repr(C)]
pub(crate) struct Dispatch {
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
pub(crate) struct MemoryCopy {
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
    /// Scalar, vector, and accumulation.
    pub registers: [u32; 3],
}

#[repr(C)]
pub(crate) struct Stream {
    size: u64,
    pub id: u64,
}

#[repr(C)]
pub(crate) struct Agent {
    size: u64,
    pub id: u64,
    pub kind: u32,
    unread: [u32; 66],
    pub logical_node_id: i32,
}

const_assert_eq!(size_of::<ConfigureResult>(), 32);
const_assert_eq!(offset_of!(ClientId, name), 8);
const_assert_eq!(size_of::<Record>(), 64);
const_assert_eq!(offset_of!(Record, kind), 40);
const_assert_eq!(offset_of!(Record, payload), 56);
const_assert_eq!(offset_of!(Dispatch, agent), 32);
const_assert_eq!(offset_of!(Dispatch, grid_size), 84);
const_assert_eq!(offset_of!(MemoryCopy, bytes), 40);
const_assert_eq!(offset_of!(KernelSymbol, name), 24);
const_assert_eq!(offset_of!(KernelSymbol, registers), 56);
const_assert_eq!(offset_of!(Stream, id), 8);
const_assert_eq!(offset_of!(Agent, logical_node_id), 284);

/// The structure at `address`, unless that is null or the structure says that it is smaller than `T`.
///
/// # Safety
///
/// `address` must be null, or that of an SDK structure that starts as `T` does and outlives the result.
pub(crate) unsafe fn sized<'a, T>(address: *const c_void) -> Option<&'a T> {
    // SAFETY: every such structure starts with its size.
    unsafe { (*address.cast::<u64>().as_ref()? >= size_of::<T>() as u64).then(|| &*address.cast()) }
}

type Callback = unsafe extern "C" fn(Record, *mut u64, *mut c_void);
type AgentsCallback = unsafe extern "C" fn(u32, *const *const c_void, usize, *mut c_void) -> c_int;

/// The SDK's functions, without their `rocprofiler_`.
#[derive(Clone, Copy)]
pub(crate) struct Sdk {
    pub create_context: unsafe extern "C" fn(*mut u64) -> c_int,
    pub start_context: unsafe extern "C" fn(u64) -> c_int,
    pub configure_callback_tracing_service:
        unsafe extern "C" fn(u64, u32, *const u32, usize, Callback, *mut c_void) -> c_int,
    pub query_callback_tracing_kind_operation_name:
        unsafe extern "C" fn(u32, u32, *mut *const c_char, *mut u64) -> c_int,
    pub query_available_agents: unsafe extern "C" fn(u32, AgentsCallback, usize, *mut c_void) -> c_int,
}

impl Sdk {
    /// The functions of the SDK that is calling us, or the name of one that is missing.
    #[allow(clippy::missing_transmute_annotations)]
    pub fn find() -> Result<Self, &'static CStr> {
        // SAFETY: the names end with a NUL, with RTLD_NOLOAD no initialiser runs, and these are the signatures.
        unsafe {
            // If it is not loaded under that name, the handle is null, which is RTLD_DEFAULT.
            let library =
                libc::dlopen(c"librocprofiler-sdk.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let find = |name: &'static CStr| {
                Some(libc::dlsym(library, name.as_ptr())).filter(|f| !f.is_null()).ok_or(name)
            };
            use std::mem::transmute;
            Ok(Self {
                create_context: transmute(find(c"rocprofiler_create_context")?),
                start_context: transmute(find(c"rocprofiler_start_context")?),
                configure_callback_tracing_service: transmute(find(
                    c"rocprofiler_configure_callback_tracing_service",
                )?),
                query_callback_tracing_kind_operation_name: transmute(find(
                    c"rocprofiler_query_callback_tracing_kind_operation_name",
                )?),
                query_available_agents: transmute(find(c"rocprofiler_query_available_agents")?),
            })
        }
    }
}
