//! Writing a comparison as text or JSON.

use std::io::{self, Write};

use rangemark_trace::stats::MetricUnit;
use rangemark_trace::text::{self, Highlight, Style, Table, TextColumn, units};
use serde::Serialize;
use serde_json::{Value, json};

use super::change::{Change, ChangeStatus};
use super::comparison::Comparison;
use crate::json::{Streamed, write_document};

#[derive(Serialize)]
struct DiffDocument<Rows> {
    metric: &'static str,
    failed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pairs: Option<usize>,
    rows: Rows,
    notes: Vec<String>,
}

impl Comparison {
    /// Writes one object with the verdict, the changes and the notes.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let document = DiffDocument {
            metric: self.options.metric.word(),
            failed: self.failure().is_some(),
            pairs: self.options.max_pairs.map(|_| self.runs),
            rows: Streamed(self.shown().iter().map(|change| self.json_row(change))),
            notes: self.notes(),
        };
        write_document(&document, out)
    }

    fn json_row(&self, change: &Change) -> Value {
        let name = &change.row.name;
        json!({
            "name": &*name.text,
            "domain": &*name.domain,
            "kind": &*name.kind,
            "module": change.row.namesake.as_ref().map(|namesake| &namesake.module),
            "old": change.old,
            "new": change.new,
            "change": change.difference(),
            "percent": change.percent(),
            "noise": change.margin,
            "status": change.status,
            "over_limit": change.is_over(self.options.limit_percent),
        })
    }

    /// Writes a table of the changes, and then the notes.
    pub fn write_text(&self, style: Style, out: &mut dyn Write) -> io::Result<()> {
        self.table().write(style, out)?;
        out.write_all(text::notes(&self.notes(), style).as_bytes())
    }

    fn table(&self) -> Table {
        let changes = self.shown();
        let cells = |cell: &dyn Fn(&Change) -> Option<String>| -> Vec<String> {
            changes.iter().map(|change| cell(change).unwrap_or_default()).collect()
        };
        let word = self.options.metric.word();
        let mut table = Table::default();
        table.add(TextColumn::left("name").with(changes.iter().map(|change| &change.row.name.text)));
        table.text("module", cells(&|change| Some(change.row.namesake.as_ref()?.to_string())));
        table.add_if_varied(
            TextColumn::left("domain").with(changes.iter().map(|change| &change.row.name.domain)),
        );
        table
            .add_if_varied(TextColumn::left("kind").with(changes.iter().map(|change| &change.row.name.kind)));
        table.figures(&format!("old {word}"), cells(&|change| Some(self.amount(change.old?))));
        table.figures(&format!("new {word}"), cells(&|change| Some(self.amount(change.new?))));
        table.figures("change", changes.iter().map(|change| self.signed_amount(change.difference())));
        table.figures("%", cells(&|change| Some(format!("{:+.1}%", change.percent()?))));
        table.figures("noise", cells(&|change| Some(format!("±{}", self.amount(change.margin?)))));
        table.add(TextColumn::left("").with(changes.iter().map(|change| self.remark(change))));
        table.highlights = changes.iter().map(|change| highlight(change.status)).collect();
        table
    }

    fn amount(&self, amount: f64) -> String {
        match self.options.metric.unit() {
            // The mean of several runs' counts need not be whole.
            MetricUnit::Count => units::value(amount),
            unit => unit.show(amount),
        }
    }

    fn signed_amount(&self, amount: f64) -> String {
        if amount > 0.0 { format!("+{}", self.amount(amount)) } else { self.amount(amount) }
    }

    fn remark(&self, change: &Change) -> &'static str {
        match change.status {
            ChangeStatus::Increased if change.is_over(self.options.limit_percent) => "over the limit",
            ChangeStatus::New => "new",
            ChangeStatus::Vanished => "vanished",
            ChangeStatus::Noise => "noise",
            ChangeStatus::Same if change.difference() != 0.0 => "under the floor",
            _ => "",
        }
    }
}

fn highlight(status: ChangeStatus) -> Highlight {
    match status {
        ChangeStatus::Increased => Highlight::Red,
        ChangeStatus::Decreased => Highlight::Green,
        ChangeStatus::New | ChangeStatus::Vanished => Highlight::Yellow,
        ChangeStatus::Same | ChangeStatus::Noise => Highlight::Faint,
    }
}
