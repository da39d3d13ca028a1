//! The system's clocks.

#[cfg(target_os = "linux")]
const SINCE_BOOT: libc::clockid_t = libc::CLOCK_BOOTTIME;
/// It is `mach_continuous_time`. `CLOCK_MONOTONIC` has only microseconds there.
#[cfg(target_os = "macos")]
const SINCE_BOOT: libc::clockid_t = libc::CLOCK_MONOTONIC_RAW;

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is live. The clocks of the time of day cannot fail, so they leave `errno` alone.
    unsafe { libc::clock_gettime(clock, &mut time) };
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

/// The trace's clock, which never steps and goes on while the host is suspended: on Linux, `CLOCK_BOOTTIME`.
pub fn boot_ns() -> u64 {
    read(SINCE_BOOT)
}

/// `CLOCK_MONOTONIC_RAW`, whose rate is never adjusted. GPU drivers give times on it.
pub fn raw_ns() -> u64 {
    read(libc::CLOCK_MONOTONIC_RAW)
}

/// `CLOCK_REALTIME`, which counts from 1970.
pub fn real_ns() -> u64 {
    read(libc::CLOCK_REALTIME)
}

/// The CPU time that the calling thread has used, or 0 if the call is refused.
pub(crate) fn thread_cpu_ns() -> u64 {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}
