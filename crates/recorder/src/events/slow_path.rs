//! Making room for a record, whatever it takes, and setting the limits within which the fast path may go on alone.
//!
//! In order, this writes the names that the record uses, starts a new block if the record does not fit, reads the
//! clock, and adds an anchor and the thread's running totals if they are due. All that can take long comes before the
//! time of a begin is read, so it is not counted in the range. A record that cannot be written is counted as lost here.
#![allow(unsafe_code)]

use rangemark_format::block::{self, TaskName};
use rangemark_format::limits::DEPTH;
use rangemark_format::record::{self, END_SIZE, InlineName, TIME_SIZE};
use rangemark_format::{Count, Encoder, header};

use super::args::RecordArgs;
use super::{overdue, usage};
use crate::attach::AttachedThread;
use crate::clock::TickSource;
use crate::config::is_enabled;
use crate::file::{BufferCursor, ThreadBuffer};
use crate::name_table::Name;
use crate::names::EventName;
use crate::process::ProcessState;
use crate::sys::KeepErrno;
use crate::thread::{OpenRangeEntry, StackName, ThreadState};

/// A counter that steps back by more than this has been reset; less is a difference between cores.
const MAX_JITTER: u64 = 1 << 20;
/// No record is shorter than an end.
const MIN_RECORD_SIZE: u32 = END_SIZE as u32;

/// What a record does, which decides what may stop it.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// It begins something, and is left out while recording is paused.
    Start,
    /// It adds arguments to something, even while paused.
    Annotate,
    /// It ends something, even while paused, and may use the part of the buffer that is kept for that.
    Finish,
}

/// What must be in the file before a record can be understood.
#[derive(Clone, Copy)]
pub(super) struct RecordName<'a> {
    /// Its name, or the scope of its inline name.
    entry: Option<&'a Name>,
    inline: Option<InlineName<'a>>,
}

impl<'a> RecordName<'a> {
    pub const NONE: Self = Self { entry: None, inline: None };

    pub fn of(name: EventName<'a>) -> Self {
        match name {
            EventName::Interned(name) => Self { entry: Some(name), inline: None },
            EventName::Inline(scope, text) => {
                Self { entry: Some(scope), inline: Some(InlineName { scope: scope.number(), text }) }
            }
        }
    }

    /// A task's inline name once more. Its scope is in the file already.
    pub fn repeating(name: &'a TaskName) -> Self {
        Self { entry: None, inline: Some(InlineName { scope: name.scope(), text: name.text() }) }
    }
}

/// The record that room is wanted for.
pub(super) struct RecordRequest<'a> {
    pub purpose: Purpose,
    /// The most that the record itself takes.
    pub size: usize,
    /// Whether it needs an entry on the stack of open ranges.
    pub opens_range: bool,
    pub name: RecordName<'a>,
    pub args: RecordArgs<'a>,
}

/// Room for a record, with all that goes before it written but not committed.
pub(super) struct ReservedSpace {
    pub cursor: BufferCursor,
    /// The time of the record.
    pub now: u64,
    /// How long that is after the last.
    pub ticks: u32,
    /// The id of its name, if it has one.
    pub name_id: u32,
    /// The same, for after the record has been written.
    pub name: StackName,
}

/// The calling thread, for a new event with this name. `None` if the event is not to be recorded, or is lost.
pub(super) fn attach_for(name: EventName<'_>) -> Option<AttachedThread> {
    if name.is_wanted() && is_enabled() { AttachedThread::attach_or_count_loss() } else { None }
}

/// `None` if the record is left out: paused, or counted as lost.
#[inline(never)]
pub(super) fn reserve(attached: &AttachedThread, request: &RecordRequest<'_>) -> Option<ReservedSpace> {
    let thread: &ThreadState = &attached.thread;
    let process = attached.process;
    if matches!(request.purpose, Purpose::Start) && process.file.control.is_paused() {
        process.file.set_state(header::STATE_PAUSED);
        return None;
    }
    let _errno = KeepErrno::new();
    let defined = match request.name.entry {
        Some(entry) => process.define(entry),
        None => Ok(()),
    };
    let args_size = request.args.prepare(process);
    let mut size = TIME_SIZE + usage::MAX_SIZE + args_size + request.size;
    if let Some(inline) = request.name.inline {
        size += inline.size();
    }
    let block = match defined {
        Ok(()) => block_with_room(thread, process, request, size),
        Err(counter) => Err(counter),
    };
    let buffer = match block {
        Ok(buffer) => buffer,
        Err(counter) => {
            process.file.count(match request.purpose {
                Purpose::Start => counter,
                Purpose::Annotate => Count::CutText,
                Purpose::Finish => Count::LostEnd,
            });
            return None;
        }
    };

    let mut now = read_clock(thread, process);
    let is_anchor_due = process.is_anchor_due(now);
    let anchor_deadline = process.next_deadline(now);
    let cpu_ns = usage::read_cpu_if_due(thread, process, now);
    let deadline = anchor_deadline.min(thread.next_cpu_tick.get());
    // Either takes a while. An end has its time from before that, and anything else from after.
    if (is_anchor_due || cpu_ns.is_some()) && !matches!(request.purpose, Purpose::Finish) {
        now = read_clock(thread, process);
    }

    // The length is read from the file, so it is bounded once more.
    let length = buffer.length().min(thread.capacity.get() - size as u32);
    // SAFETY: the buffer is this thread's, and `size` bytes, which cover all that is written, are free after `length`.
    let mut cursor = unsafe { buffer.cursor(length) };
    let mut ticks = now - thread.last_tick.get();
    if ticks >= record::MAX_DELTA {
        record::write_time(&mut cursor, thread.tick_in_file(now));
        ticks = 0;
    }
    usage::write(thread, process, cpu_ns, &mut cursor);
    let name = write_name(thread, &request.name, &mut cursor);
    request.args.write_within(&mut cursor, args_size);
    enable_fast_path(thread, process, length, now, deadline);
    Some(ReservedSpace { cursor, now, ticks: ticks as u32, name_id: name.id(), name })
}

