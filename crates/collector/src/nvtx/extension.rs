//! NVTX's second entry point, which each binary calls once for each extension that it uses.
//!
//! The payload extension has pushes and pops of its own, on the same stacks as the plain ones. NCCL begins
//! a range with one sort and ends it with the other.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use rangemark_recorder::guard;

use super::{calls, counters, schema};

const PAYLOADS: u16 = 2;
const COUNTERS: u16 = 4;

/// The start of `nvtxExtModuleInfo_t`.
#[repr(C)]
pub struct Module {
    nvtx_version: u16,
    size: u16,
    id: u16,
    /// The high byte changes when layouts do.
    compatibility: u16,
    segment_count: usize,
    segments: *const Segment,
}

/// `nvtxExtModuleSegment_t`.
#[repr(C)]
struct Segment {
    id: usize,
    slot_count: usize,
    slots: *const AtomicPtr<c_void>,
}

/// Fills the table of one extension in one copy of NVTX. The slots left alone do nothing.
///
/// # Safety
/// `module` must describe that table.
#[unsafe(no_mangle)]
#[allow(non_snake_case)]
pub unsafe extern "C" fn InitializeInjectionNvtxExtension(module: Option<&Module>) -> c_int {
    guard(|| {
        let Some(module) = module else { return 0 };
        if module.compatibility >> 8 != 1 || module.segment_count == 0 || !crate::session::start() {
            return 0;
        }
        let functions: &[(usize, *mut c_void)] = match module.id {
            PAYLOADS => &[
                (0, schema::register as _),
                (1, schema::register_enum as _),
                (2, calls::mark_payload as _),
                (3, calls::push_payload as _),
                (4, calls::pop_payload as _),
                (5, calls::start_payload as _),
                (6, calls::end_payload as _),
                (7, calls::is_enabled as _),
                (8, counters::timestamp as _),
                (16, calls::submit_deferred as _),
                (17, calls::submit_deferred as _),
            ],
            COUNTERS => &[
                (0, counters::register as _),
                (1, counters::sample_int as _),
                (2, counters::sample_float as _),
                (3, counters::sample as _),
                (4, counters::sample_no_value as _),
                (5, counters::submit_batch as _),
            ],
            _ => &[],
        };
        // SAFETY: there is a first segment, and both extensions have only that one.
        let segment = unsafe { &*module.segments };
        for &(index, function) in functions.iter().filter(|(index, _)| *index < segment.slot_count) {
            // SAFETY: the segment has this many slots, each a word that other threads may be reading.
            unsafe { &*segment.slots.add(index) }.store(function, Ordering::Release);
        }
        1
    })
}
