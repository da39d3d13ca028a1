//! Reading a saved JSON report, also one that has been through an editor, `jq` or PowerShell.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rangemark_trace::Site;
use rangemark_trace::stats::Metric;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::side::{Figures, Key, Sample};

const NOT_A_REPORT: &str = "it is neither a trace nor the output of `rangemark report --format json`";
const MOST_BYTES: u64 = 1 << 30;
/// The fields that only a report on less than everything has.
const SCOPE: [&str; 5] = ["from_ns", "to_ns", "filter", "min_duration_ns", "rows_left_out"];

#[derive(Deserialize)]
struct Saved {
    rows: Vec<Map<String, Value>>,
    lost: Value,
    #[serde(default)]
    partial: bool,
    #[serde(default)]
    runs: Vec<Map<String, Value>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// The metric of each row.
pub fn read(path: &Path, metric: Metric) -> Result<Sample> {
    ensure!(fs::metadata(path)?.len() <= MOST_BYTES, "{NOT_A_REPORT}: it is larger than 1 GiB");
    let saved: Saved =
        serde_json::from_str(&decode(fs::read(path)?)?).map_err(|error| match error.is_data() {
            true => anyhow!("{NOT_A_REPORT}: {error}"),
            false => anyhow!("invalid JSON: {error}"),
        })?;
    let mut sample = Sample {
        lost: number(&saved.lost).context("\"lost\" is not a count")? as u64,
        partial: saved.partial,
        killed: saved.runs.iter().any(|run| run.get("signal").is_some_and(|signal| !signal.is_null())),
        is_excerpt: SCOPE.iter().any(|field| saved.rest.get(*field).is_some_and(|value| !value.is_null())),
        ..Sample::default()
    };
    for (index, row) in saved.rows.iter().enumerate() {
        let (key, figures) = read_row(row, metric).with_context(|| format!("row {}", index + 1))?;
        ensure!(
            !sample.rows.contains_key(&key),
            "it has more than one row for {:?}; save it without --by and --tree",
            key.name
        );
        sample.rows.insert(key, figures);
    }
    Ok(sample)
}

fn read_row(row: &Map<String, Value>, metric: Metric) -> Result<(Key, Figures)> {
    let get = |field: &str| row.get(field).with_context(|| format!("it has no {field:?}"));
    let text =
        |field| get(field)?.as_str().map(String::from).with_context(|| format!("{field:?} is not text"));
    let figure = |field: &str| {
        number(get(field)?).with_context(|| format!("{field:?} is {}, not a number from 0 up", row[field]))
    };
    let field = if metric == Metric::Calls { "calls".into() } else { format!("{}_ns", metric.word()) };
    let does_not_apply =
        matches!(metric, Metric::Busy | Metric::Device) && row.get(&field).is_none_or(Value::is_null);
    let value = if does_not_apply { 0.0 } else { figure(&field)? };
    let site = text("module").ok().map(|module| Site {
        module,
        file: text("file").unwrap_or_default(),
        line: figure("line").unwrap_or_default() as u32,
        is_function: false,
    });
    let key = Key { name: text("name")?, domain: text("domain")?, kind: text("kind")?, site };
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
    let Some(text) = text else { bail!("{NOT_A_REPORT}: it is not UTF-8 or UTF-16 text") };
    Ok(text.trim_start_matches('\u{feff}').into())
}
