//! What the tracer does once the driver has answered a call: it settles submissions, reads times after a wait, and learns
//! of what the program has made.

use std::ffi::{CStr, c_void};

use level_zero_sys::*;

use crate::before_call::{PendingCall, PendingPool};
use crate::devices::DeviceEngine;
use crate::driver::{ZeDevice, ZeEvent, ZeFence, ZeImage, ZeKernel, ZeList, ZePool, ZeQueue};
use crate::events::CounterBasedDesc;
use crate::group_sizes::GroupSizeSlot;
use crate::hook::Hook;
use crate::lock::{lock, lock_even_if_stopped};
use crate::params::{
    self, CreateInParams, CreateOnDeviceParams, GetDevicesParams, GetExtensionParams, GroupSizeParams, Params,
};
use crate::tracer::{FencedSubmission, ListProperties, Tracer};
use crate::warning::warn;
use crate::{append, extensions, ledger};

/// After a wait, each queue is polled until this many of its commands have turned out not to have ended.
const MAX_UNFINISHED: usize = 8;
/// `ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS`.
const SYNCHRONOUS_MODE: u32 = 1;

/// Does what takes no lock, and tells whether that was all. Programs make some of these calls in tight loops.
///
/// # Safety
///
/// `params` must be those of a call that has this hook.
#[inline(always)]
pub(crate) unsafe fn try_fast_path(hook: &Hook, params: Params, succeeded: bool) -> bool {
    match hook {
        Hook::WaitForEvent
        | Hook::WaitForFence
        | Hook::WaitForQueue
        | Hook::WaitForList
        | Hook::WaitForDevice => !succeeded || ledger::open_runs() == 0,
        Hook::SetGroupSize if succeeded => {
            // SAFETY: only `zeKernelSetGroupSize` has this hook.
            let call: &GroupSizeParams = unsafe { params.view() };
            let Some(slot) = GroupSizeSlot::of(*call.kernel) else { return false };
            slot.set(call.size());
            true
        }
        Hook::GetDevices | Hook::GetTiles => {
            // SAFETY: both calls take the array third.
            let devices: *const ZeDevice = unsafe { params.get(2) };
            // Without it, they only count.
            devices.is_null()
        }
        Hook::SetGroupSize
        | Hook::ResetEvent
        | Hook::DestroyEvent
        | Hook::DestroyKernel
        | Hook::CloseList
        | Hook::ResetList => true,
        _ => false,
    }
}

/// Finishes what the prologue began, whatever the call's result.
///
/// # Safety
///
/// `hook` and `params` must be those of the prologue that returned `pending`.
pub(crate) unsafe fn finish(
    ze: &'static Loader,
    hook: Hook,
    params: Params,
    pending: PendingCall,
    succeeded: bool,
) {
    match pending {
        // SAFETY: these are the arguments that `before_timed` was given.
        PendingCall::Append(append) => unsafe { append::after_timed(append, params, succeeded) },
        PendingCall::Execute(submission) => {
            let mut fence = ZeFence::default();
            if let Hook::Execute = hook {
                // SAFETY: `zeCommandQueueExecuteCommandLists` takes its fence fourth.
                fence = unsafe { params.get(3) };
            }
            let Some(mut tracer) = lock(ze) else { return };
            if succeeded {
                tracer.accept(submission, if fence.0.is_null() { None } else { Some(fence) });
            } else {
                tracer.retract(submission);
            }
        }
        PendingCall::CreatePool(PendingPool { programs_desc, copied_desc, flags }) => {
            // SAFETY: the prologue replaced this argument, and it gets back what it had.
            unsafe { params.set(1, programs_desc) };
            // SAFETY: the copy came from a `Box`, and the driver is done with it.
            drop(unsafe { Box::from_raw(copied_desc) });
            if !succeeded {
                return;
            }
            // SAFETY: the driver has written the pool through the fifth argument.
            let Some(&pool) = (unsafe { params.get::<Option<&ZePool>>(4) }) else { return };
            if let Some(mut tracer) = lock_even_if_stopped(ze) {
                tracer.events.add_pool(pool, flags);
            }
        }
    }
}

