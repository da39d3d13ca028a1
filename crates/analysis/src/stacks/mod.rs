//! What each process has open: now, if it is running, or else when it died.
//!
//! Each module uses only those before it: `unfinished`, `processes`, `text`.

mod processes;
#[cfg(test)]
mod tests;
mod text;
mod unfinished;

pub use processes::Stacks;
