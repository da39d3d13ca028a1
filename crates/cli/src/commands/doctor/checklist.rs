//! The lines that the checks print.

use std::fmt::Display;
use std::io::{self, Write};

use rangemark_trace::text::printable;

/// Prints each line at once, so that a crash in a library keeps those before it.
#[derive(Default)]
pub struct Checklist {
    pub has_problem: bool,
}

impl Checklist {
    pub fn note(&mut self, text: impl Display) {
        print_line(' ', &text);
    }

    pub fn problem(&mut self, text: impl Display) {
        self.has_problem = true;
        print_line('!', &text);
    }
}

fn print_line(sign: char, text: &dyn Display) {
    let _ = writeln!(io::stdout(), "{sign} {}", printable(&text.to_string()));
}
