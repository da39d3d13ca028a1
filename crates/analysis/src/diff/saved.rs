//! Reading a saved JSON report, also one that has been through an editor, `jq` or PowerShell.
//!
//! The report is parsed in one pass, and each row is reduced to its figure as it goes by. All at once, the rows would
//! take five times the file's size.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use rangemark_format::filter;
use rangemark_trace::Site;
use rangemark_trace::stats::{Metric, Presence};
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::run::{MeasuredRun, Measurement, RowIdentity, RowName};
use crate::json::JsonFields;
use crate::scope::Scope;

const NOT_A_REPORT: &str = "it is neither a trace nor the output of `rangemark report --format json`";
const MAX_BYTES: u64 = 1 << 30;

type SavedRows = BTreeMap<RowIdentity, Measurement>;

impl MeasuredRun {
    /// Reads the rows of a saved report that pass the `filter`.
    pub fn of_saved_report(path: &Path, filter: &str, metric: Metric) -> Result<Self> {
        let mut run = read(path, metric).with_context(|| format!("cannot use {}", path.display()))?;
        run.rows.retain(|RowIdentity { name, site }, _| {
            let module = site.as_deref().and_then(Site::module).unwrap_or(&name.text);
            filter::admits(
                filter.as_bytes(),
                &[name.text.as_bytes(), name.domain.as_bytes(), module.as_bytes()],
            )
        });
        run.with_comparable_rows(metric)
    }
}

/// All of a report but its long arrays.
#[derive(Deserialize)]
struct SavedFacts {
    lost: Value,
    #[serde(default)]
    partial: bool,
    #[serde(default)]
    folded: Vec<String>,
    #[serde(default)]
    runs: Vec<JsonFields>,
    #[serde(flatten)]
    rest: JsonFields,
}

fn read(path: &Path, metric: Metric) -> Result<MeasuredRun> {
    let (rows, facts) = match parse(&read_text(path)?, metric) {
        Ok(parsed) => parsed,
        Err(error) if error.is_data() => bail!("{NOT_A_REPORT}: {error}"),
        Err(error) => bail!("invalid JSON: {error}"),
    };
    Ok(MeasuredRun {
        path: path.into(),
        lost: number(&facts.lost).context("\"lost\" is not a count")? as u64,
        rows: rows?,
        is_partial: facts.partial,
        was_killed: facts.runs.iter().any(|run| has_field(run, "signal")),
        is_excerpt: Scope::FIELDS.iter().any(|field| has_field(&facts.rest, field)),
        folded: facts.folded,
    })
}

fn read_text(path: &Path) -> Result<String> {
    let file = File::open(path)?;
    ensure!(file.metadata()?.len() <= MAX_BYTES, "{NOT_A_REPORT}: it is larger than 1 GiB");
    let mut file = BufReader::new(file);
    // JSON starts with an ASCII character, so UTF-16 with no byte order mark has a zero in its first two bytes.
    // Release 1 read such a file, so it stays readable.
    let unmarked = match file.fill_buf()? {
        [1..=255, 0, ..] => Some(encoding_rs::UTF_16LE),
        [0, 1..=255, ..] => Some(encoding_rs::UTF_16BE),
        _ => None,
    };
    let mut decoder =
        DecodeReaderBytesBuilder::new().encoding(unmarked).utf8_passthru(true).strip_bom(true).build(file);
    let mut text = String::new();
    match decoder.read_to_string(&mut text) {
        Ok(_) => Ok(text),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            bail!("{NOT_A_REPORT}: it is not UTF-8 or UTF-16 text")
        }
        Err(error) => Err(error.into()),
    }
}

/// The inner error is that of the first row that cannot be used.
fn parse(text: &str, metric: Metric) -> serde_json::Result<(Result<SavedRows>, SavedFacts)> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let (rows, others) = parser.deserialize_map(ReportVisitor(metric))?;
    parser.end()?;
    Ok((rows, serde_json::from_value(others.into())?))
}

struct ReportVisitor(Metric);

impl<'de> Visitor<'de> for ReportVisitor {
    type Value = (Result<SavedRows>, JsonFields);

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a report")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut report: A) -> Result<Self::Value, A::Error> {
        let mut rows = None;
        let mut others = JsonFields::new();
        while let Some(field) = report.next_key::<String>()? {
            if field == "rows" {
                rows = Some(report.next_value_seed(RowsVisitor(self.0))?);
            } else if field == "imbalance" {
                report.next_value::<IgnoredAny>()?;
            } else {
                others.insert(field, report.next_value()?);
            }
        }
        let Some(rows) = rows else { return Err(de::Error::missing_field("rows")) };
        Ok((rows, others))
    }
}

struct RowsVisitor(Metric);

impl<'de> DeserializeSeed<'de> for RowsVisitor {
    type Value = Result<SavedRows>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for RowsVisitor {
    type Value = Result<SavedRows>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a report's rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Self::Value, A::Error> {
        let mut rows = SavedRows::new();
        while let Some(row) = elements.next_element()? {
            if let Err(error) = add_row(&mut rows, &row, self.0) {
                while elements.next_element::<IgnoredAny>()?.is_some() {}
                return Ok(Err(error));
            }
        }
        Ok(Ok(rows))
    }
}

fn add_row(rows: &mut SavedRows, row: &JsonFields, metric: Metric) -> Result<()> {
    let (identity, measurement) = read_row(row, metric).with_context(|| format!("row {}", rows.len() + 1))?;
    ensure!(
        !rows.contains_key(&identity),
        "it has more than one row for {:?}; save it without --by and --tree",
        identity.name.text
    );
    rows.insert(identity, measurement);
    Ok(())
}

fn read_row(row: &JsonFields, metric: Metric) -> Result<(RowIdentity, Measurement)> {
    let is_required = matches!(metric.in_data(), Presence::Always);
    let value = if is_required || has_field(row, metric.field()) {
        figure(row, metric.field())?
    } else if metric.prerequisite().is_some() {
        f64::NAN
    } else {
        0.0
    };
    let name = RowName {
        text: text(row, "name")?.into(),
        domain: text(row, "domain")?.into(),
        kind: text(row, "kind")?.into(),
    };
    let site = text(row, "module").ok().map(|module| Site {
        module: module.into(),
        file: text(row, "file").unwrap_or_default().into(),
        line: figure(row, "line").unwrap_or_default() as u32,
        is_function: false,
    });
    let calls = figure(row, Metric::Calls.field())? as u64;
    Ok((RowIdentity { name, site: site.map(Arc::new) }, Measurement { value, calls }))
}

fn has_field(object: &JsonFields, field: &str) -> bool {
    object.get(field).is_some_and(|value| !value.is_null())
}

fn required<'a>(row: &'a JsonFields, field: &str) -> Result<&'a Value> {
    row.get(field).ok_or_else(|| anyhow!("it has no {field:?}"))
}

fn text<'a>(row: &'a JsonFields, field: &str) -> Result<&'a str> {
    required(row, field)?.as_str().with_context(|| format!("{field:?} is not text"))
}

fn figure(row: &JsonFields, field: &str) -> Result<f64> {
    let value = required(row, field)?;
    number(value).with_context(|| format!("{field:?} is {value}, not a number from 0 up"))
}

fn number(value: &Value) -> Option<f64> {
    let number = match value {
        // Some tools write large integers as text.
        Value::String(text) => text.trim().parse().ok()?,
        _ => value.as_f64()?,
    };
    if number.is_finite() && number >= 0.0 { Some(number) } else { None }
}
