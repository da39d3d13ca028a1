//! Functions that a program gets straight from the driver, which the tracing layer never reports.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use level_zero_sys::*;

use crate::driver::{ZeContext, ZeDevice, ZeEvent, attached_loader};
use crate::events::CounterBasedDesc;
use crate::guard::as_tracer;
use crate::lock::lock;
use crate::tracer::Tracer;

type CreateEvent =
    unsafe extern "C" fn(ZeContext, ZeDevice, *const CounterBasedDesc, *mut ZeEvent) -> ze_result_t;

/// The first driver's `zexCounterBasedEventCreate2`; another driver's is not wrapped. It is set before the program gets
/// the wrapper, and never changes.
static DRIVERS_CREATE_EVENT: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// The program is about to be given `function`, which the tracer may replace.
///
/// # Safety
///
/// `function` must be null, or the driver's function of that name.
pub(crate) unsafe fn on_lookup(tracer: &mut Tracer, name: &[u8], function: &mut *mut c_void) {
    if name == b"zexCounterBasedEventCreate2" && !function.is_null() {
        _ = DRIVERS_CREATE_EVENT.compare_exchange(null_mut(), *function, Relaxed, Relaxed);
        if DRIVERS_CREATE_EVENT.load(Relaxed) == *function {
            *function = create_event as CreateEvent as *mut c_void;
        }
    } else if name.windows(b"Capture".len()).any(|part| part == b"Capture") {
        tracer.may_capture = true;
    }
}

/// SYCL makes its events this way. If one has timestamps, the program is going to read them, so it must stay on
/// its command.
unsafe extern "C" fn create_event(
    context: ZeContext,
    device: ZeDevice,
    desc: *const CounterBasedDesc,
    event: *mut ZeEvent,
) -> ze_result_t {
    // SAFETY: null becomes `None`, and `on_lookup` stores only a function with this signature.
    let create: Option<CreateEvent> = unsafe { std::mem::transmute(DRIVERS_CREATE_EVENT.load(Relaxed)) };
    let Some(create) = create else { return ZE_RESULT_ERROR_UNINITIALIZED };
    // SAFETY: these are the arguments that the program meant for this function.
    let result = unsafe { create(context, device, desc, event) };
    if result != ZE_RESULT_SUCCESS {
        return result;
    }
    // SAFETY: the driver has just read the descriptor, if there is one.
    let desc = unsafe { desc.as_ref() };
    // SAFETY: the call succeeded, so the driver has written the event.
    let event = unsafe { event.read() };
    as_tracer(&mut || {
        let Some(ze) = attached_loader() else { return };
        let Some(mut tracer) = lock(ze) else { return };
        tracer.events.add_counter_based(event, desc);
    });
    result
}
