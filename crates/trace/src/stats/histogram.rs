//! Percentiles within 1%, in bounded space.
//!
//! Each power of two is cut into 64 buckets, so a bucket's middle is within 1/128 of anything in it.
//! The first values are kept as they are: most names in a trace with very many have only a few calls.

use crate::order::Order;

/// Of a float's 52 bits of fraction, six are kept.
const DROPPED_BITS: u32 = 52 - 6;
/// Longer durations, of over 146 years, share a bucket.
const MOST: u64 = 1 << 62;
const KEPT_AS_THEY_ARE: usize = 128;

/// How a set of durations is spread.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// The buckets from `first` on. Empty for as long as `values` is in use.
    counts: Vec<u64>,
    first: usize,
    values: Vec<u64>,
}

impl Histogram {
    #[inline]
    pub(super) fn add(&mut self, value: u64) {
        match self.counts.get_mut(bucket(value).wrapping_sub(self.first)) {
            Some(count) => *count += 1,
            None => self.add_outside(value),
        }
    }

    #[cold]
    fn add_outside(&mut self, value: u64) {
        if self.counts.is_empty() && self.values.len() < KEPT_AS_THEY_ARE {
            self.values.push(value);
        } else {
            self.add_to_bucket(bucket(value), 1);
        }
    }

    fn add_to_bucket(&mut self, index: usize, count: u64) {
        if self.counts.is_empty() {
            (self.first, self.counts) = (index, vec![0]);
            for value in std::mem::take(&mut self.values) {
                self.add_to_bucket(bucket(value), 1);
            }
        }
        if index < self.first {
            self.counts.reserve_exact(self.first - index);
            self.counts.splice(..0, std::iter::repeat_n(0, self.first - index));
            self.first = index;
        } else if index - self.first >= self.counts.len() {
            self.counts.reserve_exact(index - self.first + 1 - self.counts.len());
            self.counts.resize(index - self.first + 1, 0);
        }
        self.counts[index - self.first] += count;
    }

    pub(super) fn merge(&mut self, other: &Self) {
        other.values.iter().for_each(|&value| self.add(value));
        for (offset, &count) in other.counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            self.add_to_bucket(other.first + offset, count);
        }
    }

    /// Each value, or bucket's middle, with how often it occurred, in rising order.
    pub fn points(&self) -> Vec<(u64, u64)> {
        let buckets = (self.first..).map(middle).zip(self.counts.iter().copied());
        let mut points: Vec<_> = self.values.iter().map(|&value| (value, 1)).collect();
        points.order();
        points.extend(buckets.filter(|&(_, count)| count > 0));
        points
    }

    /// The value with this many at or below it; 0 if there are not that many.
    pub(super) fn at_rank(&self, rank: u64) -> u64 {
        let mut seen = 0;
        let found = self.points().into_iter().find(|(_, count)| {
            seen += count;
            seen >= rank
        });
        found.map_or(0, |(value, _)| value)
    }
}

/// A float's exponent and the top of its fraction are the bucket, and one instruction makes the float.
#[inline]
fn bucket(value: u64) -> usize {
    (((value.min(MOST) as i64 + 1) as f64).to_bits() >> DROPPED_BITS) as usize
}

fn middle(bucket: usize) -> u64 {
    (f64::from_bits((2 * bucket as u64 + 1) << (DROPPED_BITS - 1)) as u64).saturating_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buckets_middle_is_within_one_percent_at_every_edge() {
        let edges = (0..56).flat_map(|shift| (64..128).map(move |top: u64| top << shift));
        for value in edges.flat_map(|edge| [edge - 2, edge - 1]).chain(0..200) {
            assert!(middle(bucket(value)).abs_diff(value) <= value / 127, "{value}");
        }
    }
}
