//! Noticing that a range or task has lasted long enough to ask for a snapshot.
//!
//! The fast path knows nothing of triggers. The slow path sets its deadline no later than the moment at which any watched
//! range, open or yet to begin, could become overdue. While one is, every end takes the slow path, which looks at the
//! length. A task's close always does in a flight recorder.

use rangemark_format::Kind;
use rangemark_format::text::{Lossy, prefix};

use crate::file::KeptTask;
use crate::process::ProcessState;
use crate::settings::Trigger;
use crate::snapshot;
use crate::thread::{OpenRangeEntry, ThreadState};

/// A poll has none, since its task will ask when all of it is over.
fn trigger_of(
    thread: &ThreadState,
    process: &ProcessState,
    range: OpenRangeEntry,
) -> Option<Trigger<'static>> {
    if range.name.is_poll() || !range.is_recorded() {
        return None;
    }
    process.triggers.of(range.name.id(), thread.inline_name(range.name).map(|inline| inline.text))
}

/// Closes the fast path for ends if a range is overdue, and gives the tick at which to look again.
#[inline(never)]
pub(super) fn watch(thread: &ThreadState, process: &ProcessState, least_ns: u64, now: u64) -> u64 {
    let mut next = now.saturating_add(process.ticks_in(least_ns));
    for entry in thread.ranges.as_slice() {
        let Some(trigger) = trigger_of(thread, process, entry.get()) else { continue };
        let due = entry.get().start_tick.saturating_add(process.ticks_in(trigger.ns));
        if due <= now {
            thread.end_limit.set(0);
        } else {
            next = next.min(due);
        }
    }
    next
}

/// Its end has just been written.
#[inline(never)]
pub(super) fn after_range(thread: &ThreadState, process: &ProcessState, range: OpenRangeEntry) {
    if let Some(trigger) = trigger_of(thread, process, range) {
        snapshot_if_over(process, trigger, thread.last_tick.get().saturating_sub(range.start_tick));
    }
}

/// Its close or cancel has just been written.
pub(super) fn after_task(thread: &ThreadState, process: &ProcessState, kept: &KeptTask) {
    let is_timed_here = kept.task.kind == Kind::Task as u32 || kept.task.kind == Kind::Frame as u32;
    if process.triggers.least_ns().is_none() || !is_timed_here {
        return;
    }
    if let Some(trigger) = process.triggers.of(kept.task.name, kept.name.as_ref().map(|name| name.text())) {
        let now = thread.tick_in_file(thread.last_tick.get());
        snapshot_if_over(process, trigger, now.saturating_sub(kept.task.start_tick));
    }
}

fn snapshot_if_over(process: &ProcessState, trigger: Trigger<'_>, ticks: u64) {
    let limit = process.ticks_in(trigger.ns).max(1);
    if ticks > limit {
        let us = (ticks as f64 / limit as f64 * trigger.ns as f64 / 1e3) as u64;
        let glob = Lossy(prefix(trigger.glob, 200));
        snapshot::take(trigger.glob, format_args!("`{glob}` took {}.{:03} ms", us / 1000, us % 1000));
    }
}
