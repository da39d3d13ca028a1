//! Reading one of rocprofv3's CSV tables, which is known by its header.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rangemark_trace::Kind;
use rangemark_trace::text::printable;

use super::identify::{self, Content};
use super::name_cut;
use super::repeats::Origin;
use super::rows::{self, Call, Number, Rows, Work};
use super::runs::TableRuns;
use super::sheet::{Cells, Fault, Lines, MAX_ROW_BYTES, NotWhole, whole};
use crate::rocprof::agents;

/// How far down the header may be.
const MAX_TITLE_LINES: u64 = 100;
/// A spreadsheet keeps 15 digits of a number.
const ROUNDED_FROM: u64 = 10u64.pow(15);
/// So many long times that all end in 0 are taken to be rounded.
const ROUNDED_EVIDENCE: usize = 4;

pub struct Table {
    path: PathBuf,
    pub content: Content,
    lines: Lines,
    separator: u8,
    quote: u8,
    /// In small letters, without spaces or underscores.
    columns: Vec<String>,
    guid: Option<Column>,
    /// Those that its rows have been of.
    runs: BTreeSet<usize>,
    row: Vec<u8>,
    cells: Cells,
    /// Where the row starts.
    line: u64,
    /// Long times that end in 0, with where the first was. `None` once a long one does not.
    round_times: Option<(HashSet<u64>, u64)>,
}

fn plain(title: &[u8]) -> String {
    title
        .iter()
        .filter(|byte| byte.is_ascii_alphanumeric())
        .map(|byte| char::from(byte.to_ascii_lowercase()))
        .collect()
}

