//! Rows and cells of a CSV file, as rocprofv3 writes it or as a spreadsheet saves it again.
//!
//! A CSV library will not do: rocprofv3 leaves the quotes in a name as they are, and those read such a
//! row as something else without a word.

use std::io::{self, BufRead, Read};
use std::path::Path;

use super::decode::{self, Text};

/// Far beyond any real row, so that a stray quote or a file of another kind fails quickly.
pub const MAX_ROW_BYTES: usize = 16 << 20;

/// The lines of a file.
pub struct Lines {
    file: Text,
    ending: u8,
    /// Of the last line read, from 1.
    pub number: u64,
}

impl Lines {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = decode::text(path)?;
        let start = file.fill_buf()?;
        let ending = if start.contains(&b'\r') && !start.contains(&b'\n') { b'\r' } else { b'\n' };
        Ok(Self { file, ending, number: 0 })
    }

    /// Appends a line with its ending. False at the end of the file.
    pub fn append(&mut self, row: &mut Vec<u8>) -> io::Result<bool> {
        let before = row.len();
        self.file.by_ref().take(MAX_ROW_BYTES as u64).read_until(self.ending, row)?;
        self.number += 1;
        Ok(row.len() > before)
    }
}

/// Why a row did not split.
#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    /// A quoted cell is still open, and may go on in the next line.
    Open,
    /// A quote is followed by something that is not a separator.
    Stray,
}

#[derive(Default)]
pub struct Cells {
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Cells {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, index: usize) -> Option<&[u8]> {
        let end = *self.ends.get(index)?;
        Some(&self.text[index.checked_sub(1).map_or(0, |before| self.ends[before])..end])
    }

