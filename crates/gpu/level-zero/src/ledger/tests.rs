//! The cases of the ledger's header, with a table of signalled events in place of a driver.

use std::cell::RefCell;
use std::collections::HashMap;

use level_zero_sys::*;

use super::*;
use crate::event_cache::TimestampBuffer;

const QUEUE: u64 = 1;
const FIRST: ZeEvent = ze_event_handle_t(std::ptr::without_provenance_mut(8));
const SECOND: ZeEvent = ze_event_handle_t(std::ptr::without_provenance_mut(16));

#[derive(Default)]
struct FakeDriver {
    /// The end that each signalled event holds.
    ends: RefCell<HashMap<ZeEvent, u64>>,
    asked: RefCell<Vec<ZeEvent>>,
}

impl FakeDriver {
    fn signal(&self, event: ZeEvent, end: u64) {
        self.ends.borrow_mut().insert(event, end);
    }

    fn is_signalled(&self, event: ZeEvent) -> bool {
        self.ends.borrow().contains_key(&event)
    }
}

impl EventCalls for FakeDriver {
    unsafe fn status(&self, event: ZeEvent) -> ze_result_t {
        self.asked.borrow_mut().push(event);
        if self.is_signalled(event) { ZE_RESULT_SUCCESS } else { ZE_RESULT_NOT_READY }
    }

    unsafe fn timestamps(&self, event: ZeEvent, times: &mut ze_kernel_timestamp_result_t) -> ze_result_t {
        times.global.kernelEnd = self.ends.borrow()[&event];
        ZE_RESULT_SUCCESS
    }

    unsafe fn reset(&self, event: ZeEvent) -> ze_result_t {
        self.ends.borrow_mut().remove(&event);
        ZE_RESULT_SUCCESS
    }
}

fn new_ledger() -> (&'static FakeDriver, Ledger) {
    let driver: &FakeDriver = Box::leak(Box::default());
    (driver, Ledger::new(driver))
}

fn open(ledger: &mut Ledger, source: TimeSource) -> SubmittedRuns {
    let serial = ledger.next_serial();
    ledger.open(NewRun {
        queue: QUEUE,
        context: ZeContext::default(),
        source,
        is_immediate: true,
        record: None,
    });
    SubmittedRuns { queue: QUEUE, serials: serial..serial + 1 }
}

fn submit(ledger: &mut Ledger, source: TimeSource) -> u64 {
    let runs = open(ledger, source);
    ledger.accept(&runs)
}

fn programs(event: ZeEvent) -> TimeSource {
    TimeSource::ProgramEvent { event, may_spin: false }
}

/// How many runs are open, and the last end that was read from the first event.
fn progress(ledger: &Ledger) -> (usize, Option<u64>) {
    (ledger.runs.len(), ledger.state(FIRST).last_end)
}

#[test]
fn a_run_is_read_once_it_is_accepted_and_has_ended_and_the_tracers_event_is_reset() {
    let (driver, mut ledger) = new_ledger();
    let runs = open(&mut ledger, TimeSource::TracerEvent(FIRST));
    ledger.poll_all(8);
    assert_eq!(*driver.asked.borrow(), []);
    ledger.accept(&runs);
    ledger.poll_all(8);
    assert_eq!(progress(&ledger), (1, None));
    driver.signal(FIRST, 50);
    ledger.poll_all(8);
    assert_eq!(progress(&ledger), (0, Some(50)));
    assert!(!driver.is_signalled(FIRST));
}

#[test]
fn an_event_that_was_not_reset_does_not_give_its_old_times_again() {
    let (driver, mut ledger) = new_ledger();
    submit(&mut ledger, programs(FIRST));
    driver.signal(FIRST, 50);
    submit(&mut ledger, programs(FIRST));
    ledger.poll_all(8);
    assert_eq!(progress(&ledger), (1, Some(50)));
    driver.signal(FIRST, 90);
    ledger.poll_all(8);
    assert_eq!(progress(&ledger), (0, Some(90)));
}

#[test]
fn work_that_is_submitted_again_too_early_is_read_only_after_a_wait() {
    let (driver, mut ledger) = new_ledger();
    submit(&mut ledger, programs(FIRST));
    let again = submit(&mut ledger, programs(FIRST));
    driver.signal(FIRST, 50);
    ledger.poll_all(8);
    assert_eq!(progress(&ledger), (1, None));
    driver.signal(FIRST, 90);
    ledger.close_ended(QUEUE, 0..=again);
    assert_eq!(progress(&ledger), (0, Some(90)));
}

#[test]
fn the_run_after_a_snapshot_waits_for_the_snapshot() {
    let (driver, mut ledger) = new_ledger();
    let buffer = TimestampBuffer { memory: Box::leak(Box::new([40, 50, 0, 0])), written: SECOND };
    submit(&mut ledger, programs(FIRST));
    submit(&mut ledger, TimeSource::Snapshot { of: FIRST, buffer });
    submit(&mut ledger, programs(FIRST));
    driver.signal(FIRST, 50);
    ledger.poll_event(FIRST);
    assert_eq!(progress(&ledger), (2, None));
    driver.signal(SECOND, 0);
    ledger.poll_event(FIRST);
    assert_eq!(progress(&ledger), (1, Some(50)));
    driver.signal(FIRST, 90);
    ledger.poll_event(FIRST);
    assert_eq!(progress(&ledger), (0, Some(90)));
}

#[test]
fn a_deferred_run_is_not_asked_about_until_a_later_one_has_ended() {
    let (driver, mut ledger) = new_ledger();
    submit(&mut ledger, TimeSource::ProgramEvent { event: FIRST, may_spin: true });
    submit(&mut ledger, TimeSource::TracerEvent(SECOND));
    driver.signal(FIRST, 50);
    ledger.poll_all(8);
    assert_eq!(*driver.asked.borrow(), [SECOND]);
    driver.signal(SECOND, 90);
    ledger.poll_all(8);
    assert_eq!(progress(&ledger), (0, Some(50)));
}

#[test]
fn a_destroyed_event_and_a_refused_submission_are_never_asked_about_again() {
    let (driver, mut ledger) = new_ledger();
    submit(&mut ledger, programs(FIRST));
    let refused = open(&mut ledger, programs(SECOND));
    ledger.retract(&refused);
    ledger.forget(FIRST);
    driver.asked.take();
    ledger.close_all(None);
    assert_eq!((ledger.runs.len(), driver.asked.take()), (0, vec![]));
}
