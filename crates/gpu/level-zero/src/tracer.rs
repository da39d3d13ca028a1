//! The tracer's model of the program's lists and queues, and how their commands become runs in the ledger.
//!
//! A submission has two halves. Before the driver sees it, its work is written to the trace and its runs are opened, since
//! another thread may wait for that work before the call returns. Afterwards it is accepted or withdrawn.

use level_zero_sys::*;
use rangemark_recorder::{self as recorder, Key, device};

use crate::clock::SubmitTime;
use crate::devices::{DeviceEngine, Devices, QueueInfo, QueueNumbers};
use crate::driver::{ZeContext, ZeDevice, ZeFence, ZeList, ZeQueue};
use crate::event_cache::TimestampBuffer;
use crate::events::ProgramEvents;
use crate::handle_map::HandleMap;
use crate::images::Images;
use crate::kernels::Kernels;
use crate::ledger::{Ledger, NewRun, PendingRecord, SubmittedRuns};
use crate::memory;
use crate::time_source::TimeSource;
use crate::warning::warn;
use crate::work::NamedWork;

#[derive(Clone, Copy)]
pub(crate) struct ListCommand {
    /// `None` for a snapshot, which times earlier work.
    pub work: Option<NamedWork>,
    /// `None` if it cannot be timed.
    pub source: Option<TimeSource>,
}

impl ListCommand {
    /// Writes its submission. `None` if there is nothing to record.
    pub fn submit(&self) -> Option<Key> {
        self.work.as_ref()?.submit()
    }
}

/// A range that has begun on a list, and has not ended.
pub(crate) struct OpenListRange {
    pub id: u64,
    pub buffer: TimestampBuffer,
    /// Its run, on an immediate list.
    pub runs: Option<SubmittedRuns>,
}

/// What a list keeps for life.
#[derive(Clone, Copy, Default)]
pub(crate) struct ListProperties {
    /// Null if the list is older than the tracer and the driver cannot describe it.
    pub context: ZeContext,
    pub device: ZeDevice,
    /// Its group of engines.
    pub ordinal: u32,
    pub is_in_order: bool,
    /// False if it is undescribed, or its commands can be cloned or changed unseen: they get none of the tracer's events.
    pub can_be_timed: bool,
    /// `Some` if it is immediate.
    pub queue: Option<QueueInfo>,
}

pub(crate) struct ListInfo {
    pub properties: ListProperties,
    /// No other list has it, and it changes whenever the list is emptied.
    pub generation: u64,
    /// Always empty on an immediate list.
    pub commands: Vec<ListCommand>,
    pub open_ranges: Vec<OpenListRange>,
}

/// A submission between its call's prologue and epilogue.
pub(crate) struct PendingSubmission {
    runs: SubmittedRuns,
    is_synchronous: bool,
    /// Work that is lost if the submission succeeds.
    untimed: Vec<Key>,
}

impl PendingSubmission {
    /// Takes the submission for a success, and leaves its runs to be accepted.
    pub fn into_runs(self) -> SubmittedRuns {
        for &key in &self.untimed {
            device::lose(key);
        }
        self.runs
    }
}

/// The latest submission that signals a fence.
#[derive(Clone, Copy)]
pub(crate) struct FencedSubmission {
    pub queue: u64,
    pub number: u64,
}

pub(crate) struct Tracer {
    pub ze: &'static Loader,
    pub ledger: Ledger,
    pub devices: Devices,
    pub events: ProgramEvents,
    pub kernels: Kernels,
    pub images: Images,
    pub lists: HandleMap<ZeList, ListInfo>,
    pub queues: HandleMap<ZeQueue, QueueInfo>,
    pub fences: HandleMap<ZeFence, FencedSubmission>,
    pub queue_numbers: QueueNumbers,
    /// The program has the means to capture a list into a graph.
    pub may_capture: bool,
    last_id: u64,
}

impl Tracer {
    #[cold]
    pub fn new(ze: &'static Loader) -> Self {
        Self {
            ze,
            ledger: Ledger::new(ze),
            devices: Devices::default(),
            events: ProgramEvents::default(),
            kernels: Kernels::default(),
            images: Images::default(),
            lists: HandleMap::default(),
            queues: HandleMap::default(),
            fences: HandleMap::default(),
            queue_numbers: QueueNumbers::default(),
            may_capture: false,
            last_id: 0,
        }
    }

    /// Counts the open runs as lost, and frees what a tracer that times nothing does not need.
    #[cold]
    pub fn stop(&mut self) {
        self.ledger.abandon_all();
        self.events.forget_events();
        self.kernels = Kernels::default();
        self.images = Images::default();
        self.lists = HandleMap::default();
        self.queues = HandleMap::default();
        self.fences = HandleMap::default();
    }

