//! Work that was submitted and whose times have not been read.
//!
//! Each run of a command is tied to one event, and an event to at most one run. The care below goes into never
//! giving a run the times of another that used the same event.
//!
//! Most runs are polled, at each launch and after each wait of the program's. But Intel's drivers spin for up to
//! 5 s when asked about a counter-based event whose timestamps are still to come: in `zeEventQueryKernelTimestamp`,
//! and after a kernel even in `zeEventQueryStatus` (25.27 and later, before Xe3P). So a run with such an event is
//! *deferred*. It is read when it is known to have ended: the program has waited for its event, queue or fence, or
//! a later run on its in-order list has ended. Failing that, it is read just before its times would be gone.

use std::collections::BTreeMap;
use std::ops::{Bound, Range, RangeInclusive};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use level_zero_sys::*;
use rangemark_recorder::device::{DeviceHandle, QueueHandle};
use rangemark_recorder::raw_ns;

use crate::clock::{Counter, Submitted};
use crate::map::Map;
use crate::output::{self, Key};
use crate::stock::{Cell, Probe, Stocks};
use crate::{Context, Event};

/// How many runs are open, for hooks to skip the lock when there is none. A program that waits for work has
/// synchronised with the thread that submitted it, and so with the store.
static OPEN: AtomicUsize = AtomicUsize::new(0);
/// Counts the submissions that the driver has accepted. A wait covers those counted before it began.
static ACCEPTED: AtomicU64 = AtomicU64::new(0);
const NOT_ACCEPTED: u64 = u64::MAX;

#[inline]
pub(crate) fn open_runs() -> usize {
    OPEN.load(Relaxed)
}

#[inline]
pub(crate) fn accepted_so_far() -> u64 {
    ACCEPTED.load(Relaxed)
}

/// Where a command's times will be.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// In the event that the program gave it. `may_spin` says that the event may be counter-based.
    Theirs { event: Event, may_spin: bool },
    /// In the event that the tracer gave it.
    Ours(Event),
    /// In a cell, to which the device copies an event of the program's before it overwrites that event.
    Snapshot { of: Event, probe: Probe },
    /// In a cell, to which the device writes its clock twice.
    Stamps(Probe),
}

impl Source {
    fn event(self) -> Event {
        match self {
            Self::Theirs { event, .. } | Self::Ours(event) => event,
            Self::Snapshot { probe, .. } | Self::Stamps(probe) => probe.filled,
        }
    }

    /// What was taken from the stock.
    pub fn borrowed(self) -> Option<(Event, Option<Cell>)> {
        match self {
            Self::Theirs { .. } => None,
            Self::Ours(event) => Some((event, None)),
            Self::Snapshot { probe, .. } | Self::Stamps(probe) => Some((probe.filled, Some(probe.cell))),
        }
    }
}

/// What the trace is owed for a run.
pub(crate) struct Debt {
    pub key: Key,
    pub device: DeviceHandle,
    pub queue: QueueHandle,
    pub submitted: Submitted,
}

/// In this order, so that polling a queue never has to step over its deferred runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RunId {
    queue: u64,
    deferred: bool,
    serial: u64,
}

const ALL_SERIALS: Range<u64> = 0..u64::MAX;

/// The ids of a queue's polled or deferred runs that have these serial numbers.
fn ids(queue: u64, deferred: bool, serials: Range<u64>) -> Range<RunId> {
    RunId { queue, deferred, serial: serials.start }..RunId { queue, deferred, serial: serials.end }
}

/// The runs of one submission.
#[derive(Clone)]
pub(crate) struct Ticket {
    pub queue: u64,
    pub serials: Range<u64>,
}

struct Run {
    /// `None` if it is not being recorded, but its event must still be followed.
    debt: Option<Debt>,
    source: Source,
    context: Context,
    /// Whether the source goes back to the stock afterwards, or stays with a regular list.
    once: bool,
    accepted: u64,
    /// Earlier work may still signal its event, so it is read only when it is known to have ended.
    doubtful: bool,
}

