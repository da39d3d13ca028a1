//! Keeping a trace's text from steering a terminal.
//!
//! Tables escape their cells themselves, and then add colour. Formats for programs hold names exactly, so on
//! their way to a terminal they pass through [`Escaping`].

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use rangemark_trace::text::is_printable;

use crate::sys;

/// Whether the path is a terminal, or is `-` and stdout is one.
pub fn is_terminal(path: &Path) -> bool {
    if path == Path::new("-") { io::stdout().is_terminal() } else { sys::is_terminal(path) }
}

/// Writes `\uXXXX` for each character that a terminal would obey, except newline and tab. That is JSON's
/// escape, so a JSON document keeps its meaning.
pub struct Escaping<W> {
    out: W,
    /// The start of a character whose other bytes are still to come.
    partial: Vec<u8>,
}

impl<W> Escaping<W> {
    pub fn new(out: W) -> Self {
        Self { out, partial: Vec::new() }
    }
}

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut input = std::mem::take(&mut self.partial);
        input.extend_from_slice(bytes);
        let mut shown = String::with_capacity(input.len());
        for chunk in input.utf8_chunks() {
            if !self.partial.is_empty() {
                shown.push(char::REPLACEMENT_CHARACTER);
            }
            for letter in chunk.valid().chars() {
                if is_printable(letter) || matches!(letter, '\n' | '\t') {
                    shown.push(letter);
                } else {
                    shown += &format!("\\u{:04x}", u32::from(letter));
                }
            }
            self.partial = chunk.invalid().into();
        }
        self.out.write_all(shown.as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_may_be_split_between_writes() {
        let text = [b"\x9b", "a\x1b[2J\u{9b}漢\u{202e}\r\n".as_bytes()].concat();
        for size in 1..=text.len() {
            let mut escaping = Escaping::new(Vec::new());
            for part in text.chunks(size) {
                escaping.write_all(part).unwrap();
            }
            assert_eq!(escaping.out, "\u{fffd}a\\u001b[2J\\u009b漢\\u202e\\u000d\n".as_bytes());
        }
    }
}
