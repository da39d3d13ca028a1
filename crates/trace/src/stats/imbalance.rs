//! Which rank, process or thread holds the others up.
//!
//! Ranks all do the same job, so one that lacks a name counts as having spent no time in it. Processes and threads
//! have different jobs, so only those that have the name are compared.

use std::sync::Arc;

use super::grouping::Grouping;
use super::labels::RowLabels;
use super::sorting::for_each_equal;
use crate::sort::sorted_indices;
use crate::{Kind, Site};

/// Some of the time that one group spent in one label. A group may have several for the same label and kind.
pub(super) struct GroupTime {
    pub label: u32,
    pub kind: Kind,
    pub group: u32,
    pub total_ns: u64,
}

/// How one name's total time differs between the groups.
#[derive(Clone)]
pub struct Imbalance {
    pub name: Arc<str>,
    pub domain: Arc<str>,
    pub kind: Kind,
    pub site: Option<Arc<Site>>,
    pub least_ns: u64,
    pub mean_ns: f64,
    pub most_ns: u64,
    /// The number of the group that has `most_ns`; the first, if several do.
    pub slowest: u32,
}

impl Imbalance {
    /// The imbalance of each name that several groups have, the largest loss first.
    pub(super) fn all(times: &[GroupTime], labels: &RowLabels, grouping: &Grouping) -> Vec<Self> {
        let key = |index: usize| (labels.all[times[index].label as usize].first_name, times[index].kind);
        let mut unsorted = Vec::new();
        for_each_equal(times.len(), &|a, b| key(a).cmp(&key(b)), &mut |of_name| {
            if let Some(imbalance) = Self::of_name(times, of_name, labels, grouping) {
                unsorted.push(imbalance);
            }
        });
        let by_loss = |a: usize, b: usize| unsorted[b].loss_ns().total_cmp(&unsorted[a].loss_ns());
        let mut sorted = Vec::with_capacity(unsorted.len());
        for &index in &sorted_indices(unsorted.len(), &by_loss) {
            sorted.push(unsorted[index].clone());
        }
        sorted
    }

    /// `of_name` has the indices of one name's `times`.
    fn of_name(
        times: &[GroupTime],
        of_name: &[usize],
        labels: &RowLabels,
        grouping: &Grouping,
    ) -> Option<Self> {
        let time = |position: usize| &times[of_name[position]];
        let mut groups = 0;
        let mut sum_ns = 0;
        let mut least_ns = u64::MAX;
        let mut most_ns = 0;
        let mut slowest = 0;
        for_each_equal(of_name.len(), &|a, b| time(a).group.cmp(&time(b).group), &mut |of_group| {
            let mut total_ns = 0_u64;
            for &position in of_group {
                total_ns = total_ns.saturating_add(time(position).total_ns);
            }
            groups += 1;
            sum_ns += u128::from(total_ns);
            least_ns = least_ns.min(total_ns);
            if total_ns > most_ns {
                most_ns = total_ns;
                slowest = time(of_group[0]).group;
            }
        });
        if grouping.is_by_rank && groups < grouping.compared() {
            groups = grouping.compared();
            least_ns = 0;
        }
        if groups < 2 {
            return None;
        }
        let label = &labels.all[time(0).label as usize];
        Some(Self {
            name: Arc::clone(&label.name),
            domain: Arc::clone(&label.domain),
            kind: time(0).kind,
            site: label.site.clone(),
            least_ns,
            mean_ns: sum_ns as f64 / groups as f64,
            most_ns,
            slowest,
        })
    }

    /// The time that a perfect balance would save.
    fn loss_ns(&self) -> f64 {
        self.most_ns as f64 - self.mean_ns
    }
}
