//! Getting times for what is appended to a list.
//!
//! A command is timed by the program's own event if that holds timestamps, and otherwise by one of the tracer's.
//! The tracer never appends a wait for an event, since the program might reset that event first. Appends can
//! block, so the tracer's own are made without its lock.

use std::ptr::{null, null_mut};
use std::sync::MutexGuard;

use level_zero_sys::*;

use crate::events::Timestamps;
use crate::ledger::{self, Source};
use crate::output::{self, Label};
use crate::params::Params;
use crate::stock::Probe;
use crate::tracer::{self, OpenRange, Staged, Step, Tracer};
use crate::work::{Form, Shape, Work};
use crate::{Context, Event, ListHandle, memory};

/// With this many commands unread, those of immediate lists get no event, so that memory stays bounded.
const MAX_OPEN_RUNS: usize = 1 << 16;

type Locked = MutexGuard<'static, Tracer>;

/// A list that the program, on this thread, is appending to.
#[derive(Clone, Copy)]
struct Target {
    ze: &'static Loader,
    handle: ListHandle,
    context: Context,
    device: ze_device_handle_t,
    in_order: bool,
    immediate: bool,
    untouchable: bool,
    filling: u64,
}

/// An append between its prologue and epilogue.
pub(crate) struct Appending {
    list: Target,
    /// `None` on a regular list.
    staged: Option<Staged>,
    /// The program's event and its position among the arguments, if the tracer's has taken its place.
    displaced: Option<(Event, usize)>,
    /// The kernel that is being launched.
    pub kernel: Option<Label>,
}

impl Target {
    /// `None` if what is appended goes into a graph, to be run who knows when.
    fn find(tracer: &mut Tracer, handle: ListHandle) -> Option<Self> {
        let (ze, may_capture) = (tracer.ze, tracer.may_capture);
        let list = tracer.list(handle)?;
        // SAFETY: the program is using the list.
        if may_capture && unsafe { ze.zeCommandListIsGraphCaptureEnabledExt(handle) } == ZE_RESULT_QUERY_TRUE
        {
            return None;
        }
        let &mut tracer::List { context, device, in_order, untouchable, filling, queue, .. } = list;
        Some(Self { ze, handle, context, device, in_order, untouchable, filling, immediate: queue.is_some() })
    }

    /// Adds a step to a regular list, or submits it on an immediate one.
    fn add(self, tracer: &mut Tracer, step: Step) -> Option<Staged> {
        let list = tracer.lists.get_mut(&self.handle)?;
        let Some(queue) = list.queue else {
            if self.context.0.is_null() {
                // Nobody knows if this list is immediate, so its executions cannot be waited for.
                step.work.as_ref().and_then(output::submit).into_iter().for_each(output::abandon);
            } else {
                memory::push(&mut list.steps, step);
            }
            return None;
        };
        let mut staged = tracer.stage(queue);
        tracer.submit(&mut staged, queue, self.handle, Some(&step));
        Some(staged)
    }

    /// Holds later commands back until earlier ones have ended.
    fn order(self) -> Option<()> {
        if self.in_order { Some(()) } else { self.barrier(Event::default()) }
    }

    /// As `order`, and signals an event at that point.
    fn signal(self, event: Event) -> Option<()> {
        let plainly = || {
            // SAFETY: the list is open, and the event is the tracer's own or was just given for this list.
            let result = unsafe { self.ze.zeCommandListAppendSignalEvent(self.handle, event) };
            output::check("zeCommandListAppendSignalEvent", result)
        };
        // If the first way fails try the other: the program may wait for this event.
        if self.in_order {
            plainly().or_else(|| self.barrier(event))
        } else {
            self.barrier(event).or_else(plainly)
        }
    }

    fn barrier(self, event: Event) -> Option<()> {
        // SAFETY: as in `signal`.
        let result = unsafe { self.ze.zeCommandListAppendBarrier(self.handle, event, 0, null_mut()) };
        output::check("zeCommandListAppendBarrier", result)
    }

    fn stamp(self, probe: Probe, word: usize, signal: Event) -> Option<()> {
        self.order()?;
        let to = probe.cell.0.cast::<u64>().wrapping_add(word);
        // SAFETY: the list is open, and the probe was made in its context.
        let result = unsafe {
            self.ze.zeCommandListAppendWriteGlobalTimestamp(self.handle, to, signal, 0, null_mut())
        };
        output::check("zeCommandListAppendWriteGlobalTimestamp", result)
    }

