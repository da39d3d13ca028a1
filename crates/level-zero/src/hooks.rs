//! What the tracer does around the calls that matter to device times.

use std::ffi::CStr;

use level_zero_sys::*;

use crate::append::{self, Appending};
use crate::output::{self, Label};
use crate::params::{Params, chain_has};
use crate::tracer::{self, List, Staged, Step};
use crate::work::Form;
use crate::{events, ledger};

/// After a wait, each queue is read until this many of its commands have turned out not to have ended.
const PATIENCE: usize = 8;
const SYNCHRONOUS_MODE: u32 = 1;

/// Numbers are positions of arguments.
#[derive(Clone, Copy)]
pub(crate) enum Hook {
    Append { form: Form, signal: usize },
    AppendUntimed { signal: usize },
    AppendReset,
    Execute,
    ExecuteOnList,
    WaitedForEvent,
    WaitedForFence,
    WaitedForQueue,
    WaitedForList,
    WaitedForDevice,
    GetDevices,
    GetTiles,
    DestroyContext,
    CreateQueue,
    DestroyQueue,
    DestroyFence,
    CreateList,
    CreateImmediateList,
    CloneList,
    CloseList,
    ResetList,
    DestroyList,
    BeginCapture,
    CreatePool,
    GetPoolFlags,
    DestroyPool,
    CreateEvent,
    ResetEvent,
    DestroyEvent,
    CreateKernel,
    SetGroupSize,
    DestroyKernel,
    CreateImage,
    DestroyImage,
}

/// What a prologue leaves for its epilogue.
pub(crate) enum Carried {
    Append(Appending),
    Execution(Staged),
    /// The program's descriptor, and the boxed one that the driver got.
    Pool(*const ze_event_pool_desc_t, *mut ze_event_pool_desc_t),
}

impl Hook {
    pub fn of(call: &str) -> Option<Self> {
        if let Some(command) = call.strip_prefix("zeCommandListAppend") {
            return Self::of_append(command);
        }
        Some(match call {
            "zeCommandQueueExecuteCommandLists" => Self::Execute,
            "zeCommandListImmediateAppendCommandListsExp" => Self::ExecuteOnList,
            "zeCommandListImmediateAppendCommandListsWithParameters" => Self::ExecuteOnList,
            "zeEventHostSynchronize" | "zeEventQueryStatus" | "zeEventQueryKernelTimestamp" => {
                Self::WaitedForEvent
            }
            "zeFenceHostSynchronize" | "zeFenceQueryStatus" => Self::WaitedForFence,
            "zeCommandQueueSynchronize" => Self::WaitedForQueue,
            "zeCommandListHostSynchronize" => Self::WaitedForList,
            "zeDeviceSynchronize" => Self::WaitedForDevice,
            "zeDeviceGet" => Self::GetDevices,
            "zeDeviceGetSubDevices" => Self::GetTiles,
            "zeContextDestroy" => Self::DestroyContext,
            "zeCommandQueueCreate" => Self::CreateQueue,
            "zeCommandQueueDestroy" => Self::DestroyQueue,
            "zeFenceDestroy" => Self::DestroyFence,
            "zeCommandListCreate" => Self::CreateList,
            "zeCommandListCreateImmediate" => Self::CreateImmediateList,
            "zeCommandListCreateCloneExp" => Self::CloneList,
            "zeCommandListClose" => Self::CloseList,
            "zeCommandListReset" => Self::ResetList,
            "zeCommandListDestroy" => Self::DestroyList,
            "zeCommandListBeginGraphCaptureExt" | "zeCommandListBeginCaptureIntoGraphExt" => {
                Self::BeginCapture
            }
            "zeEventPoolCreate" => Self::CreatePool,
            "zeEventPoolGetFlags" => Self::GetPoolFlags,
            "zeEventPoolDestroy" => Self::DestroyPool,
            "zeEventCreate" => Self::CreateEvent,
            "zeEventHostReset" => Self::ResetEvent,
            "zeEventDestroy" | "zeEventCounterBasedCloseIpcHandle" => Self::DestroyEvent,
            "zeKernelCreate" => Self::CreateKernel,
            "zeKernelSetGroupSize" => Self::SetGroupSize,
            "zeKernelDestroy" => Self::DestroyKernel,
            "zeImageCreate" => Self::CreateImage,
            "zeImageDestroy" => Self::DestroyImage,
            _ => return None,
        })
    }