/// A column's title, and where it is.
#[derive(Clone, Copy)]
struct Column(&'static str, usize);

impl Table {
    /// Finds the header. `None` if the file has none that is known.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let (mut lines, mut row, mut cells) = (Lines::open(path)?, Vec::new(), Cells::default());
        while lines.number < MAX_TITLE_LINES && lines.append(&mut row)? && row.len() < 1 << 16 {
            for separator in *b",;\t|" {
                let quote = if row.starts_with(b"'") { b'\'' } else { b'"' };
                if cells.split(&row, separator, quote).is_err() {
                    continue;
                }
                let columns: Vec<_> =
                    (0..cells.len()).filter_map(|index| cells.get(index)).map(plain).collect();
                if let Some(content) = identify::content(&columns) {
                    let (path, line, round_times) = (path.into(), lines.number, Some(Default::default()));
                    return Ok(Some(Self {
                        path,
                        content,
                        lines,
                        separator,
                        quote,
                        columns,
                        guid: None,
                        runs: BTreeSet::new(),
                        row,
                        cells,
                        line,
                        round_times,
                    }));
                }
            }
            row.clear();
        }
        Ok(None)
    }

    /// Adds its rows to those of their runs.
    pub fn read(mut self, rows: &mut Rows, runs: &mut TableRuns, accept_rounded: bool) -> Result<()> {
        self.guid = self.optional("Guid");
        let origin = if self.guid.is_some() { Origin::ConvertedTable } else { Origin::Table };
        rows.repeats.start_file(&self.path, origin);
        let result = match self.content {
            Content::Calls => self.calls(rows, runs),
            Content::Kernels | Content::Copies => self.work(rows, runs),
            Content::Agents => self.agents(rows, runs),
            Content::Other(_) => Ok(()),
        };
        result.map_err(name_cut).with_context(|| format!("{}, line {}", self.path.display(), self.line))?;
        let Some((times, line)) = &self.round_times else { return Ok(()) };
        if times.len() >= ROUNDED_EVIDENCE {
            let finding = "every time ends in 0, so a spreadsheet has rounded them to 15 digits";
            let path = self.path.display();
            ensure!(
                accept_rounded,
                "{path}, line {line}: {finding}; import the original file, or pass --accept-rounded"
            );
            self.note(rows, finding);
        }
        Ok(())
    }

    /// The run of the current row.
    fn run(&mut self, rows: &mut Rows, runs: &mut TableRuns) -> Result<usize> {
        let guid = self.guid.map(|column| self.symbol(column)).transpose()?;
        let run = runs.get(guid.as_deref(), &mut rows.runs);
        self.runs.insert(run);
        Ok(run)
    }

    fn note(&self, rows: &mut Rows, finding: &str) {
        for &run in &self.runs {
            rows.runs[run].notes.push(format!("{}: {finding}", self.path.display()));
        }
    }

    fn optional(&self, title: &'static str) -> Option<Column> {
        let wanted = plain(title.as_bytes());
        self.columns.iter().position(|column| *column == wanted).map(|index| Column(title, index))
    }

    fn required(&self, title: &'static str) -> Result<Column> {
        let column = self.optional(title).with_context(|| format!("the header has no {title} column"))?;
        let is_single = !self.columns[column.1 + 1..].contains(&self.columns[column.1]);
        is_single.then_some(column).with_context(|| format!("the header has two {title} columns"))
    }

    /// Moves to the next row that holds anything. `text` is the column that may hold bare quotes.
    fn advance(&mut self, text: Column) -> Result<bool> {
        let count = self.columns.len();
        let needed = self.columns.iter().rposition(|column| !column.is_empty()).map_or(0, |last| last + 1);
        loop {
            self.row.clear();
            self.line = self.lines.number + 1;
            if !self.lines.append(&mut self.row)? {
                return Ok(false);
            }
            while let Err(fault) = self.cells.split(&self.row, self.separator, self.quote) {
                if self.cells.split_around(&self.row, self.separator, text.1, count).is_some() {
                    break;
                }
                ensure!(fault == Fault::Open && self.row.len() < MAX_ROW_BYTES, "a quote is out of place");
                // Only a line with a quote can close the cell, so the row is not split again for others.
                let mut from = self.row.len();
                while !self.row[from..].contains(&self.quote) && self.row.len() < MAX_ROW_BYTES {
                    from = self.row.len();
                    ensure!(self.lines.append(&mut self.row)?, "a quote is never closed");
                }
                ensure!(self.lines.number - self.line < 1 << 14, "a quote is never closed");
            }
            let is_header =
                |cell: &[u8]| cell.len() <= text.0.len() + 2 && plain(cell) == self.columns[text.1];
            let is_repeated_header = self.cells.get(text.1).is_some_and(is_header)
                && (0..needed).all(|index| {
                    self.cells.get(index).is_some_and(|cell| plain(cell) == self.columns[index])
                });
            if self.cells.is_blank_from(0) || is_repeated_header || self.row.starts_with(b"#") {
                continue;
            }
            let found = self.cells.len();
            // A spreadsheet may drop empty cells at the end of a row, which only agents have.
            let fits =
                (found >= needed || self.content == Content::Agents) && self.cells.is_blank_from(count);
            let fits = fits || self.cells.split_around(&self.row, self.separator, text.1, count).is_some();
            ensure!(fits || found >= needed || self.has_line_ending(), "the file is cut off");
            ensure!(fits, "the row has {found} cells, and the header {needed}");
            return Ok(true);
        }
    }

    fn has_line_ending(&self) -> bool {
        self.row.ends_with(b"\n") || self.row.ends_with(b"\r")
    }

    fn text(&self, column: Column) -> &[u8] {
        self.cells.get(column.1).unwrap_or_default()
    }

    /// The name of a function or a direction. Unlike a marker's text, it is never empty or padded.
    fn symbol(&self, column: Column) -> Result<Cow<'_, [u8]>> {
        let symbol = match self.text(column) {
            cell if cell.is_ascii() => Cow::Borrowed(cell.trim_ascii()),
            cell => std::str::from_utf8(cell)
                .map_or(cell.into(), |text| text.replace('\u{a0}', " ").trim().as_bytes().to_vec().into()),
        };
        ensure!(!symbol.is_empty(), "{} is empty", column.0);
        Ok(symbol)
    }

    fn parse(&self, Column(title, _): Column, cell: &[u8]) -> Result<u64> {
        whole(cell).or_else(|why| {
            let shown: String = printable(&String::from_utf8_lossy(cell)).chars().take(60).collect();
            match why {
                NotWhole::Rounded => bail!(
                    "{title} is {shown}: a spreadsheet has rounded it, and its last digits are gone; import the original file"
                ),
                NotWhole::Other if shown.trim().is_empty() => bail!("{title} is empty"),
                NotWhole::Other => bail!("{title} is \"{shown}\", which is not a whole number"),
            }
        })
    }

    fn number(&self, column: Column) -> Result<u64> {
        self.parse(column, self.text(column))
    }

    fn id(&self, column: Column) -> Result<u32> {
        self.number(column)?.try_into().ok().with_context(|| format!("{} is too large", column.0))
    }

    fn present(&self, column: Option<Column>) -> Option<Column> {
        column.filter(|&column| !self.text(column).trim_ascii().is_empty())
    }

    fn maybe(&self, column: Option<Column>) -> Result<Option<u64>> {
        self.present(column).map(|column| self.number(column)).transpose()
    }

    /// ROCm 6 has a bare number, and 7 a word before it. `GPU 1` counts only the agents of that type.
    fn agent(&self, column: Column, rows: &Rows, run: usize) -> Result<Option<u64>> {
        let Some(column) = self.present(Some(column)) else { return Ok(None) };
        let cell = self.text(column).trim_ascii();
        let (word, digits) = cell.split_at(cell.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let number = self.parse(column, if digits.is_empty() { cell } else { digits.trim_ascii() })?;
        if !word.eq_ignore_ascii_case(b"GPU") && !word.eq_ignore_ascii_case(b"CPU") {
            return Ok(Some(number));
        }
        let word = String::from_utf8_lossy(word).to_uppercase();
        let mut alike =
            rows.runs[run].agents.iter().filter(|agent| agents::cell(agent, "Agent_Type") == word);
        Ok(Some(alike.nth(number as usize).map_or(number, agents::logical_id)))
    }

    fn times(&mut self, columns: [Column; 2]) -> Result<[u64; 2]> {
        let times = [self.number(columns[0])?, self.number(columns[1])?];
        let is_cut = !self.has_line_ending() && times[1] <= times[0] / 10;
        ensure!(!is_cut, "the file is cut off in {}", columns[1].0);
        for time in times {
            ensure!(i64::try_from(time).is_ok(), "{time} ns is no possible time");
            match &mut self.round_times {
                Some(_) if time < ROUNDED_FROM => {}
                Some(_) if time % 10 != 0 => self.round_times = None,
                Some((seen, line)) if seen.len() < ROUNDED_EVIDENCE => {
                    *line = if seen.is_empty() { self.line } else { *line };
                    seen.insert(time);
                }
                _ => {}
            }
        }
        Ok(times)
    }

    fn time_columns(&self) -> Result<[Column; 2]> {
        Ok([self.required("Start_Timestamp")?, self.required("End_Timestamp")?])
    }

    fn calls(&mut self, rows: &mut Rows, runs: &mut TableRuns) -> Result<()> {
        let (domain, function, times) =
            (self.required("Domain")?, self.required("Function")?, self.time_columns()?);
        let (pid, tid) = (self.required("Process_Id")?, self.required("Thread_Id")?);
        let correlation = self.optional("Correlation_Id");
        let mut lacks_texts = false;
        while self.advance(function)? {
            let (times, run) = (self.times(times)?, self.run(rows, runs)?);
            let domain = &*self.symbol(domain)?;
            let is_marker = rows::is_marker(domain);
            let name = &*if is_marker { self.text(function).into() } else { self.symbol(function)? };
            let (pid, tid, correlation) =
                (self.id(pid)?, self.id(tid)?, self.maybe(correlation)?.unwrap_or(0));
            lacks_texts |= is_marker && rows::marker_kind(name).is_some();
            rows.call(run, Call { domain, name, kind: None, pid, tid, correlation, times })?;
        }
        if lacks_texts && self.guid.is_some() {
            self.note(rows, "`rocpd convert` has left out the markers' texts, which the database has");
        }
        Ok(())
    }

    fn work(&mut self, rows: &mut Rows, runs: &mut TableRuns) -> Result<()> {
        let (kind, name) = match self.content {
            Content::Kernels => (Kind::Kernel, self.required("Kernel_Name")?),
            _ => (Kind::Copy, self.required("Direction")?),
        };
        let times = self.time_columns()?;
        let [tid, correlation] = ["Thread_Id", "Correlation_Id"].map(|title| self.optional(title));
        let known = |(number, title)| Some((number, self.optional(title)?));
        let agents: Vec<_> = Number::AGENT_COLUMNS.into_iter().filter_map(known).collect();
        let numbers: Vec<_> = Number::COLUMNS.into_iter().filter_map(known).collect();
        while self.advance(name)? {
            let (times, run) = (self.times(times)?, self.run(rows, runs)?);
            let tid = self.present(tid).map(|column| self.id(column)).transpose()?.unwrap_or(0);
            let correlation = self.maybe(correlation)?.unwrap_or(0);
            let symbol = self.symbol(name)?;
            let mut work = Work { kind, name: &symbol, tid, correlation, times, numbers: Default::default() };
            for &(number, column) in &agents {
                work.numbers[number as usize] = self.agent(column, rows, run)?;
            }
            for &(number, column) in &numbers {
                work.numbers[number as usize] = self.maybe(Some(column))?;
            }
            rows.work(run, work)?;
        }
        Ok(())
    }

    fn agents(&mut self, rows: &mut Rows, runs: &mut TableRuns) -> Result<()> {
        let of_type = self.required("Agent_Type")?;
        let columns: Vec<_> = agents::columns().filter_map(|title| self.optional(title)).collect();
        let mut found = HashMap::<usize, Vec<_>>::new();
        while self.advance(of_type)? {
            self.number(self.required("Logical_Node_Id")?)?;
            // The other numbers only describe the hardware: one that a spreadsheet has rounded becomes 0.
            found.entry(self.run(rows, runs)?).or_default().push(agents::from_cells(|title| {
                let cell = self.text(*columns.iter().find(|column| column.0 == title)?);
                match agents::is_text(title) {
                    true => Some(String::from_utf8_lossy(cell).trim().into()),
                    false => Some(whole(cell).ok()?.into()),
                }
            }));
        }
        for (run, agents) in found {
            rows.runs[run].agents = agents;
        }
        Ok(())
    }
}
