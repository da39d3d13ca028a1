//! AMD's roctx: the functions of both generations of the library, which the collector stands in for.
//!
//! A message or a name must be null or end with a NUL. The signatures are checked against those of `roctx-sys`.
#![allow(unsafe_code, non_snake_case)]

mod forward;

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::{self as recorder, BlockedSignals, Count, Kind, Lane, Name, Source, guard};
use roctx_sys::{Roctx, TracerCallback};

use crate::cached_name::CachedName;
use crate::open_ids::{self, IdSpace};
use crate::strings::CText;
use crate::{message, session};
use forward::RoctxCall;

// This is never called, and compiles only if each export has the type that `roctx-sys` declares.
const _: fn(&mut Roctx) = |roctx| {
    roctx.mark = roctxMarkA;
    roctx.range_push = roctxRangePushA;
    roctx.range_pop = roctxRangePop;
    roctx.range_start = roctxRangeStartA;
    roctx.range_stop = roctxRangeStop;
    roctx.get_thread_id = Some(roctxGetThreadId);
    roctx.profiler_pause = Some(roctxProfilerPause);
    roctx.profiler_resume = Some(roctxProfilerResume);
    roctx.name_os_thread = Some(roctxNameOsThread);
    roctx.name_hsa_agent = Some(roctxNameHsaAgent);
    roctx.name_hip_device = Some(roctxNameHipDevice);
    roctx.name_hip_stream = Some(roctxNameHipStream);
};

thread_local! {
    /// How many nested ranges this thread has open.
    static DEPTH: Cell<c_int> = const { Cell::new(0) };
}

/// Starts up if this is the first call, since roctx has no call for that, and gives the one domain.
///
/// Under `RANGEMARK=off` the domain exists too, and the recorder drops what it is given.
#[inline(always)]
fn start() -> &'static Name {
    static DOMAIN: CachedName = CachedName::new();
    #[cold]
    #[inline(never)]
    fn first_call() -> &'static Name {
        // A handler that annotated meanwhile would come here too, into the loader and `malloc` a second time.
        let _signals = BlockedSignals::new();
        session::start();
        forward::find_library();
        DOMAIN.set(recorder::domain(Source::Roctx, b"roctx"))
    }
    DOMAIN.get().unwrap_or_else(first_call)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxMarkA(text: *const c_char) {
    guard(|| {
        let domain = start();
        // SAFETY: roctx's callers pass null or a C string.
        let text = unsafe { CText::from_ptr(text) };
        message::with_parsed(domain, text.name(), recorder::mark);
        forward::send(RoctxCall::Mark(text));
    })
}

/// Begins a nested range, and returns its level, from 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangePushA(text: *const c_char) -> c_int {
    guard(|| {
        let domain = start();
        // SAFETY: roctx's callers pass null or a C string.
        let text = unsafe { CText::from_ptr(text) };
        forward::send(RoctxCall::Push(text));
        // Coming first, it shares the look-up of the thread's storage with the recorder.
        let level = DEPTH.replace(DEPTH.get().saturating_add(1));
        message::with_parsed(
            domain,
            text.name(),
            #[inline(always)]
            |name, args| message::push(domain, name, args),
        );
        level
    })
}

/// Ends the newest nested range and returns its level, or -1 if there is none.
#[unsafe(no_mangle)]
extern "C" fn roctxRangePop() -> c_int {
    guard(|| {
        let lane = Lane::of(start());
        let level = DEPTH.get() - 1;
        if level < 0 {
            recorder::count(Count::UnmatchedEnd);
        } else {
            DEPTH.set(level);
            recorder::pop(lane);
            forward::send(RoctxCall::Pop);
        }
        level
    })
}

