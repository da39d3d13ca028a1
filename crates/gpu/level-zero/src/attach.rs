//! How the tracer gets into a process.
//!
//! The tracing layer can be given a tracer only once the loader has started, and the tracer must not start it: the first
//! `zeInit` fixes the flags and the result for the whole process. So there are two ways in:
//!
//! - [`attach_in_loader`]: the collector is preloaded, and the loader calls it while it starts. This misses nothing.
//! - [`attach_late`]: a copy of the crate tries at each annotation, until the program has loaded and started the loader.
//!
//! ```text
//!   WAITING ──► TRYING ──► SETTLED     attached, left to another copy, or failed for good
//!      ▲──────────┘                    there is no loader yet, or it has not started
//! ```
//!
//! A process may have the collector and several copies of the crate. Only the one that gets the recorder's claim enables
//! its tracer, so each kernel appears once. A thread that finds another trying goes on without waiting.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64};

use level_zero_sys::*;
use rangemark_recorder::{self as recorder, Claim, log};

use crate::calls::CallTable;
use crate::driver::{attached_loader, set_attached_loader};
use crate::guard::as_tracer;
use crate::warning::{warn, warn_out_of_memory};
use crate::{exit, list_ranges, lock, memory};

const WAITING: u8 = 0;
const TRYING: u8 = 1;
const SETTLED: u8 = 2;
static LATE_STATE: AtomicU8 = AtomicU8::new(WAITING);

enum TracerError {
    /// `zelTracerCreate` answered that the loader has not started.
    LoaderNotStarted,
    AnotherCopyIsTracer,
    OutOfMemory,
    Call {
        name: &'static str,
        result: ze_result_t,
    },
}

impl TracerError {
    fn warn(self) {
        let (name, result) = match self {
            Self::LoaderNotStarted => ("zelTracerCreate", ZE_RESULT_ERROR_UNINITIALIZED),
            Self::AnotherCopyIsTracer => return,
            Self::OutOfMemory => return warn_out_of_memory(),
            Self::Call { name, result } => (name, result),
        };
        warn(format_args!("Level Zero is not traced: {name} failed with {result}"));
    }
}

fn is_layer_on() -> bool {
    recorder::env(c"ZE_ENABLE_TRACING_LAYER") == Some(b"1")
}

/// Attaches at once. The loader must be calling `zelGetTracerApiProcAddrTable`, and have had its answer.
pub fn attach_in_loader(ze: Loader) {
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    // Turning the layer on from in here would crash the loader. A copy of the crate may do it later.
    if !is_layer_on() || HAS_TRIED.swap(true, Relaxed) {
        return;
    }
    let mut loader = Some(ze);
    as_tracer(&mut || {
        let Some(ze) = loader.take() else { return };
        if let Err(error) = attach(Box::leak(Box::new(ze))) {
            error.warn();
        }
    });
}

/// Attaches if the program has started Level Zero and no other tracer of ours is there.
#[inline]
pub fn attach_late() {
    #[cold]
    fn try_once() {
        // Acquire pairs with the store below, and hands the statics of `find_loader` from one try to the next.
        if LATE_STATE.compare_exchange(WAITING, TRYING, Acquire, Relaxed).is_ok() {
            let mut state = SETTLED;
            as_tracer(&mut || state = try_late());
            LATE_STATE.store(state, Release);
        }
    }
    if LATE_STATE.load(Relaxed) == WAITING {
        try_once();
    }
}

/// Returns the next state.
fn try_late() -> u8 {
    static LOADER: AtomicPtr<Loader> = AtomicPtr::new(std::ptr::null_mut());
    if LOADER.load(Relaxed).is_null() {
        let Some(ze) = find_loader() else { return WAITING };
        if !is_layer_on() && !ze.has("zelEnableTracingLayer") {
            warn(format_args!("Level Zero is not traced: this loader needs ZE_ENABLE_TRACING_LAYER=1"));
            return SETTLED;
        }
        LOADER.store(Box::into_raw(Box::new(ze)), Relaxed);
    }
    // SAFETY: it came from a `Box` that is never freed.
    let ze = unsafe { &*LOADER.load(Relaxed) };
    if list_ranges::find_in_collector() {
        return SETTLED;
    }
    match attach(ze) {
        Ok(()) => finish_late(ze),
        Err(TracerError::LoaderNotStarted) => return WAITING,
        Err(error) => error.warn(),
    }
    SETTLED
}

