//! The parts of CUPTI's and the driver's interfaces that the tracer uses.
//!
//! Each release of CUPTI makes its records longer, and leaves their start alone. These are the starts that all of 12 and
//! 13 have in common. The tests' stand-in is built from the real headers of both, and so checks them.

use std::ffi::{c_char, c_void};

/// A context, stream, graph or subscriber.
pub(crate) type Handle = *mut c_void;

/// The stream that a null handle means in the calls that end in `_ptsz` or `_ptds`.
pub(crate) const STREAM_PER_THREAD: usize = 2;
/// What a query returns for work that has not ended; not a failure.
pub(crate) const NOT_READY: u32 = 600;
/// Where a `CUlaunchConfig` has its stream.
pub(crate) const STREAM_IN_CONFIG: usize = 32;

pub(crate) const DRIVER_API: u32 = 1;
pub(crate) const RUNTIME_API: u32 = 2;
pub(crate) const CALL_ENTER: u32 = 0;
pub(crate) const FLUSH_FORCED: u32 = 1;
pub(crate) const TIMES_IN_HOST_MEMORY: u32 = 8;
pub(crate) const ANOTHER_SUBSCRIBER: u32 = 39;

/// `CUpti_ActivityKind`.
pub(crate) mod kind {
    pub const COPY: u32 = 1;
    pub const FILL: u32 = 2;
    pub const KERNEL: u32 = 10;
    pub const PEER_COPY: u32 = 22;
    pub const GRAPH: u32 = 51;
}

/// `CUgraphNodeType`.
pub(crate) mod node {
    pub const KERNEL: u32 = 0;
    pub const COPY: u32 = 1;
    pub const FILL: u32 = 2;
    pub const GRAPH: u32 = 4;
    pub const CONDITIONAL: u32 = 13;
}

/// `CUpti_CallbackData`.
#[repr(C)]
pub(crate) struct CallData {
    pub site: u32,
    pub function_name: *const c_char,
    pub parameters: *const c_void,
    pub returned: *const u32,
    pub kernel_name: *const c_char,
    pub context: Handle,
    pub context_id: u32,
    /// A word that is ours from the call's entry to its exit.
    pub own_word: *mut u64,
    pub correlation: u32,
}

/// `CUpti_ActivityKernel9` and later.
#[repr(C)]
pub(crate) struct KernelRecord {
    _kind_and_cache: [u16; 3],
    pub registers: u16,
    _partitioned_cache: [u32; 2],
    pub start: u64,
    pub end: u64,
    _completed: u64,
    pub device: u32,
    _context: u32,
    pub stream: u32,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub static_shared_bytes: u32,
    pub dynamic_shared_bytes: u32,
    _local_memory: [u32; 2],
    pub correlation: u32,
    _grid_id: u64,
    pub name: *const c_char,
}

/// What `CUpti_ActivityMemcpy5`, `CUpti_ActivityMemcpyPtoP4`, `CUpti_ActivityMemset4` and their successors start with.
#[repr(C)]
pub(crate) struct TransferRecord {
    _kind: u32,
    /// These three are a copy's. A fill has its value here.
    pub direction: u8,
    pub from_memory: u8,
    pub to_memory: u8,
    _flags: u8,
    pub bytes: u64,
    pub start: u64,
    pub end: u64,
    pub device: u32,
    _context: u32,
    pub stream: u32,
}

/// A copy or a fill. `repr(C)` would pad a nested [`TransferRecord`], so the rest follows its bytes.
#[repr(C)]
pub(crate) struct CopyRecord {
    _transfer: [u32; 11],
    pub correlation: u32,
    _flags: u16,
    /// Only a fill has this.
    pub filled_memory: u16,
}

#[repr(C)]
pub(crate) struct PeerCopyRecord {
    _transfer: [u32; 11],
    pub from_device: u32,
    _from_context: u32,
    pub to_device: u32,
    _to_context: u32,
    pub correlation: u32,
}

/// `CUpti_ActivityGraphTrace` and later.
#[repr(C)]
pub(crate) struct GraphRecord {
    _kind: u32,
    pub correlation: u32,
    pub start: u64,
    pub end: u64,
    pub device: u32,
    pub graph: u32,
    _context: u32,
    pub stream: u32,
}

/// The handle or pointer at `offset` in a structure.
///
/// # Safety
///
/// The structure must have one there.
pub(crate) unsafe fn handle_at(structure: *const c_void, offset: usize) -> Handle {
    // SAFETY: the caller knows of a pointer at that offset, which C has aligned.
    unsafe { structure.wrapping_byte_add(offset).cast::<Handle>().read() }
}
