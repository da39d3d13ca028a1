//! One line of a report.

use std::cmp::Ordering;
use std::sync::Arc;

use super::totals::Totals;
use crate::{Kind, Site, Source, Value};

/// The events of one [label](super::RowLabels) and kind. In a call tree they also share a path, and in a split
/// report a group.
pub struct Row {
    /// See [`RowLabels::of`](super::RowLabels::of).
    pub label: u32,
    /// Their name, or the glob that folds several.
    pub name: Arc<str>,
    pub domain: Arc<str>,
    pub kind: Kind,
    /// The interface that they came through; the lowest-numbered, if several.
    pub source: Source,
    /// Where their annotations stand, as far as that is one place.
    pub site: Option<Arc<Site>>,
    /// What they all have, if the report is by an argument.
    pub argument: Option<Arc<RowArgument>>,
    /// The number of their [group](super::Grouping) if the report is split, or else 0.
    pub group: u32,
    /// In a tree, the index of the row above.
    pub parent: Option<usize>,
    /// In a tree, the number of rows above.
    pub depth: usize,
    /// In a box, so that rows are cheap to move.
    pub totals: Box<Totals>,
}

/// An argument that the events of a row share.
pub struct RowArgument {
    pub key: String,
    pub value: Value,
}

impl RowArgument {
    /// Numbers come in their order.
    fn compare(&self, other: &Self) -> Ordering {
        match (self.value.as_f64(), other.value.as_f64()) {
            (Some(ours), Some(theirs)) => ours.total_cmp(&theirs),
            (None, None) => self.value.to_string().cmp(&other.value.to_string()),
            (ours, theirs) => ours.is_none().cmp(&theirs.is_none()),
        }
    }
}

impl Row {
    /// Whether it has any duration. Marks, counters and what never ended have none.
    pub fn is_timed(&self) -> bool {
        self.totals.calls() > 0 && !matches!(self.kind, Kind::Mark | Kind::Counter)
    }

    pub(super) fn compare_names(&self, other: &Self) -> Ordering {
        (&*self.name, &*self.domain, self.kind, &self.site)
            .cmp(&(&other.name, &other.domain, other.kind, &other.site))
            .then_with(|| match (&self.argument, &other.argument) {
                (Some(ours), Some(theirs)) => ours.compare(theirs),
                (ours, theirs) => ours.is_none().cmp(&theirs.is_none()),
            })
    }
}
