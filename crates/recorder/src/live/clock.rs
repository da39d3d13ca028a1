//! Ticks, and anchors that tie them to the system's clocks.
#![allow(unsafe_code)]

use crate::format::header::{self, Anchor};

/// The CPU's counter, or `CLOCK_BOOTTIME` on a CPU whose counter this crate does not know.
#[inline(always)]
pub fn counter() -> u64 {
    cfg_if::cfg_if! {
        if #[cfg(target_arch = "x86_64")] {
            // SAFETY: every x86-64 CPU has the instruction.
            unsafe { std::arch::x86_64::_rdtsc() }
        } else if #[cfg(target_arch = "aarch64")] {
            let ticks: u64;
            // SAFETY: Linux lets programs read this register, and nothing else is touched.
            unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags)) };
            ticks
        } else {
            boot_ns()
        }
    }
}

/// The counter, read only after the instructions before it have finished.
fn ordered_counter() -> u64 {
    // SAFETY: a barrier, which every x86-64 CPU has.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_lfence();
    }
    // SAFETY: a barrier.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("isb", options(nostack, preserves_flags));
    }
    counter()
}

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is live. With a valid clock the call cannot fail, so errno is left alone.
    unsafe { libc::clock_gettime(clock, &mut time) };
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

/// `CLOCK_BOOTTIME` now.
pub fn boot_ns() -> u64 {
    read(libc::CLOCK_BOOTTIME)
}

/// `CLOCK_MONOTONIC_RAW` now.
pub fn raw_ns() -> u64 {
    read(libc::CLOCK_MONOTONIC_RAW)
}

/// `CLOCK_REALTIME` at the moment when `CLOCK_BOOTTIME` was 0.
pub fn boot_moment_ns() -> u64 {
    read(libc::CLOCK_REALTIME).saturating_sub(boot_ns())
}

/// Where a process's ticks come from.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Clock {
    Os = header::CLOCK_NANOSECONDS,
    Counter = header::CLOCK_COUNTER,
}

impl Clock {
    /// The counter where it runs at one rate and agrees between cores.
    pub fn best() -> Self {
        cfg_if::cfg_if! {
            if #[cfg(target_arch = "x86_64")] {
                let names_tsc = |file| {
                    let mut bytes = [0; 256];
                    let list = super::sys::read_small(file, &mut bytes).unwrap_or_default();
                    list.split(u8::is_ascii_whitespace).any(|source| source == b"tsc")
                };
                // The kernel withdraws a counter that it finds unstable. Guests often prefer another
                // source while the counter is fine, and then the CPU must vouch for its rate.
                #[allow(unused_unsafe, reason = "the call is safe in later compilers")]
                // SAFETY: every x86-64 CPU has the instruction.
                let invariant = || unsafe { std::arch::x86_64::__cpuid(0x8000_0007) }.edx & 1 << 8 != 0;
                let trusted = names_tsc(c"/sys/devices/system/clocksource/clocksource0/current_clocksource")
                    || names_tsc(c"/sys/devices/system/clocksource/clocksource0/available_clocksource") && invariant();
                if trusted { Self::Counter } else { Self::Os }
            } else {
                if cfg!(target_arch = "aarch64") { Self::Counter } else { Self::Os }
            }
        }
    }

    #[inline]
    pub fn now(self) -> u64 {
        match self {
            Self::Os => boot_ns(),
            Self::Counter => counter(),
        }
    }

    /// The tick and the `CLOCK_BOOTTIME` of one moment.
    pub fn pair(self) -> (u64, u64) {
        match self {
            Self::Os => [boot_ns(); 2].into(),
            Self::Counter => bracketed(ordered_counter, boot_ns),
        }
    }

    pub fn anchor(self) -> Anchor {
        let (tick, at) = self.pair();
        let at_that_moment = |clock| {
            let (later, time) = bracketed(boot_ns, || read(clock));
            time.saturating_sub(later.saturating_sub(at))
        };
        let (raw_ns, real_ns) =
            (at_that_moment(libc::CLOCK_MONOTONIC_RAW), at_that_moment(libc::CLOCK_REALTIME));
        Anchor { tick, boot_ns: at, raw_ns, real_ns }
    }
}

/// Reads `inner` between two reads of `outer`, three times, and keeps the try that was least disturbed.
fn bracketed(outer: impl Fn() -> u64, inner: impl Fn() -> u64) -> (u64, u64) {
    let tries = [(); 3].map(|()| {
        let (before, time, after) = (outer(), inner(), outer());
        let width = after.wrapping_sub(before);
        (width, before.wrapping_add(width / 2), time)
    });
    let (_, middle, time) = tries[0].min(tries[1]).min(tries[2]);
    (middle, time)
}
