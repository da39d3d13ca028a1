//! Intel's ITT.
//!
//! Each instrumented binary holds a copy of ITT's *static part*: a list of named slots for function pointers, and code
//! that loads the collector and calls [`__itt_api_init`] to have them filled. The functions in this folder are named
//! after their slots, without the prefix `__itt_`.
//!
//! Each module uses only those before it: `domains`, `string_handles`, `ids`, `values`, `clock`, `control`,
//! `counters`, `tasks`, `frames`, `markers`, `metadata`, `varargs`, `printf`, `formatted`, `wide`.
#![allow(unsafe_code)]

mod clock;
mod control;
mod counters;
mod domains;
mod formatted;
mod frames;
mod ids;
mod markers;
mod metadata;
mod printf;
mod string_handles;
mod tasks;
mod values;
mod varargs;
mod wide;

use std::ffi::{c_int, c_long, c_void};
use std::mem::offset_of;
use std::sync::atomic::{AtomicPtr, Ordering};

use rangemark_recorder::guard;
use static_assertions::const_assert_eq;

use crate::strings::CText;
use crate::{session, sys};

/// The start of `__itt_global`. Its size differs between releases and cannot be told, so nothing later is read.
#[repr(C)]
pub struct IttGlobal {
    magic: [u8; 8],
    versions_and_flags: [c_long; 6],
    mutex: sys::IttMutex,
    library_handler_and_path: [*mut c_void; 3],
    api_list: *const ApiInfo<'static>,
}

/// `__itt_api_info`. The list ends with an entry whose name and slot are null.
#[repr(C)]
struct ApiInfo<'a> {
    name: CText<'a>,
    slot: Option<&'a AtomicPtr<c_void>>,
    on_first_call: *mut c_void,
    when_unbound: *mut c_void,
    group: c_int,
}

#[cfg(target_arch = "x86_64")]
const_assert_eq!(offset_of!(IttGlobal, api_list), sys::ITT_API_LIST_OFFSET);
const_assert_eq!(offset_of!(ApiInfo, group), 32);
const_assert_eq!(size_of::<ApiInfo>(), 40);

/// Fills the slots of one copy of ITT's static part. Several copies may be in here at once.
///
/// # Safety
/// `global` must be null or that copy's `__itt_global`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __itt_api_init(global: *const IttGlobal, _groups: c_int) {
    guard(|| {
        if global.is_null() {
            return;
        }
        let is_on = session::start();
        // SAFETY: every release of ITT has this field, and none writes it at run time.
        let first = unsafe { (*global).api_list };
        // SAFETY: the list is a static of that copy, which is waiting for this call to return.
        let list = unsafe { api_list(first) };
        // Other threads call through the slots meanwhile, and must get handles before they can use any.
        for api in list {
            if api.creates_handles() {
                api.bind(is_on);
            }
        }
        for api in list {
            if !api.creates_handles() {
                api.bind(is_on);
            }
        }
    })
}

/// # Safety
/// `first` must begin a list that ends with a null name, and that lives for `'a`.
unsafe fn api_list<'a>(first: *const ApiInfo<'a>) -> &'a [ApiInfo<'a>] {
    let mut count = 0;
    // SAFETY: no entry before this one was the last.
    while !unsafe { &*first.wrapping_add(count) }.name.is_null() {
        count += 1;
    }
    // SAFETY: this many entries have just been read.
    unsafe { std::slice::from_raw_parts(first, count) }
}

impl ApiInfo<'_> {
    fn creates_handles(&self) -> bool {
        self.name.name().windows(7).any(|part| part == b"_create")
    }

    fn bind(&self, is_on: bool) {
        let ours = if is_on { function(self.name.name()) } else { None };
        if let Some(slot) = self.slot {
            slot.store(ours.unwrap_or(self.when_unbound), Ordering::Release);
        }
    }
}

/// Our function for a slot. A stub that does nothing is worse than none: OpenMP aborts on one that returns NULL.
fn function(slot_name: &[u8]) -> Option<*mut c_void> {
    let name = std::str::from_utf8(slot_name.strip_prefix(b"__itt_")?).ok()?;
    // On Windows a call that takes text has two slots. That with `A` is the one that other systems have.
    let name = name.strip_suffix('A').unwrap_or(name);
    macro_rules! by_name {
        ($($module:ident: $($function:ident)*;)*) => {
            match name {
                $($(stringify!($function) => Some($module::$function as *mut c_void),)*)*
                "counter_createA_v3" => Some(counters::counter_create_v3 as *mut c_void),
                "counter_set_value_v3" => Some(counters::counter_set_value as *mut c_void),
                _ => formatted::entry_point(name),
            }
        };
    }
    by_name! {
        domains: domain_create;
        string_handles: string_handle_create;
        clock: get_timestamp clock_domain_create clock_domain_reset;
        control: api_version pause resume pause_scoped resume_scoped detach thread_set_name thr_name_set;
        counters: counter_create counter_create_typed counter_create_v3 counter_set_value counter_set_value_ex
            counter_inc counter_inc_delta counter_dec counter_dec_delta
            counter_inc_v3 counter_inc_delta_v3 counter_dec_v3 counter_dec_delta_v3;
        tasks: task_begin task_end task_begin_fn task_begin_ex task_begin_fn_ex task_end_ex
            task_begin_overlapped task_end_overlapped task_begin_overlapped_ex task_end_overlapped_ex
            region_begin region_end;
        frames: frame_begin_v3 frame_end_v3 frame_submit_v3;
        markers: marker marker_ex event_create event_start event_end;
        metadata: metadata_add metadata_str_add metadata_add_with_scope metadata_str_add_with_scope;
        wide: domain_createW string_handle_createW thread_set_nameW thr_name_setW event_createW
            counter_createW counter_create_typedW counter_createW_v3 metadata_str_addW metadata_str_add_with_scopeW;
    }
}
