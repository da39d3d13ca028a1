//! A flat report with a row for each name and each value of one argument.
//!
//! The cores agree on a number for each value, which takes the place of a group in a row's key. Events that lack the
//! argument have number 0, and so the row that they always have.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::stats::{Grouping, RowArgument, RowId, RowKey, RowLabels, RowSet, Statistics};
use rangemark_trace::text::units;
use rangemark_trace::{Event, NameId, Reading, Sink, Trace, Value, lock};
use rustc_hash::{FxHashMap, FxHashSet};

const MAX_VALUES: usize = 10_000;
const OTHER_VALUES: &str = "(other values)";

pub(super) fn read(input: ExportInput<'_>, labels: &RowLabels, key: &str) -> Result<Statistics> {
    let ExportInput { trace, selection, progress } = input;
    let values = Mutex::default();
    let new_sink = || ArgumentSink {
        trace,
        labels,
        key,
        rows: RowSet::new(trace),
        values: &values,
        numbers: FxHashMap::default(),
        other_keys: FxHashSet::default(),
    };
    let Reading { sinks, mut findings } = trace.read_with_progress(selection, progress, new_sink)?;
    let mut row_set = RowSet::default();
    let mut other_keys = BTreeSet::new();
    for sink in sinks {
        row_set.merge(sink.rows);
        other_keys.extend(sink.other_keys.iter().map(|&id| trace.name(id).text.as_str()));
    }
    let values = std::mem::take(&mut lock(&values).list);
    if values.is_empty() && other_keys.is_empty() {
        bail!("no selected event has an argument");
    } else if values.is_empty() {
        bail!(
            "no selected event has an argument {key:?}; they have {}",
            units::list(&Vec::from_iter(other_keys))
        );
    } else if values.len() > MAX_VALUES {
        let limit = units::count(MAX_VALUES as u64);
        findings.notes.push(format!("values of `{key}` past the first {limit} share a row, {OTHER_VALUES}"));
    }

    let arguments: Vec<_> =
        values.into_iter().map(|value| Arc::new(RowArgument { key: key.into(), value })).collect();
    let mut rows = row_set.into_rows(labels);
    for row in &mut rows {
        let number = std::mem::take(&mut row.group);
        row.argument = number.checked_sub(1).map(|index| Arc::clone(&arguments[index as usize]));
    }
    Ok(Statistics::of_rows(rows, Grouping::by_rank(trace, false), findings, trace, selection))
}

/// The values so far, numbered from 1. Those that are written alike are one.
#[derive(Default)]
struct ValueList {
    list: Vec<Value>,
    numbers: FxHashMap<String, u32>,
}

impl ValueList {
    fn number(&mut self, text: &str, value: &Value) -> u32 {
        if let Some(&number) = self.numbers.get(text) {
            return number;
        }
        if self.list.len() < MAX_VALUES {
            self.list.push(value.clone());
            self.numbers.insert(text.into(), self.list.len() as u32);
        } else if self.list.len() == MAX_VALUES {
            self.list.push(Value::Text(OTHER_VALUES.into()));
        }
        self.list.len() as u32
    }
}

struct ArgumentSink<'a> {
    trace: &'a Trace,
    labels: &'a RowLabels,
    key: &'a str,
    rows: RowSet,
    values: &'a Mutex<ValueList>,
    /// This core's copy of the numbers that it has used.
    numbers: FxHashMap<String, u32>,
    /// For the message if nothing has the key.
    other_keys: FxHashSet<NameId>,
}

impl ArgumentSink<'_> {
    fn number(&mut self, event: &Event<'_>) -> u32 {
        let Some(value) = self.trace.arg(event, self.key) else {
            self.other_keys.extend(event.details.args.iter().map(|(key, _)| key));
            return 0;
        };
        let text = value.to_string();
        if let Some(&number) = self.numbers.get(&text) {
            return number;
        }
        let number = lock(self.values).number(&text, value);
        if number as usize <= MAX_VALUES {
            self.numbers.insert(text, number);
        }
        number
    }
}

impl Sink for ArgumentSink<'_> {
    fn event(&mut self, event: &Event<'_>) {
        let parent = RowId::root(if event.is_bare() { 0 } else { self.number(event) });
        let row = self.rows.cached(parent, event.name, event.kind).unwrap_or_else(|| {
            let key = RowKey { parent, label: self.labels.of(event.name), kind: event.kind };
            let row = self.rows.find(key).unwrap_or_else(|| self.rows.add(key, Box::default()));
            self.rows.cache(parent, event.name, event.kind, row);
            row
        });
        if let Some(totals) = self.rows.totals(row) {
            totals.add(event);
        }
    }
}