#[derive(Default)]
struct Watch {
    run: Option<RunId>,
    /// A snapshot of this event. Until it is taken, the event holds the times of earlier work.
    snapshot: Option<RunId>,
    /// The last end read from it. Seeing it again means that newer work has not yet ended.
    last_end: Option<u64>,
}

enum Reading {
    NotYet,
    Failed,
    Times(u64, u64),
}

/// What a query's result means, unless it is success.
fn unless_ready(call: &'static str, result: ze_result_t) -> Option<Reading> {
    if result == ZE_RESULT_NOT_READY {
        return Some(Reading::NotYet);
    }
    if output::check(call, result).is_none() { Some(Reading::Failed) } else { None }
}

pub(crate) struct Ledger {
    ze: &'static Loader,
    pub stocks: Stocks,
    runs: BTreeMap<RunId, Run>,
    watches: Map<Event, Watch>,
    pub next_serial: u64,
}

impl Ledger {
    pub fn new(ze: &'static Loader) -> Self {
        OPEN.store(0, Relaxed);
        Self { ze, stocks: Stocks::new(ze), runs: BTreeMap::new(), watches: Map::default(), next_serial: 0 }
    }

    /// Opens a run, before the driver is given the command.
    pub fn open(&mut self, queue: u64, context: Context, source: Source, once: bool, mut debt: Option<Debt>) {
        let deferred = matches!(source, Source::Theirs { may_spin: true, .. });
        let id = RunId { queue, deferred, serial: self.next_serial };
        self.next_serial += 1;
        let doubtful = self.is_busy(source.event());
        if doubtful {
            output::warn(
                "Level Zero work was submitted again, or its event reused, before it had ended: the earlier run \
                 is counted as lost",
            );
            self.abandon_run_of(source.event());
        }
        if let Source::Snapshot { of, .. } = source {
            let watch = self.watches.entry(of).or_default();
            watch.snapshot = Some(id);
            if let Some(earlier) = watch.run.take().and_then(|run| self.runs.remove(&run)) {
                debt = earlier.debt;
                if let Some(debt) = debt.take_if(|_| earlier.doubtful) {
                    output::abandon(debt.key);
                }
            }
        }
        self.watches.entry(source.event()).or_default().run = Some(id);
        self.runs.insert(id, Run { debt, source, context, once, accepted: NOT_ACCEPTED, doubtful });
        OPEN.store(self.runs.len(), Relaxed);
    }

    /// The driver has taken a submission. Returns its number among those accepted.
    pub fn accept(&mut self, ticket: &Ticket) -> u64 {
        // The tracer's lock orders the writers.
        let number = ACCEPTED.load(Relaxed) + 1;
        ACCEPTED.store(number, Relaxed);
        for deferred in [false, true] {
            let submitted = self.runs.range_mut(ids(ticket.queue, deferred, ticket.serials.clone()));
            submitted.for_each(|(_, run)| run.accepted = number);
        }
        number
    }

    /// The driver has refused a submission, so nothing of it is recorded.
    pub fn retract(&mut self, ticket: &Ticket) {
        let queue = ticket.queue;
        let both = |serial| [false, true].map(|deferred| RunId { queue, deferred, serial });
        for id in ticket.serials.clone().flat_map(both) {
            let Some(run) = self.runs.get_mut(&id) else { continue };
            if let Some(debt) = run.debt.take_if(|_| !matches!(run.source, Source::Snapshot { .. })) {
                output::cancel(debt.key);
            }
            let idle = !run.doubtful;
            self.close(id, None, idle);
        }
    }

    /// Reads the run that signals an event if it has ended, and tells whether it is still open.
    pub fn is_busy(&mut self, event: Event) -> bool {
        self.watches.get(&event).and_then(|watch| watch.run).is_some_and(|id| !self.settle(id, false))
    }

    /// Whether a run on this queue may still signal the event.
    pub fn signals_on(&mut self, event: Event, queue: u64) -> bool {
        let Some(id) = self.watches.get(&event).and_then(|watch| watch.run) else { return false };
        id.queue == queue && (id.deferred || !self.settle(id, false))
    }

