//! Writing a result: whole or not at all, and over another file only if asked.
//!
//! Each module uses only those before it: `paths`, `terminal`, `stream`, `file`, `set`.

mod file;
mod paths;
mod set;
mod stream;
mod terminal;

pub use file::write;
pub use paths::{Existing, folder_of, is_stream, prefixed};
pub use set::{staging_folder, write_set};
pub use stream::{print, print_data, print_styled};
pub use terminal::is_terminal;
