//! The rows while they are being filled: a forest with a root for each group. A flat report has one level.
//!
//! Each core fills a forest of its own, and they are merged at the end. A program can have as many call paths as
//! calls, so the cores share a [`Quota`] of paths. It admits a path for all of them or for none, so every row
//! that is kept has all its calls.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, PoisonError};

use super::Totals;
use super::keys::Keys;
use crate::{Kind, NameId};

/// Nested paths beyond this many are left out.
pub(super) const MAX_PATHS: usize = 1 << 19;

/// The nested paths that have a row on any core, each known by a hash of all its labels. A collision only
/// admits one path more.
#[derive(Default)]
pub(super) struct Quota {
    hasher: RandomState,
    admitted: Mutex<HashSet<u64>>,
}

impl Quota {
    fn admit(&self, hash: u64) -> bool {
        let mut admitted = self.admitted.lock().unwrap_or_else(PoisonError::into_inner);
        if admitted.len() < MAX_PATHS {
            admitted.insert(hash);
            return true;
        }
        admitted.contains(&hash)
    }
}

/// A node's index or, with the top bit set, a group's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place(u32);

impl Place {
    const ROOT: u32 = 1 << 31;

    pub fn root(group: u32) -> Self {
        Self(Self::ROOT | group)
    }

    /// The node's index, or else the group's.
    pub fn node(self) -> Result<usize, usize> {
        if self.0 < Self::ROOT { Ok(self.0 as usize) } else { Err((self.0 - Self::ROOT) as usize) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Path {
    pub parent: Place,
    pub label: u32,
    pub kind: Kind,
}

pub(super) struct Paths {
    /// A parent comes before its children.
    pub paths: Vec<Path>,
    /// For each of `paths`. In boxes, so that merging and sorting need no second copy.
    #[expect(clippy::vec_box)]
    pub totals: Vec<Box<Totals>>,
    /// For each of `paths`, what the [`Quota`] knows it by. Merged nodes have none.
    hashes: Vec<u64>,
    pub overflowed: bool,
    index: HashMap<Path, Place>,
    /// Recent answers of `child`, so that the usual event needs no hashing. Its length is a power of two.
    cache: Box<[(u64, Place)]>,
}

impl Paths {
    /// What lies past the limit: it has no totals, and neither have its children.
    const BEYOND: Place = Place(Place::ROOT - 1);

    pub fn new(keys: &Keys<'_>) -> Self {
        let cache =
            vec![(u64::MAX, Self::BEYOND); keys.trace.names.len().next_power_of_two().max(1 << 12)].into();
        let (paths, totals, hashes) = (Vec::new(), Vec::new(), Vec::new());
        Self { paths, totals, hashes, overflowed: false, index: HashMap::new(), cache }
    }

    /// Finds or adds a node.
    #[inline(always)]
    pub fn child(&mut self, parent: Place, name: NameId, kind: Kind, keys: &Keys<'_>) -> Place {
        let (key, slot) = self.cache_entry(parent, name, kind);
        match self.cache.get(slot) {
            Some(&(cached, place)) if cached == key => place,
            _ => self.uncached_child(parent, name, kind, keys),
        }
    }

    /// The key in the cache, and the index at which it would be.
    #[inline(always)]
    fn cache_entry(&self, parent: Place, name: NameId, kind: Kind) -> (u64, usize) {
        let key = u64::from(parent.0) << 32 | u64::from(name.0) << 4 | kind as u64;
        // Names are dense, so under one parent and of one kind they never collide.
        let scatter = parent.0.wrapping_mul(0x9E37_79B9).wrapping_add(kind as u32 * 0x2F1);
        (key, name.0.wrapping_add(scatter) as usize & (self.cache.len() - 1))
    }

    #[cold]
    #[inline(never)]
    fn uncached_child(&mut self, parent: Place, name: NameId, kind: Kind, keys: &Keys<'_>) -> Place {
        let place = self.find(Path { parent, label: keys.label_of(name), kind }, &keys.quota);
        let (key, slot) = self.cache_entry(parent, name, kind);
        self.cache[slot] = (key, place);
        place
    }

    fn find(&mut self, path: Path, quota: &Quota) -> Place {
        if path.parent == Self::BEYOND {
            return Self::BEYOND;
        }
        if let Some(&place) = self.index.get(&path) {
            return place;
        }
        let above = path.parent.node().map(|node| self.hashes[node]);
        let hash = quota.hasher.hash_one((above, path.label, path.kind));
        if above.is_ok() && !quota.admit(hash) {
            self.overflowed = true;
            return Self::BEYOND;
        }
        self.hashes.push(hash);
        self.add(path, Box::default())
    }

    fn add(&mut self, path: Path, totals: Box<Totals>) -> Place {
        let place = Place(self.paths.len() as u32);
        self.index.insert(path, place);
        self.paths.push(path);
        self.totals.push(totals);
        place
    }

    #[inline(always)]
    pub fn totals(&mut self, place: Place) -> Option<&mut Totals> {
        Some(self.totals.get_mut(place.0 as usize)?)
    }

    /// Adds another core's nodes, once the reading is over.
    pub fn merge(&mut self, other: Self) {
        let mut places: Vec<Place> = Vec::with_capacity(other.paths.len());
        for (path, theirs) in other.paths.into_iter().zip(other.totals) {
            let path = Path { parent: path.parent.node().map_or(path.parent, |node| places[node]), ..path };
            if let Some(&place) = self.index.get(&path) {
                self.totals[place.0 as usize].merge(&theirs);
                places.push(place);
            } else {
                places.push(self.add(path, theirs));
            }
        }
        self.overflowed |= other.overflowed;
    }
}
