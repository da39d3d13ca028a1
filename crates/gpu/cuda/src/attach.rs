//! Becoming CUPTI's client, and the functions that it and the C library then call.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark_recorder::text::Lossy;
use rangemark_recorder::{self as recorder, KeepErrno, OwnWork, device, log};

use crate::abi::{self, CallData, Handle};
use crate::cupti::Subscriber;
use crate::driver::Driver;
use crate::library::{Reason, reason};
use crate::search::{FoundCupti, find_cupti};
use crate::tracer::Tracer;
use crate::{buffers, kernels};

/// Set before CUPTI is given any function to call.
static TRACER: OnceLock<Tracer> = OnceLock::new();
/// CUDA does not survive a fork, and another thread may have held any of the tracer's locks.
static IS_FORKED_CHILD: AtomicBool = AtomicBool::new(false);

/// Starts tracing, or says in one line why not. The recorder must be enabled. Only the first call does anything.
pub fn attach() {
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    let _errno = KeepErrno::new();
    if HAS_TRIED.swap(true, Relaxed) {
        return;
    }
    // This starts the trace, so that `rangemark resume` finds the process before its first launch.
    recorder::is_recording();
    if let Err(why) = try_to_attach() {
        recorder::warn(format_args!("CUDA is not traced: {}", Lossy(why.as_bytes())));
    }
}

fn try_to_attach() -> Result<(), Reason> {
    let driver = Driver::load()?;
    let FoundCupti { cupti, path, why, .. } = find_cupti(&driver, None)?;
    log::debug(format_args!("CUDA: using {}, since {why}", Lossy(path.as_bytes())));
    kernels::find_demangler();
    let tracer = Tracer::new(driver, cupti).ok_or(reason(format_args!("out of memory")))?;
    let tracer = TRACER.get_or_init(|| tracer);
    // This keeps other tools from taking over the buffers, which they could do without a sign.
    let subscriber = tracer.flusher.cupti.subscribe(on_call)?;
    recorder::in_forked_child(in_forked_child);
    if let Err(why) = start(tracer, subscriber) {
        let _ = tracer.set_timing(false);
        tracer.flusher.cupti.unsubscribe(subscriber);
        return Err(why);
    }
    recorder::at_exit(at_exit);
    Ok(())
}

fn start(tracer: &Tracer, subscriber: Subscriber) -> Result<(), Reason> {
    let cupti = &tracer.flusher.cupti;
    cupti.prepare(now, lend_buffer, return_buffer)?;
    // Even a paused run starts with timing on, so that a GPU which cannot be traced is known at once.
    tracer.set_timing(true)?;
    if tracer.options.has_all_calls {
        cupti.enable_domain(subscriber, abi::DRIVER_API)?;
        return cupti.enable_domain(subscriber, abi::RUNTIME_API);
    }
    tracer.calls.ids().try_for_each(|id| cupti.enable_call(subscriber, id))
}

/// Keeps `errno` and any panic from the program.
fn with_tracer(body: impl FnOnce(&'static Tracer)) {
    if let (Some(tracer), false) = (TRACER.get(), IS_FORKED_CHILD.load(Relaxed)) {
        let _errno = KeepErrno::new();
        let _own_work = OwnWork::begin();
        recorder::guard(|| body(tracer));
    }
}

unsafe extern "C" fn on_call(_: *mut c_void, api: u32, id: u32, data: *const CallData) {
    // SAFETY: only the two domains of calls are enabled, and they pass this structure.
    let Some(data) = (unsafe { data.as_ref() }) else { return };
    // SAFETY: only CUPTI calls this function, so the arguments are its own.
    with_tracer(|tracer| unsafe { tracer.on_call(api, id, data) });
}

extern "C" fn now() -> u64 {
    recorder::guard(device::now)
}

extern "C" fn lend_buffer(buffer: &mut *mut u8, size: &mut usize, max_records: &mut usize) {
    (*buffer, *size, *max_records) = (std::ptr::null_mut(), 0, 0);
    with_tracer(|_| (*buffer, *size) = buffers::lend());
}

extern "C" fn return_buffer(_: Handle, _: u32, buffer: *mut u8, _: usize, length: usize) {
    with_tracer(|tracer| buffers::take_back(&tracer.flusher.cupti, tracer.flusher.domain, buffer, length));
}

extern "C" fn at_exit() {
    with_tracer(|tracer| tracer.flusher.at_exit());
}

extern "C" fn in_forked_child() {
    IS_FORKED_CHILD.store(true, Relaxed);
}
