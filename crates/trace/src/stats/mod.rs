//! Statistics over the event stream.

mod build;
mod durations;
mod hints;
mod histogram;
mod imbalance;
mod keys;
mod paths;
mod report;
mod row;
mod scope;
mod sink;

pub use durations::Durations;
pub use histogram::Histogram;
pub use imbalance::{Imbalance, Spread};
pub use keys::Options;
pub use report::{Metric, Report};
pub use row::{By, Group, Row, Totals, Values};
pub use scope::Scope;