/// The thread's block if it has `size` bytes free, and otherwise a new one that has.
fn block_with_room(
    thread: &ThreadState,
    process: &ProcessState,
    request: &RecordRequest<'_>,
    size: usize,
) -> Result<ThreadBuffer, Count> {
    let depth = if request.opens_range { thread.ranges.len() + 1 } else { 0 };
    if depth > DEPTH || (request.opens_range && thread.excess_pushes.get() > 0) {
        return Err(Count::LostTooDeep);
    }
    if let Some(buffer) = current_block_if_it_fits(thread, request.purpose, size, depth) {
        return Ok(buffer);
    }
    thread.next_block(process, size, depth)?;
    current_block_if_it_fits(thread, request.purpose, size, depth).ok_or(Count::LostTooDeep)
}

fn current_block_if_it_fits(
    thread: &ThreadState,
    purpose: Purpose,
    size: usize,
    depth: usize,
) -> Option<ThreadBuffer> {
    let buffer = thread.current_block()?;
    let capacity = match purpose {
        Purpose::Finish => thread.capacity.get(),
        Purpose::Start | Purpose::Annotate => thread.begin_capacity(),
    };
    let fits = buffer.length() as usize + size <= capacity as usize && depth <= thread.depth_limit();
    if fits && !thread.is_block_closed.get() { Some(buffer) } else { None }
}

/// The time, never before the thread's last record.
fn read_clock(thread: &ThreadState, process: &ProcessState) -> u64 {
    let now = process.clock.now();
    let backwards = thread.last_tick.get().saturating_sub(now);
    if backwards > MAX_JITTER {
        // The thread goes on in the counter's new terms, and the skew keeps the ticks in the file where they were.
        process.file.count(Count::ClockWentBack);
        thread.skew.set(thread.skew.get().wrapping_add(backwards));
        thread.last_tick.set(now);
        thread.next_cpu_tick.set(0);
        for entry in thread.ranges.as_slice() {
            let range = entry.get();
            entry.set(OpenRangeEntry { start_tick: range.start_tick.wrapping_sub(backwards), ..range });
        }
    }
    now.max(thread.last_tick.get())
}

/// Writes the name if it is inline, and gives what the thread knows it by.
fn write_name(thread: &ThreadState, name: &RecordName<'_>, cursor: &mut BufferCursor) -> StackName {
    match (name.inline, name.entry) {
        (Some(inline), _) => {
            let offset = cursor.offset() as u32;
            inline.write(cursor);
            thread.add_block_flags(block::FLAG_NAMES);
            StackName::inline_at(offset)
        }
        (None, Some(entry)) => StackName::with_id(entry.id().unwrap_or(0)),
        (None, None) => StackName::with_id(0),
    }
}

/// Sets the limits that the fast path checks, for a block that holds `length` bytes.
fn enable_fast_path(thread: &ThreadState, process: &ProcessState, length: u32, now: u64, mut deadline: u64) {
    if thread.excess_pushes.get() == 0 {
        // Each begin takes some bytes, so a limit on the length also bounds the depth.
        let spare_depth = thread.depth_limit().saturating_sub(thread.ranges.len()) as u32;
        thread.begin_limit.set(thread.begin_capacity().min(length + MIN_RECORD_SIZE * spare_depth) as usize);
        thread.end_limit.set(thread.capacity.get() as usize);
    } else {
        thread.begin_limit.set(0);
        thread.end_limit.set(0);
    }
    if let Some(least_ns) = process.triggers.least_ns() {
        deadline = deadline.min(overdue::watch(thread, process, least_ns, now));
    }
    // The fast path reads the counter, and knows no other clock.
    thread.set_deadline(if matches!(process.clock, TickSource::Counter) { deadline } else { 0 });
}
