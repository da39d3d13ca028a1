//! Text for a terminal: numbers with their units, colour, and tables that fit its width.
//!
//! Each module uses only those before it: `units`, `kernel`, `style`, `table`.

mod kernel;
mod style;
mod table;
pub mod units;

pub use kernel::brief_kernel_name;
pub use style::{Highlight, Style, is_printable, notes, printable, shorten};
pub use table::{Table, TextColumn};
