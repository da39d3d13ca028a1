//! Reports as text for a terminal.

mod about;
mod report;
mod style;
mod table;
pub mod units;

pub use about::about;
pub use report::{notes, render};
pub use style::{Ink, Style, printable};
pub use table::{Table, namesakes, shorten};
