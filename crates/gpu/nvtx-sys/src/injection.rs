//! How a tool fills a client's tables, from `nvtxDetail/nvtxTypes.h`.
//!
//! ```text
//! client ── InitializeInjectionNvtx2(get_export_table) ──► tool
//!        ◄── get_export_table(CALLBACKS) ────────────────
//!        ◄── get_module_table(module) ───────────────────  for each module
//!        ◄── *table[slot] = function ────────────────────  for each function that the tool has
//! ```

use core::ffi::{c_int, c_uint, c_void};
use core::sync::atomic::AtomicPtr;

/// A tool's `InitializeInjectionNvtx2`. It returns 0 to decline.
pub type InitializeInjection = unsafe extern "C" fn(GetExportTable) -> c_int;

/// Gives the struct with one of the ids in [`export_table`], or null.
pub type GetExportTable = unsafe extern "C" fn(id: u32) -> *const c_void;

/// `NvtxFunctionTable`: an array by slot, in which each entry is null or points to the client's function pointer.
pub type FunctionTable = *const *const AtomicPtr<c_void>;

/// Gives a module's table and its highest slot. It returns 0 for a module that the client lacks.
pub type GetModuleTable =
    unsafe extern "C" fn(module: c_int, table: *mut FunctionTable, highest_slot: *mut c_uint) -> c_int;

/// `NvtxExportTableID`.
pub mod export_table {
    pub const CALLBACKS: u32 = 1;
    pub const VERSION_INFO: u32 = 3;
}

/// `NvtxExportTableCallbacks`.
#[repr(C)]
pub struct ExportedCallbacks {
    pub size: usize,
    pub get_module_table: Option<GetModuleTable>,
}

/// `NvtxExportTableVersionInfo`.
#[repr(C)]
pub struct ExportedVersionInfo {
    pub size: usize,
    pub version: u32,
    pub reserved: u32,
    pub set_tool_version: extern "C" fn(u32),
}

const _: () = assert!(size_of::<ExportedCallbacks>() == 16);
const _: () = assert!(size_of::<ExportedVersionInfo>() == 24);

/// `NvtxCallbackModule`.
pub mod module {
    use core::ffi::c_int;

    pub const CORE: c_int = 1;
    pub const CUDA: c_int = 2;
    pub const OPENCL: c_int = 3;
    pub const CUDA_RUNTIME: c_int = 4;
    /// The header's `CORE2`.
    pub const DOMAINS: c_int = 5;
    pub const SYNC: c_int = 6;
}

/// `NvtxCallbackIdCore`. A name ends in `A` for a narrow string, `W` for a wide one, and `EX` for attributes.
pub mod core_slot {
    pub const MARK_EX: usize = 1;
    pub const MARK_A: usize = 2;
    pub const MARK_W: usize = 3;
    pub const RANGE_START_EX: usize = 4;
    pub const RANGE_START_A: usize = 5;
    pub const RANGE_START_W: usize = 6;
    pub const RANGE_END: usize = 7;
    pub const RANGE_PUSH_EX: usize = 8;
    pub const RANGE_PUSH_A: usize = 9;
    pub const RANGE_PUSH_W: usize = 10;
    pub const RANGE_POP: usize = 11;
    pub const NAME_CATEGORY_A: usize = 12;
    pub const NAME_CATEGORY_W: usize = 13;
    pub const NAME_OS_THREAD_A: usize = 14;
    pub const NAME_OS_THREAD_W: usize = 15;
}

/// `NvtxCallbackIdCore2`: the calls that take a domain first, and those that create one.
pub mod domain_slot {
    pub const MARK_EX: usize = 1;
    pub const RANGE_START_EX: usize = 2;
    pub const RANGE_END: usize = 3;
    pub const RANGE_PUSH_EX: usize = 4;
    pub const RANGE_POP: usize = 5;
    pub const NAME_CATEGORY_A: usize = 8;
    pub const NAME_CATEGORY_W: usize = 9;
    pub const REGISTER_STRING_A: usize = 10;
    pub const REGISTER_STRING_W: usize = 11;
    pub const CREATE_A: usize = 12;
    pub const CREATE_W: usize = 13;
}