    fn of_append(command: &str) -> Option<Self> {
        let copy = Form::Copy { to: 1, from: 2, bytes: 3 };
        let image_to_memory = Form::Image { image: 2, region: Some(3), to: Some(1), from: None };
        let memory_to_image = Form::Image { image: 1, region: Some(3), to: None, from: Some(2) };
        let (form, signal) = match command {
            "LaunchKernel" | "LaunchCooperativeKernel" => (Form::Launch, 3),
            "LaunchKernelWithParameters" => (Form::Launch, 4),
            "LaunchKernelWithArguments" => (Form::LaunchWithArguments, 6),
            "LaunchKernelIndirect" => (Form::LaunchIndirect, 3),
            "LaunchMultipleKernelsIndirect" => (Form::Other, 5),
            "GraphExt" => (Form::Other, 3),
            "Barrier" => (Form::Other, 1),
            "MemoryRangesBarrier" => (Form::Other, 4),
            "MemoryCopy" => (copy, 4),
            "MemoryCopyWithParameters" => (copy, 5),
            "MemoryCopyFromContext" => (Form::CopyFromContext, 5),
            "MemoryCopyRegion" => (Form::CopyRegion, 9),
            "MemoryFill" => (Form::Fill, 5),
            "MemoryFillWithParameters" => (Form::Fill, 6),
            "ImageCopy" => (Form::Image { image: 1, region: None, to: None, from: None }, 3),
            "ImageCopyRegion" => (Form::Image { image: 1, region: Some(3), to: None, from: None }, 5),
            "ImageCopyToMemory" => (image_to_memory, 4),
            "ImageCopyToMemoryExt" => (image_to_memory, 6),
            "ImageCopyFromMemory" => (memory_to_image, 4),
            "ImageCopyFromMemoryExt" => (memory_to_image, 6),
            "SignalEvent" => return Some(Self::AppendUntimed { signal: 1 }),
            "WriteGlobalTimestamp" => return Some(Self::AppendUntimed { signal: 2 }),
            "EventReset" => return Some(Self::AppendReset),
            _ => return None,
        };
        Some(Self::Append { form, signal })
    }

    /// Whether `before` has anything to do. Programs make some of these calls in tight loops.
    #[inline]
    pub fn acts_before(self) -> bool {
        use Hook::*;
        match self {
            WaitedForEvent | WaitedForFence | WaitedForQueue | WaitedForList | WaitedForDevice
            | SetGroupSize => false,
            ResetEvent => ledger::open_runs() != 0,
            _ => true,
        }
    }

    /// Whether `finish` or `after` may have anything to do.
    #[inline]
    pub fn acts_after(self, succeeded: bool) -> bool {
        use Hook::*;
        match self {
            WaitedForEvent | WaitedForFence | WaitedForQueue | WaitedForList | WaitedForDevice => {
                succeeded && ledger::open_runs() != 0
            }
            ResetEvent => false,
            _ => true,
        }
    }

