//! What the tracer does around the calls that matter to device times.

use std::ffi::{CStr, c_char, c_void};

use level_zero_sys::*;

use crate::append::{self, Appending};
use crate::devices::Queue;
use crate::group_sizes::Slot;
use crate::hook_table::{Hook, Waited};
use crate::output::{self, Label};
use crate::params::{Params, chain_has};
use crate::tracer::{self, List, Staged, Step};
use crate::{events, extensions, ledger, memory};

/// After a wait, each queue is read until this many of its commands have turned out not to have ended.
const PATIENCE: usize = 8;
const SYNCHRONOUS_MODE: u32 = 1;

/// What a prologue leaves for its epilogue.
pub(crate) enum Carried {
    Append(Appending),
    Execution(Staged),
    /// The program's descriptor, and the boxed one that the driver got.
    Pool(*const ze_event_pool_desc_t, *mut ze_event_pool_desc_t),
}

impl Hook {
    /// Whether `before` has anything to do. Programs make some of these calls in tight loops.
    #[inline(always)]
    pub fn acts_before(&self) -> bool {
        match self {
            Self::WaitedForEvent | Self::SetGroupSize | Self::GetDevices | Self::GetTiles => false,
            Self::GetPoolFlags | Self::CreateEvent | Self::CreateKernel | Self::CreateImage => false,
            Self::CreateCounterBasedEvent => false,
            Self::Waited(_) | Self::ResetEvent => ledger::open_runs() != 0,
            _ => true,
        }
    }

