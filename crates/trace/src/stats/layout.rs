//! Statistics as a page of text: a header, a table for each kind of event, the imbalance, and notes.

use std::io::{self, Write};

use super::grouping::ranks;
use super::row::Row;
use super::sorting::distinct;
use super::statistics::Statistics;
use super::tables::{imbalance_table, row_table};
use crate::text::{self, Highlight, Style, printable, units};
use crate::{Kind, Source, Trace};

/// Each table's first heading and the kind of its rows, from top to bottom.
const TABLES: [(&str, Kind); 8] = [
    ("name", Kind::Range),
    ("task", Kind::Task),
    ("API call", Kind::Api),
    ("kernel", Kind::Kernel),
    ("copy", Kind::Copy),
    ("device range", Kind::DeviceRange),
    ("mark", Kind::Mark),
    ("counter", Kind::Counter),
];

/// The table that a row goes into. Frames go with the ranges, and in a tree so does everything but counters.
fn table_of(row: &Row, is_tree: bool) -> Kind {
    if row.kind == Kind::Frame || (is_tree && row.kind != Kind::Counter) { Kind::Range } else { row.kind }
}

/// Writes arranged statistics between the lines of `header` and the `notes`. It holds one table at a time.
pub fn write(
    header: &[String],
    statistics: &Statistics,
    notes: &[String],
    style: Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut parts = PartWriter { out, style, needs_gap: false };
    let mut head = String::new();
    for line in header {
        head += &faint_line(line, style);
    }
    parts.write_part(&head)?;

    let mut rest = &statistics.rows[..];
    while let Some(first) = rest.first() {
        let (of_group, later) = rest.split_at(rest.partition_point(|row| row.group == first.group));
        parts.write_group(of_group, statistics)?;
        rest = later;
    }
    if !statistics.imbalance.is_empty() {
        parts.start_part()?;
        imbalance_table(&statistics.imbalance, &statistics.grouping).write(style, parts.out)?;
    }
    parts.write_part(&(captions(&statistics.rows, style) + &text::notes(notes, style)))
}

/// Puts a blank line between the parts of the output.
struct PartWriter<'a> {
    out: &'a mut dyn Write,
    style: Style,
    needs_gap: bool,
}

impl PartWriter<'_> {
    fn start_part(&mut self) -> io::Result<()> {
        if self.needs_gap {
            self.out.write_all(b"\n")?;
        }
        self.needs_gap = true;
        Ok(())
    }

    fn write_part(&mut self, text: &str) -> io::Result<()> {
        if !text.is_empty() {
            self.start_part()?;
        }
        self.out.write_all(text.as_bytes())
    }

    fn write_group(&mut self, rows: &[Row], statistics: &Statistics) -> io::Result<()> {
        if statistics.grouping.is_split {
            let title = printable(&statistics.grouping.titles[rows[0].group as usize]);
            self.write_part(&(self.style.paint(Highlight::Green, &title) + "\n"))?;
            self.needs_gap = false;
        }
        for &(heading, kind) in &TABLES {
            let mut members = Vec::new();
            for row in rows {
                if table_of(row, statistics.is_tree) == kind {
                    members.push(row);
                }
            }
            if !members.is_empty() {
                self.start_part()?;
                row_table(heading, kind, &members, statistics.sorted_by).write(self.style, self.out)?;
            }
        }
        Ok(())
    }
}

fn faint_line(line: &str, style: Style) -> String {
    style.paint(Highlight::Faint, line) + "\n"
}

/// Warns of the two usual misreadings of the tables, where they could arise.
fn captions(rows: &[Row], style: Style) -> String {
    let mut has_polled_task = false;
    let mut may_launch = false;
    for row in rows {
        has_polled_task |= row.totals.busy_ns > 0;
        may_launch |= !matches!(row.source, Source::Rust | Source::C | Source::Python | Source::Itt)
            || &*row.domain == "PyTorch";
    }
    let mut lines = String::new();
    if has_polled_task {
        let caption =
            "A task's row has its whole life. The range of the same name has its polls, one by one.";
        lines += &faint_line(caption, style);
    }
    if may_launch {
        let caption = "Ranges show host times: one around a GPU launch can end before the work does.";
        lines += &faint_line(caption, style);
    }
    lines
}

/// The names of a trace's hosts, in order and each once. That of an imported CSV file is empty.
pub fn hosts(trace: &Trace) -> Vec<&str> {
    let mut hosts = Vec::new();
    for process in &trace.processes {
        hosts.push(process.host.as_str());
    }
    distinct(&hosts)
}

/// The header's last line, such as `2 ranks, 2 processes, 9 threads on node1`. A trace with no process has none.
pub fn process_line(trace: &Trace) -> Option<String> {
    if trace.processes.is_empty() {
        return None;
    }
    let mut line = String::new();
    let rank_count = ranks(trace).len();
    if rank_count > 0 {
        line += &units::counted(rank_count as u64, "rank");
        line += ", ";
    }
    line += &units::counted(trace.processes.len() as u64, "process");
    if !trace.threads.is_empty() {
        line += ", ";
        line += &units::counted(trace.threads.len() as u64, "thread");
    }
    let hosts = hosts(trace);
    let named = &hosts[usize::from(hosts[0].is_empty())..];
    if !named.is_empty() {
        line += " on ";
        line += &units::list(named);
    }
    Some(printable(&line))
}
