//! Times that the program supplies: from `__itt_get_timestamp`, or from a clock of its own.

use std::ffi::{c_int, c_void};
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use rangemark_recorder::{Time, boot_ns, guard};
use static_assertions::const_assert_eq;

/// Fills in a `__itt_clock_info`: ticks per second, and the tick now.
type Read = unsafe extern "C" fn(info: *mut [u64; 2], data: *mut c_void);

/// `__itt_clock_domain`.
#[repr(C)]
pub struct ClockDomain {
    frequency: AtomicU64,
    base_tick: AtomicU64,
    read: Option<Read>,
    data: *mut c_void,
    reserved: c_int,
    base_ns: AtomicU64,
    older: AtomicPtr<ClockDomain>,
}

const_assert_eq!(size_of::<ClockDomain>(), 56);

static NEWEST: AtomicPtr<ClockDomain> = AtomicPtr::new(null_mut());

impl ClockDomain {
    fn synchronise(&self) {
        let mut info = [0; 2];
        let before = boot_ns();
        // SAFETY: the program gave this function and its argument for this use.
        self.read.inspect(|read| unsafe { read(&mut info, self.data) });
        self.base_ns.store(before + (boot_ns() - before) / 2, Relaxed);
        self.frequency.store(info[0], Relaxed);
        self.base_tick.store(info[1], Relaxed);
    }
}

pub extern "C" fn get_timestamp() -> u64 {
    guard(boot_ns)
}

pub extern "C" fn clock_domain_create(read: Option<Read>, data: *mut c_void) -> Option<&'static ClockDomain> {
    guard(|| {
        let ([frequency, base_tick, base_ns], older) =
            ([0; 3].map(AtomicU64::new), AtomicPtr::new(null_mut()));
        let clock = crate::session::MEMORY.keep(ClockDomain {
            frequency,
            base_tick,
            read,
            data,
            reserved: 0,
            base_ns,
            older,
        })?;
        clock.synchronise();
        let _ = NEWEST.fetch_update(AcqRel, Acquire, |newest| {
            clock.older.store(newest, Relaxed);
            Some(ptr::from_ref(clock).cast_mut())
        });
        Some(clock)
    })
}

pub extern "C" fn clock_domain_reset() {
    guard(|| {
        // SAFETY: the list holds only clock domains, which live for good.
        let load = |link: &AtomicPtr<ClockDomain>| unsafe { link.load(Acquire).as_ref() };
        std::iter::successors(load(&NEWEST), |clock| load(&clock.older)).for_each(ClockDomain::synchronise);
    })
}

/// Without a clock domain, the time is one of [`get_timestamp`]'s. None at all, or a clock that gave no
/// frequency, means now.
pub fn time(clock: Option<&ClockDomain>, timestamp: u64) -> Time {
    let converted = |clock: &ClockDomain| {
        let ticks = i128::from(timestamp) - i128::from(clock.base_tick.load(Relaxed));
        let ns = (ticks * 1_000_000_000).checked_div(clock.frequency.load(Relaxed).into())?;
        u64::try_from(i128::from(clock.base_ns.load(Relaxed)) + ns).ok()
    };
    let ns = clock.map_or(Some(timestamp).filter(|&ns| ns != 0), converted);
    Time::Boot(ns.filter(|_| timestamp != u64::MAX).unwrap_or_else(boot_ns))
}
