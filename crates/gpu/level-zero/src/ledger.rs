//! Work that was submitted and whose times have not been read.
//!
//! A *run* is one execution of one command. A command on an immediate list has one run; on a regular list it has one each
//! time that the list is executed. Its [`TimeSource`] says which event is signalled when its times are there.
//!
//! ```text
//!   open ────► accept ────► try_close ────► times go to the trace, and the tracer's event is reset
//!     │    (the driver took it)  │
//!     └─► retract                └────────► lost: counted, with no times
//!     (the driver refused it)
//! ```
//!
//! The ledger never waits. It polls a queue's oldest run at each submission to that queue, and all queues after each wait
//! of the program's. A wait for a queue or fence also tells which runs are *known to have ended*: those whose submission
//! was accepted before the wait began. If such a run has no times, they will never come.
//!
//! # What it keeps true
//!
//! 1. Each run has one event, and each event at most one open run.
//! 2. A run never gets the times of another that used the same event. If in doubt, it is lost.
//! 3. A run is closed before its event or context is destroyed, so the driver is never asked about a dead handle.
//! 4. Each record ends once: completed, lost, or withdrawn with a refused submission.
//! 5. An event of the tracer's is reset and reused only when the device is done with it.
//!
//! # The cases
//!
//! | what happens to the event of an open run | what the ledger does |
//! | --- | --- |
//! | The host resets or destroys it. | It reads the run just before. If that has not ended, it is lost. |
//! | It is submitted again before the run has ended. | The earlier run is lost. The later is *ambiguous*, since a signal may be from either, and is read only when it is known to have ended. |
//! | A later command resets or signals it, and the tracer has put a *snapshot* before that command. | The snapshot takes over the run's record. The event's next run is read only after the snapshot, and is ambiguous if that is lost. |
//! | It is still signalled from an earlier run, as no reset has come between. | An end that equals the last one read means that the new run has not ended. |
//!
//! # Deferred runs
//!
//! Intel's drivers spin for up to 5 s when asked about a counter-based event whose timestamps are still to come: in
//! `zeEventQueryKernelTimestamp`, and after a kernel even in `zeEventQueryStatus` (25.27 and later, before Xe3P). So a run
//! with such an event is not polled but *deferred*. It is read when the program has waited for its event, queue or fence,
//! or when a later run on its in-order list has ended. Failing that, it is read just before its times would be gone.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use rangemark_recorder::device::{self, Placement};
use rangemark_recorder::{self as recorder, Key, Time, raw_ns};

use crate::clock::{SubmitTime, Timestamps};
use crate::driver::{TimingError, ZeContext, ZeEvent, check};
use crate::event_cache::EventCache;
use crate::handle_map::HandleMap;
use crate::run_map::{RunId, RunMap};
use crate::time_source::{EventCalls, TimeSource};
use crate::warning::warn;

#[cfg(test)]
mod tests;

/// How many runs are open, for hooks to skip the lock when there is none. A program that waits for work has
/// synchronised with the thread that submitted it, and so with the store.
static OPEN_RUNS: AtomicUsize = AtomicUsize::new(0);
/// Numbers the submissions that the driver has accepted. Only the holder of the tracer's lock writes it.
static LAST_ACCEPTED: AtomicU64 = AtomicU64::new(0);
/// Later than any submission, so no wait covers it.
const NOT_ACCEPTED: u64 = u64::MAX;

#[inline]
pub(crate) fn open_runs() -> usize {
    OPEN_RUNS.load(Relaxed)
}

/// The number of the latest submission that a wait which begins now will cover.
#[inline]
pub(crate) fn last_accepted() -> u64 {
    LAST_ACCEPTED.load(Relaxed)
}

/// A submission in the trace that awaits its times.
#[derive(Clone, Copy)]
pub(crate) struct PendingRecord {
    pub key: Key,
    pub device: device::DeviceHandle,
    pub queue: device::QueueHandle,
    pub submitted: SubmitTime,
}

impl PendingRecord {
    fn finish(&self, source: TimeSource, ticks: Option<Timestamps>) {
        let Some(ticks) = ticks else { return device::lose(self.key) };
        let Some(ns) = self.submitted.to_host(source.counter(), ticks, raw_ns()) else {
            return device::lose(self.key);
        };
        let placement = Placement { device: Some(self.device), queue: Some(self.queue), stream: None };
        device::complete(self.key, Time::Raw(ns.start), Time::Raw(ns.end), placement);
    }
}

