//! One line of a report.

use std::cmp::Ordering;
use std::sync::Arc;

use super::totals::Totals;
use crate::{Kind, Site, Source};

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
    /// The number of their [group](super::Grouping) if the report is split, or else 0.
    pub group: u32,
    /// In a tree, the index of the row above.
    pub parent: Option<usize>,
    /// In a tree, the number of rows above.
    pub depth: usize,
    /// In a box, so that rows are cheap to move.
    pub totals: Box<Totals>,
}

impl Row {
    /// Whether it has any duration. Marks, counters and what never ended have none.
    pub fn is_timed(&self) -> bool {
        self.totals.calls() > 0 && !matches!(self.kind, Kind::Mark | Kind::Counter)
    }

    pub(super) fn compare_names(&self, other: &Self) -> Ordering {
        (&*self.name, &*self.domain, self.kind, &self.site).cmp(&(
            &other.name,
            &other.domain,
            other.kind,
            &other.site,
        ))
    }
}
