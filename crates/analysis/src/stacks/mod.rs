//! What each process has open: now, if it is running, or else when it died.
//!
//! Each module uses only those before it: `launches`, `unfinished`, `processes`, `text`.

mod launches;
mod processes;
#[cfg(test)]
mod tests;
mod text;
mod unfinished;

pub use processes::Stacks;
