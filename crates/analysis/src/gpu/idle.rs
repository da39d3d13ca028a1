//! The second reading: which ranges were open while a device waited for their thread.
//!
//! Each thread has an [`IdleClock`] for each device that waited for it. On that clock a range has a total and a self
//! time, just as it has on the real one. Calls to the runtime count as part of the range around them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Event, Kind, NameId, Sink};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::gaps::IdleClock;
use super::names::NO_RANGE;
use super::sweep::DeviceSweep;

/// Stands for the cause of the gaps that the host had no part in.
pub(super) const QUEUED: &str = "(work was queued)";

#[derive(Default, Serialize)]
pub(super) struct IdleInRange {
    pub name: String,
    /// While it was the innermost. These add up to the device's idle time.
    pub ns: u64,
    /// With the ranges within it.
    pub total_ns: u64,
}

/// For each device its idle time by range, the longest first.
pub(super) fn read(input: ExportInput<'_>, sweeps: &[DeviceSweep]) -> Result<Vec<Vec<IdleInRange>>> {
    let ExportInput { trace, selection, .. } = input;
    let mut selection = selection.clone();
    selection.leave_out(&trace.names, |kind, _| kind != Kind::Range);
    let reading =
        trace.read_with_progress(&selection, &AtomicU64::new(0), || IdleSink::new(input, sweeps))?;
    let mut by_text = BTreeMap::<_, IdleInRange>::new();
    for (&(device, name), part) in reading.sinks.iter().flat_map(|sink| &sink.found) {
        let sum = by_text.entry((device, &trace.name(name).text)).or_default();
        sum.ns += part.ns;
        sum.total_ns = sum.total_ns.saturating_add(part.total_ns);
    }
    let mut by_device: Vec<Vec<_>> = sweeps.iter().map(|_| Vec::new()).collect();
    for ((device, name), sum) in by_text {
        by_device[device].push(IdleInRange { name: name.clone(), ..sum });
    }
    for (rows, sweep) in by_device.iter_mut().zip(sweeps) {
        let in_ranges_ns: u64 = rows.iter().map(|row| row.ns).sum();
        let outside_ns = (sweep.idle_ns() - sweep.queued_ns).saturating_sub(in_ranges_ns);
        for (name, ns) in [(NO_RANGE, outside_ns), (QUEUED, sweep.queued_ns)] {
            if ns > 0 {
                rows.push(IdleInRange { name: name.into(), ns, total_ns: ns });
            }
        }
        rows.sort_by_key(|row| Reverse(row.ns));
    }
    Ok(by_device)
}

struct OpenRange {
    name: NameId,
    /// The idle clock at its begin.
    began_at: u64,
    children_ns: u64,
}

/// One thread, as one device sees it.
struct Waiter<'a> {
    device: usize,
    clock: IdleClock<'a>,
    open: Vec<OpenRange>,
}

struct IdleSink<'a> {
    /// By thread.
    waiters: Vec<Vec<Waiter<'a>>>,
    /// By device and name.
    found: FxHashMap<(usize, NameId), IdleInRange>,
}

impl<'a> IdleSink<'a> {
    fn new(input: ExportInput<'_>, sweeps: &'a [DeviceSweep]) -> Self {
        let mut waiters: Vec<Vec<_>> = input.trace.threads.iter().map(|_| Vec::new()).collect();
        for (device, sweep) in sweeps.iter().enumerate() {
            for (thread, gaps) in &sweep.gaps {
                waiters[thread.0 as usize].push(Waiter { device, clock: gaps.clock(), open: Vec::new() });
            }
        }
        Self { waiters, found: FxHashMap::default() }
    }
}

impl Sink for IdleSink<'_> {
    const NESTED: bool = true;

    fn begin(&mut self, range: &Event<'_>) {
        for Waiter { clock, open, .. } in &mut self.waiters[range.thread.0 as usize] {
            open.push(OpenRange { name: range.name, began_at: clock.read(range.start_ns), children_ns: 0 });
        }
    }

    fn event(&mut self, range: &Event<'_>) {
        if !range.stacked {
            return;
        }
        for Waiter { device, clock, open } in &mut self.waiters[range.thread.0 as usize] {
            let Some(ended) = open.pop() else { continue };
            let total_ns = clock.read(range.end_ns).saturating_sub(ended.began_at);
            if total_ns == 0 {
                continue;
            }
            let sum = self.found.entry((*device, ended.name)).or_default();
            sum.ns += total_ns.saturating_sub(ended.children_ns);
            // A recursive range has this in the total of its outermost call.
            if open.iter().all(|outer| outer.name != ended.name) {
                sum.total_ns += total_ns;
            }
            if let Some(parent) = open.last_mut() {
                parent.children_ns += total_ns;
            }
        }
    }
}