    /// Runs before the driver sees the call.
    ///
    /// # Safety
    ///
    /// `params` must be those of a call for which `Hook::of` gave this hook.
    pub unsafe fn before(self, ze: &'static Loader, call: Label, params: Params) -> Option<Carried> {
        let lock = || tracer::lock(ze);
        // SAFETY: each arm reads the arguments of the calls that have its hook.
        unsafe {
            match self {
                Self::Append { form, signal } => {
                    return append::before(ze, call, form, signal, params).map(Carried::Append);
                }
                Self::AppendUntimed { signal } => {
                    append::before_overwrite(ze, params.get(0), params.get(signal), false)?
                }
                Self::AppendReset => append::before_overwrite(ze, params.get(0), params.get(1), true)?,
                Self::Execute | Self::ExecuteOnList => {
                    let mut tracer = lock()?;
                    let queue = match self {
                        Self::Execute => tracer.queue(params.get(0)),
                        _ => tracer.list(params.get(0))?.queue?,
                    };
                    tracer.ledger.poll(queue.id, 1, None);
                    let mut staged = tracer.stage(queue);
                    for &list in params.array(2, params.get(1)) {
                        tracer.submit(&mut staged, queue, list, None);
                    }
                    return Some(Carried::Execution(staged));
                }
                Self::CreatePool => return give_pool_timestamps(ze, params),
                Self::CloseList => while append::end_range(ze, params.get(0), None).is_some() {},
                Self::ResetList => lock()?.empty_list(params.get(0)),
                Self::DestroyList => lock()?.remove_list(params.get(0)),
                Self::DestroyContext if !params.get::<crate::Context>(0).0.is_null() => {
                    lock()?.remove_context(params.get(0))
                }
                Self::DestroyQueue => {
                    let mut tracer = lock()?;
                    let queue = tracer.queues.remove(&params.get(0))?;
                    tracer.remove_queue(queue);
                }
                Self::DestroyFence => _ = lock()?.fences.remove(&params.get(0)),
                Self::BeginCapture => lock()?.has_captured = true,
                Self::ResetEvent => lock()?.ledger.release(params.get(0)),
                Self::DestroyEvent => {
                    let mut tracer = lock()?;
                    tracer.ledger.forget(params.get(0));
                    tracer.events.remove(params.get(0));
                }
                Self::DestroyPool => {
                    let mut tracer = lock()?;
                    for event in tracer.events.remove_pool(params.get(0)) {
                        tracer.ledger.forget(event);
                    }
                }
                Self::DestroyKernel => lock()?.catalogue.remove_kernel(params.get(0)),
                Self::DestroyImage => lock()?.catalogue.remove_image(params.get(0)),
                _ => {}
            }
        }
        None
    }

    /// Runs after a call for which `before` returned something, whatever its result.
    ///
    /// # Safety
    ///
    /// As for `before`.
    pub unsafe fn finish(
        self,
        ze: &'static Loader,
        params: Params,
        carried: Carried,
        succeeded: bool,
    ) -> Option<()> {
        // SAFETY: each arm reads the arguments of the calls that carry its value.
        unsafe {
            match carried {
                Carried::Append(appending) => append::after(appending, params, succeeded)?,
                Carried::Execution(staged) => {
                    let fence = matches!(self, Self::Execute).then(|| params.get::<ze_fence_handle_t>(3));
                    tracer::lock(ze)?.commit(staged, succeeded, fence.filter(|fence| !fence.0.is_null()));
                }
                Carried::Pool(asked, given) => {
                    let given = Box::from_raw(given);
                    params.set(1, asked);
                    if succeeded {
                        tracer::lock(ze)?.events.add_pool(params.pointee(4)?, (*asked).flags, given.flags);
                    }
                }
            }
        }
        Some(())
    }

