//! roctx: the functions of both libraries, which the collector stands in for.
#![allow(unsafe_code, non_snake_case)]

mod forward;

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use forward::Call;
use rangemark_recorder::{self as recorder, Count, Kind, Lane, Name, Source, guard};

use crate::message;
use crate::open::{self, Space};
use crate::session::{self, NameCell, name_bytes};

thread_local!(static LEVEL: Cell<c_int> = const { Cell::new(0) });

static DOMAIN: NameCell = NameCell::new();

/// The one domain. Under `RANGEMARK=off` it exists too, and the recorder drops what it is given.
#[inline(always)]
fn domain() -> &'static Name {
    #[cold]
    #[inline(never)]
    fn first_call() -> &'static Name {
        // A handler that annotated meanwhile would come here too, into the loader and `malloc` a second time.
        let _shield = recorder::BlockedSignals::new();
        session::start();
        forward::find_profiler();
        DOMAIN.set(recorder::domain(Source::Roctx, b"roctx"))
    }
    DOMAIN.get().unwrap_or_else(first_call)
}

/// Records a mark.
///
/// # Safety
/// Here and below, a message must be null or end with a NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxMarkA(message: *const c_char) {
    guard(|| {
        let domain = domain();
        // SAFETY: the caller's promise.
        message::with(domain, unsafe { name_bytes(message) }, recorder::mark);
        forward::send(Call::Mark(message));
    })
}

/// Begins a nested range, and returns its level, from 0.
///
/// # Safety
/// As for [`roctxMarkA`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRangePushA(message: *const c_char) -> c_int {
    guard(|| {
        let domain = domain();
        forward::send(Call::Push(message));
        // SAFETY: the caller's promise.
        message::with(domain, unsafe { name_bytes(message) }, |name, args| message::push(domain, name, args));
        LEVEL.replace(LEVEL.get().saturating_add(1))
    })
}

/// Ends the newest nested range and returns its level, or -1 if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn roctxRangePop() -> c_int {
    guard(|| {
        let (lane, level) = (Lane::of(domain()), LEVEL.get() - 1);
        if level < 0 {
            recorder::count(Count::UnmatchedEnd);
        } else {
            LEVEL.set(level);
            recorder::pop(lane);
            forward::send(Call::Pop);
        }
        level
    })
}

/// Begins a range that any thread may stop, and returns its id, which is never 0.
///
/// # Safety
/// As for [`roctxMarkA`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRangeStartA(message: *const c_char) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    guard(|| {
        let domain = domain();
        let own = NEXT.fetch_add(1, Relaxed);
        // A real library must get its own id back, so the program is given that.
        let id = forward::send(Call::Start(message, own)).filter(|&id| id != 0).unwrap_or(own);
        let key = open::key(Space::Roctx, &[id]);
        // SAFETY: the caller's promise.
        message::with(domain, unsafe { name_bytes(message) }, |name, args| {
            open::begin(key, Kind::Task, name, args)
        });
        id
    })
}

/// Ends the range with this id.
#[unsafe(no_mangle)]
pub extern "C" fn roctxRangeStop(id: u64) {
    guard(|| {
        domain();
        if open::end(open::key(Space::Roctx, &[id]), &[]) {
            forward::send(Call::Stop(id));
        }
    })
}

/// The legacy library's major version.
#[unsafe(no_mangle)]
pub extern "C" fn roctx_version_major() -> u32 {
    4
}

/// The legacy library's minor version.
#[unsafe(no_mangle)]
pub extern "C" fn roctx_version_minor() -> u32 {
    1
}

/// How AMD's older profilers ask for the markers. The last caller wins.
///
/// # Safety
/// `callback` must be null, or stay callable until it is replaced.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRegisterTracerCallback(callback: Option<forward::Callback>) {
    guard(|| forward::set_callback(callback));
}

/// Gives the kernel's id of the calling thread.
#[unsafe(no_mangle)]
pub extern "C" fn roctxGetThreadId(id: Option<&mut std::mem::MaybeUninit<u64>>) -> c_int {
    guard(|| {
        id.map_or(-1, |id| {
            id.write(recorder::thread_id().into());
            0
        })
    })
}

/// Pauses the whole process, whichever thread is named, as rocprofv3 does.
#[unsafe(no_mangle)]
pub extern "C" fn roctxProfilerPause(thread: u64) -> c_int {
    guard(|| {
        domain();
        recorder::pause();
        forward::control(c"roctxProfilerPause", thread as usize, 0)
    })
}

/// Resumes the whole process.
#[unsafe(no_mangle)]
pub extern "C" fn roctxProfilerResume(thread: u64) -> c_int {
    guard(|| {
        domain();
        session::resume();
        forward::control(c"roctxProfilerResume", thread as usize, 0)
    })
}

/// Names the calling thread.
///
/// # Safety
/// As for [`roctxMarkA`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxNameOsThread(name: *const c_char) -> c_int {
    guard(|| {
        domain();
        // SAFETY: the caller's promise.
        recorder::name_thread(unsafe { name_bytes(name) });
        pass_name(c"roctxNameOsThread", name, 0)
    })
}

fn pass_name(function: &std::ffi::CStr, name: *const c_char, object: usize) -> c_int {
    domain();
    if name.is_null() { 0 } else { forward::control(function, name as usize, object) }
}

/// Only passed on to a profiler.
///
/// # Safety
/// The arguments must suit AMD's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxNameHsaAgent(name: *const c_char, agent: *const c_void) -> c_int {
    guard(|| pass_name(c"roctxNameHsaAgent", name, agent as usize))
}

/// Only passed on to a profiler.
///
/// # Safety
/// The arguments must suit AMD's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxNameHipDevice(name: *const c_char, device: c_int) -> c_int {
    guard(|| pass_name(c"roctxNameHipDevice", name, device as usize))
}

/// Only passed on to a profiler.
///
/// # Safety
/// The arguments must suit AMD's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxNameHipStream(name: *const c_char, stream: *const c_void) -> c_int {
    guard(|| pass_name(c"roctxNameHipStream", name, stream as usize))
}