    /// Whether the cells from this one on hold nothing.
    pub fn is_blank_from(&self, first: usize) -> bool {
        (first..self.len()).all(|index| self.get(index).is_some_and(|cell| cell.trim_ascii().is_empty()))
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
    pub fn split(&mut self, row: &[u8], separator: u8, quote: u8) -> Result<(), Fault> {
        let is_padding = |byte: &&u8| **byte == b' ';
        let mut rest = without_ending(row);
        self.clear();
        loop {
            let padding = rest.iter().take_while(is_padding).count();
            if rest.get(padding) == Some(&quote) {
                rest = &rest[padding..];
                while rest.first() == Some(&quote) {
                    let length = rest[1..].iter().position(|&byte| byte == quote).ok_or(Fault::Open)?;
                    let is_doubled = rest.get(length + 2) == Some(&quote);
                    self.text.extend_from_slice(&rest[1..1 + length + usize::from(is_doubled)]);
                    rest = &rest[length + 2..];
                }
                rest = &rest[rest.iter().take_while(is_padding).count()..];
                self.push(b"");
            } else {
                let cell;
                (cell, rest) =
                    rest.split_at(rest.iter().position(|&byte| byte == separator).unwrap_or(rest.len()));
                self.push(cell);
            }
            match rest.split_first() {
                None => return Ok(()),
                Some((&next, after)) if next == separator => rest = after,
                Some(_) => return Err(Fault::Stray),
            }
        }
    }

    /// Splits a row of `count` cells whose one free text, in quotes, may hold anything.
    pub fn split_around(&mut self, row: &[u8], separator: u8, text: usize, count: usize) -> Option<()> {
        fn unquoted(cell: &[u8]) -> Option<&[u8]> {
            cell.strip_prefix(b"\"")?.strip_suffix(b"\"")
        }
        let is_separator = |byte: &u8| *byte == separator;
        let mut cells: Vec<_> = without_ending(row).splitn(text + 1, is_separator).collect();
        let mut after: Vec<_> = cells.pop()?.rsplitn(count - text, is_separator).collect();
        let name = unquoted(after.pop()?)?;
        let is_number = |cell: &&[u8]| !cell.is_empty() && cell.iter().all(u8::is_ascii_digit);
        if cells.len() + 1 + after.len() != count || !after.iter().all(is_number) {
            return None;
        }
        self.clear();
        cells.iter().for_each(|cell| self.push(unquoted(cell).unwrap_or(cell)));
        self.push(name);
        after.iter().rev().for_each(|cell| self.push(cell));
        Some(())
    }
}

fn without_ending(row: &[u8]) -> &[u8] {
    &row[..row.iter().rposition(|byte| !matches!(byte, b'\r' | b'\n')).map_or(0, |last| last + 1)]
}

/// Why a cell is no whole number.
#[derive(Debug, PartialEq, Eq)]
pub enum NotWhole {
    /// It is in scientific notation, and digits are missing.
    Rounded,
    Other,
}

/// A whole number, which a spreadsheet may have grouped, given decimals or an exponent, or made text.
#[inline]
pub fn whole(cell: &[u8]) -> Result<u64, NotWhole> {
    if (1..20).contains(&cell.len()) && cell.iter().all(u8::is_ascii_digit) {
        return Ok(cell.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0')));
    }
    respelled(&String::from_utf8_lossy(cell))
}

#[cold]
fn respelled(cell: &str) -> Result<u64, NotWhole> {
    let text = cell.trim().trim_start_matches(['\'', '=', '+']).trim_matches('"');
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let parse = |digits: &str| digits.parse().ok().filter(|_| is_digits(digits)).ok_or(NotWhole::Other);
    if let Some((mantissa, exponent)) = text.split_once(['e', 'E']) {
        let (units, decimals) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
        let places = parse(exponent.trim_start_matches('+'))? as usize;
        let number = parse(&format!("{units}{}", decimals.get(..places).ok_or(NotWhole::Rounded)?))?;
        return Some(number)
            .filter(|_| decimals[places..].bytes().all(|digit| digit == b'0'))
            .ok_or(NotWhole::Other);
    }
    // Three zeros after a point could be a group, so only other counts are decimals.
    let is_decimals = |zeros: &str| zeros.len() != 3 && zeros.bytes().all(|digit| digit == b'0');
    let text =
        text.rsplit_once(['.', ',']).filter(|parts| is_decimals(parts.1)).map_or(text, |parts| parts.0);
    let Some(mark) = text.chars().find(|letter| !letter.is_ascii_digit()) else { return parse(text) };
    let groups: Vec<_> = text.split(mark).collect();
    // Indian groups have two digits, but for the last.
    let is_grouped = ",. '’\u{a0}\u{202f}\u{fffd}".contains(mark)
        && (1..=3).contains(&groups[0].len())
        && groups[1..].iter().all(|group| matches!(group.len(), 2 | 3))
        && groups.last().is_some_and(|group| group.len() == 3);
    if is_grouped { parse(&groups.concat()) } else { Err(NotWhole::Other) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(cells: &Cells) -> Vec<&str> {
        (0..cells.len()).map(|index| std::str::from_utf8(cells.get(index).unwrap()).unwrap()).collect()
    }

    #[test]
    fn quoted_cells_hold_anything() {
        let mut cells = Cells::default();
        cells.split(b"a;\"b;\"\"c\"\"\n\"; \"\" ;\r\n", b';', b'"').unwrap();
        assert_eq!(texts(&cells), ["a", "b;\"c\"\n", "", ""]);
        assert_eq!(cells.split(b"\"a\n", b',', b'"'), Err(Fault::Open));
        assert_eq!(cells.split(b"\"a\"b\"", b',', b'"'), Err(Fault::Stray));
    }

    #[test]
    fn a_name_may_hold_bare_quotes() {
        let mut cells = Cells::default();
        cells.split_around(b"\"M\",\"say \"a\",\"b\"\",1,2\n", b',', 1, 4).unwrap();
        assert_eq!(texts(&cells), ["M", "say \"a\",\"b\"", "1", "2"]);
        assert_eq!(cells.split_around(b"\"M\",\"cut\",1\n", b',', 1, 4), None);
    }

    #[test]
    fn numbers_are_read_exactly_or_not_at_all() {
        for text in
            ["1234000", " 1,234,000 ", "1.234.000,00", "1\u{a0}234\u{a0}000", "'1234000", "1.234000E+06"]
        {
            assert_eq!(whole(text.as_bytes()), Ok(1_234_000), "{text}");
        }
        assert_eq!(whole(b"4,02763E+12"), Err(NotWhole::Rounded));
        for text in ["", "-1", "1.5", "12,34", "1234,567", "18446744073709551616", "end", "1.25e1"] {
            assert_eq!(whole(text.as_bytes()), Err(NotWhole::Other), "{text}");
        }
    }
}
