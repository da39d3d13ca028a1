//! A report for programs and spreadsheets: JSON and CSV, with the same fields.

use std::collections::HashSet;
use std::io::{self, Write};

use rangemark_format::Kind;
use rangemark_trace::Site;
use rangemark_trace::runs::{Ending, Run};
use rangemark_trace::stats::{Group, Imbalance, Report, Row, Scope};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::output::json::{Streamed, write_pretty};

/// An object's fields, in order. One that does not apply is absent.
pub type Fields = Map<String, Value>;

/// The object without its nulls.
pub fn fields(object: Value) -> Fields {
    let Value::Object(mut fields) = object else { return Fields::new() };
    fields.retain(|_, value| !value.is_null());
    fields
}

/// One row. The fields that every row has come first.
pub fn row(row: &Row, is_tree: bool) -> Fields {
    let (totals, durations, values) = (&row.totals, &row.totals.durations, row.totals.values.as_deref());
    let mut all = fields(json!({
        "name": &*row.name,
        "domain": &*row.domain,
        "kind": row.kind.as_str(),
        "calls": durations.count(),
        "total_ns": durations.total(),
        "self_ns": totals.self_ns,
        "mean_ns": durations.mean(),
        "min_ns": durations.min(),
        "max_ns": durations.max(),
        "stddev_ns": durations.stddev(),
        "p50_ns": durations.percentile(50),
        "p99_ns": durations.percentile(99),
        "unfinished": totals.unfinished,
        "depth": is_tree.then_some(row.depth),
        "parent": row.parent,
        "busy_ns": (row.kind == Kind::Task).then_some(totals.busy_ns),
        "device_ns": (totals.device_ns > 0).then_some(totals.device_ns),
        "mean_wait_ns": row.kind.is_device().then(|| totals.mean_wait_ns()),
        "bytes": (row.kind == Kind::Copy).then_some(totals.bytes),
        "bytes_per_s": totals.bytes_per_second(),
        "failed": (row.kind == Kind::Api).then_some(totals.failed),
        "value_min": values.map(|values| values.min),
        "value_mean": totals.mean_value(),
        "value_max": values.map(|values| values.max),
        "value_last": values.map(|values| values.last),
    }));
    all.extend(row.group.iter().flat_map(|it| group(it)));
    all.extend(site(row.site.as_deref()));
    all
}

/// Where an annotation stands, as far as that is known.
pub fn site(site: Option<&Site>) -> Fields {
    let Some(site) = site else { return Fields::new() };
    fields(json!({ "module": site.module(), "file": site.file(), "line": site.line() }))
}

/// What was left out on request. It is empty for a whole report.
pub fn scope(scope: &Scope) -> Fields {
    fields(json!({
        "from_ns": scope.from_ns,
        "to_ns": scope.to_ns,
        "filter": scope.filter,
        "min_duration_ns": scope.min_duration_ns,
        "rows_left_out": (scope.rows_left_out > 0).then_some(scope.rows_left_out),
    }))
}

fn group(group: &Group) -> Fields {
    let (process, thread) = (group.process.as_ref(), group.thread.as_ref());
    fields(json!({
        "rank": group.rank,
        "host": process.map(|_| &group.host),
        "pid": process.map(|(pid, _)| pid),
        "program": process.map(|(_, program)| program),
        "tid": thread.map(|(tid, _)| tid),
        "thread": thread.map(|(_, name)| name),
    }))
}

/// One name's imbalance.
pub fn imbalance(Imbalance { name, domain, kind, site: place, spread }: &Imbalance) -> Fields {
    let mut all = fields(json!({
        "name": &**name,
        "domain": &**domain,
        "kind": kind.as_str(),
        "least_ns": spread.least,
        "mean_ns": spread.mean(),
        "most_ns": spread.most,
        "slowest": group(&spread.slowest),
    }));
    all.extend(site(place.as_deref()));
    all
}

fn run(run: &Run) -> Fields {
    fields(json!({
        "command": run.command,
        "host": run.host,
        "rank": run.rank,
        "started_unix_ns": run.started_unix_ns,
        "duration_ns": run.duration_ns,
        "exit": if let Ending::Exit(code) = run.ending { Some(code) } else { None },
        "signal": if let Ending::Signal(signal) = run.ending { Some(signal) } else { None },
    }))
}

#[derive(Serialize)]
struct Document<'a, Rows, Imbalances> {
    rows: Rows,
    lost: u64,
    misuse: u64,
    partial: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    folded: &'a [String],
    #[serde(flatten)]
    scope: Fields,
    notes: Vec<String>,
    imbalance: Imbalances,
    hosts: &'a [String],
    runs: Vec<Fields>,
}

fn rows(report: &Report) -> impl Iterator<Item = Fields> + Clone {
    report.rows.iter().map(|it| row(it, report.is_tree))
}

/// The whole report.
pub fn write_json(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let Report { lost, misuse, partial, ref folded, ref hosts, .. } = *report;
    let (scope, notes) = (scope(&report.scope), report.all_notes());
    let (rows, imbalance) = (Streamed(rows(report)), Streamed(report.imbalance.iter().map(imbalance)));
    let runs = report.runs.iter().map(run).collect();
    write_pretty(&Document { rows, lost, misuse, partial, folded, scope, notes, imbalance, hosts, runs }, out)
}

/// The rows, with a column for each field that any of them has. Each repeats the scope, which has no other place.
pub fn write_csv(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    const ALWAYS: &str =
        "name domain kind calls total_ns self_ns mean_ns min_ns max_ns stddev_ns p50_ns p99_ns unfinished";
    let (scope, mut seen) = (scope(&report.scope), HashSet::new());
    let present = rows(report).flat_map(|row| row.into_iter().map(|(field, _)| field));
    let columns: Vec<_> = ALWAYS
        .split(' ')
        .map(String::from)
        .chain(present)
        .chain(scope.keys().cloned())
        .filter(|field| seen.insert(field.clone()))
        .collect();
    writeln!(out, "{}", columns.join(","))?;
    rows(report).try_for_each(|row| {
        let cells: Vec<_> = columns
            .iter()
            .map(|field| row.get(field).or(scope.get(field)).map(cell).unwrap_or_default())
            .collect();
        writeln!(out, "{}", cells.join(","))
    })
}

/// Text is always quoted. A spreadsheet runs even quoted text that starts like a formula, unless `'` comes first.
fn cell(value: &Value) -> String {
    let Value::String(text) = value else { return value.to_string() };
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}
