//! The kernel's clocks, and its opinion of the CPU's counter.

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is live. The clocks of the time of day cannot fail, so they leave `errno` alone.
    unsafe { libc::clock_gettime(clock, &mut time) };
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

/// `CLOCK_BOOTTIME`, which never steps and goes on while the host is suspended. It is the trace's clock.
pub fn boot_ns() -> u64 {
    read(libc::CLOCK_BOOTTIME)
}

/// `CLOCK_MONOTONIC_RAW`, whose rate is never adjusted. GPU drivers give times on it.
pub fn raw_ns() -> u64 {
    read(libc::CLOCK_MONOTONIC_RAW)
}

/// `CLOCK_REALTIME`, which counts from 1970.
pub(crate) fn real_ns() -> u64 {
    read(libc::CLOCK_REALTIME)
}

/// The CPU time that the calling thread has used, or 0 if the call is refused.
pub(crate) fn thread_cpu_ns() -> u64 {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// Whether the CPU's counter runs at one rate and agrees between cores.
#[cfg(target_arch = "x86_64")]
pub(crate) fn is_counter_stable() -> bool {
    if lists_tsc(c"/sys/devices/system/clocksource/clocksource0/current_clocksource") {
        return true;
    }
    // The kernel withdraws a counter that it finds unstable. Virtual machines often prefer another source while the
    // counter is fine, and then the CPU must vouch for its rate.
    if !lists_tsc(c"/sys/devices/system/clocksource/clocksource0/available_clocksource") {
        return false;
    }
    const POWER_MANAGEMENT: u32 = 0x8000_0007;
    const INVARIANT_TSC: u32 = 1 << 8;
    #[allow(unused_unsafe, reason = "the call is safe in later compilers")]
    // SAFETY: every x86-64 CPU has the instruction.
    let features = unsafe { std::arch::x86_64::__cpuid(POWER_MANAGEMENT) };
    features.edx & INVARIANT_TSC != 0
}

/// Whether the CPU's counter runs at one rate and agrees between cores. Arm's architecture demands it.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn is_counter_stable() -> bool {
    cfg!(target_arch = "aarch64")
}

#[cfg(target_arch = "x86_64")]
fn lists_tsc(file: &std::ffi::CStr) -> bool {
    let mut buffer = [0; 256];
    let Ok(sources) = super::file::read_small(file, &mut buffer) else { return false };
    let mut rest = sources.trim_ascii();
    while let Some((source, after)) = crate::bytes::split_once(rest, b' ') {
        if matches!(source, b"tsc") {
            return true;
        }
        rest = after;
    }
    matches!(rest, b"tsc")
}