    /// Runs after any other call that succeeded. `accepted` is how many submissions came before the call.
    ///
    /// # Safety
    ///
    /// As for `before`.
    pub unsafe fn after(self, ze: &'static Loader, params: Params, accepted: u64) -> Option<()> {
        let tracer = &mut *tracer::lock(ze)?;
        // SAFETY: each arm reads the arguments of the calls that have its hook, and what the driver wrote.
        unsafe {
            match self {
                Self::WaitedForEvent
                | Self::WaitedForFence
                | Self::WaitedForQueue
                | Self::WaitedForList
                | Self::WaitedForDevice => {
                    let ended = match self {
                        Self::WaitedForFence => {
                            let submission =
                                tracer.fences.get(&params.get(0)).filter(|(_, number)| *number <= accepted);
                            submission.map(|&(queue, number)| (queue, number..=number))
                        }
                        Self::WaitedForQueue => {
                            tracer.queues.get(&params.get(0)).map(|queue| (queue.id, 0..=accepted))
                        }
                        Self::WaitedForList => {
                            let queue = tracer.lists.get(&params.get(0)).and_then(|list| list.queue);
                            queue.map(|queue| (queue.id, 0..=accepted))
                        }
                        _ => None,
                    };
                    if let Some((queue, submissions)) = ended {
                        tracer.ledger.poll(queue, 1, Some(submissions));
                    }
                    tracer.ledger.poll_all(PATIENCE);
                    if let Self::WaitedForEvent = self {
                        tracer.ledger.is_busy(params.get(0));
                    }
                }
                Self::GetDevices => params
                    .array(2, params.pointee(1)?)
                    .iter()
                    .for_each(|&device| _ = tracer.devices.number(device)),
                Self::GetTiles => {
                    tracer.devices.number_tiles(params.get(0), params.array(2, params.pointee(1)?))
                }
                Self::CreateQueue | Self::CreateImmediateList => {
                    let desc: ze_command_queue_desc_t = params.pointee(2)?;
                    let (engine, synchronous) =
                        (Some((desc.ordinal, desc.index)), desc.mode == SYNCHRONOUS_MODE);
                    if let Self::CreateQueue = self {
                        tracer.queues.insert(
                            params.pointee(3)?,
                            tracer.devices.add_queue("queue", engine, synchronous),
                        );
                    } else {
                        let queue = Some(tracer.devices.add_queue("immediate list", engine, synchronous));
                        let in_order = desc.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0;
                        tracer.add_list(
                            params.pointee(3)?,
                            List { queue, ..new_list(params, desc.ordinal, in_order) },
                        );
                    }
                }
                Self::CreateList => {
                    let desc: ze_command_list_desc_t = params.pointee(2)?;
                    let untouchable = desc.flags & ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE != 0
                        || chain_has(desc.pNext, ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC);
                    if untouchable {
                        output::warn(
                            "work on mutable or cloneable Level Zero lists is not timed, and is counted as lost",
                        );
                    }
                    let in_order = desc.flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0;
                    let list =
                        List { untouchable, ..new_list(params, desc.commandQueueGroupOrdinal, in_order) };
                    tracer.add_list(params.pointee(3)?, list);
                }
                Self::CloneList => {
                    let original = tracer.lists.get(&params.get(0))?;
                    let steps = original.steps.iter().map(|&step| Step { source: None, ..step }).collect();
                    let clone =
                        List { steps, untouchable: true, queue: None, open_ranges: Vec::new(), ..*original };
                    tracer.add_list(params.pointee(1)?, clone);
                }
                Self::GetPoolFlags => {
                    params.get::<*mut u32>(1).write(tracer.events.pools.get(&params.get(0))?.asked)
                }
                Self::CreateEvent => tracer.events.add(params.pointee(2)?, params.get(0)),
                Self::CreateKernel => {
                    let name = params.pointee::<ze_kernel_desc_t>(1)?.pKernelName.as_ref()?;
                    tracer.catalogue.add_kernel(params.pointee(2)?, CStr::from_ptr(name).to_bytes());
                }
                Self::SetGroupSize => {
                    tracer.catalogue.set_group_size(ze, params.get(0), [1, 2, 3].map(|i| params.get(i)))
                }
                Self::CreateImage => tracer.catalogue.add_image(params.pointee(3)?, &params.pointee(2)?),
                _ => {}
            }
        }
        Some(())
    }
}

/// `params` must start with a context and a device.
unsafe fn new_list(params: Params, ordinal: u32, in_order: bool) -> List {
    // SAFETY: passed on from the caller.
    let (context, device) = unsafe { (params.get(0), params.get(1)) };
    List { context, device, ordinal, in_order, ..List::default() }
}

/// Hands the driver a descriptor with timestamps, so that the program's own events time its commands.
/// `params` must be those of `zeEventPoolCreate`.
unsafe fn give_pool_timestamps(ze: &'static Loader, params: Params) -> Option<Carried> {
    // SAFETY: the context and the descriptor are the first two arguments. The copy lives until the epilogue.
    unsafe {
        let (context, asked) = (params.get::<crate::Context>(0), params.get(1));
        let mut given = params.pointee::<ze_event_pool_desc_t>(1)?;
        let counter_based = chain_has(given.pNext, ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC);
        if let Some(flags) =
            events::with_timestamps(given.flags, counter_based).filter(|_| !context.0.is_null())
        {
            // The program's call must not fail for the tracer's sake, so first see that such a pool can be made.
            let stocks = &mut tracer::lock(ze)?.ledger.stocks;
            if let Some(event) = stocks.event(context) {
                stocks.put_back(context, event, None);
                given.flags = flags;
            }
        }
        let given = Box::into_raw(Box::new(given));
        params.set(1, given);
        Some(Carried::Pool(asked, given))
    }
}
