//! The fields of a report's rows, which JSON, CSV and the HTML page share.

use rangemark_trace::runs::{RecordedRun, RunEnding};
use rangemark_trace::stats::{Figure, Imbalance, Metric, Presence, Row};
use rangemark_trace::{Kind, Source};
use serde_json::{Value, json};

use super::build::Report;
use crate::json::{JsonFields, json_value, site_fields, without_nulls};
use crate::profile::OUTSIDE_ANY_RANGE;

impl Report {
    /// Those that every row has come first, and those that do not apply are absent.
    pub fn row_fields(&self, row: &Row) -> JsonFields {
        let mut fields =
            without_nulls(json!({ "name": &*row.name, "domain": &*row.domain, "kind": row.kind.as_str() }));
        for &metric in Metric::ALL {
            if is_in_every_row(metric) {
                add_metric(&mut fields, metric, row);
            }
        }
        if let Some(argument) = &row.argument {
            fields.insert("arg".into(), json_value(&argument.value));
        }
        if self.statistics.is_tree {
            fields.extend(without_nulls(json!({ "depth": row.depth, "parent": row.parent })));
        }
        for &metric in Metric::ALL {
            if !is_in_every_row(metric) && metric.is_present(metric.in_data(), row) {
                add_metric(&mut fields, metric, row);
            }
        }
        if self.statistics.grouping.is_split {
            fields.extend(self.group_fields[row.group as usize].clone());
        }
        fields.extend(site_fields(row.site.as_deref()));
        fields
    }

    /// The row for a group's samples outside any range, which has no calls.
    pub(super) fn outside_fields(&self, group: u32, sampled: JsonFields) -> JsonFields {
        let (name, domain) = (OUTSIDE_ANY_RANGE.into(), "".into());
        let (kind, source, totals) = (Kind::Range, Source::Rust, Box::default());
        let row = Row {
            label: 0,
            name,
            domain,
            kind,
            source,
            site: None,
            argument: None,
            group,
            parent: None,
            depth: 0,
            totals,
        };
        let mut fields = self.row_fields(&row);
        fields.extend(sampled);
        fields
    }

    /// One name's imbalance. Its `slowest` is an object with the fields of that group.
    pub fn imbalance_fields(&self, imbalance: &Imbalance) -> JsonFields {
        let mut fields = without_nulls(json!({
            "name": &*imbalance.name,
            "domain": &*imbalance.domain,
            "kind": imbalance.kind.as_str(),
            "least_ns": imbalance.least_ns,
            "mean_ns": imbalance.mean_ns,
            "most_ns": imbalance.most_ns,
            "slowest": self.group_fields[imbalance.slowest as usize],
        }));
        fields.extend(site_fields(imbalance.site.as_deref()));
        fields
    }
}

/// The names of the fields that every row has.
pub(super) fn common_fields() -> Vec<&'static str> {
    let mut names = vec!["name", "domain", "kind"];
    for &metric in Metric::ALL {
        if is_in_every_row(metric) {
            names.push(metric.field());
        }
    }
    names
}

fn is_in_every_row(metric: Metric) -> bool {
    matches!(metric.in_data(), Presence::Always)
}

fn add_metric(fields: &mut JsonFields, metric: Metric, row: &Row) {
    let value = match metric.figure(&row.totals) {
        Figure::Whole(number) => Value::from(number),
        Figure::Real(number) if number.is_finite() => Value::from(number),
        // JSON has no way to write a counter's NaN or infinity.
        Figure::Real(_) => return,
    };
    fields.insert(metric.field().into(), value);
}

pub(super) fn run_fields(run: &RecordedRun) -> JsonFields {
    let mut fields = without_nulls(json!({
        "command": run.command,
        "host": run.host,
        "rank": run.rank,
        "started_unix_ns": run.started_unix_ns,
        "duration_ns": run.duration_ns,
    }));
    match run.ending {
        RunEnding::Exit(code) => fields.insert("exit".into(), code.into()),
        RunEnding::Signal(signal) => fields.insert("signal".into(), signal.into()),
        RunEnding::Unknown => None,
    };
    fields
}
