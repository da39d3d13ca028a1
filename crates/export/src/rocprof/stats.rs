//! The statistics of each table, and rocprofv3's ways of printing numbers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rangemark_trace::stats::Durations;
use rangemark_trace::{NameId, Trace};
use rustc_hash::FxHashMap;

use super::tables::{CopyOperation, RocprofTable};

/// What has a row in the statistics.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum StatsSubject {
    Name(NameId),
    Copies(CopyOperation),
}

/// One sink's durations, by process, table and subject.
#[derive(Default)]
pub struct SinkDurations(FxHashMap<(usize, RocprofTable, StatsSubject), Durations>);

impl SinkDurations {
    pub fn add(&mut self, process: usize, table: RocprofTable, subject: StatsSubject, duration_ns: u64) {
        self.0.entry((process, table, subject)).or_default().add(duration_ns);
    }
}

/// The durations of all sinks, by process and table, and then by text, which several names may share.
#[derive(Default)]
pub struct RocprofStatistics<'a>(BTreeMap<(usize, RocprofTable), BTreeMap<&'a str, Durations>>);

pub struct TableStatistics<'a> {
    /// The table's name in the statistics.
    pub domain: String,
    pub table: RocprofTable,
    pub all: Durations,
    /// The largest total first.
    pub by_name: Vec<(&'a str, &'a Durations)>,
}

impl<'a> RocprofStatistics<'a> {
    pub fn merge(&mut self, trace: &'a Trace, sink: SinkDurations) {
        for ((process, table, subject), durations) in sink.0 {
            let text = match subject {
                StatsSubject::Name(name) => &trace.name(name).text,
                StatsSubject::Copies(operation) => operation.name(),
            };
            self.0.entry((process, table)).or_default().entry(text).or_default().merge(&durations);
        }
    }

    /// The tables that have rows, the largest total first.
    pub fn of_process(&self, process: usize) -> Vec<TableStatistics<'_>> {
        let mut tables = Vec::new();
        for table in RocprofTable::ALL {
            let Some(rows) = self.0.get(&(process, table)) else { continue };
            let mut by_name: Vec<_> = rows.iter().map(|(name, durations)| (*name, durations)).collect();
            by_name.sort_by_key(|(_, durations)| Reverse(durations.total()));
            let mut all = Durations::default();
            for (_, durations) in &by_name {
                all.merge(durations);
            }
            tables.push(TableStatistics { domain: table.key().to_uppercase(), table, all, by_name });
        }
        tables.sort_by_key(|table| Reverse(table.all.total()));
        tables
    }
}

/// An average or a deviation.
pub fn decimal(number: f64) -> String {
    if number > 0.01 { format!("{number:.6}") } else { scientific(number, 8) }
}

pub fn percentage(number: f64) -> String {
    if number >= 1.0 {
        format!("{number:.2}")
    } else if number > 0.01 {
        format!("{number:.4}")
    } else {
        scientific(number, 3)
    }
}

/// As C prints it, with a sign and two digits in the exponent.
fn scientific(number: f64, decimals: usize) -> String {
    let text = format!("{number:.decimals$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_look_as_c_prints_them() {
        assert_eq!(
            [0.0, 0.005, 2645.7513114].map(decimal),
            ["0.00000000e+00", "5.00000000e-03", "2645.751311"]
        );
        assert_eq!([100.0, 0.44247, 0.000_123_44].map(percentage), ["100.00", "0.4425", "1.234e-04"]);
    }
}
