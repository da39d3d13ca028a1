//! The stretches in which one device waited for one thread. There may be one for each kernel, so they are kept small.

/// In place of a number of nanoseconds that does not fit: it is the next of [`Gaps::long`].
const LONG: u32 = u32::MAX;

/// In time order, and none overlaps another.
#[derive(Default)]
pub(super) struct Gaps {
    /// By turns: the time up to a gap, and its length.
    lengths: Vec<u32>,
    long: Vec<u64>,
    end_ns: u64,
}

impl Gaps {
    pub fn push(&mut self, start_ns: u64, end_ns: u64) {
        for ns in [start_ns - self.end_ns, end_ns - start_ns] {
            let short = u32::try_from(ns).unwrap_or(LONG);
            self.lengths.push(short);
            if short == LONG {
                self.long.push(ns);
            }
        }
        self.end_ns = end_ns;
    }

    pub fn clock(&self) -> IdleClock<'_> {
        IdleClock {
            lengths: self.lengths.iter(),
            long: self.long.iter(),
            start_ns: 0,
            end_ns: 0,
            earlier_ns: 0,
        }
    }
}

/// A clock that runs only during the gaps. The idle time within a range is the difference of two readings.
pub(super) struct IdleClock<'a> {
    lengths: std::slice::Iter<'a, u32>,
    long: std::slice::Iter<'a, u64>,
    /// The gap at hand, and the length of all before it.
    start_ns: u64,
    end_ns: u64,
    earlier_ns: u64,
}

impl IdleClock<'_> {
    /// The moments must come in order.
    pub fn read(&mut self, ns: u64) -> u64 {
        while self.end_ns < ns {
            let (Some(before_ns), Some(gap_ns)) = (self.next_length(), self.next_length()) else { break };
            self.earlier_ns += self.end_ns - self.start_ns;
            self.start_ns = self.end_ns + before_ns;
            self.end_ns = self.start_ns + gap_ns;
        }
        self.earlier_ns + (ns.clamp(self.start_ns, self.end_ns) - self.start_ns)
    }

    fn next_length(&mut self) -> Option<u64> {
        match *self.lengths.next()? {
            LONG => self.long.next().copied(),
            short => Some(short.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_runs_during_gaps_of_any_length() {
        const FAR: u64 = 1 << 40;
        let mut gaps = Gaps::default();
        for (start_ns, end_ns) in [(10, 20), (20, 25), (FAR, FAR + u64::from(LONG)), (2 * FAR, 3 * FAR)] {
            gaps.push(start_ns, end_ns);
        }
        let mut clock = gaps.clock();
        let long = 15 + u64::from(LONG);
        let readings = [0, 10, 14, 22, 99, FAR + 1, 2 * FAR, u64::MAX].map(|ns| clock.read(ns));
        assert_eq!(readings, [0, 0, 4, 12, 15, 16, long, long + FAR]);
    }
}
