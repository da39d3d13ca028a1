//! Functions that a program gets straight from the driver, which the tracing layer never reports.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use level_zero_sys::*;

use crate::events::CounterBasedDesc;
use crate::tracer::{self, Tracer};
use crate::{Context, Event, attach, calls};

type CreateEvent =
    unsafe extern "C" fn(Context, ze_device_handle_t, *const CounterBasedDesc, *mut Event) -> ze_result_t;

static DRIVERS_CREATE_EVENT: OnceLock<CreateEvent> = OnceLock::new();

/// The program has been given `function`, which must be the driver's function of that name.
pub(crate) unsafe fn handed_out(tracer: &mut Tracer, name: &CStr, function: &mut *mut c_void) {
    match name.to_str() {
        Ok("zexCounterBasedEventCreate2") if !function.is_null() => {
            // SAFETY: this is that function's signature.
            let given = unsafe { std::mem::transmute::<*mut c_void, CreateEvent>(*function) };
            if *DRIVERS_CREATE_EVENT.get_or_init(|| given) as *mut c_void == *function {
                *function = create_event as *mut c_void;
            }
        }
        Ok(name) if name.contains("Capture") => tracer.may_capture = true,
        _ => {}
    }
}

/// SYCL makes its events this way. If one has timestamps, the program is going to read them, so it must stay on
/// its command.
unsafe extern "C" fn create_event(
    context: Context,
    device: ze_device_handle_t,
    desc: *const CounterBasedDesc,
    event: *mut Event,
) -> ze_result_t {
    let Some(create) = DRIVERS_CREATE_EVENT.get() else { return ZE_RESULT_ERROR_UNINITIALIZED };
    // SAFETY: these are the program's arguments for the driver, which has read `desc` and written `event`.
    unsafe {
        let result = create(context, device, desc, event);
        calls::as_tracer(|| {
            let ze = attach::attached().filter(|_| result == ZE_RESULT_SUCCESS)?;
            let desc = desc.as_ref().copied();
            tracer::lock(ze).map(|mut tracer| tracer.events.add_counter_based(event.read(), desc))
        });
        result
    }
}
