//! A report as tables: one for each kind of event, or one for the call tree.

use std::io::{self, Write};

use rangemark_format::{Kind, Source};

use super::{Ink, Style, Table, about, printable, units};
use crate::stats::{By, Imbalance, Metric, Report, Row, Totals};

/// Each table's first heading, and the kinds in it.
const TABLES: [(&str, &[Kind]); 8] = [
    ("name", &[Kind::Range, Kind::Frame]),
    ("task", &[Kind::Task]),
    ("API call", &[Kind::Api]),
    ("kernel", &[Kind::Kernel]),
    ("copy", &[Kind::Copy]),
    ("device range", &[Kind::DeviceRange]),
    ("mark", &[Kind::Mark]),
    ("counter", &[Kind::Counter]),
];
/// Deeper rows show their depth as a number.
const MAX_INDENTED: usize = 24;

/// The whole report.
pub fn render(report: &Report, style: Style) -> String {
    super::written(|out| write(report, style, out))
}

/// Writes the whole report, holding one table at a time.
pub fn write(report: &Report, style: Style, out: &mut dyn Write) -> io::Result<()> {
    let faint = |line: &str| style.paint(Ink::Faint, line) + "\n";
    let head: String = about(report, style.width).iter().map(|line| faint(line)).collect();
    out.write_all(head.as_bytes())?;
    // A blank line goes before each part but the first.
    let mut gap = if head.is_empty() { "" } else { "\n" };
    for rows in report.rows.chunk_by(|a, b| a.group == b.group) {
        if let Some(group) = &rows[0].group {
            writeln!(out, "{gap}{}", style.paint(Ink::Green, &printable(&group.to_string())))?;
            gap = "";
        }
        for table in tables(report, rows) {
            out.write_all(gap.as_bytes())?;
            table.write(style, out)?;
            gap = "\n";
        }
    }
    if !report.imbalance.is_empty() {
        out.write_all(gap.as_bytes())?;
        imbalance(&report.imbalance, report.by.unwrap_or(By::Rank)).write(style, out)?;
        gap = "\n";
    }
    let foot =
        captions(report).into_iter().map(faint).collect::<String>() + &notes(&report.all_notes(), style);
    if foot.is_empty() { Ok(()) } else { write!(out, "{gap}{foot}") }
}

/// A line for each note.
pub fn notes(notes: &[String], style: Style) -> String {
    notes.iter().map(|note| format!("{} {}\n", style.paint(Ink::Yellow, "note:"), printable(note))).collect()
}

fn tables<'a>(report: &'a Report, rows: &'a [Row]) -> impl Iterator<Item = Table> + 'a {
    TABLES.iter().filter_map(move |&(heading, kinds)| {
        let is_tree = report.is_tree && heading != "counter";
        let belongs = |row: &&Row| match is_tree {
            true => heading == "name" && row.kind != Kind::Counter,
            false => kinds.contains(&row.kind),
        };
        let rows: Vec<_> = rows.iter().filter(belongs).collect();
        (!rows.is_empty()).then(|| table(heading, &rows, kinds[0]))
    })
}

