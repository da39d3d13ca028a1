//! Ticks, and the anchors that tie them to the system's clocks.
//!
//! Records hold raw ticks of the CPU's counter, which is the cheapest clock to read. The recorder never converts them.
//! It writes anchors, each one moment on every clock, and the reader fits the conversion through those.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rangemark_format::header::{self, Anchor};

use crate::config::settings;
use crate::sys::{self, ClockPair, read_counter_in_order, read_together};

/// The CPU's counter, or [`sys::boot_ns`] where this crate cannot read that.
#[inline(always)]
pub(crate) fn read_counter() -> u64 {
    if sys::HAS_COUNTER { sys::read_counter() } else { sys::boot_ns() }
}

/// The nanoseconds since 1970 at which [`boot_ns`](crate::boot_ns) was 0.
pub fn boot_time_ns() -> u64 {
    sys::real_ns().saturating_sub(sys::boot_ns())
}

/// Where a process's ticks come from. The numbers are those of a file's header.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum TickSource {
    Os = header::CLOCK_NANOSECONDS,
    Counter = header::CLOCK_COUNTER,
}

impl TickSource {
    /// That of this process and its forks. The first call decides.
    pub fn chosen() -> Self {
        const UNDECIDED: u32 = u32::MAX;
        static CHOSEN: AtomicU32 = AtomicU32::new(UNDECIDED);
        if CHOSEN.load(Relaxed) == UNDECIDED {
            let _errno = sys::KeepErrno::new();
            let choice =
                if !settings().os_clock && sys::is_counter_stable() { Self::Counter } else { Self::Os };
            let _ = CHOSEN.compare_exchange(UNDECIDED, choice as u32, Relaxed, Relaxed);
        }
        if CHOSEN.load(Relaxed) == Self::Counter as u32 { Self::Counter } else { Self::Os }
    }

    #[inline]
    pub fn now(self) -> u64 {
        match self {
            Self::Os => sys::boot_ns(),
            Self::Counter => read_counter(),
        }
    }

    /// The present moment in ticks and on [`sys::boot_ns`].
    pub fn now_with_boot_ns(self) -> ClockPair {
        match self {
            Self::Os => {
                let ns = sys::boot_ns();
                ClockPair { tick: ns, ns }
            }
            Self::Counter => read_together(read_counter_in_order, sys::boot_ns),
        }
    }

    /// The present moment on every clock.
    pub fn anchor(self) -> Anchor {
        let ClockPair { tick, ns: boot_ns } = self.now_with_boot_ns();
        let raw_ns = time_at(boot_ns, sys::raw_ns);
        let real_ns = time_at(boot_ns, sys::real_ns);
        Anchor { tick, boot_ns, raw_ns, real_ns }
    }
}

/// What `clock` read a moment ago, when [`sys::boot_ns`] read `boot_ns`.
fn time_at(boot_ns: u64, clock: fn() -> u64) -> u64 {
    let later = read_together(sys::boot_ns, clock);
    later.ns.saturating_sub(later.tick.saturating_sub(boot_ns))
}
