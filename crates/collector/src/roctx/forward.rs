//! Passing markers on to a ROCm profiler, from which the stand-in would otherwise hide them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use rangemark_recorder::folder::Path;
use rangemark_recorder::{self as recorder, KeepErrno};

/// Takes a domain, an operation, and a message with an id.
pub type Callback = unsafe extern "C" fn(u32, u32, *mut c_void) -> c_int;

/// The functions of both libraries, in the order of the legacy callback's operations.
const SHARED: [&CStr; 5] =
    [c"roctxMarkA", c"roctxRangePushA", c"roctxRangePop", c"roctxRangeStartA", c"roctxRangeStop"];

static ANYONE: AtomicBool = AtomicBool::new(false);
static CALLBACK: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
/// A real roctx library, and its [`SHARED`] functions.
static LIBRARY: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static FUNCTIONS: [AtomicPtr<c_void>; 5] = [const { AtomicPtr::new(null_mut()) }; 5];

#[derive(Clone, Copy)]
pub enum Call {
    Mark(*const c_char),
    Push(*const c_char),
    Pop,
    Start(*const c_char, u64),
    Stop(u64),
}

pub fn set_callback(callback: Option<Callback>) {
    CALLBACK.store(callback.map_or(null_mut(), |callback| callback as *mut c_void), Release);
    ANYONE.store(true, Release);
}

/// Looks for the real library: one that is loaded behind us, or else the one that a running profiler brings.
pub fn find_profiler() {
    let _errno = KeepErrno::new();
    let Some(library) = next_in_line().or_else(beside_the_tool) else { return };
    for (slot, name) in FUNCTIONS.iter().zip(SHARED) {
        slot.store(symbol(library, name), Relaxed);
    }
    LIBRARY.store(library, Release);
    ANYONE.store(true, Release);
}

fn symbol(library: *mut c_void, name: &CStr) -> *mut c_void {
    // SAFETY: a handle from `dlopen` that is never closed, or RTLD_NEXT.
    unsafe { libc::dlsym(library, name.as_ptr()) }
}

/// Opens a library for good, unless it is a collector, which would record everything again.
fn open_real(path: *const c_char) -> Option<*mut c_void> {
    // SAFETY: the path is a C string, and roctx's initialisers are meant to run in any process.
    let library = unsafe { libc::dlopen(path, libc::RTLD_LAZY) };
    (!library.is_null() && symbol(library, c"rangemark_collector_v1").is_null()).then_some(library)
}

fn next_in_line() -> Option<*mut c_void> {
    let push = symbol(libc::RTLD_NEXT, SHARED[1]);
    // SAFETY: Dl_info is plain pointers, and any address may be asked about. A failed look-up leaves a
    // message that the program must not take for its own.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let library =
            (!push.is_null() && libc::dladdr(push, &mut found) != 0).then(|| open_real(found.dli_fname));
        libc::dlerror();
        library?
    }
}

/// The links to the collector shadow the library's name, so it is sought by path.
fn beside_the_tool() -> Option<*mut c_void> {
    let tools = recorder::env(c"ROCP_TOOL_LIBRARIES")?.split(|&byte| byte == b':');
    let folders = tools.filter_map(|tool| Some(&tool[..tool.iter().rposition(|&byte| byte == b'/')?]));
    let places = folders
        .flat_map(|folder| [(folder, ""), (folder, "/..")])
        .chain(recorder::env(c"ROCM_PATH").map(|root| (root, "/lib")));
    let library = places.flat_map(|place| [(place, 1), (place, 0)]).find_map(|((folder, more), version)| {
        let mut path = Path::new();
        path.push(folder);
        path.print(format_args!("{more}/librocprofiler-sdk-roctx.so.{version}"));
        open_real(path.as_c_str().as_ptr())
    });
    // SAFETY: no preconditions.
    unsafe { libc::dlerror() };
    library
}

/// Gives the real library's id for a start.
#[inline(always)]
pub fn send(call: Call) -> Option<u64> {
    if ANYONE.load(Acquire) { send_on(call) } else { None }
}

#[cold]
#[inline(never)]
fn send_on(call: Call) -> Option<u64> {
    const LEGACY_DOMAIN: u32 = 6;
    let (operation, message, id) = match call {
        Call::Mark(message) => (0, message, 0),
        Call::Push(message) => (1, message, 0),
        Call::Pop => (2, null(), 0),
        Call::Start(message, id) => (3, message, id),
        Call::Stop(id) => (4, null(), id),
    };
    // rocprofv3 crashes on NULL.
    let text = if message.is_null() { c"".as_ptr() } else { message };
    let (function, callback) = (FUNCTIONS[operation].load(Relaxed), CALLBACK.load(Acquire));
    // SAFETY: each pointer is the function of that name, or the registered callback, and gets what it takes.
    unsafe {
        let real_id = match call {
            _ if function.is_null() => None,
            Call::Start(..) => {
                Some(transmute::<*mut c_void, unsafe extern "C" fn(*const c_char) -> u64>(function)(text))
            }
            Call::Mark(_) | Call::Push(_) => {
                transmute::<*mut c_void, unsafe extern "C" fn(*const c_char)>(function)(text);
                None
            }
            Call::Pop | Call::Stop(_) => {
                transmute::<*mut c_void, unsafe extern "C" fn(u64)>(function)(id);
                None
            }
        };
        if !callback.is_null() {
            let mut data = [text as u64, real_id.unwrap_or(id)];
            transmute::<*mut c_void, Callback>(callback)(
                LEGACY_DOMAIN,
                operation as u32,
                data.as_mut_ptr().cast(),
            );
        }
        real_id
    }
}

/// Calls one of the new library's other functions, all of which take up to two words. Gives 0 if there is none.
pub fn control(name: &CStr, first: usize, second: usize) -> c_int {
    let (_errno, library) = (KeepErrno::new(), LIBRARY.load(Acquire));
    let function = if library.is_null() { null_mut() } else { symbol(library, name) };
    // SAFETY: the function of that name, with the program's own arguments; an extra one is ignored.
    unsafe {
        transmute::<*mut c_void, Option<unsafe extern "C" fn(usize, usize) -> c_int>>(function)
            .map_or(0, |function| function(first, second))
    }
}