/// Runs after any other call that succeeded. Submissions up to the number `accepted_before` came before the call.
///
/// # Safety
///
/// `params` must be those of a call that has this hook, and has succeeded.
pub(crate) unsafe fn run(ze: &'static Loader, hook: Hook, params: Params, accepted_before: u64) {
    let tracer = if let Hook::GetPoolFlags = hook { lock_even_if_stopped(ze) } else { lock(ze) };
    let Some(mut tracer) = tracer else { return };
    let tracer = &mut *tracer;
    // SAFETY: every call that has a hook takes a handle first.
    let first: *mut c_void = unsafe { params.get(0) };
    match hook {
        Hook::WaitForEvent => {
            tracer.ledger.poll_all(MAX_UNFINISHED);
            tracer.ledger.poll_event(ze_event_handle_t(first));
        }
        Hook::WaitForFence | Hook::WaitForQueue | Hook::WaitForList | Hook::WaitForDevice => {
            close_waited_for(tracer, hook, first, accepted_before);
            tracer.ledger.poll_all(MAX_UNFINISHED);
        }
        Hook::GetDevices | Hook::GetTiles => {
            // SAFETY: both calls take a count and an array after their handle.
            let call: &GetDevicesParams = unsafe { params.view() };
            let Some(&count) = *call.count else { return };
            // SAFETY: the driver has written that many devices.
            let devices = unsafe { params::array(*call.devices, count) };
            if let Hook::GetTiles = hook {
                tracer.devices.numbers.assign_tiles(ze_device_handle_t(first), devices);
            } else {
                for &device in devices {
                    tracer.devices.numbers.assign(device);
                }
            }
        }
        // SAFETY: only `zeCommandQueueCreate` has this hook.
        Hook::CreateQueue => add_queue(tracer, unsafe { params.view() }),
        // SAFETY: only `zeCommandListCreateImmediate` has this hook.
        Hook::CreateImmediateList => add_immediate_list(tracer, unsafe { params.view() }),
        // SAFETY: only `zeCommandListCreate` has this hook.
        Hook::CreateList => add_regular_list(tracer, unsafe { params.view() }),
        Hook::CloneList => {
            // SAFETY: the driver has written the clone through the second argument.
            if let Some(&clone) = unsafe { params.get::<Option<&ZeList>>(1) } {
                tracer.add_clone(ze_command_list_handle_t(first), clone);
            }
        }
        Hook::GetPoolFlags => {
            let Some(flags) = tracer.events.pool_flags(ze_event_pool_handle_t(first)) else { return };
            // SAFETY: the second argument is the place for the answer.
            let answer: *mut u32 = unsafe { params.get(1) };
            // SAFETY: the driver has just written there. The program must see only the flags that it asked for.
            unsafe { answer.write(flags.asked) };
        }
        Hook::CreateEvent => {
            // SAFETY: only `zeEventCreate` has this hook.
            let call: &CreateInParams<ze_event_desc_t, ZeEvent> = unsafe { params.view() };
            if let Some(&event) = *call.created {
                tracer.events.add(ze, event, ze_event_pool_handle_t(first));
            }
        }
        Hook::CreateCounterBasedEvent => {
            // SAFETY: only `zeEventCounterBasedCreate` has this hook.
            let call: &CreateOnDeviceParams<CounterBasedDesc, ZeEvent> = unsafe { params.view() };
            if let Some(&event) = *call.created {
                tracer.events.add_counter_based(event, *call.desc);
            }
        }
        // SAFETY: only `zeDriverGetExtensionFunctionAddress` has this hook.
        Hook::GetExtension => on_extension(tracer, unsafe { params.view() }),
        // SAFETY: only `zeKernelCreate` has this hook.
        Hook::CreateKernel => add_kernel(tracer, unsafe { params.view() }),
        Hook::SetGroupSize => {
            // SAFETY: only `zeKernelSetGroupSize` has this hook.
            let call: &GroupSizeParams = unsafe { params.view() };
            tracer.kernels.set_group_size(ze, *call.kernel, call.size());
        }
        Hook::CreateImage => {
            // SAFETY: only `zeImageCreate` has this hook.
            let call: &CreateOnDeviceParams<ze_image_desc_t, ZeImage> = unsafe { params.view() };
            if let (Some(desc), Some(&image)) = (*call.desc, *call.created) {
                tracer.images.add(image, desc);
            }
        }
        _ => {}
    }
}

