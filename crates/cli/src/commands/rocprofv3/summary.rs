//! The summary under `-u`: every time in one unit, for scripts that read it.

use rangemark_trace::Kind;
use rangemark_trace::stats::{Metric, Statistics};
use rangemark_trace::text::{self, Style, Table};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SummaryUnit {
    Sec,
    Msec,
    Usec,
    Nsec,
}

pub fn render(mut statistics: Statistics, unit: SummaryUnit) -> String {
    // With so many decimals, each unit keeps whole nanoseconds.
    let (name, decimals) = match unit {
        SummaryUnit::Sec => ("sec", 9),
        SummaryUnit::Msec => ("msec", 6),
        SummaryUnit::Usec => ("usec", 3),
        SummaryUnit::Nsec => ("nsec", 0),
    };
    let unit_ns = 10u32.pow(decimals as u32) as f64;
    statistics.arrange(Some(Metric::Total), None);
    let rows: Vec<_> = statistics.rows.iter().filter(|row| row.kind != Kind::Counter).collect();
    let mut table = Table::default();
    table.text("name", rows.iter().map(|row| row.name.to_string()));
    table.text("kind", rows.iter().map(|row| row.kind.as_str().into()));
    table.figures("calls", rows.iter().map(|row| row.totals.calls().to_string()));
    for metric in [Metric::Total, Metric::Mean, Metric::Min, Metric::Max] {
        let cells = rows.iter().map(|row| format!("{:.decimals$}", metric.of(&row.totals) / unit_ns));
        table.figures(&format!("{} ({name})", metric.word()), cells);
    }
    let style = Style::stderr();
    table.render(style) + &text::notes(&statistics.notes, style)
}
