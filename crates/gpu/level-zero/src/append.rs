//! Getting times for what the program appends to a list.
//!
//! A command signals at most one event, and only that event gets its times. So before the driver sees the append, the
//! tracer chooses one:
//!
//! | the program gives | the driver gets | and after the command |
//! | --- | --- | --- |
//! | no event | one of the tracer's | |
//! | an event with timestamps | the same, which the tracer reads too | |
//! | an event without | one of the tracer's | a signal of the program's event |
//!
//! On an in-order immediate list, timestamps that the tracer added to the pool count as none. The driver may make the
//! event counter-based there, and then the program's own polling of it would spin.
//!
//! An event of the program's loses its times when a later command resets or signals it, which may happen on the device
//! before the host can look. So ahead of such a command the tracer appends a *snapshot*, a copy of those times to a buffer.
//!
//! Three things are kept true. The program's event is signalled when its command has ended, as it would be untraced. The
//! tracer never appends a wait for an event, since the program might reset that event first. And if the driver refuses
//! the command, nothing of it stays in the trace or in the list.

use level_zero_sys::Loader;
use rangemark_recorder::{self as recorder, Name};

use crate::appender::Appender;
use crate::describe::AppendCall;
use crate::driver::{NO_EVENT, TimingError, ZeEvent, ZeList};
use crate::event_cache::TimestampBuffer;
use crate::events::TimestampsFor;
use crate::lock::{LockedTracer, lock};
use crate::params::Params;
use crate::time_source::TimeSource;
use crate::tracer::{ListCommand, PendingSubmission, Tracer};

/// What a command does to an event of the program's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Overwrite {
    Signal,
    Reset,
}

/// An append between its prologue and epilogue.
pub(crate) struct PendingAppend {
    appender: Appender,
    /// `None` on a regular list.
    submission: Option<PendingSubmission>,
    /// What the program gave, which may be null, if the tracer's event has taken its place.
    replaced_event: Option<ZeEvent>,
    signal_position: usize,
    /// The kernel that is being launched.
    pub kernel: Option<&'static Name>,
}

/// Before a command that is timed. `None` if the tracer leaves it alone.
///
/// # Safety
///
/// `call` must truly describe a call that this thread is about to make.
pub(crate) unsafe fn before_timed(ze: &'static Loader, call: &AppendCall) -> Option<PendingAppend> {
    // SAFETY: every append takes its list first.
    let handle = unsafe { call.params.get(0) };
    // SAFETY: the call says where its event is.
    let event = unsafe { call.params.get(call.signal_position) };
    let mut locked = lock(ze)?;
    // SAFETY: the program is appending to the list on this thread.
    let appender = unsafe { Appender::new(&mut locked, handle) }?;
    let mut locked = save_times(locked, &appender, event, Overwrite::Signal)?;
    let tracer = &mut *locked;
    if let Some(queue) = appender.list.queue {
        tracer.ledger.poll(queue.id, 1);
    }
    // SAFETY: the call's kind is that of its arguments.
    let work = unsafe { call.describe(ze, appender.list.context, &mut tracer.kernels, &tracer.images) };
    if appender.is_immediate() && (!work.name.is_wanted() || recorder::is_paused()) {
        tracer.ledger.release(event);
        return None;
    }

    let source = choose_source(tracer, &appender, event);
    let submission = appender.add(tracer, &ListCommand { work: Some(work), source });
    let mut replaced_event = None;
    if let Some(TimeSource::TracerEvent(own)) = source {
        // SAFETY: the call's event is at this position, and no view includes it.
        unsafe { call.params.set(call.signal_position, own) };
        replaced_event = Some(event);
    }
    let kernel = if call.kind.is_launch() { Some(work.name) } else { None };
    Some(PendingAppend {
        appender,
        submission,
        replaced_event,
        signal_position: call.signal_position,
        kernel,
    })
}

/// Chooses the event that times a command, to which the program has given `event`.
fn choose_source(tracer: &mut Tracer, appender: &Appender, event: ZeEvent) -> Option<TimeSource> {
    if !appender.can_time_another() {
        return None;
    }
    let list = &appender.list;
    if event != NO_EVENT {
        let may_become_counter_based = appender.is_immediate() && list.is_in_order;
        let info = tracer.events.get(appender.ze, event);
        match info.timestamps {
            TimestampsFor::Nobody => {}
            TimestampsFor::Tracer if may_become_counter_based => _ = tracer.ledger.release(event),
            TimestampsFor::Tracer | TimestampsFor::Program => {
                info.signalled_in = if appender.is_immediate() { None } else { Some(appender.generation) };
                let may_spin = info.is_counter_based || may_become_counter_based;
                return Some(TimeSource::ProgramEvent { event, may_spin });
            }
        }
    }
    let own = tracer.ledger.cache.take_event(appender.ze, list.context, list.device)?;
    Some(TimeSource::TracerEvent(own))
}

