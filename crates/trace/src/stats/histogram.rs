//! Percentiles within 1%, in bounded space.
//!
//! Each power of two is cut into 64 buckets, so a bucket's middle is within 1/128 of anything in it.
//! The first values are kept as they are: most names in a trace with very many have only a few calls.

/// Of a float's 52 bits of fraction, six are kept.
const DROPPED_BITS: u32 = 52 - 6;
/// Longer durations, of over 146 years, share a bucket.
const MAX_VALUE: u64 = 1 << 62;
const MAX_EXACT_VALUES: usize = 128;

/// How a set of durations is spread. At most one of `exact` and `counts` has anything in it.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// The values in rising order, for as long as they are few.
    exact: Vec<u64>,
    /// How many values are in each bucket from `first_bucket` on.
    counts: Vec<u64>,
    first_bucket: usize,
}

impl Histogram {
    #[inline]
    pub(super) fn add(&mut self, value: u64) {
        match self.counts.get_mut(bucket(value).wrapping_sub(self.first_bucket)) {
            Some(count) => *count += 1,
            None => self.add_outside_buckets(value),
        }
    }

    #[cold]
    fn add_outside_buckets(&mut self, value: u64) {
        if !self.counts.is_empty() || self.exact.len() == MAX_EXACT_VALUES {
            return self.add_to_bucket(bucket(value), 1);
        }
        let position = self.exact.partition_point(|&other| other <= value);
        self.exact.insert(position, value);
    }

    fn add_to_bucket(&mut self, index: usize, count: u64) {
        if self.counts.is_empty() {
            self.first_bucket = index;
            self.counts = vec![0];
            for &value in &std::mem::take(&mut self.exact) {
                self.add_to_bucket(bucket(value), 1);
            }
        }
        let first = self.first_bucket.min(index);
        let end = (self.first_bucket + self.counts.len()).max(index + 1);
        if end - first > self.counts.len() {
            let mut wider = vec![0; end - first];
            wider[self.first_bucket - first..][..self.counts.len()].copy_from_slice(&self.counts);
            self.counts = wider;
            self.first_bucket = first;
        }
        self.counts[index - first] += count;
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for &value in &other.exact {
            self.add(value);
        }
        for (offset, &count) in other.counts.iter().enumerate() {
            if count > 0 {
                self.add_to_bucket(other.first_bucket + offset, count);
            }
        }
    }

    /// Calls `visit` with each value, or bucket's middle, and how often it occurred.
    pub fn for_each(&self, mut visit: impl FnMut(u64, u64)) {
        for &value in &self.exact {
            visit(value, 1);
        }
        for (offset, &count) in self.counts.iter().enumerate() {
            visit(middle(self.first_bucket + offset), count);
        }
    }

    /// The value with this many at or below it; 0 if there are not that many.
    pub(super) fn at_rank(&self, rank: u64) -> u64 {
        if let Some(&value) = self.exact.get(rank.saturating_sub(1) as usize) {
            return value;
        }
        let mut seen = 0;
        for (offset, &count) in self.counts.iter().enumerate() {
            seen += count;
            if seen >= rank {
                return middle(self.first_bucket + offset);
            }
        }
        0
    }
}

/// A float's exponent and the top of its fraction are the bucket, and one instruction makes the float.
#[inline]
fn bucket(value: u64) -> usize {
    (((value.min(MAX_VALUE) as i64 + 1) as f64).to_bits() >> DROPPED_BITS) as usize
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
