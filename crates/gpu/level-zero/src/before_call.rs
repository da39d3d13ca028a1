//! What the tracer does before the driver sees a call: it times commands, and reads or forgets what is about to be gone.

use std::ffi::c_void;

use level_zero_sys::*;
use rangemark_recorder::Name;

use crate::append::{self, Overwrite, PendingAppend};
use crate::describe::AppendCall;
use crate::driver::ZeContext;
use crate::events::{PoolFlags, with_timestamps};
use crate::hook::Hook;
use crate::lock::{lock, lock_even_if_stopped};
use crate::params::{self, ExecuteParams, Params};
use crate::tracer::{PendingSubmission, Tracer};
use crate::{ledger, list_ranges, memory};

/// What a prologue leaves for its epilogue.
pub(crate) enum PendingCall {
    Append(PendingAppend),
    Execute(PendingSubmission),
    CreatePool(PendingPool),
}

/// The creation of an event pool, for which the driver has been given a copy of the program's descriptor.
pub(crate) struct PendingPool {
    pub programs_desc: *const ze_event_pool_desc_t,
    /// From a `Box`, which the epilogue frees.
    pub copied_desc: *mut ze_event_pool_desc_t,
    pub flags: PoolFlags,
}

/// Whether [`run`] may have anything to do. Programs make some of these calls in tight loops.
#[inline(always)]
pub(crate) fn is_needed(hook: &Hook) -> bool {
    match hook {
        Hook::WaitForEvent
        | Hook::SetGroupSize
        | Hook::GetDevices
        | Hook::GetTiles
        | Hook::GetPoolFlags
        | Hook::CreateEvent
        | Hook::CreateCounterBasedEvent
        | Hook::CreateKernel
        | Hook::CreateImage => false,
        // These waits need only to know which submissions came before them.
        Hook::WaitForFence | Hook::WaitForQueue | Hook::WaitForList | Hook::WaitForDevice => {
            ledger::open_runs() != 0
        }
        Hook::ResetEvent => ledger::open_runs() != 0,
        _ => true,
    }
}

/// # Safety
///
/// `params` must be those of a call that has this hook, and that this thread is about to make.
pub(crate) unsafe fn run(
    ze: &'static Loader,
    hook: Hook,
    name: &'static Name,
    params: Params,
) -> Option<PendingCall> {
    // SAFETY: every call that has a hook takes a handle first.
    let first: *mut c_void = unsafe { params.get(0) };
    match hook {
        Hook::AppendTimed { kind, signal_position } => {
            // SAFETY: the hook has the kind of this call, and the position of its event.
            let append =
                unsafe { append::before_timed(ze, &AppendCall { name, kind, signal_position, params }) }?;
            return Some(PendingCall::Append(append));
        }
        // SAFETY: the hook has the position of this append's event.
        Hook::AppendUntimed { signal_position } => unsafe {
            overwrite_event(ze, params, signal_position, Overwrite::Signal)
        },
        // SAFETY: the event that is to be reset follows the list.
        Hook::AppendReset => unsafe { overwrite_event(ze, params, 1, Overwrite::Reset) },
        // SAFETY: both hooks are for calls that execute lists.
        Hook::Execute | Hook::ExecuteOnList { .. } => return unsafe { execute(ze, hook, first, params) },
        // SAFETY: only `zeEventPoolCreate` has this hook.
        Hook::CreatePool => return unsafe { add_timestamps_to_pool(ze, ze_context_handle_t(first), params) },
        Hook::CloseList => {
            // SAFETY: the program is closing the list on this thread, so no other is using it.
            while unsafe { list_ranges::end(ze, ze_command_list_handle_t(first), None) } {}
        }
        Hook::DestroyContext if !first.is_null() => {
            lock_even_if_stopped(ze)?.remove_context(ze_context_handle_t(first))
        }
        Hook::DestroyPool => {
            let Tracer { events, ledger, .. } = &mut *lock_even_if_stopped(ze)?;
            events.remove_pool(ze_event_pool_handle_t(first), |event| ledger.forget(event));
        }
        Hook::DestroyEvent => {
            let mut tracer = lock(ze)?;
            tracer.ledger.forget(ze_event_handle_t(first));
            tracer.events.remove(ze_event_handle_t(first));
        }
        Hook::ResetEvent => _ = lock(ze)?.ledger.release(ze_event_handle_t(first)),
        Hook::ResetList => lock(ze)?.empty_list(ze_command_list_handle_t(first)),
        Hook::DestroyList => lock(ze)?.remove_list(ze_command_list_handle_t(first)),
        Hook::DestroyQueue => lock(ze)?.remove_queue(ze_command_queue_handle_t(first)),
        Hook::DestroyFence => _ = lock(ze)?.fences.remove(ze_fence_handle_t(first)),
        Hook::DestroyKernel => lock(ze)?.kernels.remove(ze_kernel_handle_t(first)),
        Hook::DestroyImage => lock(ze)?.images.remove(ze_image_handle_t(first)),
        Hook::BeginCapture => lock(ze)?.may_capture = true,
        _ => {}
    }
    None
}