fn table(heading: &str, rows: &[&Row], kind: Kind) -> Table {
    let mut table = Table::default();
    table.text(heading, rows.iter().map(|row| indented(row)));
    table.distinction("domain", rows.iter().map(|row| &*row.domain));
    if rows.iter().any(|row| row.kind != kind) {
        table.text("kind", rows.iter().map(|row| row.kind.as_str().into()));
    }
    let mut column = |heading: &str, cell: &dyn Fn(&Row, &Totals) -> Option<String>| {
        table.figures(heading, rows.iter().map(|row| cell(row, &row.totals).unwrap_or_default()));
    };
    column(if kind == Kind::Counter { "samples" } else { "calls" }, &|_, totals| {
        Some(units::count(totals.calls()))
    });

    let has_device = rows.iter().any(|row| row.totals.device_ns > 0);
    let total = match kind {
        Kind::Task => "wall",
        Kind::Range | Kind::Api if has_device && rows.iter().all(|row| !row.kind.is_device()) => "host",
        _ => "total",
    };
    column(total, &|row, _| time(row, Metric::Total));
    column("self", &|row, totals| {
        time(row, Metric::SelfTime)
            .filter(|_| matches!(row.kind, Kind::Range | Kind::Api) || totals.busy_ns > 0)
    });
    column("busy", &|row, totals| time(row, Metric::Busy).filter(|_| totals.busy_ns > 0));
    column("device", &|_, totals| (totals.device_ns > 0).then(|| units::duration(totals.device_ns as f64)));
    for metric in [Metric::Mean, Metric::P50, Metric::P99, Metric::Max] {
        column(metric.word(), &|row, _| time(row, metric));
    }
    column("mean wait", &|_, totals| (totals.waited_ns > 0).then(|| units::duration(totals.mean_wait_ns())));
    column("bytes", &|_, totals| (totals.bytes > 0).then(|| units::bytes(totals.bytes as f64)));
    column("bandwidth", &|_, totals| Some(units::bytes(totals.bytes_per_second()?) + "/s"));
    column("failed", &|_, totals| (totals.failed > 0).then(|| units::count(totals.failed)));
    column("unfinished", &|_, totals| (totals.unfinished > 0).then(|| units::count(totals.unfinished)));
    column("min", &|_, totals| Some(units::value(totals.values.as_ref()?.min)));
    column("mean", &|_, totals| totals.mean_value().map(units::value));
    column("max", &|_, totals| Some(units::value(totals.values.as_ref()?.max)));
    column("last", &|_, totals| Some(units::value(totals.values.as_ref()?.last)));
    table.sites(rows.iter().map(|row| (&*row.name, row.site.as_deref())));
    table
}

fn time(row: &Row, metric: Metric) -> Option<String> {
    let is_timed = row.totals.calls() > 0 && !matches!(row.kind, Kind::Mark | Kind::Counter);
    is_timed.then(|| units::duration(metric.of(&row.totals)))
}

fn indented(row: &Row) -> String {
    let level = if row.depth > MAX_INDENTED { format!("[{}] ", row.depth) } else { String::new() };
    format!("{}{level}{}", "  ".repeat(row.depth.min(MAX_INDENTED)), row.name)
}

fn imbalance(rows: &[Imbalance], by: By) -> Table {
    let spreads = || rows.iter().map(|row| &row.spread);
    let mut table = Table::default();
    table
        .text(&format!("imbalance by {}", by.noun()), rows.iter().map(|row| row.name.to_string()))
        .distinction("domain", rows.iter().map(|row| &*row.domain))
        .distinction("kind", rows.iter().map(|row| row.kind.as_str()))
        .figures("least", spreads().map(|spread| units::duration(spread.least as f64)))
        .figures("mean", spreads().map(|spread| units::duration(spread.mean())))
        .figures("most", spreads().map(|spread| units::duration(spread.most as f64)))
        .figures("most/mean", spreads().map(|spread| format!("{:.2}", spread.most as f64 / spread.mean())))
        .text("slowest", spreads().map(|spread| spread.slowest.to_string()))
        .sites(rows.iter().map(|row| (&*row.name, row.site.as_deref())));
    table
}

fn captions(report: &Report) -> Vec<&'static str> {
    let mut captions = Vec::new();
    if report.rows.iter().any(|row| row.totals.busy_ns > 0) {
        captions
            .push("A task's row has its whole life. The range of the same name has its polls, one by one.");
    }
    let may_launch =
        |row: &Row| !matches!(row.source, Source::Rust | Source::Itt) || &*row.domain == "PyTorch";
    if report.rows.iter().any(may_launch) {
        captions.push("Ranges show host times: one around a GPU launch can end before the work does.");
    }
    captions
}
