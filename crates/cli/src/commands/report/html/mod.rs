//! A report as one page that needs nothing else.
//!
//! The page holds its data as JSON, and its script draws that. A browser has to parse all of it, so the tables
//! and the flame graph each have a limit, and the page says what lies past it.
//!
//! Each module uses only those before it: `limit`, `flame`, `page`.

mod flame;
mod limit;
mod page;

pub use flame::FlameGraph;
pub use limit::shorten_tables;
pub use page::write;
