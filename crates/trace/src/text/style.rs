//! What a terminal can show, and what it must not be sent.

use std::env;
use std::io::{self, IsTerminal};

/// How text is laid out.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// The columns that a table should fit.
    pub width: usize,
    /// Whether to use colour.
    pub colour: bool,
}

/// A colour or weight, with its number in the terminal's escape sequence.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Ink {
    Bold = 1,
    Faint = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Style {
    /// For a file or a pipe.
    pub fn plain() -> Self {
        Self::new(None)
    }

    /// For this process's stdout.
    pub fn stdout() -> Self {
        Self::new(io::stdout().is_terminal().then(|| terminal_width(1)))
    }

    /// For this process's stderr.
    pub fn stderr() -> Self {
        Self::new(io::stderr().is_terminal().then(|| terminal_width(2)))
    }

    fn new(terminal_width: Option<usize>) -> Self {
        let asked = env::var("COLUMNS").ok().and_then(|columns| columns.parse::<u16>().ok()).map(usize::from);
        let refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || env::var_os("TERM").is_some_and(|term| term == "dumb");
        let width = asked.or(terminal_width).filter(|&width| width > 0).unwrap_or(200);
        Self { width, colour: terminal_width.is_some() && !refused }
    }

    /// The text in this ink, if colour is on.
    pub fn paint(self, ink: Ink, text: &str) -> String {
        if self.colour { format!("\x1b[{}m{text}\x1b[0m", ink as u8) } else { text.into() }
    }
}

/// The text with escapes in place of whatever would move the cursor or reorder the line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_printable(c) {
            shown.push(c);
        } else {
            shown.extend(c.escape_default());
        }
    }
    shown
}

/// Whether the character neither moves the cursor nor reorders the line.
#[inline]
pub fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn terminal_width(descriptor: i32) -> usize {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request writes one `winsize`, or nothing if it fails.
    unsafe { libc::ioctl(descriptor, libc::TIOCGWINSZ, &mut size) };
    size.ws_col.into()
}

#[cfg(not(target_os = "linux"))]
fn terminal_width(_descriptor: i32) -> usize {
    0
}
