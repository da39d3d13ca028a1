//! The table of metrics: every figure that a row has, and all that any output needs to know about it.
//!
//! The columns of the text and HTML tables, the fields of JSON and CSV, and the choices of `--sort` and
//! `diff --metric` all come from here. To add a metric, sum it in [`Totals`] and give it a row below.

use super::row::Row;
use super::totals::Totals;
use crate::Kind;
use crate::sort::sorted_indices;
use crate::text::units;

/// A metric's value. Whole numbers stay exact.
#[derive(Clone, Copy)]
pub enum Figure {
    Whole(u64),
    Real(f64),
}

/// What a metric measures, which decides how it is written for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricUnit {
    Count,
    Nanoseconds,
    Bytes,
    BytesPerSecond,
    /// Whatever the program's counter counts.
    CounterValue,
}

/// Which rows have a metric.
#[derive(Clone, Copy)]
pub enum Presence {
    /// Every row.
    Always,
    /// Those in which it is not 0.
    NonZero,
    /// Those that [have durations](Row::is_timed).
    Timed,
    /// Those of them in which other events can nest: ranges, API calls and tasks that were polled.
    Nesting,
    /// Those of this kind.
    OfKind(Kind),
    /// Those of work on a device.
    OnDevice,
    /// Those of counters that have samples.
    Sampled,
    /// Those whose CPU time was measured.
    WithCpuTime,
    /// Those whose allocations were counted.
    WithAllocations,
}

/// How the figure of several rows follows from each one's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combination {
    Sum,
    Least,
    Greatest,
    /// The mean, weighted by calls.
    Weighted,
    /// It does not follow, as with a percentile.
    Impossible,
}

struct MetricDefinition {
    /// Its heading in a table, and its name on the command line.
    word: &'static str,
    /// Its name in JSON and CSV.
    field: &'static str,
    unit: MetricUnit,
    /// The rows that have its field.
    in_data: Presence,
    /// Its position among the columns, and the rows that fill it. Some metrics have no column.
    column: Option<(u16, Presence)>,
    /// Its position among the choices of `--sort` and `--metric`, and how `diff` combines rows.
    choice: Option<(u16, Combination)>,
    figure: fn(&Totals) -> Figure,
}

macro_rules! optional {
    () => {
        None
    };
    ($value:expr) => {
        Some($value)
    };
}

/// Declares [`Metric`] and its definitions from one list, so that the two cannot disagree.
macro_rules! metrics {
    ($(
        $metric:ident = $word:literal, $field:literal, $unit:ident, $figure:expr,
        data: $in_data:expr $(, column: $column:tt)? $(, choice: $choice:tt)?;
    )*) => {
        /// A figure that rows have.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Metric {
            $($metric,)*
        }

        impl Metric {
            /// Every metric, in the order of the fields of JSON and CSV.
            pub const ALL: &[Self] = &[$(Self::$metric,)*];
        }

        static DEFINITIONS: &[MetricDefinition] = {
            use {Combination::*, Figure::*, Presence::*};
            &[$(MetricDefinition {
                word: $word,
                field: $field,
                unit: MetricUnit::$unit,
                in_data: $in_data,
                column: optional!($($column)?),
                choice: optional!($($choice)?),
                figure: $figure,
            },)*]
        };
    };
}