/// Begins a range that any thread may stop, and returns its id, which is never 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangeStartA(text: *const c_char) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    guard(|| {
        let domain = start();
        // SAFETY: roctx's callers pass null or a C string.
        let text = unsafe { CText::from_ptr(text) };
        let own_id = NEXT_ID.fetch_add(1, Relaxed);
        // A real library must get its own id back, so the program is given that.
        let id = match forward::send(RoctxCall::Start(text, own_id)) {
            None | Some(0) => own_id,
            Some(real_id) => real_id,
        };
        let key = open_ids::key(IdSpace::Roctx, &[id]);
        message::with_parsed(domain, text.name(), |name, args| open_ids::begin(key, Kind::Task, name, args));
        id
    })
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangeStop(id: u64) {
    guard(|| {
        start();
        if open_ids::end(open_ids::key(IdSpace::Roctx, &[id]), &[]) {
            forward::send(RoctxCall::Stop(id));
        }
    })
}

/// The legacy library's version is 4.1.
#[unsafe(no_mangle)]
extern "C" fn roctx_version_major() -> u32 {
    4
}

#[unsafe(no_mangle)]
extern "C" fn roctx_version_minor() -> u32 {
    1
}

/// How AMD's older profilers ask for the markers. The last caller wins.
///
/// # Safety
/// `callback` must be null, or stay callable until it is replaced.
#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRegisterTracerCallback(callback: Option<TracerCallback>) {
    guard(|| forward::set_callback(callback));
}

/// Gives the kernel's id of the calling thread.
#[unsafe(no_mangle)]
unsafe extern "C" fn roctxGetThreadId(id: *mut u64) -> c_int {
    guard(|| {
        if id.is_null() {
            return -1;
        }
        // SAFETY: a pointer that is not null is the caller's place for the result.
        unsafe { id.write(recorder::thread_id().into()) };
        0
    })
}

/// Pauses the whole process, whichever thread is named, as rocprofv3 does.
#[unsafe(no_mangle)]
extern "C" fn roctxProfilerPause(thread: u64) -> c_int {
    guard(|| {
        start();
        recorder::pause();
        // SAFETY: AMD's function takes any number.
        forward::call_optional(|real| real.profiler_pause, |pause| unsafe { pause(thread) })
    })
}

#[unsafe(no_mangle)]
extern "C" fn roctxProfilerResume(thread: u64) -> c_int {
    guard(|| {
        start();
        session::resume();
        // SAFETY: AMD's function takes any number.
        forward::call_optional(|real| real.profiler_resume, |resume| unsafe { resume(thread) })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxNameOsThread(name: *const c_char) -> c_int {
    guard(|| {
        start();
        // SAFETY: roctx's callers pass null or a C string.
        recorder::name_thread(unsafe { CText::from_ptr(name) }.name());
        // SAFETY: `forward_name` calls this only with a name that is not null.
        forward_name(name, |real| real.name_os_thread, |function| unsafe { function(name) })
    })
}

// The trace has no use for the names of AMD's objects, so these three are only passed on.

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxNameHsaAgent(name: *const c_char, agent: *const c_void) -> c_int {
    // SAFETY: the name is a C string, and the agent is what the program meant for this function.
    guard(|| forward_name(name, |real| real.name_hsa_agent, |function| unsafe { function(name, agent) }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxNameHipDevice(name: *const c_char, device: c_int) -> c_int {
    // SAFETY: the name is a C string, and the device is only a number.
    guard(|| forward_name(name, |real| real.name_hip_device, |function| unsafe { function(name, device) }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxNameHipStream(name: *const c_char, stream: *const c_void) -> c_int {
    // SAFETY: the name is a C string, and the stream is what the program meant for this function.
    guard(|| forward_name(name, |real| real.name_hip_stream, |function| unsafe { function(name, stream) }))
}

/// A null name is not passed on, since a profiler may crash on it.
fn forward_name<F>(
    name: *const c_char,
    choose: fn(&Roctx) -> Option<F>,
    call: impl FnOnce(F) -> c_int,
) -> c_int {
    start();
    if name.is_null() { 0 } else { forward::call_optional(choose, call) }
}
