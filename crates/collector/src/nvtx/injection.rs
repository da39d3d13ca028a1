//! NVTX's two entry points. Each binary calls the first once, and the second once for each extension that it uses.
//!
//! The payload extension has pushes and pops of its own, on the same stacks as the plain ones. NCCL begins
//! a range with one sort and ends it with the other.
#![allow(non_snake_case)]

use std::ffi::{c_int, c_void};
use std::ptr::null;
use std::sync::atomic::Ordering::Release;

use rangemark_nvtx_sys as sys;
use rangemark_nvtx_sys::extension::{ExtensionInfo, LAYOUT_VERSION};
use rangemark_nvtx_sys::injection::{
    ExportedCallbacks, GetExportTable, GetModuleTable, core_slot, domain_slot, export_table, module,
};
use rangemark_recorder::guard;

use super::{calls, counters, schema};
use crate::session;

/// One of our functions, and the slot that it goes into.
struct SlotBinding {
    slot: usize,
    function: *mut c_void,
}

macro_rules! bindings {
    ($($slot:expr => $function:path,)*) => {
        &[$(SlotBinding { slot: $slot, function: $function as *mut c_void }),*]
    };
}

const CORE: &[SlotBinding] = bindings! {
    core_slot::MARK_EX => calls::mark_ex,
    core_slot::MARK_A => calls::mark_narrow,
    core_slot::MARK_W => calls::mark_wide,
    core_slot::RANGE_START_EX => calls::start_ex,
    core_slot::RANGE_START_A => calls::start_narrow,
    core_slot::RANGE_START_W => calls::start_wide,
    core_slot::RANGE_END => calls::end,
    core_slot::RANGE_PUSH_EX => calls::push_ex,
    core_slot::RANGE_PUSH_A => calls::push_narrow,
    core_slot::RANGE_PUSH_W => calls::push_wide,
    core_slot::RANGE_POP => calls::pop,
    core_slot::NAME_CATEGORY_A => calls::name_category_narrow,
    core_slot::NAME_CATEGORY_W => calls::name_category_wide,
    core_slot::NAME_OS_THREAD_A => calls::name_thread_narrow,
    core_slot::NAME_OS_THREAD_W => calls::name_thread_wide,
};

const DOMAINS: &[SlotBinding] = bindings! {
    domain_slot::MARK_EX => calls::domain_mark,
    domain_slot::RANGE_START_EX => calls::domain_start,
    domain_slot::RANGE_END => calls::domain_end,
    domain_slot::RANGE_PUSH_EX => calls::domain_push,
    domain_slot::RANGE_POP => calls::domain_pop,
    domain_slot::NAME_CATEGORY_A => calls::domain_name_category_narrow,
    domain_slot::NAME_CATEGORY_W => calls::domain_name_category_wide,
    domain_slot::REGISTER_STRING_A => calls::register_narrow,
    domain_slot::REGISTER_STRING_W => calls::register_wide,
    domain_slot::CREATE_A => calls::create_domain_narrow,
    domain_slot::CREATE_W => calls::create_domain_wide,
};

const PAYLOADS: &[SlotBinding] = bindings! {
    sys::payload::slot::SCHEMA_REGISTER => schema::register_schema,
    sys::payload::slot::ENUM_REGISTER => schema::register_enum,
    sys::payload::slot::MARK => calls::mark_payload,
    sys::payload::slot::RANGE_PUSH => calls::push_payload,
    sys::payload::slot::RANGE_POP => calls::pop_payload,
    sys::payload::slot::RANGE_START => calls::start_payload,
    sys::payload::slot::RANGE_END => calls::end_payload,
    sys::payload::slot::DOMAIN_IS_ENABLED => calls::is_enabled,
    sys::payload::slot::TIMESTAMP_GET => counters::timestamp,
    sys::payload::slot::EVENT_SUBMIT => calls::submit_deferred,
    sys::payload::slot::EVENT_BATCH_SUBMIT => calls::submit_deferred,
};

const COUNTERS: &[SlotBinding] = bindings! {
    sys::counters::slot::REGISTER => counters::register,
    sys::counters::slot::SAMPLE_INT64 => counters::sample_int,
    sys::counters::slot::SAMPLE_FLOAT64 => counters::sample_float,
    sys::counters::slot::SAMPLE => counters::sample,
    sys::counters::slot::SAMPLE_NO_VALUE => counters::sample_no_value,
    sys::counters::slot::BATCH_SUBMIT => counters::submit_batch,
};

/// Fills the tables of one copy of NVTX. Zero tells it that there is no tool.
///
/// # Safety
/// `get_export_table` must be null or that copy's function.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(get_export_table: Option<GetExportTable>) -> c_int {
    guard(|| {
        let Some(get_export_table) = get_export_table else { return 0 };
        // SAFETY: the function takes any id.
        let callbacks = unsafe { get_export_table(export_table::CALLBACKS) }.cast::<ExportedCallbacks>();
        // SAFETY: a table that is not null begins with its size.
        if callbacks.is_null() || unsafe { (*callbacks).size } < size_of::<ExportedCallbacks>() {
            return 0;
        }
        if !session::start() {
            return 0;
        }
        // SAFETY: the table has just said that it is large enough to have this field.
        let Some(get_module_table) = (unsafe { (*callbacks).get_module_table }) else { return 0 };
        for (id, bindings) in [(module::CORE, CORE), (module::DOMAINS, DOMAINS)] {
            // SAFETY: the function comes from the client's own table.
            unsafe { fill_module(get_module_table, id, bindings) };
        }
        1
    })
}

/// # Safety
/// `get_module_table` must be a client's.
unsafe fn fill_module(get_module_table: GetModuleTable, id: c_int, bindings: &[SlotBinding]) {
    let mut table = null();
    let mut highest_slot = 0;
    // SAFETY: both pointers are places for the results.
    if unsafe { get_module_table(id, &mut table, &mut highest_slot) } == 0 || table.is_null() {
        return;
    }
    for binding in bindings {
        if binding.slot > highest_slot as usize {
            continue;
        }
        // SAFETY: the table has an entry for each slot up to the highest.
        let entry = unsafe { table.wrapping_add(binding.slot).read() };
        // SAFETY: an entry is null or points to the client's function pointer, which other threads may be reading.
        if let Some(function) = unsafe { entry.as_ref() } {
            function.store(binding.function, Release);
        }
    }
}

/// Fills the table of one extension in one copy of NVTX. The slots left alone do nothing.
///
/// # Safety
/// `info` must be null or describe that table.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(info: Option<&ExtensionInfo>) -> c_int {
    guard(|| {
        let Some(info) = info else { return 0 };
        if info.compatibility >> 8 != LAYOUT_VERSION || info.segment_count == 0 || !session::start() {
            return 0;
        }
        let bindings = match info.id {
            sys::payload::EXTENSION_ID => PAYLOADS,
            sys::counters::EXTENSION_ID => COUNTERS,
            _ => &[],
        };
        // SAFETY: the count is not 0, so there is a first segment. Both extensions have only that one.
        let segment = unsafe { &*info.segments };
        for binding in bindings {
            if binding.slot < segment.slot_count {
                // SAFETY: the segment has this slot, which is a word that other threads may be reading.
                let function = unsafe { &*segment.slots.wrapping_add(binding.slot) };
                function.store(binding.function, Release);
            }
        }
        1
    })
}
