//! Passing markers on to a ROCm profiler, from which the stand-in would otherwise hide them.
//!
//! There may be two listeners: a real roctx library, behind which rocprofv3 listens, and the callback that a legacy
//! profiler has registered with the stand-in.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use rangemark_recorder::limits::PATH_BYTES;
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, AtomicRef, KeepErrno};
use roctx_sys::{Roctx, SDK_LIBRARIES, TRACER_DOMAIN, TracerCallback, TracerData, tracer_operation};

use crate::session::MEMORY;
use crate::strings::CText;

/// Set once there has been either listener, so that the hot path needs one test.
static HAS_LISTENER: AtomicBool = AtomicBool::new(false);
static LIBRARY: AtomicRef<Roctx> = AtomicRef::new();
/// Null or a [`TracerCallback`].
static CALLBACK: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// A call that both generations of the library have. A pop or a stop must match a push or a start.
#[derive(Clone, Copy)]
pub enum RoctxCall<'a> {
    Mark(CText<'a>),
    Push(CText<'a>),
    Pop,
    /// With the id that the range has if no real library gives it one.
    Start(CText<'a>, u64),
    Stop(u64),
}

/// Passes the call on. For a start, it gives the real library's id.
#[inline(always)]
pub fn send(call: RoctxCall<'_>) -> Option<u64> {
    if HAS_LISTENER.load(Acquire) { send_to_listeners(call) } else { None }
}

#[cold]
#[inline(never)]
fn send_to_listeners(call: RoctxCall<'_>) -> Option<u64> {
    let (operation, message, id) = match call {
        RoctxCall::Mark(message) => (tracer_operation::MARK, message, 0),
        RoctxCall::Push(message) => (tracer_operation::RANGE_PUSH, message, 0),
        RoctxCall::Pop => (tracer_operation::RANGE_POP, CText::NULL, 0),
        RoctxCall::Start(message, id) => (tracer_operation::RANGE_START, message, id),
        RoctxCall::Stop(id) => (tracer_operation::RANGE_STOP, CText::NULL, id),
    };
    // rocprofv3 crashes on NULL.
    let message = if message.is_null() { c"".as_ptr() } else { message.as_ptr() };
    let mut real_id = None;
    if let Some(library) = LIBRARY.get() {
        match call {
            // SAFETY: the message is a C string.
            RoctxCall::Mark(_) => unsafe { (library.mark)(message) },
            // SAFETY: the message is a C string.
            RoctxCall::Push(_) => _ = unsafe { (library.range_push)(message) },
            // SAFETY: a pop is sent only while this thread has a range open.
            RoctxCall::Pop => _ = unsafe { (library.range_pop)() },
            // SAFETY: the message is a C string.
            RoctxCall::Start(..) => real_id = Some(unsafe { (library.range_start)(message) }),
            // SAFETY: a stop is sent only for an open range, with the id that this library gave it.
            RoctxCall::Stop(_) => unsafe { (library.range_stop)(id) },
        }
    }
    // SAFETY: `set_callback` stores only null, which is `None`, or a function of this type.
    let callback =
        unsafe { std::mem::transmute::<*mut c_void, Option<TracerCallback>>(CALLBACK.load(Acquire)) };
    if let Some(callback) = callback {
        let mut data = TracerData { message, id: real_id.unwrap_or(id) };
        // SAFETY: a profiler keeps its callback callable while it is registered, and `data` outlives the call.
        unsafe { callback(TRACER_DOMAIN, operation, &mut data) };
    }
    real_id
}

/// Makes one of the calls that only the newer library has, and gives its result; 0 if there is no such function.
pub fn call_optional<F>(choose: fn(&Roctx) -> Option<F>, call: impl FnOnce(F) -> c_int) -> c_int {
    let Some(function) = LIBRARY.get().and_then(choose) else { return 0 };
    let _errno = KeepErrno::new();
    call(function)
}

pub fn set_callback(callback: Option<TracerCallback>) {
    CALLBACK.store(callback.map_or(null_mut(), |callback| callback as *mut c_void), Release);
    HAS_LISTENER.store(true, Release);
}

/// Looks for the real library: one that is loaded behind us, or else the one that a running profiler brings.
pub fn find_library() {
    let _errno = KeepErrno::new();
    let found = loaded_behind_us().or_else(installed_with_the_profiler);
    // SAFETY: it has no preconditions. A failed look-up leaves a message that the program must not take for its own.
    unsafe { libc::dlerror() };
    let Some(functions) = found else { return };
    if let Some(library) = MEMORY.keep(functions) {
        LIBRARY.set(library);
        HAS_LISTENER.store(true, Release);
    }
}

fn loaded_behind_us() -> Option<Roctx> {
    // SAFETY: the name is a C string, and RTLD_NEXT needs no open library.
    let push = unsafe { libc::dlsym(libc::RTLD_NEXT, c"roctxRangePushA".as_ptr()) };
    let mut found =
        libc::Dl_info { dli_fname: null(), dli_fbase: null_mut(), dli_sname: null(), dli_saddr: null_mut() };
    // SAFETY: `dladdr` does not follow the address, and `found` is a place for its result.
    if push.is_null() || unsafe { libc::dladdr(push, &mut found) } == 0 {
        return None;
    }
    // SAFETY: `dladdr` succeeded, so the field is the path of a loaded library.
    open_real(unsafe { CStr::from_ptr(found.dli_fname) })
}

/// The links to the collector shadow the library's name, so it is sought by path.
fn installed_with_the_profiler() -> Option<Roctx> {
    let tools = recorder::env(c"ROCP_TOOL_LIBRARIES")?;
    for tool in tools.split(|&byte| byte == b':') {
        let Some(last_slash) = tool.iter().rposition(|&byte| byte == b'/') else { continue };
        for relative in ["/", "/../"] {
            if let Some(library) = open_in(&tool[..last_slash], relative) {
                return Some(library);
            }
        }
    }
    open_in(recorder::env(c"ROCM_PATH")?, "/lib/")
}

fn open_in(folder: &[u8], relative: &str) -> Option<Roctx> {
    SDK_LIBRARIES.iter().find_map(|file| {
        let mut path = Text::<PATH_BYTES>::new();
        path.push(folder);
        path.push(relative.as_bytes());
        path.push(file.to_bytes());
        open_real(path.as_c_str())
    })
}

/// Opens a library and never closes it. A collector is refused, since it would record everything again.
fn open_real(path: &CStr) -> Option<Roctx> {
    // SAFETY: the path is a C string, and roctx's initialisers are meant to run in any process.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
    if library.is_null() {
        return None;
    }
    // SAFETY: the handle is open, and the name is a C string.
    let symbol = |name: &CStr| unsafe { libc::dlsym(library, name.as_ptr()) };
    if !symbol(c"rangemark_collector_v1").is_null() {
        return None;
    }
    // SAFETY: a library's `roctx*` symbols are taken to be AMD's functions, and it stays loaded.
    unsafe { Roctx::from_symbols(symbol) }
}