/// What the ledger is told of a run.
pub(crate) struct NewRun {
    pub queue: u64,
    pub context: ZeContext,
    pub source: TimeSource,
    /// On an immediate list the source goes back to the cache afterwards. A regular list keeps it for the next run.
    pub is_immediate: bool,
    /// `None` if it is not being recorded, but its event must still be followed.
    pub record: Option<PendingRecord>,
}

/// The runs that one call has submitted.
pub(crate) struct SubmittedRuns {
    pub queue: u64,
    pub serials: Range<u64>,
}

struct OpenRun {
    context: ZeContext,
    source: TimeSource,
    is_immediate: bool,
    record: Option<PendingRecord>,
    /// The number of its submission, or [`NOT_ACCEPTED`].
    submission: u64,
    is_ambiguous: bool,
}

#[derive(Clone, Copy, Default)]
struct EventState {
    run: Option<RunId>,
    /// An open snapshot of this event. Until that is taken, the event holds the times of earlier work.
    snapshot: Option<RunId>,
    /// The last end that was read from it.
    last_end: Option<u64>,
}

/// What is known of a run before the driver is asked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RunStatus {
    Unknown,
    Ended,
}

/// How a run leaves the ledger.
#[derive(Clone, Copy)]
enum RunOutcome {
    Timed(Timestamps),
    /// It has no times, and the device will not touch its source again.
    Untimed,
    /// It may still be running, so its source cannot be reused.
    Abandoned,
}

pub(crate) struct Ledger {
    driver: &'static dyn EventCalls,
    pub cache: EventCache,
    runs: RunMap<OpenRun>,
    events: HandleMap<ZeEvent, EventState>,
    next_serial: u64,
}

impl Ledger {
    pub fn new(driver: &'static dyn EventCalls) -> Self {
        OPEN_RUNS.store(0, Relaxed);
        Self {
            driver,
            cache: EventCache::default(),
            runs: RunMap::new(),
            events: HandleMap::default(),
            next_serial: 0,
        }
    }

    /// The serial number that the next run will have.
    pub fn next_serial(&self) -> u64 {
        self.next_serial
    }

    /// Opens a run, before the driver is given the command.
    pub fn open(&mut self, NewRun { queue, context, source, is_immediate, mut record }: NewRun) {
        let is_deferred = matches!(source, TimeSource::ProgramEvent { may_spin: true, .. });
        let id = RunId { queue, is_deferred, serial: self.next_serial };
        self.next_serial += 1;
        let is_ambiguous = self.release(source.event());
        if is_ambiguous {
            warn(format_args!(
                "Level Zero work was submitted again, or its event reused, before it had ended: the earlier run \
                 is counted as lost"
            ));
        }
        if let TimeSource::Snapshot { of, .. } = source {
            record = self.hand_over_to_snapshot(of, id);
        }
        let run = OpenRun { context, source, is_immediate, record, submission: NOT_ACCEPTED, is_ambiguous };
        if self.runs.push(id, run).is_ok() {
            self.state_mut(source.event()).run = Some(id);
        } else if let Some(record) = &record {
            device::lose(record.key);
        }
        OPEN_RUNS.store(self.runs.len(), Relaxed);
    }

    /// Removes an event's run, and returns its record for the snapshot to finish.
    fn hand_over_to_snapshot(&mut self, event: ZeEvent, snapshot: RunId) -> Option<PendingRecord> {
        let state = self.state_mut(event);
        state.snapshot = Some(snapshot);
        let earlier = state.run.take()?;
        let earlier = self.runs.remove(earlier)?;
        let record = earlier.record?;
        if earlier.is_ambiguous {
            device::lose(record.key);
            return None;
        }
        Some(record)
    }

    /// The driver has taken a submission. Returns its number.
    pub fn accept(&mut self, submitted: &SubmittedRuns) -> u64 {
        let number = LAST_ACCEPTED.load(Relaxed) + 1;
        LAST_ACCEPTED.store(number, Relaxed);
        for &is_deferred in &[false, true] {
            let mut from = RunId { queue: submitted.queue, is_deferred, serial: submitted.serials.start };
            while let Some((id, run)) = self.runs.first_from(from) {
                if id.serial >= submitted.serials.end {
                    break;
                }
                run.submission = number;
                from = id.next();
            }
        }
        number
    }

