//! One-line messages on stderr that cannot block, raise a signal or land in the program's own files.

use std::fmt::{self, Write};

use rangemark_format::text::Text;

use crate::config::settings;
use crate::settings::Level;
use crate::sync::OnceValue;
use crate::sys::{BlockedSignals, Fd, FileId, KeepErrno};

/// A longer message is cut, which leaves room for one more escape and the newline.
const MAX_MESSAGE_BYTES: usize = 1000;

/// The file that stderr was at the first call, which is made as this code is loaded.
pub(crate) fn first_stderr() -> Option<FileId> {
    static FIRST: OnceValue<Option<FileId>> = OnceValue::new(None);
    *FIRST.get_or_fill(|first| *first = Fd::STDERR.id())?
}

/// Whether stderr is still the file that it was when this code was loaded.
pub fn is_stderr_unchanged() -> bool {
    let _errno = KeepErrno::new();
    match (Fd::STDERR.id(), first_stderr()) {
        (Some(now), Some(first)) => now == first,
        _ => false,
    }
}

/// Escapes control characters, since names and paths are the user's text.
struct EscapedLine(Text<1024>);

impl Write for EscapedLine {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            if self.0.as_bytes().len() > MAX_MESSAGE_BYTES {
                break;
            }
            match character {
                '\t' => self.0.push(b"\\t"),
                '\n' => self.0.push(b"\\n"),
                '\r' => self.0.push(b"\\r"),
                _ if character.is_control() => {
                    self.0.print(format_args!("\\u{{{:x}}}", u32::from(character)))
                }
                _ => self.0.write_char(character)?,
            }
        }
        Ok(())
    }
}

/// Prints whatever the level.
pub(crate) fn print(message: fmt::Arguments<'_>) {
    let mut line = EscapedLine(Text::new());
    line.0.push(b"rangemark: ");
    let _ = fmt::write(&mut line, message);
    line.0.push(b"\n");
    write(line.0.as_bytes());
}

/// Writes text that is ready for a terminal, unless that would block.
pub fn write(text: &[u8]) {
    let signals = BlockedSignals::new();
    if is_stderr_unchanged() {
        Fd::STDERR.write_if_ready(text, &signals);
    }
}

/// Prints if the settings ask for messages of this level.
pub fn at(level: Level, message: fmt::Arguments<'_>) {
    if settings().log >= level {
        print(message);
    }
}

/// Prints unless the settings say `quiet`.
pub fn warn(message: fmt::Arguments<'_>) {
    at(Level::Warn, message);
}

/// Prints if the settings say `debug`.
pub fn debug(message: fmt::Arguments<'_>) {
    at(Level::Debug, message);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_as_rust_does() {
        let mut line = EscapedLine(Text::new());
        line.write_str("é\t\n\r\x1b\u{85}\"").unwrap();
        assert_eq!(line.0.as_bytes(), r#"é\t\n\r\u{1b}\u{85}""#.as_bytes());
    }
}
