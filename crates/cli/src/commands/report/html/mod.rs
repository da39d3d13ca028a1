//! A report as one page that needs nothing else.
//!
//! The page holds its data as JSON, and its script draws that. A browser has to parse all of it, so the tables
//! and the flame graph each have a limit, and the page says what lies past it.

mod flame;

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use rangemark_format::Kind;
use rangemark_trace::Site;
use rangemark_trace::stats::{Durations, Report, Row};
use rangemark_trace::text::{self, units};
use serde::Serialize;
use serde_json::Value;

pub use flame::Flame;

use super::data;

const BINS: usize = 48;
/// These take about 10 MB of the page.
const MAX_ROWS: usize = 20_000;

/// Cuts the end off the longest tables until all fit. Each kind in each group counts as a table, and keeps at
/// least its first row.
pub fn shorten_tables(report: &mut Report) {
    if report.imbalance.len() > MAX_ROWS {
        let rows = units::counted((report.imbalance.len() - MAX_ROWS) as u64, "row");
        report.notes.push(format!("the imbalance leaves out its last {rows}; --top N keeps N"));
        report.imbalance.truncate(MAX_ROWS);
    }
    let mut lengths = HashMap::new();
    let mut positions = Vec::with_capacity(report.rows.len());
    for row in &report.rows {
        let length = lengths.entry((row.group.as_ref().map(Arc::as_ptr), row.kind)).or_insert(0);
        positions.push(*length);
        *length += 1;
    }
    if positions.len() <= MAX_ROWS {
        return;
    }
    let top = usize::max(*positions.clone().select_nth_unstable(MAX_ROWS).1, 1);
    let (mut rows, mut calls, mut total_ns) = (0, 0, 0.0);
    for (row, position) in std::mem::take(&mut report.rows).into_iter().zip(positions) {
        if position < top {
            report.rows.push(row);
        } else {
            rows += 1;
            calls += row.totals.calls();
            total_ns += row.totals.durations.total() as f64;
        }
    }
    if rows > 0 {
        report.notes.push(format!(
            "the tables leave out their last {}, with {} and a total of {}; --top N keeps N of each table, and \
             the other formats have all",
            units::counted(rows, "row"),
            units::counted(calls, "call"),
            units::duration(total_ns)
        ));
    }
}

/// `flat` fills the tables.
pub fn write(flat: &Report, flame: &Flame, out: &mut dyn Write) -> io::Result<()> {
    let imbalance = flat.imbalance.iter().map(|row| {
        let mut fields = data::imbalance(row);
        fields.extend(site(row.site.as_deref()));
        fields.insert("slowest".into(), row.spread.slowest.to_string().into());
        fields
    });
    let page = include_str!("page.html").replacen("{style}", include_str!("page.css"), 1);
    let page = page.replacen("{script}", include_str!("page.js"), 1);
    let (head, tail) = page.split_once("{data}").expect("the page has a place for the data");
    write!(out, "{head}{{\"about\":")?;
    array(text::about(flat, 400), out)?;
    write!(out, ",\"notes\":")?;
    array(flat.all_notes().iter().chain(&flame.notes), out)?;
    write!(out, ",\"rows\":")?;
    array(flat.rows.iter().map(row), out)?;
    write!(out, ",\"tree\":")?;
    array(&flame.nodes, out)?;
    write!(out, ",\"imbalance\":")?;
    array(imbalance, out)?;
    write!(out, "}}{tail}")
}

/// With no `<` in it, no name can end the script element.
fn array(elements: impl IntoIterator<Item: Serialize>, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "[")?;
    for (index, element) in elements.into_iter().enumerate() {
        let comma = if index == 0 { "" } else { "," };
        write!(out, "{comma}{}", serde_json::to_string(&element)?.replace('<', "\\u003c"))?;
    }
    write!(out, "]")
}

fn row(row: &Row) -> data::Fields {
    let mut fields = data::row(row, false);
    let is_timed = row.totals.calls() > 0 && !matches!(row.kind, Kind::Mark | Kind::Counter);
    fields.retain(|field, _| is_timed || !field.ends_with("_ns"));
    fields.insert("bins".into(), if is_timed { bins(&row.totals.durations) } else { Vec::new() }.into());
    fields.extend(site(row.site.as_deref()));
    fields.extend(row.group.as_ref().map(|group| ("group".into(), group.to_string().into())));
    fields
}

/// The field that the page shows for module, file and line.
fn site(site: Option<&Site>) -> Option<(String, Value)> {
    Some(("site".into(), site?.to_string().into()))
}

/// Counts on a logarithmic scale from the shortest to the longest, as `edge` in the page has it.
fn bins(durations: &Durations) -> Vec<u64> {
    let above_least = |ns: u64| ((ns as f64 + 1.0) / (durations.min() as f64 + 1.0)).ln();
    let mut bins = vec![0; BINS];
    for (ns, count) in durations.histogram().points() {
        bins[((above_least(ns) / above_least(durations.max()) * BINS as f64) as usize).min(BINS - 1)] +=
            count;
    }
    bins
}
