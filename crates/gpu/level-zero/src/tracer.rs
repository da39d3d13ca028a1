//! The program's lists and queues, and how their commands become runs in the ledger.

use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use level_zero_sys::*;

use crate::devices::{Devices, Queue};
use crate::events::Events;
use crate::ledger::{Debt, Ledger, Source, Ticket};
use crate::map::Map;
use crate::output::{self, Key};
use crate::stock::Probe;
use crate::work::{Catalogue, Work};
use crate::{Context, ListHandle, memory};

/// One command of a list.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// `None` for a snapshot, which times earlier work.
    pub work: Option<Work>,
    /// `None` if it cannot be timed.
    pub source: Option<Source>,
}

pub(crate) struct OpenRange {
    pub id: u64,
    pub probe: Probe,
    /// Its run, on an immediate list.
    pub ticket: Option<Ticket>,
}

#[derive(Default)]
pub(crate) struct List {
    /// Null if the list is older than the tracer and the driver cannot describe it.
    pub context: Context,
    pub device: ze_device_handle_t,
    pub ordinal: u32,
    pub in_order: bool,
    /// `Some` if it is immediate.
    pub queue: Option<Queue>,
    /// Its commands can be cloned or changed behind the tracer's back, so they get none of the tracer's events.
    pub untouchable: bool,
    /// Changes whenever the list is emptied.
    pub filling: u64,
    pub steps: Vec<Step>,
    pub open_ranges: Vec<OpenRange>,
}

/// A submission between its call's prologue and epilogue.
pub(crate) struct Staged {
    pub ticket: Ticket,
    synchronous: bool,
    /// Work that is lost if the submission succeeds.
    untimed: Vec<Key>,
}

impl Staged {
    /// Leaves the runs to be accepted later.
    pub fn postpone(self) -> Ticket {
        self.untimed.into_iter().for_each(output::abandon);
        self.ticket
    }
}

pub(crate) struct Tracer {
    pub ze: &'static Loader,
    pub ledger: Ledger,
    pub devices: Devices,
    pub events: Events,
    pub catalogue: Catalogue,
    pub lists: Map<ListHandle, List>,
    pub queues: Map<ze_command_queue_handle_t, Queue>,
    /// For each fence, the queue and the number of its latest submission.
    pub fences: Map<ze_fence_handle_t, (u64, u64)>,
    /// The program has the means to capture a list into a graph.
    pub may_capture: bool,
    last_id: u64,
}

/// Null until first used, and again in a forked child. No tracer is ever freed.
static TRACER: AtomicPtr<Mutex<Tracer>> = AtomicPtr::new(std::ptr::null_mut());

/// The process is exiting, and calls may now escape the tracing layer: no handle can be trusted.
static CLOSED: AtomicBool = AtomicBool::new(false);

