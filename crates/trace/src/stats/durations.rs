//! The statistics of one row's durations. All but the percentiles are exact.

use super::histogram::Histogram;

/// A set of durations in nanoseconds. Every figure of an empty set is 0.
#[derive(Clone, Debug)]
pub struct Durations {
    count: u64,
    min: u64,
    max: u64,
    sum: u128,
    /// Modulo 2^128, which is enough for `stddev`.
    squares: u128,
    histogram: Histogram,
}

impl Default for Durations {
    fn default() -> Self {
        Self { count: 0, min: u64::MAX, max: 0, sum: 0, squares: 0, histogram: Histogram::default() }
    }
}

impl Durations {
    #[inline]
    pub fn add(&mut self, ns: u64) {
        self.count += 1;
        if ns < self.min || ns > self.max {
            self.widen(ns);
        }
        self.sum += u128::from(ns);
        self.squares = self.squares.wrapping_add(u128::from(ns) * u128::from(ns));
        self.histogram.add(ns);
    }

    #[cold]
    fn widen(&mut self, ns: u64) {
        self.min = self.min.min(ns);
        self.max = self.max.max(ns);
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.sum += other.sum;
        self.squares = self.squares.wrapping_add(other.squares);
        self.histogram.merge(&other.histogram);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their sum, which stops at 584 years.
    pub fn total(&self) -> u64 {
        self.sum.try_into().unwrap_or(u64::MAX)
    }

    pub fn min(&self) -> u64 {
        self.min.min(self.max)
    }

    pub fn max(&self) -> u64 {
        self.max
    }

    pub fn mean(&self) -> f64 {
        self.sum as f64 / self.count.max(1) as f64
    }

    /// The sample standard deviation.
    pub fn stddev(&self) -> f64 {
        if self.count < 2 {
            return 0.0;
        }
        // In integers, about the mean rounded down: floats would cancel, and the raw sums can overflow.
        let count = u128::from(self.count);
        let floor = self.sum / count;
        let rest = self.sum % count;
        let about_floor = self.squares.wrapping_sub(floor.wrapping_mul(self.sum + rest));
        let about_mean = about_floor as f64 - (rest * rest) as f64 / count as f64;
        (about_mean.max(0.0) / (count - 1) as f64).sqrt()
    }

    /// The least duration that this percentage of them does not exceed, within 1%.
    pub fn percentile(&self, percent: u8) -> u64 {
        let rank = (u128::from(self.count) * u128::from(percent)).div_ceil(100) as u64;
        self.histogram.at_rank(rank).max(self.min()).min(self.max)
    }

    pub fn histogram(&self) -> &Histogram {
        &self.histogram
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: &[u64]) -> Durations {
        let mut set = Durations::default();
        for &ns in values {
            set.add(ns);
        }
        set
    }

    #[test]
    fn long_equal_durations_have_no_deviation() {
        assert_eq!(of(&[3_000_000_000; 2]).stddev(), 0.0);
        assert_eq!(of(&[u64::MAX; 300]).stddev(), 0.0);
        assert_eq!(of(&[u64::MAX - 2, u64::MAX - 1, u64::MAX]).stddev(), 1.0);
    }

    #[test]
    fn an_empty_set_is_all_zeros() {
        let set = of(&[]);
        assert_eq!((set.min(), set.max(), set.percentile(99), set.mean()), (0, 0, 0, 0.0));
    }

    #[test]
    fn merged_parts_agree_with_sorting() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let count = random.usize(2..1500);
            let bits = random.u32(1..45);
            let mut values: Vec<_> =
                (0..count).map(|_| random.u64(..1 << bits) >> random.u32(..bits)).collect();
            let (left, right) = values.split_at(random.usize(..count));
            let mut set = of(left);
            set.merge(&of(right));

            values.sort_unstable();
            let total: u64 = values.iter().sum();
            assert_eq!((set.total(), set.min(), set.max()), (total, values[0], values[count - 1]));
            let mean = total as f64 / count as f64;
            let variance =
                values.iter().map(|&ns| (ns as f64 - mean).powi(2)).sum::<f64>() / (count - 1) as f64;
            assert!((set.stddev() - variance.sqrt()).abs() <= 1e-9 * mean.max(1.0));
            for percent in [1, 50, 99, 100] {
                let exact = values[(count * percent).div_ceil(100) - 1];
                assert!(set.percentile(percent as u8).abs_diff(exact) <= exact / 100);
            }
        }
    }
}
