//! A report as one page that needs nothing else.

use std::io::{self, Write};

use rangemark_recorder::Kind;
use rangemark_trace::stats::{Durations, Report, Row};
use rangemark_trace::{Site, text};
use serde_json::{Value, json};

use super::data;

const BINS: usize = 48;

/// `flat` fills the table and `tree` the flame graph.
pub fn write(flat: &Report, tree: &Report, out: &mut dyn Write) -> io::Result<()> {
    let imbalance = flat.imbalance.iter().map(|row| {
        let mut fields = data::imbalance(row);
        fields.extend(site(row.site.as_deref()));
        fields.insert("slowest".into(), row.spread.slowest.to_string().into());
        fields
    });
    let content = json!({
        "about": text::about(flat, 400),
        "notes": flat.all_notes(),
        "rows": flat.rows.iter().map(row).collect::<Vec<_>>(),
        "tree": tree.rows.iter().map(flame).collect::<Vec<_>>(),
        "imbalance": imbalance.collect::<Vec<_>>(),
    });
    // With no `<` in it, no name can end the script element.
    let content = content.to_string().replace('<', "\\u003c");
    let page = include_str!("page.html").replacen("{style}", include_str!("page.css"), 1);
    let page = page.replacen("{script}", include_str!("page.js"), 1);
    out.write_all(page.replacen("{data}", &content, 1).as_bytes())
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

/// Tasks and device work overlap the ranges that start them, so they take no width.
fn flame(row: &Row) -> Value {
    let total = if matches!(row.kind, Kind::Range | Kind::Api) { row.totals.durations.total() } else { 0 };
    let site = row.site.as_ref().map(ToString::to_string);
    json!({ "name": &*row.name, "domain": &*row.domain, "site": site, "parent": row.parent, "total_ns": total })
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
