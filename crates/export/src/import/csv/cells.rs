//! Lines and cells of a CSV file, as rocprofv3 writes it or as a spreadsheet saves it again.
//!
//! The `csv` crate will not do. rocprofv3 leaves the quotes in a name as they are, and that crate, which never
//! refuses a row, reads such a name as something else without a word.

use std::io::{self, BufRead, Read};
use std::path::Path;

use super::numbers::is_digits;
use crate::import::decode::{self, TextReader};

/// Far beyond any real row, so that a stray quote or a file of another kind fails quickly.
pub const MAX_ROW_BYTES: usize = 16 << 20;

pub struct LineReader {
    file: TextReader,
    ending: u8,
    /// That of the last line read, from 1.
    pub number: u64,
}

impl LineReader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = decode::text(path)?;
        let start = file.fill_buf()?;
        let ending = if start.contains(&b'\r') && !start.contains(&b'\n') { b'\r' } else { b'\n' };
        Ok(Self { file, ending, number: 0 })
    }

    /// Appends a line with its ending. False at the end of the file.
    pub fn append(&mut self, row: &mut Vec<u8>) -> io::Result<bool> {
        let length = self.file.by_ref().take(MAX_ROW_BYTES as u64).read_until(self.ending, row)?;
        self.number += 1;
        Ok(length > 0)
    }
}

/// Why a row did not split.
#[derive(Debug, PartialEq, Eq)]
pub enum QuoteError {
    /// A quoted cell is still open, and may go on in the next line.
    Unclosed,
    /// A quote is followed by something that is not a separator.
    Stray,
}

/// The cells of one row, without their quotes.
#[derive(Default)]
pub struct RowCells {
    text: Vec<u8>,
    /// Where in `text` each cell ends.
    ends: Vec<usize>,
}

impl RowCells {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// A cell that the row lacks is empty.
    pub fn get(&self, index: usize) -> &[u8] {
        let Some(&end) = self.ends.get(index) else { return b"" };
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.text[start..end]
    }

    /// Whether the cells from this one on hold nothing.
    pub fn is_blank_from(&self, first: usize) -> bool {
        (first..self.len()).all(|index| self.get(index).trim_ascii().is_empty())
    }

    fn push(&mut self, text: &[u8]) {
        self.text.extend_from_slice(text);
        self.ends.push(self.text.len());
    }

    fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }

    /// Splits by the usual rules, with `quote` doubled inside quoted cells.
    pub fn split(&mut self, row: &[u8], separator: u8, quote: u8) -> Result<(), QuoteError> {
        self.clear();
        let mut rest = without_ending(row);
        loop {
            let unpadded = skip_spaces(rest);
            if unpadded.first() == Some(&quote) {
                rest = skip_spaces(self.push_quoted(unpadded, quote)?);
            } else {
                let length = rest.iter().position(|&byte| byte == separator).unwrap_or(rest.len());
                self.push(&rest[..length]);
                rest = &rest[length..];
            }
            match rest.split_first() {
                None => return Ok(()),
                Some((&next, after)) if next == separator => rest = after,
                Some(_) => return Err(QuoteError::Stray),
            }
        }
    }

    /// Adds the quoted cell that `rest` starts with, and returns what follows it.
    fn push_quoted<'a>(&mut self, mut rest: &'a [u8], quote: u8) -> Result<&'a [u8], QuoteError> {
        loop {
            let inside = &rest[1..];
            let length = inside.iter().position(|&byte| byte == quote).ok_or(QuoteError::Unclosed)?;
            rest = &inside[length + 1..];
            if rest.first() != Some(&quote) {
                self.push(&inside[..length]);
                return Ok(rest);
            }
            // Of a doubled quote, the first is kept and the second opens the rest of the cell.
            self.text.extend_from_slice(&inside[..=length]);
        }
    }

    /// Splits a row of `count` cells whose name, in quotes, may hold anything. The cells before it are counted
    /// from the start, and those after it, which must be numbers, from the end. False if the row is not like that.
    pub fn split_around_name(&mut self, row: &[u8], separator: u8, name_index: usize, count: usize) -> bool {
        let is_separator = |byte: &u8| *byte == separator;
        let mut before: Vec<_> = without_ending(row).splitn(name_index + 1, is_separator).collect();
        let Some(rest) = before.pop() else { return false };
        let mut after: Vec<_> = rest.rsplitn(count - name_index, is_separator).collect();
        let Some(name) = after.pop().and_then(unquoted) else { return false };
        if before.len() + 1 + after.len() != count || !after.iter().all(|cell| is_digits(cell)) {
            return false;
        }
        self.clear();
        for cell in before {
            self.push(unquoted(cell).unwrap_or(cell));
        }
        self.push(name);
        for cell in after.into_iter().rev() {
            self.push(cell);
        }
        true
    }
}

fn unquoted(cell: &[u8]) -> Option<&[u8]> {
    cell.strip_prefix(b"\"")?.strip_suffix(b"\"")
}

fn skip_spaces(mut text: &[u8]) -> &[u8] {
    while let [b' ', rest @ ..] = text {
        text = rest;
    }
    text
}

fn without_ending(mut row: &[u8]) -> &[u8] {
    while let [rest @ .., b'\r' | b'\n'] = row {
        row = rest;
    }
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(cells: &RowCells) -> Vec<&str> {
        (0..cells.len()).map(|index| std::str::from_utf8(cells.get(index)).unwrap()).collect()
    }

    #[test]
    fn quoted_cells_hold_anything() {
        let mut cells = RowCells::default();
        cells.split(b"a;\"b;\"\"c\"\"\n\"; \"\" ;\r\n", b';', b'"').unwrap();
        assert_eq!(texts(&cells), ["a", "b;\"c\"\n", "", ""]);
        assert_eq!(cells.split(b"\"a\n", b',', b'"'), Err(QuoteError::Unclosed));
        assert_eq!(cells.split(b"\"a\"b\"", b',', b'"'), Err(QuoteError::Stray));
    }

    #[test]
    fn a_name_may_hold_bare_quotes() {
        let mut cells = RowCells::default();
        assert!(cells.split_around_name(b"\"M\",\"say \"a\",\"b\"\",1,2\n", b',', 1, 4));
        assert_eq!(texts(&cells), ["M", "say \"a\",\"b\"", "1", "2"]);
        assert!(!cells.split_around_name(b"\"M\",\"cut\",1\n", b',', 1, 4));
    }
}
