//! The table of metrics: every figure that a row has, and all that any output needs to know about it.
//!
//! The columns of the text and HTML tables, the fields of JSON and CSV, and the choices of `--sort` and
//! `diff --metric` all come from here. To add a metric, sum it in [`Totals`] and give it a row below.

use super::row::Row;
use super::sorting::sorted_indices;
use super::totals::Totals;
use crate::Kind;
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
    word: &'static str,
    field: &'static str,
    unit: MetricUnit,
    in_data: Presence,
    /// Its position among the columns, and the rows that fill it. Some metrics have no column.
    column: Option<(u16, Presence)>,
    /// Its position among the choices of `--sort` and `--metric`, and how `diff` combines rows.
    choice: Option<(u16, Combination)>,
    figure: fn(&Totals) -> Figure,
}

macro_rules! metrics {
    ($($metric:ident: $word:literal, $field:literal, $unit:ident, $in_data:expr, $column:expr, $choice:expr, $figure:expr;)*) => {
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
                column: $column,
                choice: $choice,
                figure: $figure,
            },)*]
        };
    };
}

// Positions go up in tens, so that a new metric fits between two others.
metrics! {
//  metric      word          field           unit            in JSON and CSV     column                choice
    Calls:      "calls",      "calls",        Count,          Always,             Some((10, Always)),   Some((30, Sum)),
        |totals| Whole(totals.calls());
    Total:      "total",      "total_ns",     Nanoseconds,    Always,             Some((20, Timed)),    Some((10, Sum)),
        |totals| Whole(totals.durations.total());
    SelfTime:   "self",       "self_ns",      Nanoseconds,    Always,             Some((30, Nesting)),  Some((20, Sum)),
        |totals| Whole(totals.self_ns);
    Mean:       "mean",       "mean_ns",      Nanoseconds,    Always,             Some((60, Timed)),    Some((40, Weighted)),
        |totals| Real(totals.durations.mean());
    Min:        "min",        "min_ns",       Nanoseconds,    Always,             None,                 Some((50, Least)),
        |totals| Whole(totals.durations.min());
    Max:        "max",        "max_ns",       Nanoseconds,    Always,             Some((90, Timed)),    Some((80, Greatest)),
        |totals| Whole(totals.durations.max());
    Stddev:     "stddev",     "stddev_ns",    Nanoseconds,    Always,             None,                 Some((90, Impossible)),
        |totals| Real(totals.durations.stddev());
    P50:        "p50",        "p50_ns",       Nanoseconds,    Always,             Some((70, Timed)),    Some((60, Impossible)),
        |totals| Whole(totals.durations.percentile(50));
    P99:        "p99",        "p99_ns",       Nanoseconds,    Always,             Some((80, Timed)),    Some((70, Impossible)),
        |totals| Whole(totals.durations.percentile(99));
    Unfinished: "unfinished", "unfinished",   Count,          Always,             Some((140, NonZero)), None,
        |totals| Whole(totals.unfinished);
    Busy:       "busy",       "busy_ns",      Nanoseconds,    OfKind(Kind::Task), Some((40, NonZero)),  Some((100, Sum)),
        |totals| Whole(totals.busy_ns);
    Device:     "device",     "device_ns",    Nanoseconds,    NonZero,            Some((50, NonZero)),  Some((110, Sum)),
        |totals| Whole(totals.device_ns);
    MeanWait:   "mean wait",  "mean_wait_ns", Nanoseconds,    OnDevice,           Some((100, NonZero)), None,
        |totals| Real(totals.mean_wait_ns());
    Bytes:      "bytes",      "bytes",        Bytes,          OfKind(Kind::Copy), Some((110, NonZero)), None,
        |totals| Whole(totals.bytes);
    Bandwidth:  "bandwidth",  "bytes_per_s",  BytesPerSecond, NonZero,            Some((120, NonZero)), None,
        |totals| Real(totals.bytes_per_second());
    Failed:     "failed",     "failed",       Count,          OfKind(Kind::Api),  Some((130, NonZero)), None,
        |totals| Whole(totals.failed);
    MinValue:   "min",        "value_min",    CounterValue,   Sampled,            Some((150, Sampled)), None,
        |totals| Real(totals.counter().min);
    MeanValue:  "mean",       "value_mean",   CounterValue,   Sampled,            Some((160, Sampled)), None,
        |totals| Real(totals.counter().sum / totals.calls() as f64);
    MaxValue:   "max",        "value_max",    CounterValue,   Sampled,            Some((170, Sampled)), None,
        |totals| Real(totals.counter().max);
    LastValue:  "last",       "value_last",   CounterValue,   Sampled,            Some((180, Sampled)), None,
        |totals| Real(totals.counter().last);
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

    /// Its heading in a table, and its name on the command line.
    pub fn word(self) -> &'static str {
        self.definition().word
    }

    /// Its name in JSON and CSV.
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

    /// How `diff` makes one figure of several rows'.
    pub fn combination(self) -> Combination {
        match self.definition().choice {
            Some((_, combination)) => combination,
            None => Combination::Impossible,
        }
    }

    /// Its exact value.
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
            Presence::Nesting => {
                row.is_timed() && (matches!(row.kind, Kind::Range | Kind::Api) || row.totals.busy_ns > 0)
            }
            Presence::OfKind(kind) => row.kind == kind,
            Presence::OnDevice => row.kind.is_device(),
            Presence::Sampled => row.kind == Kind::Counter && row.totals.calls() > 0,
        }
    }

    /// The row's cell in this metric's column. It is empty where the metric does not apply.
    pub(super) fn cell(self, row: &Row) -> String {
        match self.definition().column {
            Some((_, presence)) if self.is_present(presence, row) => self.unit().show(self.of(&row.totals)),
            _ => String::new(),
        }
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
