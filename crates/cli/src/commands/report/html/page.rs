//! The page's template, filled with the report as JSON.

use std::io::{self, Write};

use rangemark_analysis::json::JsonFields;
use rangemark_analysis::report::Report;
use rangemark_trace::Site;
use rangemark_trace::stats::{Durations, Imbalance, Metric, MetricUnit, Row};
use serde::Serialize;
use serde_json::{Value, json};

use super::flame::FlameGraph;

const HISTOGRAM_BINS: usize = 48;
/// The width that the commands in the header are shortened to.
const HEADER_WIDTH: usize = 400;

/// The `flat` report fills the tables.
pub fn write(flat: &Report, flame: &FlameGraph, out: &mut dyn Write) -> io::Result<()> {
    let page = include_str!("page.html").replacen("{style}", include_str!("page.css"), 1);
    let page = page.replacen("{script}", include_str!("page.js"), 1);
    let (head, tail) = page.split_once("{data}").expect("the page has a place for the data");
    write!(out, "{head}{{\"about\":")?;
    write_array(flat.header(HEADER_WIDTH), out)?;
    write!(out, ",\"notes\":")?;
    write_array(flat.notes().iter().chain(&flame.notes), out)?;
    write!(out, ",\"metrics\":")?;
    write_array(Metric::columns().into_iter().map(column), out)?;
    write!(out, ",\"rows\":")?;
    write_array(flat.statistics.rows.iter().map(|row| row_fields(flat, row)), out)?;
    write!(out, ",\"tree\":")?;
    write_array(&flame.boxes, out)?;
    write!(out, ",\"imbalance\":")?;
    write_array(flat.statistics.imbalance.iter().map(|row| imbalance_fields(flat, row)), out)?;
    write!(out, "}}{tail}")
}

/// With no `<` in it, no name can end the script element.
fn write_array(elements: impl IntoIterator<Item: Serialize>, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "[")?;
    for (index, element) in elements.into_iter().enumerate() {
        let comma = if index == 0 { "" } else { "," };
        write!(out, "{comma}{}", serde_json::to_string(&element)?.replace('<', "\\u003c"))?;
    }
    write!(out, "]")
}

/// The script has a format for each unit, under the unit's name.
fn column(metric: Metric) -> Value {
    json!({ "heading": metric.word(), "field": metric.field(), "unit": format!("{:?}", metric.unit()) })
}

fn row_fields(report: &Report, row: &Row) -> JsonFields {
    let mut fields = report.row_fields(row);
    if row.is_timed() {
        fields.insert("bins".into(), bins(&row.totals.durations).into());
    } else {
        for metric in Metric::ALL {
            if metric.unit() == MetricUnit::Nanoseconds {
                fields.shift_remove(metric.field());
            }
        }
        fields.insert("bins".into(), json!([]));
    }
    add_site(&mut fields, row.site.as_deref());
    let grouping = &report.statistics.grouping;
    if grouping.is_split {
        fields.insert("group".into(), grouping.titles[row.group as usize].as_str().into());
    }
    fields
}

fn imbalance_fields(report: &Report, imbalance: &Imbalance) -> JsonFields {
    let mut fields = report.imbalance_fields(imbalance);
    add_site(&mut fields, imbalance.site.as_deref());
    let slowest = &report.statistics.grouping.titles[imbalance.slowest as usize];
    fields.insert("slowest".into(), slowest.as_str().into());
    fields
}

/// The page shows module, file and line as one field.
fn add_site(fields: &mut JsonFields, site: Option<&Site>) {
    if let Some(site) = site {
        fields.insert("site".into(), site.to_string().into());
    }
}

/// Counts on a logarithmic scale from the shortest to the longest, as `edge` in the script has it.
fn bins(durations: &Durations) -> Vec<u64> {
    let above_shortest = |ns: u64| ((ns as f64 + 1.0) / (durations.min() as f64 + 1.0)).ln();
    let span = above_shortest(durations.max());
    let mut bins = vec![0; HISTOGRAM_BINS];
    durations.histogram().for_each(|ns, count| {
        let bin = (above_shortest(ns) / span * HISTOGRAM_BINS as f64) as usize;
        bins[bin.min(HISTOGRAM_BINS - 1)] += count;
    });
    bins
}
