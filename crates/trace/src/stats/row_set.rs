//! The rows while they are being filled.
//!
//! A row is found by its parent, its label and its kind. In a flat report every parent is the root of a group, and in a
//! call tree it may be another row, which then comes before it. Each core fills a set of its own, and the sets are
//! merged when the reading is over.
//!
//! A direct-mapped cache stands in front of the index. It is keyed by the event's name and not by its label, so the
//! usual event finds its row with one load and one comparison.

use std::sync::Arc;

use super::labels::RowLabels;
use super::row::Row;
use super::totals::Totals;
use crate::maps::NumberMap;
use crate::{Kind, NameId, Trace};

const MIN_CACHE_SLOTS: usize = 1 << 12;

/// A row's index in its [`RowSet`] or, with the top bit set, the root of a group.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RowId(u32);

impl RowId {
    const ROOT_BIT: u32 = 1 << 31;
    /// It stands for a row that was left out. It has no totals.
    pub const NONE: Self = Self(Self::ROOT_BIT - 1);

    /// The parent of a group's outermost rows.
    #[inline]
    pub fn root(group: u32) -> Self {
        Self(Self::ROOT_BIT | group)
    }

    /// The row's index, unless this is a root.
    #[inline]
    pub fn index(self) -> Option<usize> {
        if self.0 < Self::ROOT_BIT { Some(self.0 as usize) } else { None }
    }

    /// The group that this is the root of.
    pub(super) fn group(self) -> u32 {
        self.0 & !Self::ROOT_BIT
    }
}

/// What identifies a row.
#[derive(Clone, Copy)]
pub struct RowKey {
    pub parent: RowId,
    /// See [`RowLabels::of`].
    pub label: u32,
    pub kind: Kind,
}

impl RowKey {
    fn numbers(self) -> [u64; 2] {
        [(u64::from(self.parent.0) << 32) | u64::from(self.label), self.kind as u64]
    }
}

/// A parent, a name and a kind in one word. The ids of names are below 2^28.
#[inline(always)]
fn cache_tag(parent: RowId, name: NameId, kind: Kind) -> u64 {
    (u64::from(parent.0) << 32) | (u64::from(name.0) << 4) | kind as u64
}

#[derive(Clone, Copy)]
struct CachedRow {
    tag: u64,
    row: RowId,
}

/// One core's rows.
#[derive(Default)]
pub struct RowSet {
    pub(super) keys: Vec<RowKey>,
    /// For each of `keys`. They are in boxes, so that merging and sorting need no second copy.
    #[expect(clippy::vec_box)]
    pub(super) totals: Vec<Box<Totals>>,
    /// The index of the row with each key.
    index: NumberMap,
    /// Its length is a power of two, or 0 in a set that is only merged into.
    cache: Vec<CachedRow>,
}

impl RowSet {
    /// An empty set for the events of this trace.
    pub fn new(trace: &Trace) -> Self {
        let slots = trace.names.len().next_power_of_two().max(MIN_CACHE_SLOTS);
        Self { cache: vec![CachedRow { tag: u64::MAX, row: RowId::NONE }; slots], ..Self::default() }
    }

    #[inline(always)]
    fn cache_slot(&self, parent: RowId, name: NameId, kind: Kind) -> usize {
        // Names are dense, so under one parent and of one kind they never collide.
        let scatter = parent.0.wrapping_mul(0x9E37_79B9).wrapping_add(kind as u32 * 0x2F1);
        name.0.wrapping_add(scatter) as usize & self.cache.len().wrapping_sub(1)
    }

    /// The row that was last [cached](Self::cache) for such an event, unless another has taken its slot.
    #[inline(always)]
    pub fn cached(&self, parent: RowId, name: NameId, kind: Kind) -> Option<RowId> {
        match self.cache.get(self.cache_slot(parent, name, kind)) {
            Some(cached) if cached.tag == cache_tag(parent, name, kind) => Some(cached.row),
            _ => None,
        }
    }

    /// Remembers the row of such an event.
    pub fn cache(&mut self, parent: RowId, name: NameId, kind: Kind, row: RowId) {
        let slot = self.cache_slot(parent, name, kind);
        self.cache[slot] = CachedRow { tag: cache_tag(parent, name, kind), row };
    }

    /// The row with this key, if it has been added.
    pub fn find(&self, key: RowKey) -> Option<RowId> {
        Some(RowId(*self.index.get(&key.numbers())? as u32))
    }

    /// Adds a row, whose key must be new.
    pub fn add(&mut self, key: RowKey, totals: Box<Totals>) -> RowId {
        let row = RowId(self.keys.len() as u32);
        self.index.insert(key.numbers(), self.keys.len());
        self.keys.push(key);
        self.totals.push(totals);
        row
    }

    /// A root has none, nor has [`RowId::NONE`].
    #[inline(always)]
    pub fn totals(&mut self, row: RowId) -> Option<&mut Totals> {
        Some(self.totals.get_mut(row.0 as usize)?)
    }

    /// Adds another core's rows, once the reading is over.
    pub fn merge(&mut self, other: Self) {
        if self.keys.is_empty() {
            *self = other;
            return;
        }
        // By the other set's row: the same row in this one.
        let mut ours: Vec<RowId> = Vec::with_capacity(other.keys.len());
        for totals in other.totals {
            let mut key = other.keys[ours.len()];
            if let Some(parent) = key.parent.index() {
                key.parent = ours[parent];
            }
            if let Some(row) = self.find(key) {
                self.totals[row.0 as usize].merge(&totals);
                ours.push(row);
            } else {
                ours.push(self.add(key, totals));
            }
        }
    }

    /// The finished rows, in the order in which they were added.
    pub fn into_rows(self, labels: &RowLabels) -> Vec<Row> {
        drop(self.index);
        let mut rows: Vec<Row> = Vec::with_capacity(self.keys.len());
        for totals in self.totals {
            let key = self.keys[rows.len()];
            let label = &labels.all[key.label as usize];
            let parent = key.parent.index();
            let (group, depth) = match parent {
                Some(parent) => (rows[parent].group, rows[parent].depth + 1),
                None => (key.parent.group(), 0),
            };
            rows.push(Row {
                label: key.label,
                name: Arc::clone(&label.name),
                domain: Arc::clone(&label.domain),
                kind: key.kind,
                source: label.source,
                site: label.site.clone(),
                argument: None,
                group,
                parent,
                depth,
                totals,
            });
        }
        rows
    }
}
