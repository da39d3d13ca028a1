//! Times that the program supplies: from `__itt_get_timestamp`, or from a clock of its own.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::{AtomicRef, Time, boot_ns, guard};
use static_assertions::const_assert_eq;

use crate::session::MEMORY;

/// `__itt_timestamp_none`.
const NO_TIMESTAMP: u64 = u64::MAX;

/// `__itt_clock_info`.
#[repr(C)]
pub struct IttClockInfo {
    ticks_per_second: u64,
    tick_now: u64,
}

type GetClockInfo = unsafe extern "C" fn(info: *mut IttClockInfo, data: *mut c_void);

/// `__itt_clock_domain`. The program's clock read `base_tick` when ours read `base_ns`.
#[repr(C)]
pub struct ClockDomain {
    ticks_per_second: AtomicU64,
    base_tick: AtomicU64,
    get_info: Option<GetClockInfo>,
    data: *mut c_void,
    reserved: c_int,
    base_ns: AtomicU64,
    older: AtomicRef<ClockDomain>,
}

const_assert_eq!(size_of::<ClockDomain>(), 56);

// SAFETY: `data` is never followed here, only handed back to the program's function.
unsafe impl Sync for ClockDomain {}

/// The head of the list of all clock domains.
static NEWEST: AtomicRef<ClockDomain> = AtomicRef::new();

impl ClockDomain {
    fn synchronise(&self) {
        let mut info = IttClockInfo { ticks_per_second: 0, tick_now: 0 };
        let before = boot_ns();
        if let Some(get_info) = self.get_info {
            // SAFETY: the program gave this function and its argument for this use.
            unsafe { get_info(&mut info, self.data) };
        }
        self.base_ns.store(before + (boot_ns() - before) / 2, Relaxed);
        self.ticks_per_second.store(info.ticks_per_second, Relaxed);
        self.base_tick.store(info.tick_now, Relaxed);
    }

    /// `None` if the clock gave no frequency, or the time is before the boot.
    fn to_boot_ns(&self, tick: u64) -> Option<u64> {
        let ticks = i128::from(tick) - i128::from(self.base_tick.load(Relaxed));
        let ns = (ticks * 1_000_000_000).checked_div(self.ticks_per_second.load(Relaxed).into())?;
        u64::try_from(i128::from(self.base_ns.load(Relaxed)) + ns).ok()
    }
}

pub extern "C" fn get_timestamp() -> u64 {
    guard(boot_ns)
}

pub extern "C" fn clock_domain_create(
    get_info: Option<GetClockInfo>,
    data: *mut c_void,
) -> Option<&'static ClockDomain> {
    guard(|| {
        let clock = MEMORY.keep(ClockDomain {
            ticks_per_second: AtomicU64::new(0),
            base_tick: AtomicU64::new(0),
            get_info,
            data,
            reserved: 0,
            base_ns: AtomicU64::new(0),
            older: AtomicRef::new(),
        })?;
        clock.synchronise();
        loop {
            let newest = NEWEST.get();
            if let Some(newest) = newest {
                clock.older.set(newest);
            }
            if NEWEST.compare_and_set(newest, clock) {
                return Some(clock);
            }
        }
    })
}

pub extern "C" fn clock_domain_reset() {
    guard(|| {
        let mut next = NEWEST.get();
        while let Some(clock) = next {
            clock.synchronise();
            next = clock.older.get();
        }
    })
}

/// Without a clock domain, the timestamp is one of [`get_timestamp`]'s. One that says nothing means now.
pub fn time(clock: Option<&ClockDomain>, timestamp: u64) -> Time {
    rangemark_recorder::note_own_time();
    let ns = match clock {
        _ if timestamp == NO_TIMESTAMP => None,
        Some(clock) => clock.to_boot_ns(timestamp),
        None if timestamp == 0 => None,
        None => Some(timestamp),
    };
    Time::Boot(ns.unwrap_or_else(boot_ns))
}