    /// A number for a generation or a range. It is never 0.
    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn add_list(&mut self, handle: ZeList, properties: ListProperties, commands: Vec<ListCommand>) {
        let generation = self.new_id();
        self.lists.insert(handle, ListInfo { properties, generation, commands, open_ranges: Vec::new() });
    }

    /// A clone has the same commands, and none of them can be timed.
    pub fn add_clone(&mut self, original: ZeList, clone: ZeList) {
        let Some(original) = self.lists.get(original) else { return };
        let properties = ListProperties { can_be_timed: false, queue: None, ..original.properties };
        let mut commands = Vec::new();
        if memory::reserve(&mut commands, original.commands.len()).is_ok() {
            for command in &original.commands {
                commands.push(ListCommand { work: command.work, source: None });
            }
        }
        self.add_list(clone, properties, commands);
    }

    /// A list that the program is using. If its creation was not seen, the driver is asked about it.
    pub fn list(&mut self, handle: ZeList) -> Option<&ListInfo> {
        if !self.lists.contains(handle) && !handle.0.is_null() {
            let properties = self.query_list(handle).unwrap_or_else(|| {
                warn(format_args!(
                    "a Level Zero list is older than the tracer, and this loader or driver cannot describe it: \
                     its work is counted as lost"
                ));
                ListProperties::default()
            });
            self.add_list(handle, properties, Vec::new());
        }
        self.lists.get(handle)
    }

    #[cold]
    fn query_list(&mut self, handle: ZeList) -> Option<ListProperties> {
        let ze = self.ze;
        let mut list = ListProperties { can_be_timed: true, ..ListProperties::default() };
        // SAFETY: the program is using the list, and the answer is a context.
        if unsafe { ze.zeCommandListGetContextHandle(handle, &mut list.context) } != ZE_RESULT_SUCCESS {
            return None;
        }
        // SAFETY: the program is using the list, and the answer is a device.
        if unsafe { ze.zeCommandListGetDeviceHandle(handle, &mut list.device) } != ZE_RESULT_SUCCESS {
            return None;
        }
        // SAFETY: the program is using the list, and the answer is a `u32`.
        if unsafe { ze.zeCommandListGetOrdinal(handle, &mut list.ordinal) } != ZE_RESULT_SUCCESS {
            return None;
        }
        let mut is_immediate = 0;
        // SAFETY: the program is using the list, and the answer is a byte.
        if unsafe { ze.zeCommandListIsImmediate(handle, &mut is_immediate) } != ZE_RESULT_SUCCESS {
            return None;
        }
        if is_immediate != 0 {
            let mut engine = DeviceEngine { ordinal: list.ordinal, index: 0 };
            // SAFETY: the program is using the list, which is immediate and so has an index.
            if unsafe { ze.zeCommandListImmediateGetIndex(handle, &mut engine.index) } != ZE_RESULT_SUCCESS {
                return None;
            }
            list.queue = Some(self.queue_numbers.assign("immediate list", Some(engine), false));
        }
        Some(list)
    }

    /// A queue that the program is using. If its creation was not seen, the driver is asked about it.
    pub fn queue(&mut self, handle: ZeQueue) -> QueueInfo {
        *self.queues.get_or_insert_with(handle, || {
            self.queue_numbers.assign("queue", query_engine(self.ze, handle), false)
        })
    }

    /// The program is about to reset or destroy a list.
    pub fn empty_list(&mut self, handle: ZeList) {
        let generation = self.new_id();
        let Some(list) = self.lists.get_mut(handle) else { return };
        list.generation = generation;
        for command in &list.commands {
            if let Some(source) = command.source {
                self.ledger.retire(list.properties.context, source);
            }
        }
        list.commands.clear();
        for range in &list.open_ranges {
            if let Some(runs) = &range.runs {
                self.ledger.retract(runs);
            }
        }
        list.open_ranges.clear();
    }

    pub fn remove_list(&mut self, handle: ZeList) {
        self.empty_list(handle);
        let Some(list) = self.lists.remove(handle) else { return };
        if let Some(queue) = list.properties.queue {
            self.retire_queue(queue);
        }
    }

    pub fn remove_queue(&mut self, handle: ZeQueue) {
        if let Some(queue) = self.queues.remove(handle) {
            self.retire_queue(queue);
        }
    }

    fn retire_queue(&mut self, queue: QueueInfo) {
        self.ledger.poll(queue.id, usize::MAX);
        self.queue_numbers.release(queue);
    }

    /// The program is about to destroy a context.
    pub fn remove_context(&mut self, context: ZeContext) {
        for position in (0..self.lists.entries().len()).rev() {
            let (handle, ref list) = self.lists.entries()[position];
            if list.properties.context == context {
                self.remove_list(handle);
            }
        }
        self.ledger.close_all(Some(context));
        // None of these has a run any more, so the driver is not asked about them.
        for &event in &self.ledger.cache.destroy(self.ze, context) {
            self.ledger.forget(event);
        }
    }

