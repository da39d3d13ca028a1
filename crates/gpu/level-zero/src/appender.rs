//! A list that the program is appending to, and the commands that the tracer appends to it for itself.
//!
//! Level Zero lets only one thread at a time use a list, and that is this one, so the list stays open and unchanged for
//! as long as an [`Appender`] exists. An append can block, so the methods that make one are called without the lock.

use std::ptr::{null, null_mut};

use level_zero_sys::*;
use rangemark_recorder::device;

use crate::driver::{NO_EVENT, TimingError, ZeEvent, ZeList, check};
use crate::event_cache::TimestampBuffer;
use crate::tracer::{ListCommand, ListProperties, PendingSubmission, Tracer};
use crate::warning::warn;
use crate::{ledger, memory};

/// With this many commands unread, those of immediate lists get no event, so that memory stays bounded.
const MAX_OPEN_RUNS: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(crate) struct Appender {
    pub ze: &'static Loader,
    pub handle: ZeList,
    pub list: ListProperties,
    pub generation: u64,
}

impl Appender {
    /// `None` if what is appended goes into a graph, and so runs when the tracer cannot see it.
    ///
    /// # Safety
    ///
    /// The list must be null, or open and in use by no other thread for as long as the result is used.
    pub unsafe fn new(tracer: &mut Tracer, handle: ZeList) -> Option<Self> {
        let ze = tracer.ze;
        let may_capture = tracer.may_capture;
        let list = tracer.list(handle)?;
        // SAFETY: the tracer knows the list, so it is not null, and this thread is using it.
        if may_capture && unsafe { ze.zeCommandListIsGraphCaptureEnabledExt(handle) } == ZE_RESULT_QUERY_TRUE
        {
            return None;
        }
        Some(Self { ze, handle, list: list.properties, generation: list.generation })
    }

    pub fn is_immediate(&self) -> bool {
        self.list.queue.is_some()
    }

    /// Whether the next command may have an event or a buffer.
    pub fn can_time_another(&self) -> bool {
        if self.is_immediate() && ledger::open_runs() >= MAX_OPEN_RUNS {
            warn(format_args!(
                "{MAX_OPEN_RUNS} Level Zero commands are waiting for their times: more are counted as lost"
            ));
            return false;
        }
        self.list.can_be_timed
    }

    pub fn take_buffer(&self, tracer: &mut Tracer) -> Option<TimestampBuffer> {
        tracer.ledger.cache.take_buffer(self.ze, self.list.context, self.list.device)
    }

    /// Tells the tracer of a command. On an immediate list that begins its submission, which is returned.
    pub fn add(&self, tracer: &mut Tracer, command: &ListCommand) -> Option<PendingSubmission> {
        if let Some(queue) = self.list.queue {
            return Some(tracer.submit_command(queue, &self.list, command));
        }
        if self.list.context.0.is_null() {
            // Nobody knows if this list is immediate, so its executions cannot be waited for.
            device::lose(command.submit()?);
        } else {
            memory::push(&mut tracer.lists.get_mut(self.handle)?.commands, *command);
        }
        None
    }

    /// Holds later commands back until earlier ones have ended.
    pub fn append_ordering(&self) -> Result<(), TimingError> {
        if self.list.is_in_order { Ok(()) } else { self.append_barrier(NO_EVENT) }
    }

    /// Signals an event once all earlier commands have ended. The program may wait for it, so both ways are tried.
    pub fn append_signal(&self, event: ZeEvent) -> Result<(), TimingError> {
        let is_in_order = self.list.is_in_order;
        let first = if is_in_order { self.append_plain_signal(event) } else { self.append_barrier(event) };
        let Err(error) = first else { return Ok(()) };
        error.warn();
        if is_in_order { self.append_barrier(event) } else { self.append_plain_signal(event) }
    }

    fn append_plain_signal(&self, event: ZeEvent) -> Result<(), TimingError> {
        // SAFETY: the list is open, and the event is the tracer's own or was just given for this list.
        let result = unsafe { self.ze.zeCommandListAppendSignalEvent(self.handle, event) };
        check("zeCommandListAppendSignalEvent", result)
    }

    fn append_barrier(&self, signal: ZeEvent) -> Result<(), TimingError> {
        // SAFETY: the list is open, the event is null or valid in its context, and nothing is waited for.
        let result = unsafe { self.ze.zeCommandListAppendBarrier(self.handle, signal, 0, null_mut()) };
        check("zeCommandListAppendBarrier", result)
    }

    pub fn append_range_start(&self, buffer: TimestampBuffer) -> Result<(), TimingError> {
        self.append_clock_write(buffer.memory.cast(), NO_EVENT)
    }

    pub fn append_range_end(&self, buffer: TimestampBuffer) -> Result<(), TimingError> {
        self.append_clock_write(buffer.memory.cast::<u64>().wrapping_add(1), buffer.written)
    }

    fn append_clock_write(&self, to: *mut u64, signal: ZeEvent) -> Result<(), TimingError> {
        self.append_ordering()?;
        // SAFETY: the list is open, and the word and the event are those of a buffer from its context.
        let result = unsafe {
            self.ze.zeCommandListAppendWriteGlobalTimestamp(self.handle, to, signal, 0, null_mut())
        };
        check("zeCommandListAppendWriteGlobalTimestamp", result)
    }

    /// Copies an event's timestamps to a buffer. It does not signal the buffer's event.
    pub fn append_snapshot(&self, mut event: ZeEvent, buffer: TimestampBuffer) -> Result<(), TimingError> {
        let to = buffer.memory.cast();
        // SAFETY: the list is open, the event holds timestamps, and the buffer was made in their context.
        let result = unsafe {
            self.ze.zeCommandListAppendQueryKernelTimestamps(
                self.handle,
                1,
                &mut event,
                to,
                null(),
                NO_EVENT,
                0,
                null_mut(),
            )
        };
        check("zeCommandListAppendQueryKernelTimestamps", result)
    }
}