    /// The program is about to reset an event, so this is the last chance to read it.
    pub fn release(&mut self, event: Event) {
        if self.is_busy(event) {
            self.abandon_run_of(event);
        }
    }

    /// The program is about to destroy an event.
    pub fn forget(&mut self, event: Event) {
        self.release(event);
        self.watches.remove(&event);
    }

    /// The program is about to empty a regular list, which it may do only when the list is not running.
    pub fn retire(&mut self, context: Context, source: Source) {
        let Some((event, cell)) = source.borrowed() else {
            // The program may have destroyed its event; then there is no run, and the driver is not asked.
            self.is_busy(source.event());
            return;
        };
        if let Some(id) = self.watches.get(&event).and_then(|watch| watch.run) {
            self.settle(id, true);
        }
        self.stocks.put_back(context, event, cell);
    }

    /// Reads a queue's runs, oldest first, until `patience` of them have turned out not to have ended.
    /// Those whose submission's number is in `ended` are known to have ended.
    pub fn poll(&mut self, queue: u64, mut patience: usize, ended: Option<RangeInclusive<u64>>) {
        if let Some(ended) = &ended {
            self.settle_deferred(queue, ALL_SERIALS, true, |run| ended.contains(&run.accepted));
        }
        let mut left = ids(queue, false, ALL_SERIALS);
        while let Some((&id, run)) = self.runs.range(left.clone()).next() {
            left.start.serial = id.serial + 1;
            let accepted = run.accepted;
            let known = ended.as_ref().is_some_and(|ended| ended.contains(&accepted));
            let more_are_known = ended.as_ref().is_some_and(|ended| accepted <= *ended.end());
            if accepted != NOT_ACCEPTED && !self.settle(id, known) && !more_are_known {
                patience -= 1;
                if patience == 0 {
                    return;
                }
            }
        }
    }

    pub fn poll_all(&mut self, patience: usize) {
        let mut from = 0;
        while let Some((&RunId { queue, .. }, _)) =
            self.runs.range(ids(from, false, ALL_SERIALS).start..).next()
        {
            self.poll(queue, patience, None);
            from = queue + 1;
        }
    }

    /// Reads what has ended in one context, or in all, and counts the rest as lost.
    pub fn close_all(&mut self, context: Option<Context>) {
        let inside = |run: &Run| context.is_none_or(|context| context == run.context);
        let mut left = (Bound::Unbounded, Bound::Unbounded);
        while let Some((&id, _)) = self.runs.range(left).find(|(_, run)| inside(run)) {
            left.0 = Bound::Excluded(id);
            if !self.settle(id, false) {
                self.close(id, None, false);
            }
        }
        for event in context.map(|context| self.stocks.destroy(context)).unwrap_or_default() {
            self.watches.remove(&event);
        }
    }

    /// Counts every run as lost. It asks nothing of the driver, which might spin.
    pub fn abandon_all(&mut self) {
        while let Some((&id, _)) = self.runs.first_key_value() {
            self.close(id, None, false);
        }
        self.watches = Map::default();
    }

    /// Settles those of a queue's deferred runs that `is_wanted` picks.
    fn settle_deferred(
        &mut self,
        queue: u64,
        serials: Range<u64>,
        ended: bool,
        is_wanted: impl Fn(&Run) -> bool,
    ) {
        let mut left = ids(queue, true, serials);
        while let Some((&id, _)) = self.runs.range(left.clone()).find(|(_, run)| is_wanted(run)) {
            left.start.serial = id.serial + 1;
            self.settle(id, ended);
        }
    }

    fn abandon_run_of(&mut self, event: Event) {
        if let Some(id) = self.watches.get(&event).and_then(|watch| watch.run) {
            self.close(id, None, false);
        }
    }

