//! From a device's wrapping ticks to nanoseconds on the host's raw monotonic clock.

use level_zero_sys::*;
use rangemark_recorder::raw_ns;

use crate::output;

/// Asking the driver for a pair is slow. Clocks 100 ppm apart drift by a microsecond in this time.
const PAIR_LIFE_NS: u64 = 10_000_000;
const NS_PER_SECOND: u64 = 1_000_000_000;

/// Which of a device's two counters a time comes from. They tick together, but differ in width.
#[derive(Clone, Copy)]
pub(crate) enum Counter {
    Kernel,
    Global,
}

/// One device's clock, and the latest moment known on both it and the host's.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    hz: u64,
    kernel_bits: u32,
    global_bits: u32,
    host_ns: u64,
    ticks: u64,
}

/// A clock as it was when a command was submitted.
#[derive(Clone, Copy)]
pub(crate) struct Submitted {
    clock: Clock,
    host_ns: u64,
}

impl Clock {
    pub fn new(properties: &ze_device_properties_t) -> Option<Self> {
        let hz = match properties.timerResolution {
            0 => return None,
            // A driver older than API 1.2 answers in nanoseconds per tick, whatever it was asked.
            ns @ ..10_000 => NS_PER_SECOND / ns,
            hz => hz,
        };
        let (kernel_bits, global_bits) = (properties.kernelTimestampValidBits, properties.timestampValidBits);
        (kernel_bits != 0 && global_bits != 0).then_some(Self {
            hz,
            kernel_bits,
            global_bits,
            host_ns: 0,
            ticks: 0,
        })
    }

    pub fn now(&mut self, ze: &Loader, device: ze_device_handle_t) -> Option<Submitted> {
        let mut now = raw_ns();
        if self.host_ns == 0 || now.saturating_sub(self.host_ns) > PAIR_LIFE_NS {
            let (before, mut host, mut ticks) = (now, 0, 0);
            // SAFETY: the program is submitting to this device, and the pointers are to live values.
            let result = unsafe { ze.zeDeviceGetGlobalTimestamps(device, &mut host, &mut ticks) };
            output::check("zeDeviceGetGlobalTimestamps", result)?;
            now = raw_ns();
            // Old drivers answer on another of the host's clocks.
            self.host_ns = if (before..=now).contains(&host) { host } else { before.midpoint(now) };
            self.ticks = ticks;
        }
        Some(Submitted { clock: *self, host_ns: now })
    }

    /// The time from one reading to another. What looks like almost a whole period is a short step back.
    fn between(&self, counter: Counter, from: u64, to: u64) -> i128 {
        let bits = match counter {
            Counter::Kernel => self.kernel_bits.min(self.global_bits),
            Counter::Global => self.global_bits,
        };
        let mask = u64::MAX >> (64 - bits.min(64));
        let to_ns = |ticks: u64| {
            ((u128::from(ticks) * u128::from(NS_PER_SECOND) + u128::from(self.hz / 2)) / u128::from(self.hz))
                as i128
        };
        match from.wrapping_sub(to) & mask {
            back if back <= self.hz.min(mask / 8) => -to_ns(back),
            _ => to_ns(to.wrapping_sub(from) & mask),
        }
    }
}

impl Submitted {
    /// Start and end on the host's clock, or `None` if they cannot be true. The end may lie just before the start.
    pub fn place(&self, counter: Counter, start: u64, end: u64, now_ns: u64) -> Option<(u64, u64)> {
        // Events that nothing timed hold zeros, or the ones that a reset writes.
        if start == end && start <= 1 {
            return None;
        }
        let clock = &self.clock;
        let start_ns = i128::from(clock.host_ns) + clock.between(counter, clock.ticks, start);
        let start_ns = start_ns.max(self.host_ns.into());
        let end_ns = start_ns + clock.between(counter, start, end);
        let possible = 0..=i128::from(now_ns + NS_PER_SECOND);
        (possible.contains(&start_ns) && possible.contains(&end_ns))
            .then_some((start_ns as u64, end_ns as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: u64 = 5_000 * NS_PER_SECOND;
    const LATER: u64 = HOST + 200 * NS_PER_SECOND;

    fn submitted(bits: u32, ticks: u64) -> Submitted {
        let clock =
            Clock { hz: 10_000_000, kernel_bits: bits, global_bits: bits.max(36), host_ns: HOST, ticks };
        Submitted { clock, host_ns: HOST }
    }

    #[test]
    fn times_survive_a_wrap_at_any_point_and_any_width() {
        for bits in [32, 36, 63, 64] {
            let mask = u64::MAX >> (64 - bits);
            for before_wrap in 0..40 {
                let pair = mask - before_wrap;
                let (start, end) = (pair.wrapping_add(10) & mask, pair.wrapping_add(30) & mask);
                let placed = submitted(bits, pair).place(Counter::Kernel, start, end, LATER);
                assert_eq!(placed, Some((HOST + 1000, HOST + 3000)), "{bits} bits, {before_wrap} before");
            }
        }
    }

    #[test]
    fn the_pair_may_be_wider_than_the_stamps() {
        let placed = submitted(32, (7 << 32) + 50).place(Counter::Kernel, 60, 70, LATER);
        assert_eq!(placed, Some((HOST + 1000, HOST + 2000)));
    }

    #[test]
    fn a_short_step_back_is_not_a_wrap() {
        let at = submitted(32, 1000);
        assert_eq!(at.place(Counter::Kernel, 990, 1020, LATER), Some((HOST, HOST + 3000)));
        assert_eq!(at.place(Counter::Kernel, 1030, 1020, LATER), Some((HOST + 3000, HOST + 2000)));
    }

    #[test]
    fn impossible_times_are_refused() {
        let at = submitted(32, 1000);
        assert_eq!(at.place(Counter::Kernel, 0, 0, u64::MAX / 2), None);
        assert_eq!(at.place(Counter::Kernel, 1, 1, u64::MAX / 2), None);
        assert_eq!(at.place(Counter::Kernel, 2000, 3_000_000_000, LATER), None);
    }

    #[test]
    fn either_unit_of_resolution_is_understood() {
        let hz = |resolution| {
            let properties = ze_device_properties_t {
                timerResolution: resolution,
                timestampValidBits: 36,
                kernelTimestampValidBits: 32,
                ..Default::default()
            };
            Clock::new(&properties).map(|clock| clock.hz)
        };
        assert_eq!([hz(12_000_048), hz(80), hz(0)], [Some(12_000_048), Some(12_500_000), None]);
    }
}
