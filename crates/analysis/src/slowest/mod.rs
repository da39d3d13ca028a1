//! From a name to its slowest calls: when and where they ran, their arguments, and what they spent the time on.
//!
//! The first reading of the trace finds the longest calls, and the second what they have called, awaited and caused. If any
//! of that was long in a queue, a third finds what it was behind. If that ran for a call which is not listed, the first two are
//! repeated for that call.
//!
//! Each module uses only those before it: `call`, `children`, `descendants`, `chain`, `pieces`, `queues`, `search`,
//! `of_rows`, `waterfall`, `text`.

mod call;
mod chain;
mod children;
mod descendants;
mod of_rows;
mod pieces;
mod queues;
mod search;
#[cfg(test)]
mod tests;
mod text;
mod waterfall;

pub use call::ChildCalls;
pub use of_rows::{RowCall, of_rows};
pub use search::Slowest;