// Each row has the metric's word, field, unit and figure, and then where it appears. `MetricDefinition` says what they
// mean. Positions go up in tens, so that a new metric fits between two others.
metrics! {
    Calls = "calls", "calls", Count, |totals| Whole(totals.calls()),
        data: Always, column: (10, Always), choice: (30, Sum);
    Total = "total", "total_ns", Nanoseconds, |totals| Whole(totals.durations.total()),
        data: Always, column: (20, Timed), choice: (10, Sum);
    SelfTime = "self", "self_ns", Nanoseconds, |totals| Whole(totals.self_ns),
        data: Always, column: (30, Nesting), choice: (20, Sum);
    Mean = "mean", "mean_ns", Nanoseconds, |totals| Real(totals.durations.mean()),
        data: Always, column: (60, Timed), choice: (40, Weighted);
    Min = "min", "min_ns", Nanoseconds, |totals| Whole(totals.durations.min()),
        data: Always, choice: (50, Least);
    Max = "max", "max_ns", Nanoseconds, |totals| Whole(totals.durations.max()),
        data: Always, column: (90, Timed), choice: (80, Greatest);
    Stddev = "stddev", "stddev_ns", Nanoseconds, |totals| Real(totals.durations.stddev()),
        data: Always, choice: (90, Impossible);
    P50 = "p50", "p50_ns", Nanoseconds, |totals| Whole(totals.durations.percentile(50)),
        data: Always, column: (70, Timed), choice: (60, Impossible);
    P99 = "p99", "p99_ns", Nanoseconds, |totals| Whole(totals.durations.percentile(99)),
        data: Always, column: (80, Timed), choice: (70, Impossible);
    Unfinished = "unfinished", "unfinished", Count, |totals| Whole(totals.unfinished),
        data: Always, column: (140, NonZero);
    Busy = "busy", "busy_ns", Nanoseconds, |totals| Whole(totals.busy_ns),
        data: OfKind(Kind::Task), column: (40, NonZero), choice: (100, Sum);
    Device = "device", "device_ns", Nanoseconds, |totals| Whole(totals.device_ns),
        data: NonZero, column: (50, NonZero), choice: (110, Sum);
    Inferred = "inferred", "inferred_device_ns", Nanoseconds, |totals| Whole(totals.inferred_ns),
        data: NonZero, column: (55, NonZero);
    MeanWait = "mean wait", "mean_wait_ns", Nanoseconds, |totals| Real(totals.mean_wait_ns()),
        data: OnDevice, column: (100, NonZero);
    Bytes = "bytes", "bytes", Bytes, |totals| Whole(totals.bytes),
        data: OfKind(Kind::Copy), column: (110, NonZero);
    Bandwidth = "bandwidth", "bytes_per_s", BytesPerSecond, |totals| Real(totals.bytes_per_second()),
        data: NonZero, column: (120, NonZero);
    Failed = "failed", "failed", Count, |totals| Whole(totals.failed),
        data: OfKind(Kind::Api), column: (130, NonZero);
    MinValue = "min", "value_min", CounterValue, |totals| Real(totals.counter().min),
        data: Sampled, column: (150, Sampled);
    MeanValue = "mean", "value_mean", CounterValue, |totals| Real(totals.counter().sum / totals.calls() as f64),
        data: Sampled, column: (160, Sampled);
    MaxValue = "max", "value_max", CounterValue, |totals| Real(totals.counter().max),
        data: Sampled, column: (170, Sampled);
    LastValue = "last", "value_last", CounterValue, |totals| Real(totals.counter().last),
        data: Sampled, column: (180, Sampled);
    Cpu = "cpu", "cpu_ns", Nanoseconds, |totals| Whole(totals.usage.cpu_ns),
        data: WithCpuTime, column: (25, WithCpuTime), choice: (120, Sum);
    SelfCpu = "self-cpu", "self_cpu_ns", Nanoseconds, |totals| Whole(totals.self_usage.cpu_ns),
        data: WithCpuTime, choice: (130, Sum);
    AllocBytes = "alloc-bytes", "alloc_bytes", Bytes, |totals| Whole(totals.usage.alloc_bytes),
        data: WithAllocations, column: (92, WithAllocations), choice: (140, Sum);
    SelfAllocBytes = "self-alloc-bytes", "self_alloc_bytes", Bytes, |totals| Whole(totals.self_usage.alloc_bytes),
        data: WithAllocations, choice: (150, Sum);
    AllocCalls = "alloc-calls", "alloc_calls", Count, |totals| Whole(totals.usage.alloc_calls),
        data: WithAllocations, column: (94, WithAllocations), choice: (160, Sum);
    SelfAllocCalls = "self-alloc-calls", "self_alloc_calls", Count, |totals| Whole(totals.self_usage.alloc_calls),
        data: WithAllocations, choice: (170, Sum);
}

