//! What NVTX's headers compile into each client: tables of function pointers for the collector to fill.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::ptr::{self, null_mut};
use std::sync::atomic::AtomicPtr;

use rangemark_nvtx_sys::event::{NvtxEventAttributes, VERSION, message_type};
use rangemark_nvtx_sys::extension::{ExtensionInfo, ExtensionSegment, LAYOUT_VERSION};
use rangemark_nvtx_sys::injection::{ExportedCallbacks, FunctionTable, GetExportTable, module};
use rangemark_nvtx_sys::{counters, payload};

pub type Handle = *mut c_void;
pub const DEFAULT_DOMAIN: Handle = null_mut();

const SLOTS: usize = 20;
pub static CORE: [AtomicPtr<c_void>; SLOTS] = [const { AtomicPtr::new(null_mut()) }; SLOTS];
pub static DOMAINS: [AtomicPtr<c_void>; SLOTS] = [const { AtomicPtr::new(null_mut()) }; SLOTS];
pub static PAYLOADS: [AtomicPtr<c_void>; SLOTS] = [const { AtomicPtr::new(null_mut()) }; SLOTS];
pub static COUNTERS: [AtomicPtr<c_void>; SLOTS] = [const { AtomicPtr::new(null_mut()) }; SLOTS];

/// `call!(TABLE[slot](arguments) -> Result)`. The function's signature is taken from the arguments.
macro_rules! call {
    ($table:ident[$slot:expr]($($argument:expr),*)) => { call!($table[$slot]($($argument),*) -> ()) };
    ($table:ident[$slot:expr]($($argument:expr),*) -> $result:ty) => {{
        let address = $table[$slot].load(std::sync::atomic::Ordering::Acquire);
        assert!(!address.is_null(), "the collector left the slot empty");
        // SAFETY: each test passes the types and values that NVTX's header declares for the slot.
        let function: extern "C" fn($(call!(@infer $argument)),*) -> $result = unsafe { std::mem::transmute(address) };
        function($($argument),*)
    }};
    (@infer $argument:expr) => { _ };
}
pub(crate) use call;

unsafe extern "C" {
    fn InitializeInjectionNvtx2(get_export_table: GetExportTable) -> c_int;
    fn InitializeInjectionNvtxExtension(info: &ExtensionInfo) -> c_int;
}

/// Has the collector fill all four tables.
pub fn connect() {
    // SAFETY: the tables behind this function are static.
    assert_eq!(unsafe { InitializeInjectionNvtx2(get_export_table) }, 1);
    for (id, slots) in [(payload::EXTENSION_ID, &PAYLOADS), (counters::EXTENSION_ID, &COUNTERS)] {
        let segment = ExtensionSegment { id: 0, slot_count: SLOTS, slots: slots.as_ptr() };
        let info = ExtensionInfo {
            nvtx_version: VERSION,
            size: size_of::<ExtensionInfo>() as u16,
            id,
            compatibility: LAYOUT_VERSION << 8,
            segment_count: 1,
            segments: &segment,
        };
        // SAFETY: the one segment has as many slots as it says.
        assert_eq!(unsafe { InitializeInjectionNvtxExtension(&info) }, 1);
    }
}

extern "C" fn get_export_table(_: u32) -> *const c_void {
    static CALLBACKS: ExportedCallbacks =
        ExportedCallbacks { size: size_of::<ExportedCallbacks>(), get_module_table: Some(get_module_table) };
    ptr::from_ref(&CALLBACKS).cast()
}

unsafe extern "C" fn get_module_table(
    id: c_int,
    table: *mut FunctionTable,
    highest_slot: *mut c_uint,
) -> c_int {
    let slots = match id {
        module::CORE => &CORE,
        module::DOMAINS => &DOMAINS,
        _ => return 0,
    };
    let pointers = Vec::leak(slots.iter().map(ptr::from_ref).collect());
    // SAFETY: the collector passes a place for the table.
    unsafe { table.write(pointers.as_ptr()) };
    // SAFETY: it also passes a place for the highest slot.
    unsafe { highest_slot.write(SLOTS as c_uint - 1) };
    1
}

/// Attributes with a narrow message and nothing else.
pub fn message(text: &'static CStr) -> NvtxEventAttributes {
    NvtxEventAttributes {
        message_type: message_type::NARROW,
        message: text.as_ptr().cast(),
        ..NvtxEventAttributes::EMPTY
    }
}
