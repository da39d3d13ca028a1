//! The statistics of each table, and rocprofv3's ways of printing numbers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use rangemark_trace::stats::Durations;
use rangemark_trace::{Event, Trace};

use super::{COPIES, Table, Work};

/// One sink's durations, by process, table, and the name's id or the copy's direction.
#[derive(Default)]
pub struct Tally(HashMap<(usize, Table, u32), Durations>);

impl Tally {
    pub fn add(&mut self, process: usize, table: Table, event: &Event<'_>, work: &Work) {
        let name = if table == Table::Copy { work.direction as u32 } else { event.name.0 };
        self.0.entry((process, table, name)).or_default().add(event.duration_ns());
    }
}

/// The durations by process, table and name.
#[derive(Default)]
pub struct Stats<'a>(BTreeMap<(usize, Table), BTreeMap<&'a str, Durations>>);

/// A table that has rows.
pub struct Summary<'a> {
    pub table: Table,
    pub all: Durations,
    /// The largest total first.
    pub by_name: Vec<(&'a str, &'a Durations)>,
}

impl<'a> Stats<'a> {
    pub fn add(&mut self, trace: &'a Trace, tally: Tally) {
        for ((process, table, name), durations) in tally.0 {
            let name =
                if table == Table::Copy { COPIES[name as usize].0 } else { &trace.names[name as usize].text };
            self.0.entry((process, table)).or_default().entry(name).or_default().merge(&durations);
        }
    }

    /// The largest total first.
    pub fn of(&self, process: usize) -> Vec<Summary<'_>> {
        let tables = Table::ALL.into_iter().filter_map(|table| {
            let mut by_name: Vec<_> =
                self.0.get(&(process, table))?.iter().map(|(name, set)| (*name, set)).collect();
            by_name.sort_by_key(|(_, set)| Reverse(set.total()));
            let mut all = Durations::default();
            by_name.iter().for_each(|(_, set)| all.merge(set));
            Some(Summary { table, all, by_name })
        });
        let mut tables: Vec<_> = tables.collect();
        tables.sort_by_key(|summary| Reverse(summary.all.total()));
        tables
    }
}

/// An average or a deviation.
pub fn decimal(number: f64) -> String {
    if number > 0.01 { format!("{number:.6}") } else { scientific(number, 8) }
}

pub fn percentage(number: f64) -> String {
    match number {
        1.0.. => format!("{number:.2}"),
        _ if number > 0.01 => format!("{number:.4}"),
        _ => scientific(number, 3),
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
