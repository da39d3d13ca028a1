//! What the command says on stderr.

use std::fmt::{self, Display};
use std::io::{self, Write};

use rangemark_trace::text::printable;

/// Prints a message in one write, so that those of several ranks do not interleave. A closed stderr is no error.
pub fn say(message: impl Display) {
    let lines: Vec<_> = message.to_string().split('\n').map(printable).collect();
    let _ = io::stderr().write_all(format!("rangemark: {}\n", lines.join("\n")).as_bytes());
}

/// Tells of losses and damage, where the output has no place for them.
pub fn say_notes(notes: &[String]) {
    for note in notes {
        say(printable(note));
    }
}

/// A mistake in the arguments that clap cannot see. It ends the command as clap's own errors do, with status 2.
#[derive(Debug)]
pub struct UsageError(String);

impl UsageError {
    pub fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }
}

impl Display for UsageError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}
