//! One-line messages on stderr that cannot block, raise a signal or land in the program's own files.

use std::fmt::{self, Write};

use super::config::settings;
use super::once::Once;
use super::sys::{BlockedSignals, Fd};
use crate::settings::Level;
use crate::text::Text;

const STDERR: Fd = Fd(2);
static AT_LOAD: Once<Option<(u64, u64)>> = Once::new(None);

/// Whether descriptor 2 is still what it was when this code was loaded.
pub fn is_stderr_unchanged() -> bool {
    let _errno = super::KeepErrno::new();
    let now = STDERR.identity();
    now.is_some() && AT_LOAD.get_or_fill(|at_load| *at_load = now) == Some(&now)
}

pub(super) fn remember_stderr() {
    AT_LOAD.get_or_fill(|at_load| *at_load = STDERR.identity());
}

/// Escapes control characters, since names and paths are the user's text.
struct Line(Text<1024>);

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            match character {
                _ if self.0.as_bytes().len() > 1000 => break,
                control if control.is_control() => self.0.print(format_args!("{}", control.escape_default())),
                plain => self.0.write_char(plain)?,
            }
        }
        Ok(())
    }
}

/// Prints whatever the level.
pub(super) fn say(message: fmt::Arguments<'_>) {
    let shield = BlockedSignals::new();
    let mut line = Line(Text::new());
    let _ = write!(line, "rangemark: {message}");
    line.0.push(b"\n");
    if is_stderr_unchanged() {
        STDERR.write_if_ready(line.0.as_bytes(), &shield);
    }
}

/// Prints if the settings ask for messages of this level.
pub fn at(level: Level, message: fmt::Arguments<'_>) {
    if settings().log >= level {
        say(message);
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