/// # Safety
///
/// `params` must be those of an append that this thread is about to make, with an event at `position`.
unsafe fn overwrite_event(ze: &'static Loader, params: Params, position: usize, overwrite: Overwrite) {
    // SAFETY: every append takes its list first.
    let list = unsafe { params.get(0) };
    // SAFETY: the event is at this position.
    let event = unsafe { params.get(position) };
    // SAFETY: the program is about to append to that list on this thread.
    unsafe { append::before_untimed(ze, list, event, overwrite) };
}

/// Begins the submission of regular lists, to the queue or the immediate list that `target` is.
///
/// # Safety
///
/// `params` must be those of a call that has this hook and executes lists.
unsafe fn execute(
    ze: &'static Loader,
    hook: Hook,
    target: *mut c_void,
    params: Params,
) -> Option<PendingCall> {
    if let Hook::ExecuteOnList { signal_position } = hook {
        // SAFETY: this call is an append to an immediate list, and the hook has the position of its event.
        unsafe { overwrite_event(ze, params, signal_position, Overwrite::Signal) };
    }
    // SAFETY: all of these calls take a count and an array of lists after their handle.
    let call: &ExecuteParams = unsafe { params.view() };
    // SAFETY: the driver is about to read the same array.
    let lists = unsafe { params::array(*call.lists, *call.count) };
    let mut tracer = lock(ze)?;
    let queue = match hook {
        Hook::Execute => tracer.queue(ze_command_queue_handle_t(target)),
        _ => tracer.list(ze_command_list_handle_t(target))?.properties.queue?,
    };
    tracer.ledger.poll(queue.id, 1);
    Some(PendingCall::Execute(tracer.submit_lists(queue, lists)))
}

/// Hands the driver a descriptor with timestamps, so that the program's own events time its commands.
///
/// # Safety
///
/// `params` must be those of `zeEventPoolCreate`.
unsafe fn add_timestamps_to_pool(
    ze: &'static Loader,
    context: ZeContext,
    params: Params,
) -> Option<PendingCall> {
    if memory::is_exhausted() {
        return None;
    }
    // SAFETY: the descriptor follows the context.
    let programs_desc: *const ze_event_pool_desc_t = unsafe { params.get(1) };
    // SAFETY: it is null, or the driver is about to read it.
    let mut desc = *unsafe { programs_desc.as_ref() }?;
    // SAFETY: the driver is about to walk the same chain.
    let is_counter_based =
        unsafe { params::chain_has(desc.pNext, ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC) };
    let asked = desc.flags;
    if let Some(flags) = with_timestamps(asked, is_counter_based) {
        // The program's call must not fail for the tracer's sake, so first see that such a pool can be made.
        if !context.0.is_null() && lock(ze)?.ledger.cache.can_time(ze, context) {
            desc.flags = flags;
        }
    }
    let copied_desc = Box::into_raw(Box::new(desc));
    // SAFETY: this argument is a pointer to such a descriptor, and the copy lives until the epilogue.
    unsafe { params.set(1, copied_desc) };
    let flags = PoolFlags { asked, given: desc.flags, is_counter_based };
    Some(PendingCall::CreatePool(PendingPool { programs_desc, copied_desc, flags }))
}
