//! What a terminal can show, and what it must not be sent.

use std::env;
use std::io::{self, IsTerminal};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::sys;

/// The width of output that goes to no terminal, unless `COLUMNS` is set.
const DEFAULT_WIDTH: usize = 200;

/// How text is laid out.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// The columns that a table should fit.
    pub width: usize,
    /// Whether to write escape sequences for [`Highlight`]s.
    pub colour: bool,
}

/// A colour or weight, with its number in the terminal's escape sequence.
#[derive(Clone, Copy, Debug)]
pub enum Highlight {
    Bold = 1,
    Faint = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Style {
    /// For a file or a pipe.
    pub fn plain() -> Self {
        Self { width: chosen_width(0), colour: false }
    }

    /// For this process's stdout.
    pub fn stdout() -> Self {
        if io::stdout().is_terminal() { Self::terminal(1) } else { Self::plain() }
    }

    /// For this process's stderr.
    pub fn stderr() -> Self {
        if io::stderr().is_terminal() { Self::terminal(2) } else { Self::plain() }
    }

    fn terminal(stream: i32) -> Self {
        let is_refused = !env::var_os("NO_COLOR").unwrap_or_default().is_empty();
        let is_dumb =
            env::var_os("TERM").unwrap_or_default() == "dumb" || !sys::terminal_takes_escapes(stream);
        Self { width: chosen_width(sys::terminal_width(stream)), colour: !is_refused && !is_dumb }
    }

    /// The text with this highlight, if colour is on.
    pub fn paint(self, highlight: Highlight, text: &str) -> String {
        if self.colour { format!("\x1b[{}m{text}\x1b[0m", highlight as u8) } else { text.into() }
    }
}

/// `COLUMNS` overrides the terminal's width, which is 0 if it is not known.
fn chosen_width(terminal_width: usize) -> usize {
    let width = match env::var("COLUMNS").unwrap_or_default().parse::<u16>() {
        Ok(columns) => columns.into(),
        Err(_) => terminal_width,
    };
    if width == 0 { DEFAULT_WIDTH } else { width }
}

/// A line for each note, after the word `note:`.
pub fn notes(notes: &[String], style: Style) -> String {
    let word = style.paint(Highlight::Yellow, "note:");
    let mut lines = String::new();
    for note in notes {
        lines += &format!("{word} {}\n", printable(note));
    }
    lines
}

/// The text with escapes in place of whatever would move the cursor or reorder the line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_printable(character) {
            shown.push(character);
        } else {
            for part in character.escape_default() {
                shown.push(part);
            }
        }
    }
    shown
}

/// Whether the character neither moves the cursor nor reorders the line.
#[inline]
pub fn is_printable(character: char) -> bool {
    !character.is_control() && !matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Fits the text into `width` columns. It cuts the middle out, since names that are alike differ at either end.
pub fn shorten(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let tail_bytes = bytes_that_fit(&mut text.chars().rev(), width / 3);
    let tail = &text[text.len() - tail_bytes..];
    let head_bytes = bytes_that_fit(&mut text.chars(), width.saturating_sub(tail.width() + 1));
    format!("{}…{tail}", &text[..head_bytes])
}

fn bytes_that_fit(characters: &mut impl Iterator<Item = char>, width: usize) -> usize {
    let mut bytes = 0;
    let mut columns = 0;
    for character in characters {
        columns += character.width().unwrap_or(0);
        if columns > width {
            break;
        }
        bytes += character.len_utf8();
    }
    bytes
}
