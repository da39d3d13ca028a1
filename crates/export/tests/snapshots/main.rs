//! Every export and import of a small input, compared with the files in `expected/`.
//!
//! After a change that is meant, run the tests with `UPDATE_EXPECT=1` and review the difference.

mod exports;
mod imports;
mod otf2_listing;
mod samples;
