//! Reading a saved JSON report, also one that has been through an editor, `jq` or PowerShell.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use anyhow::{Context, Result, anyhow, ensure};
use rangemark_trace::Site;
use rangemark_trace::stats::Metric;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::side::{Figures, Key, Sample};

const NOT_A_REPORT: &str = "it is neither a trace nor the output of `rangemark report --format json`";
const MAX_BYTES: u64 = 1 << 30;
/// The fields that only a report on less than everything has.
const SCOPE: [&str; 5] = ["from_ns", "to_ns", "filter", "min_duration_ns", "rows_left_out"];

/// All but the contents of the long arrays.
#[derive(Deserialize)]
struct Saved {
    #[serde(rename = "rows")]
    _rows: Vec<IgnoredAny>,
    #[serde(rename = "imbalance", default)]
    _imbalance: IgnoredAny,
    lost: Value,
    #[serde(default)]
    partial: bool,
    #[serde(default)]
    folded: Vec<String>,
    #[serde(default)]
    runs: Vec<Map<String, Value>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// The metric of each row.
pub fn read(path: &Path, metric: Metric) -> Result<Sample> {
    ensure!(fs::metadata(path)?.len() <= MAX_BYTES, "{NOT_A_REPORT}: it is larger than 1 GiB");
    let text = decode(fs::read(path)?)?;
    let text = text.trim_start_matches('\u{feff}');
    let explain = |error: serde_json::Error| match error.is_data() {
        true => anyhow!("{NOT_A_REPORT}: {error}"),
        false => anyhow!("invalid JSON: {error}"),
    };
    let saved: Saved = serde_json::from_str(text).map_err(explain)?;
    let mut sample = Sample {
        lost: number(&saved.lost).context("\"lost\" is not a count")? as u64,
        partial: saved.partial,
        folded: saved.folded,
        killed: saved.runs.iter().any(|run| run.get("signal").is_some_and(|signal| !signal.is_null())),
        is_excerpt: SCOPE.iter().any(|field| saved.rest.get(*field).is_some_and(|value| !value.is_null())),
        ..Sample::default()
    };
    let mut add = |row| {
        let (key, figures) =
            read_row(&row, metric).with_context(|| format!("row {}", sample.rows.len() + 1))?;
        ensure!(
            !sample.rows.contains_key(&key),
            "it has more than one row for {:?}; save it without --by and --tree",
            key.name
        );
        sample.rows.insert(key, figures);
        Ok(())
    };
    let mut added = Ok(());
    let mut each = |row| {
        if added.is_ok() {
            added = add(row);
        }
    };
    EachRow(&mut each).deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(explain)?;
    added.map(|()| sample)
}

/// Visits a report, then its `rows`, and hands on one row at a time. All at once, they would take five times the
/// file's size.
struct EachRow<'a>(&'a mut dyn FnMut(Map<String, Value>));

impl<'de> DeserializeSeed<'de> for EachRow<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for EachRow<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a report or its rows")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut report: A) -> Result<(), A::Error> {
        while let Some(field) = report.next_key::<String>()? {
            if field == "rows" {
                report.next_value_seed(EachRow(self.0))?;
            } else {
                report.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<(), A::Error> {
        while let Some(row) = rows.next_element()? {
            self.0(row);
        }
        Ok(())
    }
}

fn read_row(row: &Map<String, Value>, metric: Metric) -> Result<(Key, Figures)> {
    let get = |field: &str| row.get(field).with_context(|| format!("it has no {field:?}"));
    let text =
        |field| get(field)?.as_str().map(Arc::<str>::from).with_context(|| format!("{field:?} is not text"));
    let figure = |field: &str| {
        number(get(field)?).with_context(|| format!("{field:?} is {}, not a number from 0 up", row[field]))
    };
    let field = if metric == Metric::Calls { "calls".into() } else { format!("{}_ns", metric.word()) };
    let does_not_apply =
        matches!(metric, Metric::Busy | Metric::Device) && row.get(&field).is_none_or(Value::is_null);
    let value = if does_not_apply { 0.0 } else { figure(&field)? };
    let site = text("module").ok().map(|module| Site {
        module: module.to_string(),
        file: text("file").unwrap_or_default().to_string(),
        line: figure("line").unwrap_or_default() as u32,
        is_function: false,
    });
    let key =
        Key { name: text("name")?, domain: text("domain")?, kind: text("kind")?, site: site.map(Arc::new) };
    Ok((key, Figures { value, calls: figure("calls")? as u64 }))
}

/// Some tools write large integers as text.
fn number(value: &Value) -> Option<f64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| number.is_finite() && *number >= 0.0)
}

fn decode(bytes: Vec<u8>) -> Result<String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect::<Vec<_>>())
            .ok()
    };
    let text = match bytes[..] {
        [0xFF, 0xFE, ..] | [1..=255, 0, ..] => utf16(u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, 1..=255, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    text.with_context(|| format!("{NOT_A_REPORT}: it is not UTF-8 or UTF-16 text"))
}