    /// Begins the submission of regular lists to a queue.
    pub fn submit_lists(&mut self, queue: QueueInfo, lists: &[ZeList]) -> PendingSubmission {
        let mut submission = self.new_submission(queue);
        for &handle in lists {
            let Some(list) = self.lists.get(handle) else { continue };
            let batch =
                CommandBatch { list: &list.properties, commands: &list.commands, queue, is_immediate: false };
            batch.open(self.ze, &mut self.devices, &mut self.ledger, &mut submission);
        }
        submission
    }

    /// Begins the submission of one command on an immediate list.
    pub fn submit_command(
        &mut self,
        queue: QueueInfo,
        list: &ListProperties,
        command: &ListCommand,
    ) -> PendingSubmission {
        let mut submission = self.new_submission(queue);
        let batch = CommandBatch { list, commands: std::slice::from_ref(command), queue, is_immediate: true };
        batch.open(self.ze, &mut self.devices, &mut self.ledger, &mut submission);
        submission
    }

    fn new_submission(&self, queue: QueueInfo) -> PendingSubmission {
        let serial = self.ledger.next_serial();
        let runs = SubmittedRuns { queue: queue.id, serials: serial..serial };
        PendingSubmission { runs, is_synchronous: queue.is_synchronous, untimed: Vec::new() }
    }

    /// The driver has taken a submission, which signals `fence` when it has ended.
    pub fn accept(&mut self, submission: PendingSubmission, fence: Option<ZeFence>) {
        let is_synchronous = submission.is_synchronous;
        let runs = submission.into_runs();
        let number = self.ledger.accept(&runs);
        if let Some(fence) = fence {
            self.fences.insert(fence, FencedSubmission { queue: runs.queue, number });
        }
        if is_synchronous {
            self.ledger.close_ended(runs.queue, 0..=number);
        }
    }

    /// The driver has refused a submission.
    pub fn retract(&mut self, submission: PendingSubmission) {
        for &key in &submission.untimed {
            recorder::cancel(key);
        }
        self.ledger.retract(&submission.runs);
    }
}

#[cold]
fn query_engine(ze: &Loader, queue: ZeQueue) -> Option<DeviceEngine> {
    if queue.0.is_null() {
        return None;
    }
    let mut engine = DeviceEngine::default();
    // SAFETY: the program is using the queue, and its ordinal is a `u32`.
    if unsafe { ze.zeCommandQueueGetOrdinal(queue, &mut engine.ordinal) } != ZE_RESULT_SUCCESS {
        return None;
    }
    // SAFETY: the program is using the queue, and its index is a `u32`.
    if unsafe { ze.zeCommandQueueGetIndex(queue, &mut engine.index) } != ZE_RESULT_SUCCESS {
        return None;
    }
    Some(engine)
}

/// The commands of one list, on their way to a queue.
struct CommandBatch<'a> {
    list: &'a ListProperties,
    commands: &'a [ListCommand],
    queue: QueueInfo,
    is_immediate: bool,
}

impl CommandBatch<'_> {
    /// Writes each command's submission, and opens its run.
    fn open(
        &self,
        ze: &Loader,
        devices: &mut Devices,
        ledger: &mut Ledger,
        submission: &mut PendingSubmission,
    ) {
        let timing = self.read_clock(ze, devices);
        for command in self.commands {
            // A list can be of any length, and each of its runs takes memory.
            if memory::is_exhausted() {
                break;
            }
            let mut record = None;
            if let Some(key) = command.submit() {
                match timing {
                    Some((device, submitted)) if command.source.is_some() => {
                        record = Some(PendingRecord { key, device, queue: self.queue.in_trace, submitted });
                    }
                    _ => memory::push(&mut submission.untimed, key),
                }
            }
            if let Some(source) = command.source {
                let context = self.list.context;
                ledger.open(NewRun {
                    queue: self.queue.id,
                    context,
                    source,
                    is_immediate: self.is_immediate,
                    record,
                });
            }
        }
        submission.runs.serials.end = ledger.next_serial();
    }

    /// The list's device and the time on it. `None` if no command needs them, or they cannot be had.
    fn read_clock(&self, ze: &Loader, devices: &mut Devices) -> Option<(device::DeviceHandle, SubmitTime)> {
        if self.commands.iter().all(|command| command.source.is_none()) || recorder::is_paused() {
            return None;
        }
        let device = devices.get(ze, self.list.device);
        match device.clock.as_mut()?.now(ze, self.list.device) {
            Ok(now) => Some((device.in_trace, now)),
            Err(error) => {
                error.warn();
                None
            }
        }
    }
}