impl Metric {
    fn definition(self) -> &'static MetricDefinition {
        &DEFINITIONS[self as usize]
    }

    /// The metrics that the text and HTML tables show, from left to right.
    pub fn columns() -> Vec<Self> {
        Self::in_order(|definition| Some(definition.column?.0))
    }

    /// The metrics that rows can be sorted and compared by.
    pub fn choices() -> Vec<Self> {
        Self::in_order(|definition| Some(definition.choice?.0))
    }

    fn in_order(position: fn(&MetricDefinition) -> Option<u16>) -> Vec<Self> {
        let mut metrics = Vec::new();
        for &index in &sorted_indices(DEFINITIONS.len(), &|a, b| {
            position(&DEFINITIONS[a]).cmp(&position(&DEFINITIONS[b]))
        }) {
            if position(&DEFINITIONS[index]).is_some() {
                metrics.push(Self::ALL[index]);
            }
        }
        metrics
    }

    pub fn word(self) -> &'static str {
        self.definition().word
    }

    pub fn field(self) -> &'static str {
        self.definition().field
    }

    pub fn unit(self) -> MetricUnit {
        self.definition().unit
    }

    /// The rows that have its field in JSON and CSV.
    pub fn in_data(self) -> Presence {
        self.definition().in_data
    }

    /// What a run needs to have this metric, if not every run has.
    #[inline]
    pub fn prerequisite(self) -> Option<&'static str> {
        match self.in_data() {
            Presence::WithCpuTime => {
                Some("a trace of release 1, an import and a run with RANGEMARK_CPU=off have no CPU time")
            }
            Presence::WithAllocations => {
                Some("only a program whose global allocator is `rangemark::Allocator` counts allocations")
            }
            _ => None,
        }
    }

    /// How `diff` makes one figure of several rows'.
    pub fn combination(self) -> Combination {
        match self.definition().choice {
            Some((_, combination)) => combination,
            None => Combination::Impossible,
        }
    }

    pub fn figure(self, totals: &Totals) -> Figure {
        (self.definition().figure)(totals)
    }

    /// Its value as a float, for sorting and arithmetic.
    pub fn of(self, totals: &Totals) -> f64 {
        match self.figure(totals) {
            Figure::Whole(number) => number as f64,
            Figure::Real(number) => number,
        }
    }

    /// Whether the row is one of those that `presence` describes.
    pub fn is_present(self, presence: Presence, row: &Row) -> bool {
        match presence {
            Presence::Always => true,
            Presence::NonZero => self.of(&row.totals) > 0.0,
            Presence::Timed => row.is_timed(),
            Presence::Nesting => row.is_timed() && (row.kind.is_range() || row.totals.busy_ns > 0),
            Presence::OfKind(kind) => row.kind == kind,
            Presence::OnDevice => row.kind.is_device(),
            Presence::Sampled => row.kind == Kind::Counter && row.totals.calls() > 0,
            Presence::WithCpuTime => row.totals.has_cpu_time(),
            Presence::WithAllocations => row.totals.has_allocations(),
        }
    }

    /// The row's cell in this metric's column. It is empty where the metric does not apply.
    pub(super) fn cell(self, row: &Row) -> String {
        let is_shown = match self.definition().column {
            Some((_, presence)) => self.is_present(presence, row),
            None => row.is_timed() && self.is_present(self.in_data(), row),
        };
        if is_shown { self.unit().show(self.of(&row.totals)) } else { String::new() }
    }
}

impl MetricUnit {
    /// An amount of this unit, as people read it.
    pub fn show(self, amount: f64) -> String {
        match self {
            Self::Count => units::count(amount as u64),
            Self::Nanoseconds => units::duration(amount),
            Self::Bytes => units::bytes(amount),
            Self::BytesPerSecond => units::bytes(amount) + "/s",
            Self::CounterValue => units::value(amount),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_choices_are_those_that_the_docs_list() {
        let words: Vec<_> = Metric::choices().into_iter().map(Metric::word).collect();
        assert_eq!(
            words.join(" "),
            "total self calls mean min p50 p99 max stddev busy device cpu self-cpu alloc-bytes self-alloc-bytes \
             alloc-calls self-alloc-calls"
        );
    }
}
