//! Internal to rangemark: the library behind `sdk/rangemark.h` and `sdk/rangemark.F90`.
//!
//! It exports one symbol, a table of functions, and each of those passes a call on to the crate's engine. Programs
//! that were compiled long ago call it, so the table only grows, at its end, and the types never change.
//!
//! Each module uses only those before it: `text`, `arguments`, `site`, `pushed`, `interface`.

#![cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]

mod arguments;
mod interface;
mod pushed;
mod site;
mod text;
