//! What the events of one row add up to. A new [metric](super::Metric) is summed here.

use super::durations::Durations;
use crate::{Event, Kind, Usage, Value};

/// The sums of one row. They stop at `u64::MAX`.
#[derive(Default)]
pub struct Totals {
    /// Of the events that ended. Marks and counters last no time.
    pub durations: Durations,
    /// Their time outside any range or task within them.
    pub self_ns: u64,
    /// What their threads used in them, as far as that was measured.
    pub usage: Usage,
    pub self_usage: Usage,
    /// Those whose CPU time is not known.
    without_cpu: Unmeasured,
    /// Those whose allocations are not known.
    without_allocations: Unmeasured,
    /// How many never ended. They add to nothing else.
    pub unfinished: u64,
    /// For tasks, the time that they were polled or entered.
    pub busy_ns: u64,
    /// The time of the kernels and copies launched within them.
    pub device_ns: u64,
    /// The part of that which other threads launched, as it seems on their behalf.
    pub inferred_ns: u64,
    /// For device work, the sum of the times from submission to start.
    pub waited_ns: u64,
    /// For copies, what they moved.
    pub bytes: u64,
    /// For API calls, how many failed.
    pub failed: u64,
    /// In a box, since few rows are counters.
    counter: Option<Box<CounterValues>>,
}

/// The events of a row that lack some figure.
#[derive(Clone, Copy, Default)]
struct Unmeasured {
    calls: u64,
    ns: u64,
}

impl Unmeasured {
    #[inline(always)]
    fn add(&mut self, calls: u64, ns: u64) {
        self.calls += calls;
        increase(&mut self.ns, ns);
    }

    /// Whether the others' sum can stand for the row's. A flight recorder has dropped the begins of a few ranges.
    fn is_negligible_in(self, durations: &Durations) -> bool {
        self.calls < durations.count() && self.ns <= durations.total() / 20
    }
}

/// What is kept of a counter's samples.
#[derive(Clone, Copy)]
pub(super) struct CounterValues {
    pub min: f64,
    pub max: f64,
    pub sum: f64,
    pub last: f64,
    last_ns: u64,
}

impl CounterValues {
    fn of_one(value: f64, ns: u64) -> Self {
        Self { min: value, max: value, sum: value, last: value, last_ns: ns }
    }
}

impl Totals {
    /// Adds a range that ended. Nearly every event comes only here.
    #[inline(always)]
    pub fn add_range(&mut self, event: &Event<'_>) {
        self.durations.add(event.duration_ns());
        increase(&mut self.self_ns, event.self_ns);
        if event.measured.cpu {
            increase(&mut self.usage.cpu_ns, event.usage.cpu_ns);
            increase(&mut self.self_usage.cpu_ns, event.self_usage.cpu_ns);
        } else {
            self.without_cpu.add(1, event.duration_ns());
        }
        if event.measured.allocations {
            self.usage.add(Usage { cpu_ns: 0, ..event.usage });
            self.self_usage.add(Usage { cpu_ns: 0, ..event.self_usage });
        } else {
            self.without_allocations.add(1, event.duration_ns());
        }
    }

    /// Adds an event of any kind.
    #[inline]
    pub fn add(&mut self, event: &Event<'_>) {
        if event.unfinished {
            self.unfinished += 1;
            return;
        }
        self.add_range(event);
        let details = event.details;
        if let Some(submitted_ns) = details.submitted_ns {
            increase(&mut self.waited_ns, event.start_ns.saturating_sub(submitted_ns));
        }
        match event.kind {
            Kind::Task => increase(&mut self.busy_ns, details.busy_ns),
            Kind::Api => self.failed += u64::from(details.result.is_some()),
            Kind::Copy => {
                if let Some(copy) = &details.copy {
                    increase(&mut self.bytes, copy.bytes.unwrap_or(0));
                }
            }
            Kind::Counter => {
                let value = details.value.as_ref().and_then(Value::as_f64).unwrap_or(f64::NAN);
                self.add_samples(CounterValues::of_one(value, event.start_ns));
            }
            _ => {}
        }
    }

    /// Notes an event that began within one of this row's. Only kernels and copies count.
    #[inline]
    pub fn add_launched(&mut self, event: &Event<'_>) {
        if Self::is_launched(event) {
            increase(&mut self.device_ns, event.duration_ns());
        }
    }

    /// Notes a kernel or copy that another thread launched while one of this row's events waited for that.
    #[inline]
    pub fn add_inferred(&mut self, event: &Event<'_>) {
        increase(&mut self.device_ns, event.duration_ns());
        increase(&mut self.inferred_ns, event.duration_ns());
    }

    #[inline]
    pub(super) fn is_launched(event: &Event<'_>) -> bool {
        matches!(event.kind, Kind::Kernel | Kind::Copy)
    }

    pub(super) fn merge(&mut self, other: &Self) {
        // Every field is named, so that a new one cannot be forgotten here.
        let Self {
            durations,
            self_ns,
            usage,
            self_usage,
            without_cpu,
            without_allocations,
            unfinished,
            busy_ns,
            device_ns,
            inferred_ns,
            waited_ns,
            bytes,
            failed,
            counter,
        } = other;
        self.durations.merge(durations);
        increase(&mut self.self_ns, *self_ns);
        self.usage.add(*usage);
        self.self_usage.add(*self_usage);
        self.without_cpu.add(without_cpu.calls, without_cpu.ns);
        self.without_allocations.add(without_allocations.calls, without_allocations.ns);
        increase(&mut self.unfinished, *unfinished);
        increase(&mut self.busy_ns, *busy_ns);
        increase(&mut self.device_ns, *device_ns);
        increase(&mut self.inferred_ns, *inferred_ns);
        increase(&mut self.waited_ns, *waited_ns);
        increase(&mut self.bytes, *bytes);
        increase(&mut self.failed, *failed);
        if let Some(counter) = counter {
            self.add_samples(**counter);
        }
    }

    fn add_samples(&mut self, new: CounterValues) {
        let Some(old) = &mut self.counter else {
            // Adding to zero turns a sum of -0.0 into 0.0.
            self.counter = Some(Box::new(CounterValues { sum: 0.0 + new.sum, ..new }));
            return;
        };
        old.min = old.min.min(new.min);
        old.max = old.max.max(new.max);
        old.sum += new.sum;
        if new.last_ns >= old.last_ns {
            old.last = new.last;
            old.last_ns = new.last_ns;
        }
    }

    /// How many events ended.
    pub fn calls(&self) -> u64 {
        self.durations.count()
    }

    /// Whether the CPU time is known of all the events that ended, or of those with 95% of the time.
    pub fn has_cpu_time(&self) -> bool {
        self.without_cpu.is_negligible_in(&self.durations)
    }

    /// The same for allocations.
    pub fn has_allocations(&self) -> bool {
        self.without_allocations.is_negligible_in(&self.durations)
    }

    pub(super) fn mean_wait_ns(&self) -> f64 {
        self.waited_ns as f64 / self.calls().max(1) as f64
    }

    /// The bandwidth of copies while they ran, or 0 if they took no time.
    pub(super) fn bytes_per_second(&self) -> f64 {
        match self.durations.total() {
            0 => 0.0,
            ns => self.bytes as f64 * 1e9 / ns as f64,
        }
    }

    /// All NaN if there is no sample.
    pub(super) fn counter(&self) -> CounterValues {
        match &self.counter {
            Some(values) => **values,
            None => CounterValues::of_one(f64::NAN, 0),
        }
    }
}

#[inline(always)]
fn increase(sum: &mut u64, amount: u64) {
    *sum = sum.saturating_add(amount);
}
