//! Comparing runs name by name, on one metric.
//!
//! Each side has one or more runs, and each run is a trace or a saved JSON report. The steps are:
//!
//! 1. Each run becomes a [`MeasuredRun`], with one figure for each row.
//! 2. Names that any run has folded into a pattern are folded in all.
//! 3. Rows that share a name are paired across the runs, although their code may have moved.
//! 4. The means of the two sides are compared, and a change within the spread between runs is called noise. Runs that were
//!    made in pairs are compared as pairs, with margins that allow for the number of rows and for looking after each pair.
//!
//! A *flaw* is whatever makes the runs unfit to judge by, such as lost events. Any flaw fails a limit.
//!
//! Each module uses only those before it: `run`, `saved`, `folded`, `namesakes`, `noise`, `change`, `comparison`,
//! `formats`.

mod change;
mod comparison;
mod folded;
mod formats;
mod namesakes;
mod noise;
mod run;
mod saved;
#[cfg(test)]
mod tests;

pub use comparison::{Comparison, DiffOptions};
pub use run::MeasuredRun;
