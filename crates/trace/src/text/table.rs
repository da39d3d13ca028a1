//! Columns of text that fit the terminal.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Ink, Style, printable};
use crate::Site;

const GAP: &str = "  ";
/// Text is not shortened below this, however narrow the terminal.
const MIN_WIDTH: usize = 24;

/// A table, built a column at a time. Cells may hold any text.
#[derive(Default)]
pub struct Table {
    columns: Vec<Column>,
    inks: Vec<Option<Ink>>,
}

struct Column {
    /// The heading, then a line for each row. They are printable, so none has a newline of its own.
    cells: String,
    width: usize,
    is_text: bool,
}

impl Table {
    /// Adds a column that is aligned left, and shortened if the table is too wide.
    pub fn text(&mut self, heading: &str, cells: impl IntoIterator<Item = String>) -> &mut Self {
        self.add(heading, &mut cells.into_iter(), true)
    }

    /// Adds a column of text that tells rows apart, unless it is the same in all.
    pub fn distinction<'a>(&mut self, heading: &str, cells: impl IntoIterator<Item = &'a str>) -> &mut Self {
        let cells: Vec<_> = cells.into_iter().collect();
        if cells.iter().all(|cell| *cell == cells[0]) {
            return self;
        }
        self.text(heading, cells.into_iter().map(String::from))
    }

    /// Adds a column with the site of each row whose name also stands at another.
    pub fn sites<'a>(
        &mut self,
        rows: impl Iterator<Item = (&'a str, Option<&'a Site>)> + Clone,
    ) -> &mut Self {
        let namesakes = namesakes(rows.clone());
        let cells = rows.map(|(name, site)| match site {
            Some(site) if namesakes.contains(name) => site.to_string(),
            _ => String::new(),
        });
        self.text("where", cells)
    }

    /// Adds a column that is aligned right.
    pub fn figures(&mut self, heading: &str, cells: impl IntoIterator<Item = String>) -> &mut Self {
        self.add(heading, &mut cells.into_iter(), false)
    }

    /// Gives each row its colour.
    pub fn inks(&mut self, inks: impl IntoIterator<Item = Option<Ink>>) -> &mut Self {
        self.inks = inks.into_iter().collect();
        self
    }

    /// A column with nothing in it is left out.
    fn add(&mut self, heading: &str, cells: &mut dyn Iterator<Item = String>, is_text: bool) -> &mut Self {
        let heading = printable(heading);
        let mut column = Column { cells: format!("{heading}\n"), width: heading.width(), is_text };
        let mut is_empty = true;
        for cell in cells {
            let cell = printable(&cell);
            is_empty &= cell.is_empty();
            column.width = column.width.max(cell.width());
            column.cells.extend([&cell, "\n"]);
        }
        if self.columns.is_empty() || !is_empty {
            self.columns.push(column);
        }
        self
    }

    /// Writes the heading and the rows, a line each.
    pub fn write(&self, style: Style, out: &mut dyn Write) -> io::Result<()> {
        let widths = self.widths(style.width);
        let mut remaining: Vec<_> = self.columns.iter().map(|column| column.cells.lines()).collect();
        for row in 0..self.columns.first().map_or(0, |column| column.cells.lines().count()) {
            let cells =
                self.columns.iter().zip(&widths).zip(&mut remaining).map(|((column, &width), cells)| {
                    let cell = shorten(cells.next().unwrap_or(""), width);
                    let padding = " ".repeat(width.saturating_sub(cell.width()));
                    if column.is_text { cell + &padding } else { padding + &cell }
                });
            let line = cells.collect::<Vec<_>>().join(GAP);
            let ink = if row == 0 { Some(Ink::Bold) } else { self.inks.get(row - 1).copied().flatten() };
            match ink {
                Some(ink) => writeln!(out, "{}", style.paint(ink, line.trim_end()))?,
                None => writeln!(out, "{}", line.trim_end())?,
            }
        }
        Ok(())
    }

    /// The same as text.
    pub fn render(&self, style: Style) -> String {
        super::written(|out| self.write(style, out))
    }

    /// Lowers a ceiling on the text columns until the table fits.
    fn widths(&self, limit: usize) -> Vec<usize> {
        let under = |ceiling: usize| {
            self.columns
                .iter()
                .map(move |column| if column.is_text { column.width.min(ceiling) } else { column.width })
        };
        let fits = |ceiling: &usize| {
            under(*ceiling).map(|width| width + GAP.len()).sum::<usize>() <= limit + GAP.len()
        };
        under((MIN_WIDTH..=limit).rev().find(fits).unwrap_or(MIN_WIDTH)).collect()
    }
}

/// The names that come with more than one value, such as a site.
pub fn namesakes<'a, T: PartialEq>(rows: impl Iterator<Item = (&'a str, T)>) -> HashSet<&'a str> {
    let (mut last, mut namesakes) = (HashMap::new(), HashSet::new());
    for (name, value) in rows {
        if last.get(name).is_some_and(|other| *other != value) {
            namesakes.insert(name);
        }
        last.insert(name, value);
    }
    namesakes
}

/// Cuts the middle out, since names that are alike differ at either end.
pub fn shorten(text: &str, width: usize) -> String {
    fn take(characters: impl Iterator<Item = char>, mut room: usize) -> usize {
        let fits = |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some();
        characters.take_while(fits).map(char::len_utf8).sum()
    }
    if text.width() <= width {
        return text.into();
    }
    let tail = &text[text.len() - take(text.chars().rev(), width / 3)..];
    let head = &text[..take(text.chars(), width.saturating_sub(tail.width() + 1))];
    format!("{head}…{tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_and_hostile_names_keep_the_columns_straight() {
        let names = ["漢字".repeat(30), "a\x1b[2J\nb".into()];
        let mut table = Table::default();
        table
            .text("name", names)
            .figures("unused", ["".into(), "".into()])
            .figures("n", ["1".into(), "200".into()]);
        let expected = "name                         n\n\
                        漢字漢字漢字漢字…漢字漢字    1\n\
                        a\\u{1b}[2J\\nb              200\n";
        assert_eq!(table.render(Style { width: 30, colour: false }), expected);
    }
}
