//! From a name to its slowest calls: when and where they ran, their arguments, and what they spent the time on.
//!
//! That takes two readings of the trace. The first finds the longest calls, and the second what lies within them.
//!
//! Each module uses only those before it: `call`, `children`, `search`, `text`.

mod call;
mod children;
mod search;
#[cfg(test)]
mod tests;
mod text;

pub use search::Slowest;