/// After a command that is timed.
///
/// # Safety
///
/// `params` must be those that `before_timed` was given.
pub(crate) unsafe fn after_timed(append: PendingAppend, params: Params, is_accepted: bool) {
    let appender = &append.appender;
    if let Some(event) = append.replaced_event {
        // Another tracer's epilogue should see what the program passed.
        // SAFETY: `before_timed` wrote an event at this position.
        unsafe { params.set(append.signal_position, event) };
        if is_accepted && event != NO_EVENT {
            if let Err(error) = appender.append_signal(event) {
                error.warn();
            }
        }
    }
    if is_accepted && append.submission.is_none() {
        return;
    }
    let Some(mut tracer) = lock(appender.ze) else { return };
    match append.submission {
        Some(submission) if is_accepted => tracer.accept(submission, None),
        Some(submission) => tracer.retract(submission),
        None => remove_last_command(&mut tracer, appender),
    }
}

/// The driver has refused a command on a regular list.
fn remove_last_command(tracer: &mut Tracer, appender: &Appender) {
    let Some(list) = tracer.lists.get_mut(appender.handle) else { return };
    let Some(ListCommand { source: Some(source), .. }) = list.commands.pop() else { return };
    match source {
        TimeSource::TracerEvent(event) => tracer.ledger.cache.return_event(appender.list.context, event),
        TimeSource::ProgramEvent { event, .. } => tracer.events.get(appender.ze, event).signalled_in = None,
        TimeSource::Snapshot { .. } | TimeSource::Range(_) => {}
    }
}

/// Before a command that is not timed, but signals or resets an event.
///
/// # Safety
///
/// This thread must be about to append that command to the list.
pub(crate) unsafe fn before_untimed(
    ze: &'static Loader,
    handle: ZeList,
    event: ZeEvent,
    overwrite: Overwrite,
) {
    let Some(mut tracer) = lock(ze) else { return };
    // SAFETY: the program is appending to the list on this thread.
    let Some(appender) = (unsafe { Appender::new(&mut tracer, handle) }) else { return };
    let Some(mut tracer) = save_times(tracer, &appender, event, overwrite) else { return };
    if appender.is_immediate() && overwrite == Overwrite::Signal {
        // What could not be saved must not be given the times of this command.
        tracer.ledger.release(event);
    }
}

/// Appends a snapshot of an event, if the next command would destroy times that are still to be read.
///
/// It gives up the lock while it appends, and returns it again unless the tracer has stopped meanwhile.
fn save_times(
    mut tracer: LockedTracer,
    appender: &Appender,
    event: ZeEvent,
    overwrite: Overwrite,
) -> Option<LockedTracer> {
    if !needs_snapshot(&mut tracer, appender, event, overwrite) {
        return Some(tracer);
    }
    let Some(buffer) = appender.take_buffer(&mut tracer) else { return Some(tracer) };
    drop(tracer);

    if let Err(error) = append_ordered_snapshot(appender, event, buffer, overwrite) {
        error.warn();
        let mut tracer = lock(appender.ze)?;
        tracer.ledger.cache.return_buffer(appender.list.context, buffer);
        return Some(tracer);
    }
    if let Err(error) = appender.append_signal(buffer.written) {
        // The device will write the buffer at some unknown time, so it cannot be reused.
        error.warn();
        return lock(appender.ze);
    }

    let mut tracer = lock(appender.ze)?;
    tracer.events.get(appender.ze, event).signalled_in = None;
    let snapshot = ListCommand { work: None, source: Some(TimeSource::Snapshot { of: event, buffer }) };
    if let Some(submission) = appender.add(&mut tracer, &snapshot) {
        tracer.accept(submission, None);
    }
    Some(tracer)
}

fn needs_snapshot(tracer: &mut Tracer, appender: &Appender, event: ZeEvent, overwrite: Overwrite) -> bool {
    let list = &appender.list;
    if event == NO_EVENT || !list.can_be_timed {
        return false;
    }
    let info = tracer.events.get(appender.ze, event);
    if info.timestamps == TimestampsFor::Nobody {
        return false;
    }
    let may_hold_times = match (overwrite, list.queue) {
        (Overwrite::Reset, _) => true,
        (Overwrite::Signal, Some(queue)) => tracer.ledger.may_signal(event, queue.id),
        (Overwrite::Signal, None) => info.signalled_in == Some(appender.generation),
    };
    // Drivers copy timestamps with a kernel, which a copy engine cannot run.
    may_hold_times && tracer.devices.get(appender.ze, list.device).runs_kernels(list.ordinal)
}

fn append_ordered_snapshot(
    appender: &Appender,
    event: ZeEvent,
    buffer: TimestampBuffer,
    overwrite: Overwrite,
) -> Result<(), TimingError> {
    // The program has itself put a reset after the work that signals the event.
    if overwrite == Overwrite::Signal {
        appender.append_ordering()?;
    }
    appender.append_snapshot(event, buffer)
}
