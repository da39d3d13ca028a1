//! Reports as text for a terminal.

mod about;
mod report;
mod style;
mod table;
pub mod units;

pub use about::about;
pub use report::{notes, render, write};
pub use style::{Ink, Style, is_printable, printable};
pub use table::{Table, namesakes, shorten};

/// The text that `write` writes.
fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    // Writing to memory cannot fail.
    let _ = write(&mut bytes);
    String::from_utf8(bytes).unwrap_or_default()
}
