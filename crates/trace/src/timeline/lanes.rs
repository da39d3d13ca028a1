//! Spreading intervals over lanes so that none overlap within a lane.

use std::collections::{BTreeSet, VecDeque};

/// Device work is reported late and in any order, so this many recent gaps can still be filled.
const MAX_GAPS: usize = 512;

struct Gap {
    lane: u32,
    from_ns: u64,
    to_ns: u64,
}

/// Takes intervals in any order, and needs the fewest lanes when they come roughly in order of ending.
#[derive(Default)]
pub(super) struct Lanes {
    /// When each lane's last interval ends, and the lane.
    free_from: BTreeSet<(u64, u32)>,
    first_free_from: u64,
    gaps: VecDeque<Gap>,
}

impl Lanes {
    /// Lanes are numbered from 0. An interval never ends just where one that was placed earlier starts,
    /// since viewers keep the file's order among equal times.
    pub fn place(&mut self, start_ns: u64, end_ns: u64, may_fill_gap: bool) -> u32 {
        // The first lane if it is free, and else the one that has been free for the shortest time.
        let free = if self.free_from.is_empty() || self.first_free_from <= start_ns {
            Some((self.first_free_from, 0))
        } else {
            self.free_from.range(..=(start_ns, u32::MAX)).next_back().copied()
        };
        if free.is_none() && may_fill_gap {
            if let Some(lane) = self.fill_gap(start_ns, end_ns) {
                return lane;
            }
        }
        let (from_ns, lane) = free.unwrap_or((0, self.free_from.len() as u32));
        self.free_from.remove(&(from_ns, lane));
        self.free_from.insert((end_ns, lane));
        if lane == 0 {
            self.first_free_from = end_ns;
        }
        self.remember(Gap { lane, from_ns, to_ns: start_ns });
        lane
    }

    fn fill_gap(&mut self, start_ns: u64, end_ns: u64) -> Option<u32> {
        let index = self.gaps.iter().rposition(|gap| gap.from_ns <= start_ns && end_ns < gap.to_ns)?;
        let gap = self.gaps.remove(index)?;
        self.remember(Gap { from_ns: end_ns, ..gap });
        self.remember(Gap { to_ns: start_ns, ..gap });
        Some(gap.lane)
    }

    fn remember(&mut self, gap: Gap) {
        if self.gaps.len() == MAX_GAPS {
            self.gaps.pop_front();
        }
        self.gaps.push_back(gap);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placed(intervals: impl IntoIterator<Item = (u64, u64)>) -> Vec<u32> {
        let mut lanes = Lanes::default();
        intervals.into_iter().map(|(start, end)| lanes.place(start, end, true)).collect()
    }

    #[test]
    fn only_overlap_opens_a_lane() {
        assert_eq!(placed([(10, 20), (20, 30), (25, 40), (41, 50)]), [0, 0, 1, 0]);
        assert_eq!(placed((1..5000).rev().map(|n| (n * 10, n * 10 + 5))), [0; 4999]);
    }

    #[test]
    fn a_lane_never_holds_an_overlap() {
        let mut random = fastrand::Rng::with_seed(1);
        let starts: Vec<_> = (0..2000).map(|n| n + random.u64(..200)).collect();
        let intervals: Vec<_> = starts.iter().map(|&start| (start, start + random.u64(..20))).collect();
        let lanes = placed(intervals.iter().copied());
        for (later, new) in intervals.iter().enumerate() {
            for (_, old) in intervals[..later].iter().enumerate().filter(|old| lanes[old.0] == lanes[later]) {
                assert!(old.1 <= new.0 || new.1 < old.0, "{old:?} and {new:?}");
            }
        }
    }
}
