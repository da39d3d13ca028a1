//! A CSV file with a known header, read a row at a time.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rangemark_trace::text::printable;

use super::cells::{LineReader, MAX_ROW_BYTES, QuoteError, RowCells};
use super::content::{CsvContent, normalize};
use super::numbers::{NotWhole, whole};

/// How far down the header may be, and how long.
const MAX_HEADER_LINE: u64 = 100;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// Over how many lines a quoted cell may run.
const MAX_ROW_LINES: u64 = 1 << 14;

#[derive(Clone, Copy)]
pub struct CsvColumn {
    /// As rocprofv3 spells it.
    pub title: &'static str,
    index: usize,
}

pub struct CsvTable {
    pub path: PathBuf,
    pub content: CsvContent,
    /// Where the current row starts.
    pub line: u64,
    lines: LineReader,
    separator: u8,
    quote: u8,
    /// They are [`normalize`]d.
    titles: Vec<String>,
    /// How many columns there are, without empty ones at the end.
    width: usize,
    row: Vec<u8>,
    cells: RowCells,
}

impl CsvTable {
    /// Finds the header. `None` if the file has none that is known.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let mut lines = LineReader::open(path)?;
        let mut row = Vec::new();
        let mut cells = RowCells::default();
        while lines.number < MAX_HEADER_LINE && lines.append(&mut row)? && row.len() < MAX_HEADER_BYTES {
            let quote = if row.starts_with(b"'") { b'\'' } else { b'"' };
            for separator in *b",;\t|" {
                if cells.split(&row, separator, quote).is_err() {
                    continue;
                }
                let titles: Vec<_> = (0..cells.len()).map(|index| normalize(cells.get(index))).collect();
                let Some(content) = CsvContent::of(&titles) else { continue };
                let width = titles.iter().rposition(|title| !title.is_empty()).map_or(0, |last| last + 1);
                let path = path.into();
                let line = lines.number;
                return Ok(Some(Self {
                    path,
                    content,
                    line,
                    lines,
                    separator,
                    quote,
                    titles,
                    width,
                    row,
                    cells,
                }));
            }
            row.clear();
        }
        Ok(None)
    }

    pub fn optional_column(&self, title: &'static str) -> Option<CsvColumn> {
        let wanted = normalize(title.as_bytes());
        let index = self.titles.iter().position(|title| *title == wanted)?;
        Some(CsvColumn { title, index })
    }

    pub fn column(&self, title: &'static str) -> Result<CsvColumn> {
        let column =
            self.optional_column(title).with_context(|| format!("the header has no {title} column"))?;
        let is_repeated = self.titles[column.index + 1..].contains(&self.titles[column.index]);
        ensure!(!is_repeated, "the header has two {title} columns");
        Ok(column)
    }

    /// Moves to the next row that holds anything. False at the end. `name` is the column that may hold bare quotes.
    pub fn advance(&mut self, name: CsvColumn) -> Result<bool> {
        while self.read_row(name)? {
            if self.cells.is_blank_from(0) || self.is_repeated_header(name) || self.row.starts_with(b"#") {
                continue;
            }
            let found = self.cells.len();
            // A spreadsheet may drop empty cells at the end of a row, which only agents have.
            let has_enough = found >= self.width || self.content == CsvContent::Agents;
            let fits = has_enough && self.cells.is_blank_from(self.titles.len());
            if !fits && !self.split_around(name) {
                ensure!(found >= self.width || self.has_line_ending(), "the file is cut off");
                bail!("the row has {found} cells, and the header {}", self.width);
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// Reads lines until they split into cells.
    fn read_row(&mut self, name: CsvColumn) -> Result<bool> {
        self.row.clear();
        self.line = self.lines.number + 1;
        if !self.lines.append(&mut self.row)? {
            return Ok(false);
        }
        while let Err(error) = self.cells.split(&self.row, self.separator, self.quote) {
            if self.split_around(name) {
                break;
            }
            ensure!(
                error == QuoteError::Unclosed && self.row.len() < MAX_ROW_BYTES,
                "a quote is out of place"
            );
            // Only a line with a quote can close the cell, so the row is not split again for others.
            let mut last_line = self.row.len();
            while !self.row[last_line..].contains(&self.quote) && self.row.len() < MAX_ROW_BYTES {
                last_line = self.row.len();
                ensure!(self.lines.append(&mut self.row)?, "a quote is never closed");
            }
            ensure!(self.lines.number - self.line < MAX_ROW_LINES, "a quote is never closed");
        }
        Ok(true)
    }

    fn split_around(&mut self, name: CsvColumn) -> bool {
        self.cells.split_around_name(&self.row, self.separator, name.index, self.titles.len())
    }

    /// As when files have been joined with `cat`. Few names are as short as their column's title, so that is
    /// tested first.
    fn is_repeated_header(&self, name: CsvColumn) -> bool {
        let is_title = |index: usize| normalize(self.cells.get(index)) == self.titles[index];
        self.text(name).len() <= name.title.len() + 2 && is_title(name.index) && (0..self.width).all(is_title)
    }

    pub fn has_line_ending(&self) -> bool {
        self.row.ends_with(b"\n") || self.row.ends_with(b"\r")
    }

    pub fn text(&self, column: CsvColumn) -> &[u8] {
        self.cells.get(column.index)
    }

    pub fn is_blank(&self, column: CsvColumn) -> bool {
        self.text(column).trim_ascii().is_empty()
    }

    /// The name of a function or a direction. Unlike a marker's text, it is never empty or padded.
    pub fn symbol(&self, column: CsvColumn) -> Result<Cow<'_, [u8]>> {
        let cell = self.text(column);
        let symbol = if cell.is_ascii() {
            Cow::Borrowed(cell.trim_ascii())
        } else if let Ok(text) = std::str::from_utf8(cell) {
            Cow::Owned(text.replace('\u{a0}', " ").trim().into())
        } else {
            Cow::Borrowed(cell)
        };
        ensure!(!symbol.is_empty(), "{} is empty", column.title);
        Ok(symbol)
    }

    pub fn number(&self, column: CsvColumn) -> Result<u64> {
        parse_number(column, self.text(column))
    }

    /// `None` if there is no such column, or its cell is blank.
    pub fn optional_number(&self, column: Option<CsvColumn>) -> Result<Option<u64>> {
        match column {
            Some(column) if !self.is_blank(column) => Ok(Some(self.number(column)?)),
            _ => Ok(None),
        }
    }

    /// A pid or a tid.
    pub fn id(&self, column: CsvColumn) -> Result<u32> {
        u32::try_from(self.number(column)?).map_err(|_| anyhow!("{} is too large", column.title))
    }
}

pub fn parse_number(column: CsvColumn, cell: &[u8]) -> Result<u64> {
    whole(cell).map_err(|why| number_error(column.title, cell, why))
}

#[cold]
fn number_error(title: &str, cell: &[u8], why: NotWhole) -> anyhow::Error {
    let shown: String = printable(&String::from_utf8_lossy(cell)).chars().take(60).collect();
    match why {
        NotWhole::Rounded => anyhow!(
            "{title} is {shown}: a spreadsheet has rounded it, and its last digits are gone; import the original file"
        ),
        NotWhole::Other if shown.trim().is_empty() => anyhow!("{title} is empty"),
        NotWhole::Other => anyhow!("{title} is \"{shown}\", which is not a whole number"),
    }
}
