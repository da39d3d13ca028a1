//! From a device's wrapping ticks to nanoseconds on the host's raw monotonic clock.
//!
//! A device stamps a command with a counter that may be only 32 bits wide, and so wraps every few minutes. The driver
//! can give a *pair*: one moment on both the host's clock and that counter. Each submission keeps a recent pair, and its
//! times are later counted forward from there, modulo the counter's width:
//!
//! ```text
//!   host     pair.host_ns ─── submitted ────── start_ns ─────── end_ns
//!   device   pair.ticks ────────────────────── start ────────── end
//! ```
//!
//! So a wrap at any point does no harm, as long as neither the wait nor the command lasts a whole period. Three rules
//! keep a driver's small errors from becoming large ones:
//!
//! - A difference of nearly a whole period is a short step back: up to a second, or an eighth of the period.
//! - A command never starts before it was submitted.
//! - Times that nothing wrote, or that lie more than a second in the future, are refused.

use level_zero_sys::{Loader, ze_device_properties_t};
use rangemark_recorder::raw_ns;

use crate::driver::{TimingError, ZeDevice, check};

/// Asking the driver for a pair is slow. Clocks 100 ppm apart drift by a microsecond in this time.
const MAX_PAIR_AGE_NS: u64 = 10_000_000;
const NS_PER_SECOND: u64 = 1_000_000_000;

/// Which of a device's two counters a time comes from. They tick together, but differ in width.
#[derive(Clone, Copy)]
pub(crate) enum DeviceCounter {
    /// The one in an event's timestamps.
    Kernel,
    /// The one that a list can write to memory.
    Global,
}

/// A command's start and end, in ticks or in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timestamps {
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Copy)]
struct TimestampPair {
    /// 0 until the driver has been asked.
    host_ns: u64,
    ticks: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct DeviceClock {
    hz: u64,
    kernel_bits: u32,
    global_bits: u32,
    pair: TimestampPair,
}

/// When a command was submitted, and its device's clock as it was then.
#[derive(Clone, Copy)]
pub(crate) struct SubmitTime {
    clock: DeviceClock,
    host_ns: u64,
}

impl DeviceClock {
    /// `None` if the device has no clock.
    pub fn new(properties: &ze_device_properties_t) -> Option<Self> {
        let hz = match properties.timerResolution {
            0 => return None,
            // A driver older than API 1.2 answers in nanoseconds per tick, whatever it was asked.
            ns @ ..10_000 => NS_PER_SECOND / ns,
            hz => hz,
        };
        let kernel_bits = properties.kernelTimestampValidBits;
        let global_bits = properties.timestampValidBits;
        if kernel_bits == 0 || global_bits == 0 {
            return None;
        }
        Some(Self { hz, kernel_bits, global_bits, pair: TimestampPair { host_ns: 0, ticks: 0 } })
    }

    /// The time of a submission to this clock's device.
    pub fn now(&mut self, ze: &Loader, device: ZeDevice) -> Result<SubmitTime, TimingError> {
        let before = raw_ns();
        if self.pair.host_ns != 0 && before.saturating_sub(self.pair.host_ns) <= MAX_PAIR_AGE_NS {
            return Ok(SubmitTime { clock: *self, host_ns: before });
        }
        let mut pair = TimestampPair { host_ns: 0, ticks: 0 };
        // SAFETY: the program is submitting to this device, and the pointers are to live values.
        let result = unsafe { ze.zeDeviceGetGlobalTimestamps(device, &mut pair.host_ns, &mut pair.ticks) };
        check("zeDeviceGetGlobalTimestamps", result)?;
        let after = raw_ns();
        // Old drivers answer on another of the host's clocks.
        if pair.host_ns < before || pair.host_ns > after {
            pair.host_ns = before.midpoint(after);
        }
        self.pair = pair;
        Ok(SubmitTime { clock: *self, host_ns: after })
    }