/// The process's tracer, unless it is closed, is out of memory or has panicked. Nothing that can wait is called
/// while it is held.
#[inline]
pub(crate) fn lock(ze: &'static Loader) -> Option<MutexGuard<'static, Tracer>> {
    lock_even_if_stopped(ze).filter(|_| !memory::is_exhausted())
}

/// For what a tracer that is out of memory still owes the program: to hide the flags that it gave to pools, and to
/// destroy its own events before their context.
pub(crate) fn lock_even_if_stopped(ze: &'static Loader) -> Option<MutexGuard<'static, Tracer>> {
    if CLOSED.load(Ordering::Relaxed) {
        return None;
    }
    // Acquire pairs with the exchange below.
    let mut tracer = TRACER.load(Ordering::Acquire);
    if tracer.is_null() {
        if memory::is_exhausted() {
            return None;
        }
        let new = Box::into_raw(Box::new(Mutex::new(Tracer::new(ze))));
        tracer =
            TRACER.compare_exchange(tracer, new, Ordering::AcqRel, Ordering::Acquire).err().unwrap_or(new);
    }
    // SAFETY: it came from a `Box` that is never freed.
    let mut tracer = unsafe { &*tracer }.lock().ok().filter(|_| !CLOSED.load(Ordering::Relaxed))?;
    if memory::is_exhausted() {
        tracer.stop();
    }
    Some(tracer)
}

/// Reads the times that are there, counts the rest as lost, and touches no handle ever again.
pub(crate) fn close() {
    CLOSED.store(true, Ordering::Relaxed);
    // SAFETY: null, or from a `Box` that is never freed.
    let Some(tracer) = (unsafe { TRACER.load(Ordering::Acquire).as_ref() }) else { return };
    // A signal handler may have called `exit` while this very thread held the lock.
    for _ in 0..200 {
        match tracer.try_lock() {
            Ok(mut tracer) if memory::is_exhausted() => return tracer.stop(),
            Ok(mut tracer) => return tracer.ledger.close_all(None),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            Err(TryLockError::Poisoned(_)) => return,
        }
    }
}

/// Leaves the parent's lock, handles and open runs to the parent.
pub(crate) extern "C" fn forget_in_child() {
    TRACER.store(std::ptr::null_mut(), Ordering::Relaxed);
}

impl Tracer {
    #[cold]
    fn new(ze: &'static Loader) -> Self {
        Self {
            ze,
            ledger: Ledger::new(ze),
            devices: Devices::default(),
            events: Events::default(),
            catalogue: Catalogue::default(),
            lists: Map::default(),
            queues: Map::default(),
            fences: Map::default(),
            may_capture: false,
            last_id: 0,
        }
    }

    /// Counts the open runs as lost, and frees what it no longer needs.
    #[cold]
    fn stop(&mut self) {
        self.ledger.abandon_all();
        self.events.forget_events();
        (self.catalogue, self.lists, self.queues, self.fences) = Default::default();
    }

    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn add_list(&mut self, handle: ListHandle, list: List) {
        let filling = self.new_id();
        self.lists.insert(handle, List { filling, ..list });
    }

    /// A list that the program is using. If its creation was not seen, the driver is asked about it.
    pub fn list(&mut self, handle: ListHandle) -> Option<&mut List> {
        if !self.lists.contains_key(&handle) && !handle.0.is_null() {
            let list = self.ask_about_list(handle).unwrap_or_else(|| {
                output::warn(
                    "a Level Zero list is older than the tracer, and this loader or driver cannot describe it: \
                     its work is counted as lost",
                );
                List { untouchable: true, ..List::default() }
            });
            self.add_list(handle, list);
        }
        self.lists.get_mut(&handle)
    }

    #[cold]
    fn ask_about_list(&mut self, handle: ListHandle) -> Option<List> {
        let (ze, mut list, mut immediate, mut index) = (self.ze, List::default(), 0, 0);
        // SAFETY: the program is using the list, and the pointers are to live values.
        let described = unsafe {
            ze.zeCommandListGetContextHandle(handle, &mut list.context) == ZE_RESULT_SUCCESS
                && ze.zeCommandListGetDeviceHandle(handle, &mut list.device) == ZE_RESULT_SUCCESS
                && ze.zeCommandListGetOrdinal(handle, &mut list.ordinal) == ZE_RESULT_SUCCESS
                && ze.zeCommandListIsImmediate(handle, &mut immediate) == ZE_RESULT_SUCCESS
                && (immediate == 0
                    || ze.zeCommandListImmediateGetIndex(handle, &mut index) == ZE_RESULT_SUCCESS)
        };
        if described && immediate != 0 {
            list.queue = Some(self.devices.add_queue("immediate list", Some((list.ordinal, index)), false));
        }
        described.then_some(list)
    }

    /// A queue that the program is using. If its creation was not seen, the driver is asked about it.
    pub fn queue(&mut self, handle: ze_command_queue_handle_t) -> Queue {
        *self.queues.entry(handle).or_insert_with(|| {
            let (mut ordinal, mut index) = (0, 0);
            // SAFETY: the program is using the queue, and the pointers are to live values.
            let described = !handle.0.is_null()
                && unsafe {
                    self.ze.zeCommandQueueGetOrdinal(handle, &mut ordinal) == ZE_RESULT_SUCCESS
                        && self.ze.zeCommandQueueGetIndex(handle, &mut index) == ZE_RESULT_SUCCESS
                };
            self.devices.add_queue("queue", described.then_some((ordinal, index)), false)
        })
    }

    /// The program is about to reset or destroy a list.
    pub fn empty_list(&mut self, handle: ListHandle) {
        let filling = self.new_id();
        let Some(list) = self.lists.get_mut(&handle) else { return };
        list.filling = filling;
        for source in list.steps.drain(..).filter_map(|step| step.source) {
            self.ledger.retire(list.context, source);
        }
        for ticket in list.open_ranges.drain(..).filter_map(|range| range.ticket) {
            self.ledger.retract(&ticket);
        }
    }

    pub fn remove_list(&mut self, handle: ListHandle) {
        self.empty_list(handle);
        if let Some(queue) = self.lists.remove(&handle).and_then(|list| list.queue) {
            self.remove_queue(queue);
        }
    }

    pub fn remove_queue(&mut self, queue: Queue) {
        self.ledger.poll(queue.id, usize::MAX, None);
        self.devices.remove_queue(queue);
    }

    /// The program is about to destroy a context.
    pub fn remove_context(&mut self, context: Context) {
        let mut inside = Vec::new();
        for (&handle, list) in self.lists.iter() {
            if list.context == context {
                memory::push(&mut inside, handle);
            }
        }
        for handle in inside {
            self.remove_list(handle);
        }
        self.ledger.close_all(Some(context));
    }

    pub fn stage(&self, queue: Queue) -> Staged {
        let serials = self.ledger.next_serial..self.ledger.next_serial;
        Staged {
            ticket: Ticket { queue: queue.id, serials },
            synchronous: queue.synchronous,
            untimed: Vec::new(),
        }
    }

    /// Records the submission of one step of an immediate list, or else of all the steps of a regular one.
    pub fn submit(&mut self, staged: &mut Staged, queue: Queue, handle: ListHandle, only: Option<&Step>) {
        let Some(list) = self.lists.get(&handle) else { return };
        let steps = only.map_or(&list.steps[..], std::slice::from_ref);
        let mut clock = None;
        if steps.iter().any(|step| step.source.is_some()) && output::is_recording() {
            let device = self.devices.get(self.ze, list.device);
            clock = device.now(self.ze, list.device).map(|now| (device.label, now));
        }
        for step in steps {
            // A list can be of any length, and each of its runs takes memory.
            if memory::is_exhausted() {
                break;
            }
            let debt = match (step.work.as_ref().and_then(output::submit), step.source.and(clock)) {
                (Some(key), Some((device, submitted))) => {
                    Some(Debt { key, device, queue: queue.label, submitted })
                }
                (Some(key), None) => {
                    memory::push(&mut staged.untimed, key);
                    None
                }
                (None, _) => None,
            };
            if let Some(source) = step.source {
                self.ledger.open(queue.id, list.context, source, only.is_some(), debt);
            }
        }
        staged.ticket.serials.end = self.ledger.next_serial;
    }

    /// The driver has answered a submission.
    pub fn commit(&mut self, staged: Staged, accepted: bool, fence: Option<ze_fence_handle_t>) {
        if !accepted {
            staged.untimed.into_iter().for_each(output::cancel);
            return self.ledger.retract(&staged.ticket);
        }
        staged.untimed.into_iter().for_each(output::abandon);
        let (queue, number) = (staged.ticket.queue, self.ledger.accept(&staged.ticket));
        if let Some(fence) = fence {
            self.fences.insert(fence, (queue, number));
        }
        if staged.synchronous {
            self.ledger.poll(queue, 1, Some(0..=number));
        }
    }
}
