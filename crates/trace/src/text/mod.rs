//! Text for a terminal: numbers with their units, colour, and tables that fit its width.
//!
//! Each module uses only those before it: `units`, `style`, `table`.

mod style;
mod table;
pub mod units;

pub use style::{Highlight, Style, is_printable, notes, printable, shorten};
pub use table::{Table, TextColumn};
