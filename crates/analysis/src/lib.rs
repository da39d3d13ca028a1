//! Internal to rangemark: what the command can tell about a trace.
//!
//! Each analysis reads the event stream of `rangemark-trace` into a plain value, which can then write itself as text
//! or JSON. None of them prints, or knows of the command line. No traced program compiles this crate, so it may use
//! any dependency that helps.
//!
//! Each module uses only those before it: `json`, `scope`, `align`, `sorter`, `gpu`, `profile`, `report`, `slowest`,
//! `stacks`, `diff`, `live`.
#![forbid(unsafe_code)]

pub mod align;
pub mod diff;
pub mod gpu;
pub mod json;
pub mod live;
pub mod profile;
pub mod report;
#[cfg(test)]
mod samples;
mod scope;
pub mod slowest;
pub mod sorter;
pub mod stacks;

pub use scope::Scope;
