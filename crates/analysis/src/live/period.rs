//! What the events between two refreshes add up to.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemark_trace::Kind;
use rangemark_trace::stats::Durations;

/// A task shares its row with its polls.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LiveName {
    pub text: String,
    pub domain: String,
    pub kind: Kind,
}

#[derive(Default)]
pub(super) struct LiveRow {
    /// Those that ended.
    pub tasks: Durations,
    pub others: Durations,
    pub has_polls: bool,
    /// The time in the period during which a thread or a device was inside one, ended or not.
    pub busy_ns: u64,
    /// The CPU time of those that have one, and their durations.
    pub cpu_ns: u64,
    pub measured_ns: u64,
}

impl LiveRow {
    pub fn merge(&mut self, other: &Self) {
        self.tasks.merge(&other.tasks);
        self.has_polls |= other.has_polls;
        self.others.merge(&other.others);
        self.busy_ns = self.busy_ns.saturating_add(other.busy_ns);
        self.cpu_ns = self.cpu_ns.saturating_add(other.cpu_ns);
        self.measured_ns = self.measured_ns.saturating_add(other.measured_ns);
    }

    pub fn is_task(&self) -> bool {
        self.tasks.count() > 0 || (self.has_polls && self.others.count() == 0)
    }

    /// A poll that is no longer known as one must not count as a call of its task.
    pub fn calls(&self) -> &Durations {
        if self.is_task() { &self.tasks } else { &self.others }
    }

    /// The ranges whose CPU time is not known are taken to be like the others.
    pub fn busy_cpu_ns(&self) -> Option<f64> {
        (self.measured_ns > 0).then(|| self.busy_ns as f64 * self.cpu_ns as f64 / self.measured_ns as f64)
    }
}

#[derive(Clone, Copy)]
pub(super) struct CounterSamples {
    pub last_ns: u64,
    pub last: f64,
    pub min: f64,
    pub max: f64,
}

impl CounterSamples {
    pub fn merge(&mut self, other: Self) {
        let newer = if other.last_ns >= self.last_ns { other } else { *self };
        *self = Self { min: self.min.min(other.min), max: self.max.max(other.max), ..newer };
    }
}

/// Times are in nanoseconds since 1970.
#[derive(Default)]
pub(super) struct Period {
    pub span: Range<u64>,
    /// How much of that the figures are of. It is less where a flight recorder has dropped events unread.
    pub length_ns: u64,
    pub rows: BTreeMap<LiveName, LiveRow>,
    pub counters: BTreeMap<String, CounterSamples>,
    /// By host and label: when the device ran anything.
    pub devices: BTreeMap<(String, String), Vec<Range<u64>>>,
}

impl Period {
    pub fn add_counter(&mut self, name: &str, samples: CounterSamples) {
        self.counters.entry(name.into()).and_modify(|known| known.merge(samples)).or_insert(samples);
    }

    pub fn merge(&mut self, other: &Self) {
        self.length_ns += other.length_ns;
        for (name, row) in &other.rows {
            self.rows.entry(name.clone()).or_default().merge(row);
        }
        for (name, &samples) in &other.counters {
            self.add_counter(name, samples);
        }
        for (device, spans) in &other.devices {
            self.devices.entry(device.clone()).or_default().extend_from_slice(spans);
        }
    }
}

/// How much of `within` the spans cover, which may overlap.
pub(super) fn covered_ns(spans: &mut [Range<u64>], within: &Range<u64>) -> u64 {
    spans.sort_by_key(|span| span.start);
    let (mut covered_ns, mut reached_ns) = (0, within.start);
    for span in spans {
        let end_ns = span.end.min(within.end);
        covered_ns += end_ns.saturating_sub(span.start.max(reached_ns));
        reached_ns = reached_ns.max(end_ns);
    }
    covered_ns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_on_two_streams_at_once_counts_once() {
        assert_eq!(covered_ns(&mut [30..60, 0..15, 40..50, 55..70, 95..200], &(10..100)), 5 + 40 + 5);
    }
}