    /// Whether `finish` or `after` has anything to do, beyond the little that is done here.
    ///
    /// # Safety
    ///
    /// As for `before`.
    #[inline(always)]
    pub unsafe fn acts_after(&self, params: Params, succeeded: bool) -> bool {
        match self {
            Self::WaitedForEvent | Self::Waited(_) => succeeded && ledger::open_runs() != 0,
            // SAFETY: these are the arguments of `zeKernelSetGroupSize`.
            Self::SetGroupSize => unsafe {
                succeeded && Slot::of(params.get(0)).map(|slot| slot.set(group_size(params))).is_none()
            },
            // SAFETY: both calls take the array third. Without it, they only count.
            Self::GetDevices | Self::GetTiles => unsafe { !params.get::<*const ()>(2).is_null() },
            Self::ResetEvent
            | Self::DestroyEvent
            | Self::DestroyKernel
            | Self::CloseList
            | Self::ResetList => false,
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
                Self::Execute | Self::ExecuteOnList { .. } => {
                    if let Self::ExecuteOnList { signal } = self {
                        append::before_overwrite(ze, params.get(0), params.get(signal), false);
                    }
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
                Self::CreatePool if !memory::is_exhausted() => return give_pool_timestamps(ze, params),
                Self::CloseList => while append::end_range(ze, params.get(0), None).is_some() {},
                Self::ResetList => lock()?.empty_list(params.get(0)),
                Self::DestroyList => lock()?.remove_list(params.get(0)),
                Self::DestroyContext if !params.get::<crate::Context>(0).0.is_null() => {
                    tracer::lock_even_if_stopped(ze)?.remove_context(params.get(0))
                }
                Self::DestroyQueue => {
                    let mut tracer = lock()?;
                    let queue = tracer.queues.remove(&params.get(0))?;
                    tracer.remove_queue(queue);
                }
                Self::DestroyFence => _ = lock()?.fences.remove(&params.get(0)),
                Self::BeginCapture => lock()?.may_capture = true,
                Self::ResetEvent => lock()?.ledger.release(params.get(0)),
                Self::DestroyEvent => {
                    let mut tracer = lock()?;
                    tracer.ledger.forget(params.get(0));
                    tracer.events.remove(params.get(0));
                }
                Self::DestroyPool => {
                    let tracer = &mut *tracer::lock_even_if_stopped(ze)?;
                    tracer.events.remove_pool(params.get(0), |event| tracer.ledger.forget(event));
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
                        let counter_based =
                            chain_has(given.pNext, ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC);
                        tracer::lock_even_if_stopped(ze)?.events.add_pool(
                            params.pointee(4)?,
                            (*asked).flags,
                            given.flags,
                            counter_based,
                        );
                    }
                }
            }
        }
        Some(())
    }

    /// Runs after any other call that succeeded. At least `accepted` submissions came before the call.
    ///
    /// # Safety
    ///
    /// As for `before`.
    pub unsafe fn after(self, ze: &'static Loader, params: Params, accepted: u64) -> Option<()> {
        let tracer = &mut *match self {
            Self::GetPoolFlags => tracer::lock_even_if_stopped(ze)?,
            _ => tracer::lock(ze)?,
        };
        // SAFETY: each arm reads the arguments of the calls that have its hook, and what the driver wrote.
        unsafe {
            match self {
                Self::WaitedForEvent => {
                    tracer.ledger.poll_all(PATIENCE);
                    tracer.ledger.is_busy(params.get(0));
                }
                Self::Waited(what) => {
                    let all_before = |queue: &Queue| (queue.id, 0..=accepted);
                    let ended = match what {
                        Waited::Fence => {
                            let submission =
                                tracer.fences.get(&params.get(0)).filter(|(_, number)| *number <= accepted);
                            submission.map(|&(queue, number)| (queue, number..=number))
                        }
                        Waited::Queue => tracer.queues.get(&params.get(0)).map(all_before),
                        Waited::List => tracer
                            .lists
                            .get(&params.get(0))
                            .and_then(|list| list.queue.as_ref())
                            .map(all_before),
                        Waited::Device => None,
                    };
                    if let Some((queue, submissions)) = ended {
                        tracer.ledger.poll(queue, 1, Some(submissions));
                    }
                    tracer.ledger.poll_all(PATIENCE);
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
                    let mut steps = Vec::new();
                    if memory::reserve(&mut steps, original.steps.len()) {
                        steps.extend(original.steps.iter().map(|&step| Step { source: None, ..step }));
                    }
                    let clone =
                        List { steps, untouchable: true, queue: None, open_ranges: Vec::new(), ..*original };
                    tracer.add_list(params.pointee(1)?, clone);
                }
                Self::GetPoolFlags => {
                    params.get::<*mut u32>(1).write(tracer.events.pools.get(&params.get(0))?.asked)
                }
                Self::CreateEvent => tracer.events.add(ze, params.pointee(2)?, params.get(0)),
                Self::CreateCounterBasedEvent => {
                    tracer.events.add_counter_based(params.pointee(3)?, params.pointee(2))
                }
                Self::GetExtension => {
                    let name = CStr::from_ptr(params.get::<*const c_char>(1).as_ref()?);
                    extensions::handed_out(tracer, name, params.get::<*mut *mut c_void>(2).as_mut()?);
                }
                Self::CreateKernel => {
                    let name = params.pointee::<ze_kernel_desc_t>(1)?.pKernelName.as_ref()?;
                    tracer.catalogue.add_kernel(params.pointee(2)?, CStr::from_ptr(name).to_bytes());
                }
                Self::SetGroupSize => tracer.catalogue.set_group_size(ze, params.get(0), group_size(params)),
                Self::CreateImage => tracer.catalogue.add_image(params.pointee(3)?, &params.pointee(2)?),
                _ => {}
            }
        }
        Some(())
    }
}

/// `params` must be those of `zeKernelSetGroupSize`.
#[inline(always)]
unsafe fn group_size(params: Params) -> [u32; 3] {
    // SAFETY: passed on from the caller.
    unsafe { [params.get(1), params.get(2), params.get(3)] }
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
            if tracer::lock(ze)?.ledger.stocks.can_time(context) {
                given.flags = flags;
            }
        }
        let given = Box::into_raw(Box::new(given));
        params.set(1, given);
        Some(Carried::Pool(asked, given))
    }
}