    /// The driver has refused a submission, so nothing of it is recorded.
    pub fn retract(&mut self, submitted: &SubmittedRuns) {
        for serial in submitted.serials.clone() {
            for &is_deferred in &[false, true] {
                let id = RunId { queue: submitted.queue, is_deferred, serial };
                let Some(run) = self.runs.get_mut(id) else { continue };
                // A snapshot's record is of earlier work, which did run and is now lost.
                if !matches!(run.source, TimeSource::Snapshot { .. }) {
                    if let Some(record) = run.record.take() {
                        recorder::cancel(record.key);
                    }
                }
                let outcome = if run.is_ambiguous { RunOutcome::Abandoned } else { RunOutcome::Untimed };
                self.close(id, outcome);
            }
        }
    }

    /// Closes the run that signals an event, if it has ended.
    pub fn poll_event(&mut self, event: ZeEvent) {
        if let Some(id) = self.state(event).run {
            self.try_close(id, RunStatus::Unknown);
        }
    }

    /// Whether a run on this queue may still signal the event.
    pub fn may_signal(&mut self, event: ZeEvent, queue: u64) -> bool {
        let Some(id) = self.state(event).run else { return false };
        id.queue == queue && (id.is_deferred || !self.try_close(id, RunStatus::Unknown))
    }

    /// An event's times are about to be gone, so its run is read now or never. Returns whether it had not ended.
    pub fn release(&mut self, event: ZeEvent) -> bool {
        let Some(id) = self.state(event).run else { return false };
        if self.try_close(id, RunStatus::Unknown) {
            return false;
        }
        self.close(id, RunOutcome::Abandoned);
        true
    }

    /// An event is about to be destroyed.
    pub fn forget(&mut self, event: ZeEvent) {
        self.release(event);
        self.events.remove(event);
    }

    /// A command is leaving a regular list, which the program may empty only when it is not running.
    pub fn retire(&mut self, context: ZeContext, source: TimeSource) {
        // The program may have destroyed its event; then there is no run, and the driver is not asked.
        if let Some(id) = self.state(source.event()).run {
            // Another list may be using the program's event by now.
            self.try_close(id, if source.is_programs() { RunStatus::Unknown } else { RunStatus::Ended });
        }
        source.return_to(&mut self.cache, context);
    }

    /// Polls a queue's runs, oldest first, until `max_unfinished` of them have turned out not to have ended.
    pub fn poll(&mut self, queue: u64, max_unfinished: usize) {
        let mut unfinished = 0;
        let mut from = RunId::first(queue, false);
        while let Some((id, run)) = self.runs.first_from(from) {
            from = id.next();
            if run.submission != NOT_ACCEPTED && !self.try_close(id, RunStatus::Unknown) {
                unfinished += 1;
                if unfinished == max_unfinished {
                    return;
                }
            }
        }
    }

    pub fn poll_all(&mut self, max_unfinished: usize) {
        let mut from = 0;
        while let Some(queue) = self.runs.first_queue_from(from) {
            self.poll(queue, max_unfinished);
            from = queue + 1;
        }
    }

    /// These submissions to a queue are known to have ended. Closes their runs, and polls the rest as far as the first
    /// later one that has not ended.
    pub fn close_ended(&mut self, queue: u64, submissions: RangeInclusive<u64>) {
        let mut from = RunId::first(queue, true);
        while let Some((id, run)) = self.runs.first_from(from) {
            from = id.next();
            if submissions.contains(&run.submission) {
                self.try_close(id, RunStatus::Ended);
            }
        }
        let mut from = RunId::first(queue, false);
        while let Some((id, &mut OpenRun { submission, .. })) = self.runs.first_from(from) {
            from = id.next();
            if submission == NOT_ACCEPTED {
                continue;
            }
            let status =
                if submissions.contains(&submission) { RunStatus::Ended } else { RunStatus::Unknown };
            if !self.try_close(id, status) && submission > *submissions.end() {
                return;
            }
        }
    }

    /// Reads what has ended in one context, or in all, and counts the rest as lost.
    pub fn close_all(&mut self, context: Option<ZeContext>) {
        let mut from = RunId::first(0, false);
        while let Some((id, run)) = self.runs.first_of_any_from(from) {
            from = id.next();
            let is_inside = context.is_none() || context == Some(run.context);
            if is_inside && !self.try_close(id, RunStatus::Unknown) {
                self.close(id, RunOutcome::Abandoned);
            }
        }
    }

    /// Counts every run as lost. It asks nothing of the driver, which might spin.
    pub fn abandon_all(&mut self) {
        while let Some((id, _)) = self.runs.first_of_any_from(RunId::first(0, false)) {
            self.close(id, RunOutcome::Abandoned);
        }
        self.runs = RunMap::new();
        self.events = HandleMap::default();
    }