    /// Nanoseconds from one reading to another. It is negative for a short step back.
    fn ns_between(&self, counter: DeviceCounter, from: u64, to: u64) -> i128 {
        let bits = match counter {
            DeviceCounter::Kernel => self.kernel_bits.min(self.global_bits),
            DeviceCounter::Global => self.global_bits,
        };
        let mask = u64::MAX >> (64 - bits.min(64));
        let backward = from.wrapping_sub(to) & mask;
        if backward <= self.hz.min(mask / 8) {
            -self.rounded_ns(backward)
        } else {
            self.rounded_ns(to.wrapping_sub(from) & mask)
        }
    }

    fn rounded_ns(&self, ticks: u64) -> i128 {
        let hz = u128::from(self.hz);
        ((u128::from(ticks) * u128::from(NS_PER_SECOND) + hz / 2) / hz) as i128
    }
}

impl SubmitTime {
    /// A command's times on the host's clock, or `None` if they cannot be true. The end may lie just before the start.
    pub fn to_host(self, counter: DeviceCounter, ticks: Timestamps, now_ns: u64) -> Option<Timestamps> {
        // Events that nothing timed hold zeros, or the ones that a reset writes.
        if ticks.start == ticks.end && ticks.start <= 1 {
            return None;
        }
        let clock = &self.clock;
        let start = i128::from(clock.pair.host_ns) + clock.ns_between(counter, clock.pair.ticks, ticks.start);
        let start = start.max(self.host_ns.into());
        let end = start + clock.ns_between(counter, ticks.start, ticks.end);
        let latest = i128::from(now_ns + NS_PER_SECOND);
        if start > latest || end > latest || end < 0 {
            return None;
        }
        Some(Timestamps { start: start as u64, end: end as u64 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: u64 = 5_000 * NS_PER_SECOND;
    const LATER: u64 = HOST + 200 * NS_PER_SECOND;

    fn submitted(bits: u32, ticks: u64) -> SubmitTime {
        let pair = TimestampPair { host_ns: HOST, ticks };
        let clock = DeviceClock { hz: 10_000_000, kernel_bits: bits, global_bits: bits.max(36), pair };
        SubmitTime { clock, host_ns: HOST }
    }

    /// Start and end, in nanoseconds after the pair.
    fn convert(at: SubmitTime, start: u64, end: u64, now_ns: u64) -> Option<(u64, u64)> {
        let times = at.to_host(DeviceCounter::Kernel, Timestamps { start, end }, now_ns)?;
        Some((times.start - HOST, times.end - HOST))
    }

    #[test]
    fn times_survive_a_wrap_at_any_point_and_any_width() {
        for bits in [32, 36, 63, 64] {
            let mask = u64::MAX >> (64 - bits);
            for before_wrap in 0..40 {
                let pair = mask - before_wrap;
                let start = pair.wrapping_add(10) & mask;
                let end = pair.wrapping_add(30) & mask;
                let times = convert(submitted(bits, pair), start, end, LATER);
                assert_eq!(times, Some((1000, 3000)), "{bits} bits, {before_wrap} before");
            }
        }
    }

    #[test]
    fn the_pair_may_be_wider_than_the_stamps() {
        assert_eq!(convert(submitted(32, (7 << 32) + 50), 60, 70, LATER), Some((1000, 2000)));
    }

    #[test]
    fn a_short_step_back_is_not_a_wrap() {
        let at = submitted(32, 1000);
        assert_eq!(convert(at, 990, 1020, LATER), Some((0, 3000)));
        assert_eq!(convert(at, 1030, 1020, LATER), Some((3000, 2000)));
    }

    #[test]
    fn a_command_does_not_start_before_its_submission() {
        let at = SubmitTime { host_ns: HOST + 5000, ..submitted(32, 1000) };
        assert_eq!(convert(at, 1010, 1030, LATER), Some((5000, 7000)));
    }

    #[test]
    fn impossible_times_are_refused() {
        let at = submitted(32, 1000);
        assert_eq!(convert(at, 0, 0, u64::MAX / 2), None);
        assert_eq!(convert(at, 1, 1, u64::MAX / 2), None);
        assert_eq!(convert(at, 2000, 3_000_000_000, LATER), None);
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
            DeviceClock::new(&properties).map(|clock| clock.hz)
        };
        assert_eq!([hz(12_000_048), hz(80), hz(0)], [Some(12_000_048), Some(12_500_000), None]);
    }
}
