//! The two ways in: from inside the loader's start-up, or at an annotation once the program has started it.

use std::ffi::{c_int, c_void};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64};

use level_zero_sys::*;
use rangemark_recorder::{self as recorder, Claim, log};

use crate::calls::{self, Table};
use crate::{memory, output, ranges, tracer};

/// The loader, once this copy's tracer is attached to it.
static ATTACHED: AtomicPtr<Loader> = AtomicPtr::new(std::ptr::null_mut());

pub(crate) fn attached() -> Option<&'static Loader> {
    // SAFETY: null, or a loader that is never freed. Acquire pairs with the store in `attach`.
    unsafe { ATTACHED.load(Acquire).as_ref() }
}

fn layer_is_on() -> bool {
    recorder::env(c"ZE_ENABLE_TRACING_LAYER") == Some(b"1")
}

/// Attaches at once. The loader must be calling `zelGetTracerApiProcAddrTable`, and have had its answer.
pub fn attach_in_loader(ze: Loader) {
    static TRIED: AtomicBool = AtomicBool::new(false);
    // Turning the layer on from in here would crash the loader. A copy of the crate may do it later.
    if !layer_is_on() || TRIED.swap(true, Relaxed) {
        return;
    }
    calls::as_tracer(|| {
        let ze = Box::leak(Box::new(ze));
        attach(ze).inspect_err(|result| failed("zelTracerCreate", *result)).ok()
    });
}

const WAITING: u8 = 0;
const TRYING: u8 = 1;
const SETTLED: u8 = 2;
static LATE: AtomicU8 = AtomicU8::new(WAITING);

/// Attaches if the program has started Level Zero and no other tracer of ours is there.
#[inline]
pub fn attach_late() {
    #[cold]
    fn attempt() {
        // Acquire and release hand the statics of `try_late` from one attempt to the next.
        if LATE.compare_exchange(WAITING, TRYING, Acquire, Relaxed).is_ok() {
            LATE.store(calls::as_tracer(|| Some(try_late())).unwrap_or(SETTLED), Release);
        }
    }
    if LATE.load(Relaxed) == WAITING {
        attempt();
    }
}

fn try_late() -> u8 {
    static LOADER: AtomicPtr<Loader> = AtomicPtr::new(std::ptr::null_mut());
    static LIBRARIES: AtomicU64 = AtomicU64::new(0);
    if LIBRARIES.load(Relaxed) == 0 {
        // SAFETY: the library is pinned, so the function stays mapped.
        unsafe { libc::atexit(warn_if_never_attached) };
    }
    if LOADER.load(Relaxed).is_null() {
        // Looking for the loader is slow, so it is done only after some library has been loaded.
        let loaded = libraries_ever_loaded();
        let Some(ze) = (LIBRARIES.swap(loaded, Relaxed) != loaded).then(Loader::already_loaded).flatten()
        else {
            return WAITING;
        };
        if !layer_is_on() && !ze.has("zelEnableTracingLayer") {
            output::warn("Level Zero is not traced: this loader needs ZE_ENABLE_TRACING_LAYER=1");
            return SETTLED;
        }
        LOADER.store(Box::into_raw(Box::new(ze)), Relaxed);
    }
    // SAFETY: it came from a `Box` that is never freed.
    let ze = unsafe { &*LOADER.load(Relaxed) };
    if ranges::find_in_collector() {
        return SETTLED;
    }
    match attach(ze) {
        Err(ZE_RESULT_ERROR_UNINITIALIZED) => return WAITING,
        Err(result) => failed("zelTracerCreate", result),
        Ok(false) => {}
        Ok(true) => {
            recorder::note(format_args!(
                "Level Zero calls made before the first annotation after zeInit were missed; \
                 `rangemark record --level-zero` sees them all"
            ));
            // SAFETY: a tracer could be created, so the loader has started.
            match if layer_is_on() { ZE_RESULT_SUCCESS } else { unsafe { ze.zelEnableTracingLayer() } } {
                ZE_RESULT_SUCCESS => {}
                result => failed("zelEnableTracingLayer", result),
            }
        }
    }
    SETTLED
}

fn libraries_ever_loaded() -> u64 {
    unsafe extern "C" fn first(object: *mut libc::dl_phdr_info, _: usize, count: *mut c_void) -> c_int {
        // SAFETY: the C library passes a live description, and `count` is the one below.
        unsafe { count.cast::<u64>().write((*object).dlpi_adds) };
        1
    }
    let mut count = 0_u64;
    // SAFETY: `first` takes its last argument for a `u64`.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut count).cast()) };
    count
}

fn failed(call: &str, result: ze_result_t) {
    output::warn(format_args!("Level Zero is not traced: {call} failed with {result}"));
}

/// `Ok(false)` if another copy is the tracer, or this one could not be enabled. The error is `zelTracerCreate`'s.
fn attach(ze: &'static Loader) -> Result<bool, ze_result_t> {
    // Attempts that come too early are many, so the table is filled only after one has succeeded.
    let mut place = Box::<Table>::new_uninit();
    let desc = zel_tracer_desc_t { pUserData: place.as_mut_ptr().cast(), ..Default::default() };
    let mut handle = zel_tracer_handle_t::default();
    // SAFETY: the pointers are to live values, and no callback runs before the tracer is enabled.
    match unsafe { ze.zelTracerCreate(&desc, &mut handle) } {
        ZE_RESULT_SUCCESS if recorder::claim(Claim::DeviceTracer) => {}
        ZE_RESULT_SUCCESS => return Ok(false),
        result => return Err(result),
    }
    LazyLock::force(&output::WORDS);
    let table = Box::leak(place).write(Table::new(ze));
    // SAFETY: the tracer's user data is that table. The library is pinned, so its functions stay mapped.
    let calls = unsafe {
        if libc::pthread_atfork(None, None, Some(tracer::forget_in_child)) != 0 {
            memory::set_exhausted();
        }
        table.register(handle)
    };
    if memory::is_exhausted() {
        return Ok(false);
    }
    // SAFETY: the tracer is the one just made.
    let result = unsafe { ze.zelTracerSetEnabled(handle, 1) };
    if result != ZE_RESULT_SUCCESS {
        failed("zelTracerSetEnabled", result);
        return Ok(false);
    }
    log::debug(format_args!("level-zero: tracing {calls} functions"));
    ATTACHED.store(std::ptr::from_ref(ze).cast_mut(), Release);
    calls::read_times_at_exit();
    Ok(true)
}

/// For the end of the process: says why there is no Level Zero work, if the program loaded the loader.
pub extern "C" fn warn_if_never_attached() {
    calls::as_tracer(|| {
        if attached().is_some() || LATE.load(Relaxed) == SETTLED || recorder::is_forked() {
            return None;
        }
        Loader::already_loaded().filter(|_| recorder::claim(Claim::DeviceTracer))?;
        output::warn(if layer_is_on() {
            "the Level Zero loader was loaded but not traced: zeInit was not called, found no driver, or was \
             followed by no annotation (`rangemark doctor` checks the drivers)"
        } else {
            "the Level Zero loader was loaded but not traced: use `rangemark record --level-zero`, or make an \
             annotation after zeInit"
        });
        Some(())
    });
}
