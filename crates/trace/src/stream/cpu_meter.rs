//! How long one thread has been off its CPU, from occasional readings of its CPU clock.
//!
//! A reading tells how much of the time since the last one the thread did not run. A wait that is longer than the
//! recorder's period always ends at a reading, so the missing time is charged to the gap between records that ends there.
//! What does not fit into that gap came from shorter waits, whose places are not known. It is owed, and the next gaps pay
//! it, so the thread's sum stays true.

use rangemark_format::limits::CPU_PERIOD_NS;

/// Short waits cannot add up to more than two periods. Much more than this is owed only where records are missing.
const MAX_OWED_NS: u64 = 4 * CPU_PERIOD_NS;
/// Some sandboxes, and Windows on some CPUs, advance the CPU clock in steps up to this large.
const MAX_CREDIT_NS: u64 = 16_000_000;
/// The rates of the CPU clock and the trace's differ by less than one in this many.
const DRIFT: u64 = 1000;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct CpuMeter {
    /// The waiting that gaps have been charged so far.
    pub waited_ns: u64,
    /// The waiting that readings have shown, and that no gap has been charged yet.
    pub owed_ns: u64,
    /// How far the CPU clock has run ahead, which the next readings will make up for.
    credit_ns: u64,
    /// Whether two readings have been equal, which shows a clock that moves in steps.
    is_coarse: bool,
    /// The last reading, or 0, and when that was.
    cpu_ns: u64,
    read_at_ns: u64,
    /// Some record of the thread lacked the reading that was due, so nothing is known from then on.
    pub is_blind: bool,
    /// Records since the last reading were passed over, so the waiting that the next one shows lies behind.
    pub has_skipped: bool,
}

impl CpuMeter {
    /// Takes a reading that was made at `ns`, where a gap of `gap_ns` ends.
    pub fn read(&mut self, ns: u64, cpu_ns: u64, gap_ns: u64) {
        // A smaller one is of the child of a `vfork`, or was overtaken by another recorder's.
        let Some(used_ns) = cpu_ns.checked_sub(self.cpu_ns) else { return };
        if self.cpu_ns != 0 {
            self.is_coarse |= used_ns == 0;
            let passed_ns = ns.saturating_sub(self.read_at_ns);
            let wall_ns = passed_ns.saturating_add(self.owed_ns);
            let running_ns = used_ns.saturating_add(self.credit_ns);
            self.owed_ns = wall_ns.saturating_sub(running_ns).min(gap_ns.saturating_add(MAX_OWED_NS));
            self.credit_ns =
                running_ns.saturating_sub(wall_ns).saturating_sub(passed_ns / DRIFT).min(MAX_CREDIT_NS);
            if self.has_skipped {
                self.waited_ns += wall_ns.saturating_sub(running_ns);
                self.owed_ns = 0;
            }
        }
        self.has_skipped = false;
        self.cpu_ns = cpu_ns;
        self.read_at_ns = ns;
    }

    /// An exact clock runs ahead only by the jitter of its readings. Forgetting that makes a block's CPU times the same
    /// wherever the reading began.
    pub fn start_block(&mut self) {
        if !self.is_coarse {
            self.credit_ns = 0;
        }
    }

    /// Whether the two would charge all later gaps alike.
    #[cfg(feature = "seek")]
    pub fn goes_on_like(&self, other: &Self) -> bool {
        Self { waited_ns: other.waited_ns, ..*self } == *other
    }

    /// Charges the next gap, and says how much of it was waiting.
    pub fn pass(&mut self, gap_ns: u64) -> u64 {
        let waited_ns = self.owed_ns.min(gap_ns);
        self.owed_ns -= waited_ns;
        self.waited_ns += waited_ns;
        waited_ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The waiting in each gap, given its length and any reading at its end, all in microseconds.
    fn waits(gaps: &[(u64, Option<u64>)]) -> Vec<u64> {
        let mut meter = CpuMeter::default();
        meter.read(0, 1000, 0);
        let mut now = 0;
        let pass = |&(gap, cpu): &(u64, Option<u64>)| {
            now += gap;
            if let Some(cpu) = cpu {
                meter.read(now * 1000, (cpu + 1) * 1000, gap * 1000);
            }
            meter.pass(gap * 1000) / 1000
        };
        gaps.iter().map(pass).collect()
    }

    #[test]
    fn a_long_wait_is_charged_where_it_was() {
        assert_eq!(waits(&[(10, None), (5000, Some(30)), (1000, Some(1030))]), [0, 4980, 0]);
    }

    #[test]
    fn short_waits_add_up() {
        let gaps = [(20, None), (20, None), (20, Some(10)), (20, None), (20, None)];
        assert_eq!(waits(&gaps), [0, 0, 20, 20, 10]);
    }

    #[test]
    fn a_clock_that_moves_in_steps_shows_no_waiting_after_its_first() {
        let gaps: Vec<_> = (1..=40).map(|ms| (1000, Some(ms / 10 * 10_000))).collect();
        assert!(waits(&gaps)[10..].iter().sum::<u64>() < 50);
    }

    #[test]
    fn only_a_clock_that_moves_in_steps_is_still_ahead_in_the_next_block() {
        for (second_reading, owed_ns) in [(1000, 0), (1001, 90_000)] {
            let mut meter = CpuMeter::default();
            for (ns, cpu_ns) in [(0, 1000), (1, second_reading), (100_000, 4_000_000)] {
                meter.read(ns, cpu_ns, 0);
            }
            meter.start_block();
            meter.read(200_000, 4_010_000, 100_000);
            assert_eq!(meter.owed_ns, owed_ns);
        }
    }

    #[test]
    fn drift_during_a_long_run_does_not_hide_the_next_wait() {
        assert_eq!(waits(&[(100_000_000, Some(100_005_000)), (2000, Some(100_005_000))]), [0, 2000]);
    }
}
