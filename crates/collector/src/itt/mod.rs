//! ITT. Each instrumented binary has its own table of function pointers, and asks the collector to fill it.
#![allow(unsafe_code)]

mod clock;
mod control;
mod counters;
mod handles;
mod instants;
mod metadata;
mod tasks;
mod variadic;

use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::mem::offset_of;
use std::sync::atomic::{AtomicPtr, Ordering};

use rangemark_recorder::guard;

use static_assertions::const_assert_eq;

/// The start of `__itt_global`. Its size differs between releases and cannot be told, so nothing later is read.
#[repr(C)]
pub struct Global {
    magic: [u8; 8],
    versions_and_flags: [c_long; 6],
    mutex: libc::pthread_mutex_t,
    library_handler_and_path: [*mut c_void; 3],
    functions: *const Slot,
}

/// `__itt_api_info`.
#[repr(C)]
struct Slot {
    name: *const c_char,
    function: *const AtomicPtr<c_void>,
    on_first_call: *mut c_void,
    when_unbound: *mut c_void,
    group: c_int,
}

#[cfg(target_arch = "x86_64")]
const_assert_eq!(offset_of!(Global, functions), 120);
const_assert_eq!(offset_of!(Slot, group), 32);
const_assert_eq!(size_of::<Slot>(), 40);

/// What we implement. A stub that does nothing is worse than none: OpenMP aborts on one that returns NULL.
fn function(name: &[u8]) -> Option<*mut c_void> {
    macro_rules! bind {
        ($($module:ident: $($function:ident)*;)*) => {
            match std::str::from_utf8(name.strip_prefix(b"__itt_")?).ok()? {
                $($(stringify!($function) => Some($module::$function as *mut c_void),)*)*
                "counter_set_value_v3" => Some(counters::counter_set_value as *mut c_void),
                other => variadic::entry_point(other),
            }
        };
    }
    bind! {
        handles: domain_create string_handle_create;
        clock: get_timestamp clock_domain_create clock_domain_reset;
        control: api_version pause resume pause_scoped resume_scoped detach thread_set_name thr_name_set;
        tasks: task_begin task_end task_begin_fn task_begin_ex task_begin_fn_ex task_end_ex
            task_begin_overlapped task_end_overlapped task_begin_overlapped_ex task_end_overlapped_ex
            region_begin region_end frame_begin_v3 frame_end_v3 frame_submit_v3;
        instants: marker marker_ex event_create event_start event_end;
        counters: counter_create counter_create_typed counter_create_v3 counter_set_value counter_set_value_ex
            counter_inc counter_inc_delta counter_dec counter_dec_delta
            counter_inc_v3 counter_inc_delta_v3 counter_dec_v3 counter_dec_delta_v3;
        metadata: metadata_add metadata_str_add metadata_add_with_scope metadata_str_add_with_scope;
    }
}

/// Fills the table of one copy of ITT's static part. Several copies may be in here at once.
///
/// # Safety
/// `global` must be null or that copy's `__itt_global`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __itt_api_init(global: *const Global, _groups: c_int) {
    guard(|| {
        if global.is_null() {
            return;
        }
        let on = crate::session::start();
        // Other threads call through the table meanwhile, and must get handles before they can use any.
        for makers in [true, false] {
            // SAFETY: the list ends with a null name; the other entries have a name and a place for a pointer.
            unsafe {
                let first = (*global).functions;
                for slot in (0..).map(|index| &*first.add(index)).take_while(|slot| !slot.name.is_null()) {
                    let name = CStr::from_ptr(slot.name).to_bytes();
                    if name.windows(7).any(|part| part == b"_create") == makers {
                        (*slot.function).store(
                            function(name).filter(|_| on).unwrap_or(slot.when_unbound),
                            Ordering::Release,
                        );
                    }
                }
            }
        }
    })
}