    /// Has the device copy an event's times aside, if the command about to be appended would destroy them.
    fn rescue(self, mut tracer: Locked, mut event: Event, resets: bool) -> Option<Locked> {
        if event.0.is_null() || self.untouchable {
            return Some(tracer);
        }
        let known = tracer.events.get(self.ze, event);
        let (timed, listed, queue) =
            (known.timestamps != Timestamps::Absent, known.listed_in == self.filling, self.queue(&tracer));
        if !timed || !(resets || listed || self.immediate && tracer.ledger.signals_on(event, queue)) {
            return Some(tracer);
        }
        let &tracer::List { device, ordinal, .. } = tracer.lists.get(&self.handle)?;
        // Drivers copy timestamps with a kernel, which a copy engine cannot run.
        let able = tracer.devices.get(self.ze, device).computes(ordinal);
        let Some(probe) = able.then(|| tracer.ledger.stocks.probe(self.context, device)).flatten() else {
            return Some(tracer);
        };
        drop(tracer);

        // The program has itself put a reset after the work that signals the event.
        let appended = if resets { Some(()) } else { self.order() }.and_then(|()| {
            let (to, none) = (probe.cell.0.cast(), Event::default());
            // SAFETY: the list is open, the event holds timestamps, and the probe was made in their context.
            let result = unsafe {
                self.ze.zeCommandListAppendQueryKernelTimestamps(
                    self.handle,
                    1,
                    &mut event,
                    to,
                    null(),
                    none,
                    0,
                    null_mut(),
                )
            };
            output::check("zeCommandListAppendQueryKernelTimestamps", result)
        });
        let signalled = appended.and_then(|()| self.signal(probe.filled));

        let mut tracer = tracer::lock(self.ze)?;
        if signalled.is_some() {
            tracer.events.get(self.ze, event).listed_in = 0;
            let step = Step { work: None, source: Some(Source::Snapshot { of: event, probe }) };
            if let Some(staged) = self.add(&mut tracer, step) {
                tracer.commit(staged, true, None);
            }
        } else if appended.is_none() {
            tracer.ledger.stocks.put_back(self.context, probe.filled, Some(probe.cell));
        }
        Some(tracer)
    }

    /// Chooses the event that times a command, to which the program has given `theirs`.
    fn choose_source(self, tracer: &mut Tracer, theirs: Event) -> Option<Source> {
        if !theirs.0.is_null() {
            // On such a list the driver may make an ordinary event counter-based.
            let may_convert = self.immediate && self.in_order;
            let known = tracer.events.get(self.ze, theirs);
            match known.timestamps {
                Timestamps::Absent => {}
                // With a kernel's timestamps to wait for, the program's own polling of it would then spin.
                Timestamps::Added if may_convert => tracer.ledger.release(theirs),
                Timestamps::Added | Timestamps::Requested => {
                    known.listed_in = if self.immediate { 0 } else { self.filling };
                    return Some(Source::Theirs {
                        event: theirs,
                        may_spin: known.counter_based || may_convert,
                    });
                }
            }
        }
        tracer.ledger.stocks.event(self.context, self.device).map(Source::Ours)
    }

    fn queue(self, tracer: &Tracer) -> u64 {
        tracer.lists.get(&self.handle).and_then(|list| list.queue).map_or(0, |queue| queue.id)
    }

    fn has_room(self) -> bool {
        let full = self.immediate && ledger::open_runs() >= MAX_OPEN_RUNS;
        if full {
            output::warn("65536 Level Zero commands are waiting for their times: more are counted as lost");
        }
        !full && !self.untouchable
    }
}

/// Before a command that is not timed, but signals or resets an event.
pub(crate) fn before_overwrite(
    ze: &'static Loader,
    handle: ListHandle,
    event: Event,
    resets: bool,
) -> Option<()> {
    let mut tracer = tracer::lock(ze)?;
    let list = Target::find(&mut tracer, handle)?;
    let mut tracer = list.rescue(tracer, event, resets)?;
    if list.immediate && !resets {
        // What could not be rescued must not be given the times of this command.
        tracer.ledger.release(event);
    }
    Some(())
}

