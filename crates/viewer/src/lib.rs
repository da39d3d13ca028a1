//! Internal to rangemark: the timeline that `rangemark view` serves, and the HTML report.
//!
//! ```text
//! trace ─► index ─► server ─► viewer.html ┐
//!   │        └────► report ─► report.html ├─ the same scripts, in web/
//!   └───► summary ─► both                 ┘
//! ```
//!
//! Times in the pages are nanoseconds from the start of the trace, as `--from` counts them. A script's numbers are exact
//! for 104 days.
//!
//! Each module uses only those before it: `input`, `assets`, `index`, `summary`, `report`, `server`.
#![forbid(unsafe_code)]

mod assets;
mod index;
mod input;
mod report;
mod server;
mod summary;

pub use input::Input;
pub use report::HtmlReport;
pub use server::{OpenTrace, PerfettoUi, Server};
