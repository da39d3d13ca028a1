//! The system's clocks, and the thread's CPU time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::SystemInformation::GetSystemTimePreciseAsFileTime;
use windows_sys::Win32::System::Threading::{GetCurrentThread, GetThreadTimes};
use windows_sys::Win32::System::WindowsProgramming::QueryThreadCycleTime;

use crate::sys::counter::{is_invariant, read_counter_in_order, read_together};

const SECOND_NS: u64 = 1_000_000_000;

/// The performance counter, which never steps and goes on while the host sleeps. It is the trace's clock.
pub fn boot_ns() -> u64 {
    let (mut ticks, mut per_second) = (0, 0);
    // SAFETY: `ticks` is live. The call cannot fail.
    unsafe { QueryPerformanceCounter(&mut ticks) };
    // SAFETY: `per_second` is live. The call cannot fail, and never gives 0.
    unsafe { QueryPerformanceFrequency(&mut per_second) };
    let (ticks, per_second) = (ticks as u64, per_second as u64);
    ticks / per_second * SECOND_NS + ticks % per_second * SECOND_NS / per_second
}

/// The same, since its rate is never adjusted.
pub fn raw_ns() -> u64 {
    boot_ns()
}

/// Nanoseconds since 1970.
pub fn real_ns() -> u64 {
    let mut now = FILETIME::default();
    // SAFETY: `now` is live.
    unsafe { GetSystemTimePreciseAsFileTime(&mut now) };
    since_1970_ns(now)
}

fn tenths_of_microseconds(time: FILETIME) -> u64 {
    u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)
}

pub(super) fn since_1970_ns(since_1601: FILETIME) -> u64 {
    tenths_of_microseconds(since_1601).saturating_sub(116_444_736_000_000_000).wrapping_mul(100)
}

pub(crate) fn is_counter_stable() -> bool {
    is_invariant()
}

/// Windows counts a thread's time exactly only in ticks of the time stamp counter. Where there is no such count, its
/// times in steps of the scheduler, up to 16 ms, must do.
pub(crate) fn thread_cpu_ns() -> u64 {
    // SAFETY: the function has no preconditions.
    let thread = unsafe { GetCurrentThread() };
    let mut ticks = 0;
    // SAFETY: `ticks` is live.
    if unsafe { QueryThreadCycleTime(thread, &mut ticks) } != 0 && tick_ns() > 0.0 {
        return ((ticks as f64 * tick_ns()) as u64).max(1);
    }
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: all four times are live.
    if unsafe { GetThreadTimes(thread, &mut created, &mut exited, &mut kernel, &mut user) } == 0 {
        return 0;
    }
    // 0 would say that there is no clock.
    ((tenths_of_microseconds(kernel) + tenths_of_microseconds(user)) * 100).max(1)
}

/// The length of a tick, or 0 if it varies. No call tells, so the first use measures it for half a millisecond.
fn tick_ns() -> f64 {
    const UNKNOWN: u64 = u64::MAX;
    static BITS: AtomicU64 = AtomicU64::new(UNKNOWN);
    if BITS.load(Relaxed) == UNKNOWN {
        let mut measured = 0.0;
        if is_invariant() {
            let first = read_together(read_counter_in_order, boot_ns);
            while boot_ns() < first.ns + 500_000 {}
            let last = read_together(read_counter_in_order, boot_ns);
            measured = (last.ns - first.ns) as f64 / last.tick.wrapping_sub(first.tick) as f64;
        }
        let _ = BITS.compare_exchange(UNKNOWN, measured.to_bits(), Relaxed, Relaxed);
    }
    f64::from_bits(BITS.load(Relaxed))
}
