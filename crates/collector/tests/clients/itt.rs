//! ITT, through Intel's own static part.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;

use expect_test::expect;

use crate::harness::trace_of;
use crate::sys::itt::*;

const NO_ID: __itt_id = id(0);
const THREAD_SCOPE: __itt_scope = __itt_scope___itt_scope_track;
const GLOBAL_SCOPE: __itt_scope = __itt_scope___itt_scope_global;
const U64: __itt_metadata_type = __itt_metadata_type___itt_metadata_u64;
const S16: __itt_metadata_type = __itt_metadata_type___itt_metadata_s16;
const DOUBLE: __itt_metadata_type = __itt_metadata_type___itt_metadata_double;

/// Calls through one of the static part's slots.
macro_rules! call {
    ($slot:ident($($argument:expr),*)) => {{
        // SAFETY: only `connect` writes the slots, on this thread.
        let function = unsafe { $slot }.expect("the collector filled the slot");
        call!(@evaluate function [] $($argument,)*)
    }};
    (@evaluate $function:ident [$($done:ident)*] $next:expr, $($rest:expr,)*) => {{
        let value = $next;
        call!(@evaluate $function [$($done)* value] $($rest,)*)
    }};
    (@evaluate $function:ident [$($done:ident)*]) => {
        // SAFETY: each test passes what ITT's header asks for, or a null that the collector is to tolerate.
        unsafe { $function($($done),*) }
    };
}

/// Does what the static part does once it has loaded a collector, and gives a domain called `app`.
fn connect() -> *mut __itt_domain {
    unsafe extern "C" {
        static mut __itt__ittapi_global: c_void;
        fn __itt_api_init(global: *mut c_void, groups: c_int);
    }
    let global = &raw mut __itt__ittapi_global;
    // SAFETY: this is the static part's own `__itt_global`.
    unsafe { __itt_api_init(global, -1) };
    call!(__itt_domain_create_ptr__3_0(c"app".as_ptr()))
}

const fn id(number: u64) -> __itt_id {
    __itt_id { d1: number, d2: 0, d3: 0 }
}

fn string(text: &CStr) -> *mut __itt_string_handle {
    call!(__itt_string_handle_create_ptr__3_0(text.as_ptr()))
}

fn begin(domain: *mut __itt_domain, name: &CStr) {
    call!(__itt_task_begin_ptr__3_0(domain, NO_ID, NO_ID, string(name)));
}

fn end(domain: *mut __itt_domain) {
    call!(__itt_task_end_ptr__3_0(domain));
}

fn add_numbers<T>(
    domain: *mut __itt_domain,
    id: __itt_id,
    key: &CStr,
    kind: __itt_metadata_type,
    data: &[T],
) {
    call!(__itt_metadata_add_ptr__3_0(
        domain,
        id,
        string(key),
        kind,
        data.len(),
        data.as_ptr() as *mut c_void
    ));
}