/// Closes the runs that a wait for a fence, a queue or an immediate list has shown to have ended.
fn close_waited_for(tracer: &mut Tracer, hook: Hook, handle: *mut c_void, accepted_before: u64) {
    match hook {
        Hook::WaitForFence => {
            let Some(&FencedSubmission { queue, number }) = tracer.fences.get(ze_fence_handle_t(handle))
            else {
                return;
            };
            // Another thread may have used the fence again since the wait began.
            if number <= accepted_before {
                tracer.ledger.close_ended(queue, number..=number);
            }
        }
        Hook::WaitForQueue => {
            let Some(queue) = tracer.queues.get(ze_command_queue_handle_t(handle)) else { return };
            tracer.ledger.close_ended(queue.id, 0..=accepted_before);
        }
        Hook::WaitForList => {
            let Some(list) = tracer.lists.get(ze_command_list_handle_t(handle)) else { return };
            let Some(queue) = list.properties.queue else { return };
            tracer.ledger.close_ended(queue.id, 0..=accepted_before);
        }
        _ => {}
    }
}

fn add_queue(tracer: &mut Tracer, call: &CreateOnDeviceParams<ze_command_queue_desc_t, ZeQueue>) {
    let (Some(desc), Some(&handle)) = (*call.desc, *call.created) else { return };
    let engine = DeviceEngine { ordinal: desc.ordinal, index: desc.index };
    let queue = tracer.queue_numbers.assign("queue", Some(engine), desc.mode == SYNCHRONOUS_MODE);
    tracer.queues.insert(handle, queue);
}

fn add_immediate_list(tracer: &mut Tracer, call: &CreateOnDeviceParams<ze_command_queue_desc_t, ZeList>) {
    let (Some(desc), Some(&handle)) = (*call.desc, *call.created) else { return };
    let engine = DeviceEngine { ordinal: desc.ordinal, index: desc.index };
    let queue = tracer.queue_numbers.assign("immediate list", Some(engine), desc.mode == SYNCHRONOUS_MODE);
    let properties = ListProperties {
        context: *call.context,
        device: *call.device,
        ordinal: desc.ordinal,
        is_in_order: desc.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0,
        can_be_timed: true,
        queue: Some(queue),
    };
    tracer.add_list(handle, properties, Vec::new());
}

fn add_regular_list(tracer: &mut Tracer, call: &CreateOnDeviceParams<ze_command_list_desc_t, ZeList>) {
    let (Some(desc), Some(&handle)) = (*call.desc, *call.created) else { return };
    // SAFETY: the driver has just walked the same chain.
    let is_mutable =
        unsafe { params::chain_has(desc.pNext, ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC) };
    let can_be_timed = !is_mutable && desc.flags & ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE == 0;
    if !can_be_timed {
        warn(format_args!(
            "work on mutable or cloneable Level Zero lists is not timed, and is counted as lost"
        ));
    }
    let properties = ListProperties {
        context: *call.context,
        device: *call.device,
        ordinal: desc.commandQueueGroupOrdinal,
        is_in_order: desc.flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0,
        can_be_timed,
        queue: None,
    };
    tracer.add_list(handle, properties, Vec::new());
}

fn add_kernel(tracer: &mut Tracer, call: &CreateInParams<ze_kernel_desc_t, ZeKernel>) {
    let (Some(desc), Some(&kernel)) = (*call.desc, *call.created) else { return };
    if !desc.pKernelName.is_null() {
        // SAFETY: the driver has just found a kernel by this C string.
        let name = unsafe { CStr::from_ptr(desc.pKernelName) };
        tracer.kernels.add(kernel, name.to_bytes());
    }
}

fn on_extension(tracer: &mut Tracer, call: &GetExtensionParams) {
    if call.name.is_null() {
        return;
    }
    // SAFETY: the driver has just found a function by this C string.
    let name = unsafe { CStr::from_ptr(*call.name) };
    // SAFETY: it is null, or where the driver has just written the function's address.
    let Some(function) = (unsafe { call.function.as_mut() }) else { return };
    // SAFETY: that address is the driver's answer for this name.
    unsafe { extensions::on_lookup(tracer, name.to_bytes(), function) };
}
