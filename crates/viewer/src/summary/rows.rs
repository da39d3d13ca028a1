//! A report's row as `Row` in `web/types.d.ts`, in few bytes.

use rangemark_analysis::json::JsonFields;
use rangemark_analysis::report::Report;
use rangemark_analysis::slowest::RowCall;
use rangemark_trace::stats::{Durations, Imbalance, Metric, MetricUnit, Row};
use rangemark_trace::text::{brief_kernel_name, shorten};
use rangemark_trace::{Kind, Site, Trace};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::input::PageClock;

const HISTOGRAM_BINS: usize = 48;
/// Of a slow call.
const MAX_CHILDREN: usize = 5;
const MAX_ARGUMENTS: usize = 8;
const MAX_TEXT_WIDTH: usize = 120;

/// JSON with no `<` in it, so that no name can end the script element that holds it.
pub fn for_script(value: &impl Serialize) -> Box<RawValue> {
    let text = serde_json::to_string(value).expect("its keys are text");
    RawValue::from_string(text.replace('<', "\\u003c")).expect("the escape stands only in strings")
}

/// The script has a format for each unit, under the unit's name.
pub fn column(metric: Metric) -> Value {
    json!({ "heading": metric.word(), "field": metric.field(), "unit": format!("{:?}", metric.unit()) })
}

pub fn row_fields(report: &Report, row: &Row) -> JsonFields {
    let mut fields = report.row_fields(row);
    let is_shown = |field: &str| {
        let Some(metric) = Metric::ALL.iter().find(|metric| metric.field() == field) else {
            return ["name", "domain", "kind"].contains(&field);
        };
        match metric {
            Metric::Stddev => false,
            // The script knows that these are the total.
            Metric::Mean | Metric::Min | Metric::Max | Metric::P50 | Metric::P99
                if row.totals.calls() == 1 =>
            {
                false
            }
            Metric::SelfTime if !row.kind.is_range() => row.totals.busy_ns > 0,
            _ if metric.unit() == MetricUnit::Nanoseconds => row.is_timed(),
            _ => true,
        }
    };
    fields.retain(|field, _| is_shown(field));
    for (field, value) in &mut fields {
        if let (true, Some(ns)) = (field.ends_with("_ns") && value.is_f64(), value.as_f64()) {
            *value = (ns.round() as u64).into();
        }
    }
    if let Some(argument) = &row.argument {
        fields["name"] = format!("{} {}={}", row.name, argument.key, argument.value).into();
    }
    if row.kind == Kind::Kernel {
        let brief = brief_kernel_name(&row.name);
        if brief != *row.name {
            fields.insert("brief".into(), brief.into());
        }
    }
    if row.is_timed() && row.totals.calls() > 1 {
        fields.insert("bins".into(), bins(&row.totals.durations).into());
    }
    add_site(&mut fields, row.site.as_deref());
    let grouping = &report.statistics.grouping;
    if grouping.is_split {
        fields.insert("group".into(), grouping.titles[row.group as usize].as_str().into());
    }
    fields
}

/// As `Call` there.
pub fn call_fields(call: &RowCall, trace: &Trace, clock: PageClock, process_keys: &[String]) -> Value {
    let thread = trace.thread(call.thread);
    let short = |value: &Value| {
        shorten(&value.as_str().map_or_else(|| value.to_string(), String::from), MAX_TEXT_WIDTH)
    };
    let args =
        call.args.iter().take(MAX_ARGUMENTS).map(|(key, value)| (shorten(key, MAX_TEXT_WIDTH), short(value)));
    let children = call.children.iter().take(MAX_CHILDREN).map(|child| {
        let is_kernel = child.kind == Kind::Kernel.as_str();
        let name = if is_kernel { brief_kernel_name(&child.name) } else { child.name.clone() };
        (shorten(&name, MAX_TEXT_WIDTH), child.calls, child.total_ns)
    });
    let mut fields = json!({
        "start": clock.to_page(call.start_ns),
        "duration": call.duration_ns,
        "process": process_keys[thread.process],
        "tid": thread.tid,
        "name_id": call.name.0,
    });
    let optional = [
        ("unfinished", call.unfinished.then_some(Value::Bool(true))),
        ("args", (!call.args.is_empty()).then(|| json!(Vec::from_iter(args)))),
        ("children", (!call.children.is_empty()).then(|| json!(Vec::from_iter(children)))),
    ];
    for (field, value) in optional {
        if let Some(value) = value {
            fields[field] = value;
        }
    }
    fields
}

pub fn imbalance_fields(report: &Report, imbalance: &Imbalance) -> JsonFields {
    let mut fields = report.imbalance_fields(imbalance);
    add_site(&mut fields, imbalance.site.as_deref());
    let slowest = &report.statistics.grouping.titles[imbalance.slowest as usize];
    fields.shift_remove("slowest");
    fields.insert("group".into(), slowest.as_str().into());
    fields
}

/// The page shows module, file and line as one field.
fn add_site(fields: &mut JsonFields, site: Option<&Site>) {
    if let Some(site) = site {
        fields.insert("site".into(), site.to_string().into());
    }
}

/// Counts on a logarithmic scale from the shortest to the longest, as `binEdge` in the script has it.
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
