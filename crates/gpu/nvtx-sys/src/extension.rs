//! What a client passes to a tool's `InitializeInjectionNvtxExtension`, from `nvtxDetail/nvtxExtTypes.h`.

use core::ffi::c_void;
use core::sync::atomic::AtomicPtr;

/// The high byte of [`ExtensionInfo::compatibility`], which changes when layouts do.
pub const LAYOUT_VERSION: u16 = 1;

/// The start of `nvtxExtModuleInfo_t`.
#[repr(C)]
pub struct ExtensionInfo {
    pub nvtx_version: u16,
    pub size: u16,
    pub id: u16,
    pub compatibility: u16,
    pub segment_count: usize,
    pub segments: *const ExtensionSegment,
}

/// `nvtxExtModuleSegment_t`. Unlike a module's table, it holds the function pointers themselves.
#[repr(C)]
pub struct ExtensionSegment {
    pub id: usize,
    pub slot_count: usize,
    pub slots: *const AtomicPtr<c_void>,
}
