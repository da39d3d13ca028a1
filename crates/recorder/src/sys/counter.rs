//! The CPU's counter.

/// Whether this crate can read it. Windows does not promise that a program may on Arm.
pub(crate) const HAS_COUNTER: bool = cfg!(any(target_arch = "x86_64", all(target_arch = "aarch64", unix)));

/// Whether the counter runs at one rate, whatever the CPU's speed and sleep.
#[cfg(target_arch = "x86_64")]
pub(super) fn is_invariant() -> bool {
    const POWER_MANAGEMENT: u32 = 0x8000_0007;
    const INVARIANT_TSC: u32 = 1 << 8;
    #[allow(unused_unsafe, reason = "the call is safe in later compilers")]
    // SAFETY: every x86-64 CPU has the instruction.
    let features = unsafe { std::arch::x86_64::__cpuid(POWER_MANAGEMENT) };
    features.edx & INVARIANT_TSC != 0
}

/// Arm's architecture demands it.
#[cfg(not(target_arch = "x86_64"))]
pub(super) fn is_invariant() -> bool {
    HAS_COUNTER
}

/// Only if [`HAS_COUNTER`].
#[inline(always)]
pub(crate) fn read_counter() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction.
    let ticks = unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(target_arch = "aarch64")]
    let ticks: u64;
    #[cfg(target_arch = "aarch64")]
    // SAFETY: programs may read this register, and nothing else is touched.
    unsafe {
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let ticks = 0;
    ticks
}

/// The counter, read only after the instructions before it have finished.
pub(crate) fn read_counter_in_order() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a barrier, which every x86-64 CPU has.
    unsafe {
        std::arch::x86_64::_mm_lfence();
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: it is only a barrier, which every 64-bit Arm CPU has.
    unsafe {
        std::arch::asm!("isb", options(nostack, preserves_flags));
    }
    read_counter()
}

/// One moment, in ticks and in the nanoseconds of another clock.
pub(crate) struct ClockPair {
    pub tick: u64,
    pub ns: u64,
}

/// Reads `clock` between two readings of `ticks`, three times, and keeps the attempt that was least disturbed.
pub(crate) fn read_together(ticks: fn() -> u64, clock: fn() -> u64) -> ClockPair {
    let mut best = ClockPair { tick: 0, ns: 0 };
    let mut best_width = u64::MAX;
    for _ in 0..3 {
        let before = ticks();
        let ns = clock();
        let width = ticks().wrapping_sub(before);
        if width <= best_width {
            best_width = width;
            best = ClockPair { tick: before.wrapping_add(width / 2), ns };
        }
    }
    best
}