/// Before a command that is timed.
///
/// # Safety
///
/// `params` must be those of a call that has this `form`, with its signal event at `signal`.
pub(crate) unsafe fn before(
    ze: &'static Loader,
    call: Label,
    form: Form,
    signal: usize,
    params: Params,
) -> Option<Appending> {
    // SAFETY: every append has its list first.
    let (handle, theirs) = unsafe { (params.get(0), params.get::<Event>(signal)) };
    let mut tracer = tracer::lock(ze)?;
    let list = Target::find(&mut tracer, handle)?;
    let mut tracer = list.rescue(tracer, theirs, false)?;
    if list.immediate {
        let queue = list.queue(&tracer);
        tracer.ledger.poll(queue, 1, None);
    }
    // SAFETY: passed on from the caller.
    let work = unsafe { tracer.catalogue.describe(ze, list.context, call, form, params) };
    if list.immediate && !(work.name.is_wanted() && output::is_recording()) {
        tracer.ledger.release(theirs);
        return None;
    }

    let mut displaced = None;
    let source = if list.has_room() { list.choose_source(&mut tracer, theirs) } else { None };
    let staged = list.add(&mut tracer, Step { work: Some(work), source });
    if let Some(Source::Ours(ours)) = source {
        // SAFETY: the caller says that the signal event is there.
        unsafe { params.set(signal, ours) };
        displaced = Some((theirs, signal));
    }
    let is_launch = matches!(form, Form::Launch | Form::LaunchWithArguments | Form::LaunchIndirect);
    Some(Appending { list, staged, displaced, kernel: is_launch.then_some(work.name) })
}

/// After a command that is timed.
///
/// # Safety
///
/// `params` must be those that `before` was given.
pub(crate) unsafe fn after(
    Appending { list, staged, displaced, .. }: Appending,
    params: Params,
    accepted: bool,
) -> Option<()> {
    if let Some((theirs, position)) = displaced {
        // SAFETY: `before` wrote there. Another tracer's epilogue should see what the program passed.
        unsafe { params.set(position, theirs) };
        if accepted && !theirs.0.is_null() {
            list.signal(theirs);
        }
    }
    if let Some(staged) = staged {
        tracer::lock(list.ze)?.commit(staged, accepted, None);
    } else if !accepted {
        let mut tracer = tracer::lock(list.ze)?;
        match tracer.lists.get_mut(&list.handle)?.steps.pop()?.source? {
            Source::Ours(event) => tracer.ledger.stocks.put_back(list.context, event, None),
            Source::Theirs { event, .. } => tracer.events.get(list.ze, event).listed_in = 0,
            Source::Snapshot { .. } | Source::Stamps(_) => {}
        }
    }
    Some(())
}

/// Starts a range on a list, which must be open and used by no other thread. Returns the range's id.
pub(crate) unsafe fn begin_range(ze: &'static Loader, handle: ListHandle, name: Label) -> Option<u64> {
    let mut tracer = tracer::lock(ze)?;
    let list = Target::find(&mut tracer, handle)?;
    let work = Some(Work { name, shape: Shape::Range });
    let probe = list.has_room().then(|| tracer.ledger.stocks.probe(list.context, list.device)).flatten();
    let staged = list.add(&mut tracer, Step { work, source: probe.map(Source::Stamps) });
    let Some(probe) = probe else {
        tracer.commit(staged?, true, None);
        return None;
    };
    // The run is accepted when the range ends: no wait before that says anything about it.
    let (id, ticket) = (tracer.new_id(), staged.map(Staged::postpone));
    drop(tracer);
    let began = list.stamp(probe, 0, Event::default());
    let mut tracer = tracer::lock(ze)?;
    if began.is_none() {
        // Nothing will signal the probe, so the range is counted as lost when its queue is next waited for.
        tracer.ledger.accept(&ticket?);
        return None;
    }
    memory::push(&mut tracer.lists.get_mut(&handle)?.open_ranges, OpenRange { id, probe, ticket });
    Some(id)
}

/// Ends a range, or with no `id` the innermost, unless the list has since been closed, emptied or destroyed.
/// No other thread may be using the list.
pub(crate) unsafe fn end_range(ze: &'static Loader, handle: ListHandle, id: Option<u64>) -> Option<()> {
    let mut tracer = tracer::lock(ze)?;
    let ranges = &mut tracer.lists.get_mut(&handle)?.open_ranges;
    let range = ranges.remove(ranges.iter().rposition(|range| id.is_none_or(|id| id == range.id))?);
    let list = Target::find(&mut tracer, handle);
    drop(tracer);
    list.and_then(|list| list.stamp(range.probe, 1, range.probe.filled));
    if let Some(ticket) = range.ticket {
        tracer::lock(ze)?.ledger.accept(&ticket);
    }
    Some(())
}