fn finish_late(ze: &Loader) {
    recorder::note(format_args!(
        "Level Zero calls made before the first annotation after zeInit were missed; \
         `rangemark record --level-zero` sees them all"
    ));
    if is_layer_on() {
        return;
    }
    // SAFETY: a tracer could be created, so the loader has started.
    let result = unsafe { ze.zelEnableTracingLayer() };
    if result != ZE_RESULT_SUCCESS {
        TracerError::Call { name: "zelEnableTracingLayer", result }.warn();
    }
}

/// The loader, if the program has loaded it. Looking is slow, so it is done only after some library has been loaded.
fn find_loader() -> Option<Loader> {
    static LOADED_AT_LAST_LOOK: AtomicU64 = AtomicU64::new(0);
    let loaded = libraries_ever_loaded();
    let before = LOADED_AT_LAST_LOOK.swap(loaded, Relaxed);
    if before == 0 {
        // SAFETY: the recorder has pinned this library, so the function stays mapped.
        unsafe { libc::atexit(warn_if_never_attached) };
    }
    if before == loaded { None } else { Loader::already_loaded() }
}

fn libraries_ever_loaded() -> u64 {
    unsafe extern "C" fn read_first(object: *mut libc::dl_phdr_info, _: usize, count: *mut c_void) -> c_int {
        // SAFETY: the C library passes a live description.
        let loaded = unsafe { (*object).dlpi_adds };
        // SAFETY: `count` points to the `u64` of the function around this one.
        unsafe { count.cast::<u64>().write(loaded) };
        1
    }
    let mut count = 0_u64;
    // SAFETY: `read_first` takes its last argument for a `u64`.
    unsafe { libc::dl_iterate_phdr(Some(read_first), (&raw mut count).cast()) };
    count
}

/// Creates a tracer, registers its callbacks and enables it.
fn attach(ze: &'static Loader) -> Result<(), TracerError> {
    // Attempts that come too early are many, so the table is filled only after one has succeeded.
    let mut place = Box::<CallTable>::new_uninit();
    let desc = zel_tracer_desc_t { pUserData: place.as_mut_ptr().cast(), ..Default::default() };
    let mut tracer = zel_tracer_handle_t::default();
    // SAFETY: the pointers are to live values, and no callback runs before the tracer is enabled.
    match unsafe { ze.zelTracerCreate(&desc, &mut tracer) } {
        ZE_RESULT_SUCCESS => {}
        ZE_RESULT_ERROR_UNINITIALIZED => return Err(TracerError::LoaderNotStarted),
        result => return Err(TracerError::Call { name: "zelTracerCreate", result }),
    }
    if !recorder::claim(Claim::DeviceTracer) {
        return Err(TracerError::AnotherCopyIsTracer);
    }
    let table = Box::leak(place).write(CallTable::new(ze));
    // SAFETY: the recorder has pinned this library, so the handler stays mapped.
    if unsafe { libc::pthread_atfork(None, None, Some(lock::forget_in_child)) } != 0 {
        memory::set_exhausted();
    }
    // SAFETY: the tracer is the one just made, and its user data is this table, which has been leaked.
    let calls = unsafe { table.register(tracer) };
    if memory::is_exhausted() {
        return Err(TracerError::OutOfMemory);
    }
    // SAFETY: the tracer is the one just made, and its table is now filled.
    let result = unsafe { ze.zelTracerSetEnabled(tracer, 1) };
    if result != ZE_RESULT_SUCCESS {
        return Err(TracerError::Call { name: "zelTracerSetEnabled", result });
    }
    log::debug(format_args!("level-zero: tracing {calls} functions"));
    set_attached_loader(ze);
    exit::close_tracer_at_exit();
    Ok(())
}

/// For the end of the process: says why there is no Level Zero work, if the program loaded the loader.
pub extern "C" fn warn_if_never_attached() {
    as_tracer(&mut || {
        if attached_loader().is_some() || LATE_STATE.load(Relaxed) == SETTLED || recorder::is_forked() {
            return;
        }
        // The claim keeps several copies from saying the same.
        if Loader::already_loaded().is_none() || !recorder::claim(Claim::DeviceTracer) {
            return;
        }
        let advice = if is_layer_on() {
            "zeInit was not called, found no driver, or was followed by no annotation (`rangemark doctor` checks \
             the drivers)"
        } else {
            "use `rangemark record --level-zero`, or make an annotation after zeInit"
        };
        warn(format_args!("the Level Zero loader was loaded but not traced: {advice}"));
    });
}
