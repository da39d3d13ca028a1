//! Columns of text that fit the terminal.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::style::{Highlight, Style, printable, shorten};

const GAP: &str = "  ";
/// Text is not shortened below this, however narrow the terminal.
const MIN_WIDTH: usize = 24;

/// One column of a [`Table`]. Its cells may hold any text.
pub struct TextColumn {
    /// The heading, then a line for each row. They are printable, so none has a newline of its own.
    lines: String,
    width: usize,
    is_aligned_left: bool,
    is_blank: bool,
}

impl TextColumn {
    /// A column for text: it is aligned left, and shortened if the table is too wide.
    pub fn left(heading: &str) -> Self {
        Self::new(heading, true)
    }

    /// A column for figures: it is aligned right, and never shortened.
    pub fn right(heading: &str) -> Self {
        Self::new(heading, false)
    }

    fn new(heading: &str, is_aligned_left: bool) -> Self {
        let mut column = Self { lines: String::new(), width: 0, is_aligned_left, is_blank: true };
        column.push(heading);
        column.is_blank = true;
        column
    }

    /// Adds the next row's cell.
    pub fn push(&mut self, cell: &str) {
        let cell = printable(cell);
        self.is_blank &= cell.is_empty();
        self.width = self.width.max(cell.width());
        self.lines += &cell;
        self.lines.push('\n');
    }

    /// The column with these cells added.
    pub fn with(mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> Self {
        for cell in cells {
            self.push(cell.as_ref());
        }
        self
    }

    fn is_uniform(&self) -> bool {
        let mut rest = self.lines.as_str();
        let _heading = take_line(&mut rest);
        let first = take_line(&mut rest);
        while !rest.is_empty() {
            if take_line(&mut rest) != first {
                return false;
            }
        }
        true
    }

    fn width_under(&self, ceiling: usize) -> usize {
        if self.is_aligned_left { self.width.min(ceiling) } else { self.width }
    }
}

/// A table, built a column at a time.
#[derive(Default)]
pub struct Table {
    columns: Vec<TextColumn>,
    /// By row. Rows past its end have none.
    pub highlights: Vec<Highlight>,
}

impl Table {
    /// Adds a column, unless it has nothing in it and is not the first.
    pub fn add(&mut self, column: TextColumn) {
        if self.columns.is_empty() || !column.is_blank {
            self.columns.push(column);
        }
    }

    /// Adds a column that is only there to tell rows apart, unless it is the same in all.
    pub fn add_if_varied(&mut self, column: TextColumn) {
        if !column.is_uniform() {
            self.add(column);
        }
    }

    /// Adds a column that is [aligned left](TextColumn::left).
    pub fn text(&mut self, heading: &str, cells: impl IntoIterator<Item = String>) -> &mut Self {
        self.add(TextColumn::left(heading).with(cells));
        self
    }

    /// Adds a column that is [aligned right](TextColumn::right).
    pub fn figures(&mut self, heading: &str, cells: impl IntoIterator<Item = String>) -> &mut Self {
        self.add(TextColumn::right(heading).with(cells));
        self
    }

    /// Writes the headings and the rows, a line each.
    pub fn write(&self, style: Style, out: &mut dyn Write) -> io::Result<()> {
        let ceiling = self.ceiling(style.width);
        let mut unwritten = Vec::new();
        for column in &self.columns {
            unwritten.push(column.lines.as_str());
        }
        let mut highlight = Some(Highlight::Bold);
        let mut highlights = self.highlights.iter();
        while !unwritten.is_empty() && !unwritten[0].is_empty() {
            let line = self.next_line(&mut unwritten, ceiling);
            match highlight {
                Some(highlight) => out.write_all(style.paint(highlight, line.trim_end()).as_bytes())?,
                None => out.write_all(line.trim_end().as_bytes())?,
            }
            out.write_all(b"\n")?;
            highlight = highlights.next().copied();
        }
        Ok(())
    }

    /// What [`write`](Self::write) writes.
    #[inline]
    pub fn render(&self, style: Style) -> String {
        let mut bytes = Vec::new();
        self.write(style, &mut bytes).expect("writing to memory cannot fail");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Takes a cell from what is `unwritten` of each column.
    fn next_line(&self, unwritten: &mut [&str], ceiling: usize) -> String {
        let mut line = String::new();
        for (index, column) in self.columns.iter().enumerate() {
            let width = column.width_under(ceiling);
            let cell = shorten(take_line(&mut unwritten[index]), width);
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            if column.is_aligned_left {
                line += &cell;
                line += &padding;
            } else {
                line += &padding;
                line += &cell;
            }
            line += GAP;
        }
        line
    }

    /// The most that a column of text may take, if the table is to fit in `limit`.
    fn ceiling(&self, limit: usize) -> usize {
        let mut ceiling = limit.max(MIN_WIDTH);
        while ceiling > MIN_WIDTH && self.width_under(ceiling) > limit {
            ceiling -= 1;
        }
        ceiling
    }

    fn width_under(&self, ceiling: usize) -> usize {
        let mut width = 0;
        for column in &self.columns {
            width += column.width_under(ceiling) + GAP.len();
        }
        width.saturating_sub(GAP.len())
    }
}

fn take_line<'a>(text: &mut &'a str) -> &'a str {
    let (line, rest) = text.split_once('\n').unwrap_or_default();
    *text = rest;
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_and_hostile_names_keep_the_columns_straight() {
        let mut table = Table::default();
        table.add(TextColumn::left("name").with([&"漢字".repeat(30), "a\x1b[2J\nb"]));
        table.add(TextColumn::right("unused").with(["", ""]));
        table.add_if_varied(TextColumn::left("domain").with(["same", "same"]));
        table.add(TextColumn::right("n").with(["1", "200"]));
        let expected = "name                         n\n\
                        漢字漢字漢字漢字…漢字漢字    1\n\
                        a\\u{1b}[2J\\nb              200\n";
        assert_eq!(table.render(Style { width: 30, colour: false }), expected);
    }
}