#[test]
fn tasks_nest_in_each_domain() {
    let trace = trace_of(|| {
        let app = connect();
        let library = call!(__itt_domain_create_ptr__3_0(c"library".as_ptr()));
        assert_eq!(string(c"outer"), string(c"outer"));
        call!(__itt_thread_set_name_ptr__3_0(c"worker".as_ptr()));
        begin(app, c"outer");
        begin(library, c"inner");
        end(library);
        begin(app, c"inner");
        end(app);
        end(app);
        begin(app, c"left open");
    });
    expect![[r#"
        thread worker
          app/outer
            library/inner
            app/inner
          app/left open (unfinished)
    "#]]
    .assert_eq(&trace);
}

#[test]
fn misuse_is_counted() {
    let trace = trace_of(|| {
        let app = connect();
        call!(__itt_task_begin_ptr__3_0(null_mut(), NO_ID, NO_ID, null_mut()));
        end(null_mut());
        end(app);
        call!(__itt_task_end_overlapped_ptr__3_0(app, id(1)));
        call!(__itt_counter_inc_ptr__3_0(null_mut()));
        assert_eq!(call!(__itt_event_start_ptr__3_0(-5)), -1);
    });
    expect![[r#"
        thread client
          itt/(null)
        counted UnmatchedEnd: 1
        counted UnknownId: 3
        counted NullName: 1
    "#]]
    .assert_eq(&trace);
}

#[test]
fn overlapped_tasks_regions_and_frames() {
    let trace = trace_of(|| {
        let app = connect();
        call!(__itt_task_begin_overlapped_ptr__3_0(app, id(1), NO_ID, string(c"first")));
        call!(__itt_task_begin_overlapped_ptr__3_0(app, id(2), NO_ID, string(c"second")));
        call!(__itt_task_end_overlapped_ptr__3_0(app, id(1)));
        call!(__itt_region_begin_ptr__3_0(app, id(1), NO_ID, string(c"region")));
        call!(__itt_region_begin_ptr__3_0(app, id(1), NO_ID, string(c"ignored")));
        call!(__itt_region_end_ptr__3_0(app, id(1)));
        // The second frame ends the first.
        call!(__itt_frame_begin_v3_ptr__3_0(app, null_mut()));
        call!(__itt_frame_begin_v3_ptr__3_0(app, null_mut()));
        call!(__itt_frame_end_v3_ptr__3_0(app, null_mut()));
        let now = call!(__itt_get_timestamp_ptr__3_0());
        call!(__itt_frame_submit_v3_ptr__3_0(app, null_mut(), now, u64::MAX));
    });
    expect![[r#"
        thread client
          app/first [Task]
          app/second [Task] (unfinished)
          app/region [Task]
          app/app [Frame]
          app/app [Frame]
          app/app [Frame]
    "#]]
    .assert_eq(&trace);
}

#[test]
fn an_event_is_a_mark_until_it_ends() {
    let trace = trace_of(|| {
        connect();
        let ended = call!(__itt_event_create_ptr__3_0(c"ended, and more".as_ptr(), 5));
        let instant = call!(__itt_event_create_ptr__3_0(c"instant".as_ptr(), 0));
        call!(__itt_event_start_ptr__3_0(ended));
        call!(__itt_event_start_ptr__3_0(instant));
        call!(__itt_event_end_ptr__3_0(ended));
        call!(__itt_event_end_ptr__3_0(ended));
    });
    expect![[r#"
        thread client
          events/ended [Task]
          events/instant [Mark]
    "#]]
    .assert_eq(&trace);
}

#[test]
fn metadata_goes_to_its_task_or_marker() {
    let trace = trace_of(|| {
        let app = connect();
        call!(__itt_task_begin_ptr__3_0(app, id(7), NO_ID, string(c"named")));
        begin(app, c"current");
        add_numbers(app, NO_ID, c"shape", S16, &[3_i16, -4]);
        add_numbers(app, id(7), c"ratio", DOUBLE, &[0.5_f64]);
        call!(__itt_metadata_str_add_ptr__3_0(app, NO_ID, string(c"text"), c"abcdef".as_ptr(), 3));
        end(app);
        end(app);
        call!(__itt_marker_ptr__3_0(app, id(8), string(c"marker"), THREAD_SCOPE));
        add_numbers(app, id(8), c"late", U64, &[1_u64]);
        add_numbers(app, NO_ID, c"no task", U64, &[2_u64]);
        let key = string(c"global");
        call!(__itt_metadata_str_add_with_scope_ptr__3_0(app, GLOBAL_SCOPE, key, c"x".as_ptr(), usize::MAX));
    });
    expect![[r#"
        thread client
          app/named | ratio: 0.5
            app/current | shape: [3, -4] | text: abc
          app/marker [Mark] | scope: thread | late: 1
          app/no task [Mark] | value: 2
          app/global [Mark] | value: x
    "#]]
    .assert_eq(&trace);
}

#[test]
fn formatted_metadata_reads_registers_and_the_stack() {
    let trace = trace_of(|| {
        let app = connect();
        // With no task open, the pointer is not followed.
        call!(__itt_formatted_metadata_add_ptr__3_0(app, string(c"%s"), 1_usize));
        begin(app, c"nested");
        let integers = string(c"integers: %d %d %d %d %d %d %d %s");
        call!(__itt_formatted_metadata_add_ptr__3_0(app, integers, 1, 2, 3, 4, 5, 6, -7, c"end".as_ptr()));
        let floats = string(c"floats=%g %g %g %g %g %g %g %g %g %d");
        call!(__itt_formatted_metadata_add_ptr__3_0(app, floats, 1., 2., 3., 4., 5., 6., 7., 8., 9.5, 10));
        end(app);
        call!(__itt_task_begin_overlapped_ptr__3_0(app, id(1), NO_ID, string(c"overlapped")));
        let mixed = string(c"%d %d %d %d %d %d %.1f");
        call!(__itt_formatted_metadata_add_overlapped_ptr__3_0(app, id(1), mixed, 1, 2, 3, 4, 5, 6, 7.5));
        call!(__itt_task_end_overlapped_ptr__3_0(app, id(1)));
    });
    expect![[r#"
        thread client
          app/nested | integers: integers: 1 2 3 4 5 6 -7 end | floats: floats=1 2 3 4 5 6 7 8 9.5 10
          app/overlapped [Task] | metadata: 1 2 3 4 5 6 7.5
    "#]]
    .assert_eq(&trace);
}

#[test]
fn counters_keep_their_totals_through_a_pause() {
    let trace = trace_of(|| {
        let app = connect();
        let plain = call!(__itt_counter_create_ptr__3_0(c"plain".as_ptr(), c"app".as_ptr()));
        call!(__itt_counter_inc_delta_ptr__3_0(plain, 5));
        call!(__itt_pause_ptr__3_0());
        call!(__itt_counter_inc_ptr__3_0(plain));
        call!(__itt_resume_ptr__3_0());
        call!(__itt_counter_dec_delta_v3_ptr__3_0(app, string(c"plain"), 2));
        let short = call!(__itt_counter_create_v3_ptr__3_0(app, c"short".as_ptr(), S16));
        call!(__itt_counter_dec_ptr__3_0(short));
        let float = call!(__itt_counter_create_typed_ptr__3_0(c"float".as_ptr(), null_mut(), DOUBLE));
        let mut value = 0.25_f64;
        call!(__itt_counter_set_value_ptr__3_0(float, (&raw mut value).cast()));
        call!(__itt_counter_inc_ptr__3_0(float));
    });
    expect![[r#"
        thread client
          app/plain [Counter] = 5
          app/plain [Counter] = 4
          app/short [Counter] = -1
          itt/float [Counter] = 0.25
          itt/float [Counter] = 1.25
    "#]]
    .assert_eq(&trace);
}

#[test]
fn nothing_is_recorded_after_a_detach() {
    let trace = trace_of(|| {
        let app = connect();
        begin(app, c"before");
        call!(__itt_detach_ptr__3_0());
        end(app);
        call!(__itt_resume_ptr__3_0());
        begin(app, c"after");
        end(app);
    });
    expect![[r#"
        thread client
          app/before
    "#]]
    .assert_eq(&trace);
}
