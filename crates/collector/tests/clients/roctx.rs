//! roctx, through the symbols that a program links to.

use std::ffi::{CStr, c_char, c_int};
use std::sync::Mutex;

use expect_test::expect;
use roctx_sys::{TRACER_DOMAIN, TracerCallback, TracerData};

use crate::harness::trace_of;

/// Null or a C string, which is all that these functions need to be safe.
#[repr(transparent)]
struct Message(*const c_char);

unsafe extern "C" {
    safe fn roctxMarkA(message: Message);
    safe fn roctxRangePushA(message: Message) -> c_int;
    safe fn roctxRangePop() -> c_int;
    safe fn roctxRangeStartA(message: Message) -> u64;
    safe fn roctxRangeStop(id: u64);
    safe fn roctxProfilerPause(thread: u64) -> c_int;
    safe fn roctxProfilerResume(thread: u64) -> c_int;
    safe fn roctxNameOsThread(name: Message) -> c_int;
    safe fn roctxRegisterTracerCallback(callback: Option<TracerCallback>);
}

fn text(string: &'static CStr) -> Message {
    Message(string.as_ptr())
}

#[test]
fn ranges_nest_and_return_their_levels() {
    let trace = trace_of(|| {
        roctxNameOsThread(text(c"worker"));
        assert_eq!(roctxRangePushA(text(c"outer")), 0);
        assert_eq!(roctxRangePushA(text(c"inner")), 1);
        roctxMarkA(text(c"mark"));
        assert_eq!(roctxRangePop(), 1);
        assert_eq!(roctxRangePop(), 0);
    });
    expect![[r#"
        thread worker
          roctx/outer
            roctx/inner
              roctx/mark [Mark]
    "#]]
    .assert_eq(&trace);
}

#[test]
fn a_started_range_may_stop_on_another_thread() {
    let trace = trace_of(|| {
        let stopped = roctxRangeStartA(text(c"stopped"));
        let open = roctxRangeStartA(text(c"left open"));
        assert!(stopped != 0 && open != stopped);
        std::thread::spawn(move || roctxRangeStop(stopped)).join().unwrap();
    });
    expect![[r#"
        thread client
          roctx/stopped [Task]
          roctx/left open [Task] (unfinished)
    "#]]
    .assert_eq(&trace);
}

#[test]
fn fields_in_a_message_become_arguments() {
    let trace = trace_of(|| {
        roctxRangePushA(text(c"aten::addmm, seq = 1, op_id = 5, sizes = [[8], [4, 8]]"));
        roctxMarkA(text(c"Thunk:#hlo_op=fusion,program_id=7#"));
        roctxRangePop();
    });
    expect![[r#"
        thread client
          roctx/aten::addmm | seq: 1 | op_id: 5 | sizes: [[8], [4, 8]]
            roctx/Thunk:fusion [Mark] | hlo_op: fusion | program_id: 7
    "#]]
    .assert_eq(&trace);
}

#[test]
fn misuse_is_counted_but_a_paused_range_is_none() {
    let trace = trace_of(|| {
        roctxMarkA(Message(std::ptr::null()));
        assert_eq!(roctxRangePop(), -1);
        roctxRangeStop(12345);
        roctxProfilerPause(0);
        roctxRangePushA(text(c"paused"));
        let paused = roctxRangeStartA(text(c"paused"));
        roctxProfilerResume(0);
        roctxRangeStop(paused);
        assert_eq!(roctxRangePop(), 0);
    });
    expect![[r#"
        thread client
          roctx/(null) [Mark]
        counted UnmatchedEnd: 1
        counted UnknownId: 1
        counted NullName: 1
    "#]]
    .assert_eq(&trace);
}

#[test]
fn a_legacy_profiler_hears_of_each_call() {
    static HEARD: Mutex<Vec<String>> = Mutex::new(Vec::new());
    unsafe extern "C" fn hear(domain: u32, operation: u32, data: *mut TracerData) -> c_int {
        assert_eq!(domain, TRACER_DOMAIN);
        // SAFETY: the data is valid during the call.
        let TracerData { message, id } = unsafe { data.read() };
        // SAFETY: the collector passes a C string, also for a call that has no message.
        let message = unsafe { CStr::from_ptr(message) };
        HEARD.lock().unwrap().push(format!("{operation} {message:?} {id}"));
        0
    }
    let trace = trace_of(|| {
        roctxRegisterTracerCallback(Some(hear));
        roctxMarkA(text(c"mark"));
        roctxRangePushA(text(c"push"));
        roctxRangePop();
        roctxRangeStop(roctxRangeStartA(text(c"start")));
        let expected = [r#"0 "mark" 0"#, r#"1 "push" 0"#, r#"2 "" 0"#, r#"3 "start" 1"#, r#"4 "" 1"#];
        assert_eq!(*HEARD.lock().unwrap(), expected);
    });
    expect![[r#"
        thread client
          roctx/mark [Mark]
          roctx/push
          roctx/start [Task]
    "#]]
    .assert_eq(&trace);
}