    /// Closes a run if its times are there, or if it has `ended` without any. Returns whether it is closed.
    fn settle(&mut self, id: RunId, ended: bool) -> bool {
        let Some(&Run { source, context, doubtful, .. }) = self.runs.get(&id) else { return true };
        match if doubtful && !ended { Reading::NotYet } else { self.read(source, id) } {
            Reading::Times(start, end) => {
                self.close(id, Some((start, end)), true);
                // An immediate list with counter-based events is in-order, so its earlier runs have ended too.
                self.settle_deferred(id.queue, 0..id.serial, false, |run| run.once);
            }
            Reading::NotYet if ended => {
                output::warn(
                    "the Level Zero driver gave no times for work that had ended, which is counted as lost",
                );
                self.close(id, None, true);
            }
            Reading::NotYet => return false,
            Reading::Failed => {
                self.stocks.give_up(context);
                self.close(id, None, false);
            }
        }
        true
    }

    fn read(&mut self, source: Source, id: RunId) -> Reading {
        let event = source.event();
        let mut last_end = None;
        if let Source::Theirs { .. } = source {
            if let Some(snapshot) = self.watches.get(&event).and_then(|watch| watch.snapshot) {
                if !self.settle(snapshot, false) || self.runs.get(&id).is_none_or(|run| run.doubtful) {
                    return Reading::NotYet;
                }
            }
            last_end = self.watches.get(&event).and_then(|watch| watch.last_end);
        }
        // The status comes first, since more drivers spin in the query of timestamps.
        // SAFETY: a run is closed before its event or its context is destroyed.
        let status = unsafe { self.ze.zeEventQueryStatus(event) };
        if let Some(reading) = unless_ready("zeEventQueryStatus", status) {
            return reading;
        }
        if let Source::Snapshot { probe, .. } | Source::Stamps(probe) = source {
            // SAFETY: the cell lives as long as the event, which says that the device has written it.
            let [start, end, ..] = unsafe { probe.cell.0.read_volatile() };
            return Reading::Times(start, end);
        }
        let mut times = ze_kernel_timestamp_result_t::default();
        // SAFETY: the event is alive, as for its status, and it holds timestamps.
        let result = unsafe { self.ze.zeEventQueryKernelTimestamp(event, &mut times) };
        unless_ready("zeEventQueryKernelTimestamp", result).unwrap_or(match times.global {
            times if last_end == Some(times.kernelEnd) => Reading::NotYet,
            times => Reading::Times(times.kernelStart, times.kernelEnd),
        })
    }

    /// Pays a run's debt. `idle` says that the device will not touch its source again.
    fn close(&mut self, id: RunId, times: Option<(u64, u64)>, idle: bool) {
        let Some(run) = self.runs.remove(&id) else { return };
        OPEN.store(self.runs.len(), Relaxed);
        let end = times.map(|(_, end)| end);
        if let Some(watch) = self.watches.get_mut(&run.source.event()) {
            watch.run = None;
            watch.last_end = end.or(watch.last_end);
        }
        if let Source::Snapshot { of, .. } = run.source {
            if let Some(watch) = self.watches.get_mut(&of).filter(|watch| watch.snapshot == Some(id)) {
                (watch.snapshot, watch.last_end) = (None, end);
                if let Some(next) = watch.run.and_then(|next| self.runs.get_mut(&next)) {
                    next.doubtful |= end.is_none();
                }
            }
        }
        if let Some(debt) = run.debt {
            let counter = if let Source::Stamps(_) = run.source { Counter::Global } else { Counter::Kernel };
            match times.and_then(|(start, end)| debt.submitted.place(counter, start, end, raw_ns())) {
                Some((start, end)) => output::complete(debt.key, debt.device, debt.queue, start, end),
                None => output::abandon(debt.key),
            }
        }
        if let Some((event, cell)) = run.source.borrowed().filter(|_| idle) {
            // SAFETY: the event is the tracer's own, and the device is done with it.
            if output::check("zeEventHostReset", unsafe { self.ze.zeEventHostReset(event) }).is_none() {
                self.stocks.give_up(run.context);
            } else if run.once {
                self.stocks.put_back(run.context, event, cell);
            }
        }
    }
}