    fn state(&self, event: ZeEvent) -> &EventState {
        self.events.get(event).unwrap_or(&EventState { run: None, snapshot: None, last_end: None })
    }

    fn state_mut(&mut self, event: ZeEvent) -> &mut EventState {
        self.events.get_or_insert_with(event, EventState::default)
    }

    /// Closes a run if its times are there, or will never be. Returns whether it is closed.
    fn try_close(&mut self, id: RunId, status: RunStatus) -> bool {
        let Some(&mut OpenRun { source, context, is_ambiguous, .. }) = self.runs.get_mut(id) else {
            return true;
        };
        if is_ambiguous && status == RunStatus::Unknown {
            return false;
        }
        match self.read(id, source) {
            Ok(Some(ticks)) => {
                self.close(id, RunOutcome::Timed(ticks));
                self.close_deferred_before(id);
            }
            Ok(None) if status == RunStatus::Unknown => return false,
            Ok(None) => {
                warn(format_args!(
                    "the Level Zero driver gave no times for work that had ended, which is counted as lost"
                ));
                self.close(id, RunOutcome::Untimed);
            }
            Err(error) => {
                error.warn();
                self.cache.disable(context);
                self.close(id, RunOutcome::Abandoned);
            }
        }
        true
    }

    /// An immediate list with counter-based events is in-order, so the runs before one that has ended can be read.
    fn close_deferred_before(&mut self, ended: RunId) {
        let mut from = RunId::first(ended.queue, true);
        while let Some((id, run)) = self.runs.first_from(from) {
            if id.serial >= ended.serial {
                return;
            }
            from = id.next();
            if run.is_immediate {
                self.try_close(id, RunStatus::Unknown);
            }
        }
    }

    /// The times of an open run, or `None` if its source does not hold them yet.
    fn read(&mut self, id: RunId, source: TimeSource) -> Result<Option<Timestamps>, TimingError> {
        let mut stale_end = None;
        if let TimeSource::ProgramEvent { event, .. } = source {
            if let Some(snapshot) = self.state(event).snapshot {
                if !self.try_close(snapshot, RunStatus::Unknown) {
                    return Ok(None);
                }
                // Closing the snapshot may have closed this run too, or made it ambiguous.
                let Some(OpenRun { is_ambiguous: false, .. }) = self.runs.get_mut(id) else {
                    return Ok(None);
                };
            }
            stale_end = self.state(event).last_end;
        }
        // SAFETY: the run is open, and it is closed before its event or its context is destroyed.
        match unsafe { source.read(self.driver) } {
            Ok(Some(ticks)) if Some(ticks.end) == stale_end => Ok(None),
            reading => reading,
        }
    }

    /// Removes a run, finishes its record, and frees its event for the next.
    fn close(&mut self, id: RunId, outcome: RunOutcome) {
        let Some(run) = self.runs.remove(id) else { return };
        OPEN_RUNS.store(self.runs.len(), Relaxed);
        let ticks = if let RunOutcome::Timed(ticks) = outcome { Some(ticks) } else { None };
        if let Some(state) = self.events.get_mut(run.source.event()) {
            state.run = None;
            if let Some(ticks) = ticks {
                state.last_end = Some(ticks.end);
            }
        }
        if let TimeSource::Snapshot { of, .. } = run.source {
            self.end_snapshot(of, id, ticks);
        }
        if let Some(record) = &run.record {
            record.finish(run.source, ticks);
        }
        if run.source.is_programs() || matches!(outcome, RunOutcome::Abandoned) {
            return;
        }
        // SAFETY: the event is the tracer's own, and the run was not abandoned, so the device is done with it.
        let result = unsafe { self.driver.reset(run.source.event()) };
        if let Err(error) = check("zeEventHostReset", result) {
            error.warn();
            self.cache.disable(run.context);
        } else if run.is_immediate {
            run.source.return_to(&mut self.cache, run.context);
        }
    }

    /// Lets the next run of an event be read, now that the snapshot before it has closed.
    fn end_snapshot(&mut self, event: ZeEvent, snapshot: RunId, ticks: Option<Timestamps>) {
        let Some(state) = self.events.get_mut(event) else { return };
        if state.snapshot != Some(snapshot) {
            return;
        }
        state.snapshot = None;
        state.last_end = ticks.map(|ticks| ticks.end);
        // With no earlier end to compare, the next run cannot tell its times from stale ones.
        if let (None, Some(next)) = (ticks, state.run) {
            if let Some(next) = self.runs.get_mut(next) {
                next.is_ambiguous = true;
            }
        }
    }
}
