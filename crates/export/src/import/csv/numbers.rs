//! Whole numbers, in all the ways that a spreadsheet spells them. They are read exactly or not at all.

use std::collections::BTreeSet;

/// Any number with this many digits fits in a `u64`.
const MAX_SAFE_DIGITS: usize = 19;
/// What may stand between groups of digits. The last is a no-break space in a legacy code page.
const GROUP_SEPARATORS: &str = ",. '’\u{a0}\u{202f}\u{fffd}";
/// A spreadsheet keeps 15 digits of a number.
const MIN_ROUNDED: u64 = 10u64.pow(15);
/// So many long times that all end in 0 are taken to be rounded.
const MIN_ROUNDING_EVIDENCE: usize = 4;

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
    if cell.len() <= MAX_SAFE_DIGITS && is_digits(cell) {
        return Ok(cell.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0')));
    }
    respelled(&String::from_utf8_lossy(cell))
}

pub fn is_digits(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

fn is_zeros(text: &str) -> bool {
    text.bytes().all(|digit| digit == b'0')
}

fn parse_digits(text: &str) -> Result<u64, NotWhole> {
    if !is_digits(text.as_bytes()) {
        return Err(NotWhole::Other);
    }
    text.parse().map_err(|_| NotWhole::Other)
}

#[cold]
fn respelled(cell: &str) -> Result<u64, NotWhole> {
    let text = cell.trim().trim_start_matches(['\'', '=', '+']).trim_matches('"');
    if let Some((mantissa, exponent)) = text.split_once(['e', 'E']) {
        return scientific(mantissa, exponent);
    }
    match text.rsplit_once(['.', ',']) {
        // Three zeros after a point could be a group, so only other counts are decimals.
        Some((units, decimals)) if decimals.len() != 3 && is_zeros(decimals) => grouped(units),
        _ => grouped(text),
    }
}

fn scientific(mantissa: &str, exponent: &str) -> Result<u64, NotWhole> {
    let (units, decimals) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let places = parse_digits(exponent.trim_start_matches('+'))? as usize;
    let Some((shifted, fraction)) = decimals.split_at_checked(places) else { return Err(NotWhole::Rounded) };
    if !is_zeros(fraction) {
        return Err(NotWhole::Other);
    }
    parse_digits(&format!("{units}{shifted}"))
}

fn grouped(text: &str) -> Result<u64, NotWhole> {
    let Some(separator) = text.chars().find(|letter| !letter.is_ascii_digit()) else {
        return parse_digits(text);
    };
    let groups: Vec<_> = text.split(separator).collect();
    // Indian groups have two digits, but for the last.
    let is_grouped = GROUP_SEPARATORS.contains(separator)
        && (1..=3).contains(&groups[0].len())
        && groups[1..].iter().all(|group| matches!(group.len(), 2 | 3))
        && groups.last().is_some_and(|group| group.len() == 3);
    if is_grouped { parse_digits(&groups.concat()) } else { Err(NotWhole::Other) }
}

/// Watches the times of a file for the sign that a spreadsheet has rounded them.
#[derive(Default)]
pub struct RoundingDetector {
    /// A long time has not ended in 0.
    is_disproved: bool,
    round_times: BTreeSet<u64>,
    first_line: Option<u64>,
}

impl RoundingDetector {
    pub fn add(&mut self, ns: u64, line: u64) {
        if self.is_disproved || ns < MIN_ROUNDED {
            return;
        }
        if ns % 10 != 0 {
            self.is_disproved = true;
        } else if self.round_times.len() < MIN_ROUNDING_EVIDENCE {
            self.round_times.insert(ns);
            self.first_line.get_or_insert(line);
        }
    }

    /// The line of the first time that was rounded, if they were.
    pub fn rounded_from_line(&self) -> Option<u64> {
        if self.is_disproved || self.round_times.len() < MIN_ROUNDING_EVIDENCE {
            None
        } else {
            self.first_line
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_long_time_that_is_not_round_clears_a_file() {
        let mut detector = RoundingDetector::default();
        detector.add(7, 1);
        for line in 2..6 {
            assert_eq!(detector.rounded_from_line(), None);
            detector.add(MIN_ROUNDED + 10 * line, line);
        }
        assert_eq!(detector.rounded_from_line(), Some(2));
        detector.add(MIN_ROUNDED + 1, 6);
        assert_eq!(detector.rounded_from_line(), None);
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
