//! Writing a report as text, JSON or CSV.

use std::collections::HashSet;
use std::io::{self, Write};

use rangemark_trace::stats::layout;
use rangemark_trace::text::{self, Style};
use serde::Serialize;
use serde_json::Value;

use super::build::Report;
use super::fields::{common_fields, run_fields};
use crate::gpu::GpuAccount;
use crate::json::{JsonFields, Streamed, write_document};
use crate::profile::FunctionReport;

#[derive(Serialize)]
struct ReportDocument<'a, Rows, Imbalances> {
    rows: Rows,
    lost: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    lost_samples: Option<u64>,
    misuse: u64,
    partial: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    folded: &'a [String],
    #[serde(flatten)]
    scope: JsonFields,
    notes: Vec<String>,
    imbalance: Imbalances,
    hosts: &'a [String],
    runs: Vec<JsonFields>,
    #[serde(flatten)]
    gpu: Option<&'a GpuAccount>,
}

impl Report {
    /// Writes a table for each kind of event, or one for the call tree.
    pub fn write_text(&self, style: Style, out: &mut dyn Write) -> io::Result<()> {
        layout::write(&self.header(style.width), &self.statistics, &self.notes(), style, out)
    }

    /// The same with `top` of each row's functions, between the tables and the notes.
    pub fn write_text_with(
        &self,
        functions: &FunctionReport<'_>,
        top: usize,
        style: Style,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        layout::write(&self.header(style.width), &self.statistics, &[], style, out)?;
        functions.write_text(&self.statistics, top, style, out)?;
        let notes = text::notes(&self.notes(), style);
        if notes.is_empty() { Ok(()) } else { write!(out, "\n{notes}") }
    }

    /// Writes one object with all that the report has.
    pub fn write_json(&self, functions: Option<&FunctionReport<'_>>, out: &mut dyn Write) -> io::Result<()> {
        let statistics = &self.statistics;
        let rows = statistics.rows.iter().enumerate().map(|(index, row)| {
            let mut fields = self.row_fields(row);
            fields.extend(functions.map(|functions| functions.row_fields(index)).unwrap_or_default());
            fields
        });
        let outside = functions.into_iter().flat_map(FunctionReport::outside_fields);
        let document = ReportDocument {
            rows: Streamed(rows.chain(outside.map(|(group, sampled)| self.outside_fields(group, sampled)))),
            lost: statistics.lost,
            lost_samples: functions.map(|functions| functions.samples.lost),
            misuse: statistics.misuse,
            partial: statistics.partial,
            folded: &statistics.folded,
            scope: self.scope.fields(statistics.rows_left_out),
            notes: self.notes(),
            imbalance: Streamed(statistics.imbalance.iter().map(|row| self.imbalance_fields(row))),
            hosts: &self.hosts,
            runs: self.runs.iter().map(run_fields).collect(),
            gpu: self.gpu.as_ref(),
        };
        write_document(&document, out)
    }

    /// Writes the rows, with a column for each field that any of them has. Each row repeats the scope, which has no
    /// other place.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let scope = self.scope.fields(self.statistics.rows_left_out);
        let mut columns: Vec<_> = common_fields().into_iter().map(String::from).collect();
        let mut known: HashSet<_> = columns.iter().cloned().collect();
        for row in &self.statistics.rows {
            for (field, _) in self.row_fields(row) {
                if known.insert(field.clone()) {
                    columns.push(field);
                }
            }
        }
        columns.extend(scope.keys().cloned());

        // The writer's own styles go by what a cell looks like, and would leave a name such as `007` bare.
        let mut table = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Never).from_writer(out);
        table.write_record(&columns).map_err(io_error)?;
        for row in &self.statistics.rows {
            let fields = self.row_fields(row);
            let cells = columns.iter().map(|column| csv_cell(fields.get(column).or(scope.get(column))));
            table.write_record(cells).map_err(io_error)?;
        }
        table.flush()
    }
}

fn csv_cell(value: Option<&Value>) -> Vec<u8> {
    match value {
        None => Vec::new(),
        Some(Value::String(text)) => quoted(text),
        Some(number) => number.to_string().into(),
    }
}

/// A spreadsheet runs even quoted text that starts like a formula, unless `'` comes first.
fn quoted(text: &str) -> Vec<u8> {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let opening: &[u8] = if is_formula { b"\"'" } else { b"\"" };
    let mut escaped = vec![0; 2 * text.len()];
    let (_, _, length) = csv_core::quote(text.as_bytes(), &mut escaped, b'"', b'\\', true);
    [opening, &escaped[..length], b"\""].concat()
}

/// The crate's own conversion hides the kind of an error, by which the command knows a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_in_a_spreadsheet() {
        let cells = ["007", "a;b \"c\"", " =1+1", ""].map(|text| String::from_utf8(quoted(text)).unwrap());
        assert_eq!(cells, [r#""007""#, r#""a;b ""c""""#, r#""' =1+1""#, r#""""#]);
    }
}
