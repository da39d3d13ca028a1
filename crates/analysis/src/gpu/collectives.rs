//! Which rank arrives last at collectives.
//!
//! A collective's kernel ends on all ranks at about the same time, so the rank on which it ran shortest came last, and
//! what the others took longer they spent waiting for it. That needs no common clock. Kernels are matched by their name
//! and order, which is right where all ranks that run a kernel run it together.

use std::collections::BTreeMap;

use rangemark_trace::text::{shorten, units};
use rangemark_trace::{NameId, Trace};
use serde::Serialize;

#[derive(Default, Serialize)]
pub(super) struct RankArrivals {
    pub rank: u32,
    /// How many it took part in, and to how many of those it came last.
    pub collectives: u64,
    pub last: u64,
    /// The longest wait of another rank at each of those, summed.
    pub caused_wait_ns: u64,
    /// How long it waited itself, at all the others.
    pub waited_ns: u64,
}

/// By kernel and rank: the durations, in the order of their starts.
#[derive(Default)]
pub(super) struct Collectives(BTreeMap<NameId, BTreeMap<u32, Vec<u64>>>);

impl Collectives {
    pub fn add(&mut self, kernel: NameId, rank: u32, ns: u64) {
        self.0.entry(kernel).or_default().entry(rank).or_default().push(ns);
    }

    /// The ranks, the one that caused most waiting first. A kernel that cannot be matched gets a note.
    pub fn arrivals(&self, trace: &Trace, notes: &mut Vec<String>) -> Vec<RankArrivals> {
        let mut ranks = BTreeMap::new();
        let mut unmatched = Vec::new();
        for (&kernel, by_rank) in &self.0 {
            let count = by_rank.values().map(Vec::len).max().unwrap_or(0);
            if by_rank.values().any(|durations| durations.len() != count) {
                unmatched.push(shorten(&trace.name(kernel).text, 60));
            } else if by_rank.len() > 1 {
                for index in 0..count {
                    add_collective(by_rank, index, &mut ranks);
                }
            }
        }
        if !unmatched.is_empty() {
            let names = units::list(&Vec::from_iter(unmatched.iter().map(String::as_str)));
            notes.push(format!(
                "left out of the collectives, since the ranks did not run them equally often: {names}"
            ));
        }
        let mut rows = Vec::from_iter(ranks.into_values());
        rows.sort_by_key(|row| std::cmp::Reverse(row.caused_wait_ns));
        rows
    }
}

fn add_collective(by_rank: &BTreeMap<u32, Vec<u64>>, index: usize, ranks: &mut BTreeMap<u32, RankArrivals>) {
    let durations = by_rank.iter().map(|(&rank, durations)| (durations[index], rank));
    let Some((shortest_ns, last_rank)) = durations.clone().min() else { return };
    let longest_ns = durations.clone().max().map_or(shortest_ns, |(ns, _)| ns);
    for (ns, rank) in durations {
        let row = ranks.entry(rank).or_insert(RankArrivals { rank, ..RankArrivals::default() });
        row.collectives += 1;
        row.waited_ns = row.waited_ns.saturating_add(ns - shortest_ns);
        if rank == last_rank && longest_ns > shortest_ns {
            row.last += 1;
            row.caused_wait_ns = row.caused_wait_ns.saturating_add(longest_ns - shortest_ns);
        }
    }
}
