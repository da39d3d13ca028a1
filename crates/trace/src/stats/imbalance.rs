//! Who holds the others up.

use std::sync::Arc;

use rangemark_format::Kind;

use super::Group;
use crate::Site;

/// How one name's total time differs between ranks, processes or threads.
#[derive(Clone, Debug)]
pub struct Imbalance {
    /// The name.
    pub name: Arc<str>,
    /// Its domain.
    pub domain: Arc<str>,
    /// Its kind.
    pub kind: Kind,
    /// Where its annotations stand.
    pub site: Option<Arc<Site>>,
    /// The spread.
    pub spread: Spread,
}

/// The totals of several groups, in nanoseconds.
#[derive(Clone, Debug)]
pub struct Spread {
    /// How many groups there are.
    pub groups: u64,
    /// The least total.
    pub least: u64,
    /// The largest total.
    pub most: u64,
    /// The group that has it; the first, if several do.
    pub slowest: Arc<Group>,
    sum: u128,
}

impl Spread {
    pub(super) fn of_one(group: &Arc<Group>, total: u64) -> Self {
        Self { groups: 1, least: total, most: total, slowest: group.clone(), sum: total.into() }
    }

    pub(super) fn merged(mut self, other: Self) -> Self {
        self.groups += other.groups;
        self.least = self.least.min(other.least);
        self.sum += other.sum;
        if other.most > self.most || (other.most == self.most && other.slowest < self.slowest) {
            (self.most, self.slowest) = (other.most, other.slowest);
        }
        self
    }

    /// Counts the groups that lack the name as having spent no time in it.
    pub(super) fn widened_to(self, groups: u64) -> Self {
        if groups > self.groups { Self { groups, least: 0, ..self } } else { self }
    }

    /// The mean total.
    pub fn mean(&self) -> f64 {
        self.sum as f64 / self.groups as f64
    }

    /// The time that a perfect balance would save.
    pub fn loss(&self) -> f64 {
        self.most as f64 - self.mean()
    }
}
