//! Reports as text for a terminal.

mod style;
mod table;
pub mod units;

pub use style::{Ink, Style, printable};
pub use table::{Table, shorten};
