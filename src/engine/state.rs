//! The one word that says where annotations go.
//!
//! ```text
//!                            ┌─► off        nobody listens, and that never changes
//! UNSTARTED ── start-up ─────┤
//!                            └─► on, with   RECORD and LEVEL_ZERO, which never change, and
//!                                           a bit for each vendor, which a pause clears and a resume sets
//! ```
//!
//! Three things stay true:
//!
//! - Unstarted counts as on. So the first annotation leaves the fast path, and starts up, without a second test there.
//! - Off is final. So a callsite may copy it into a flag of its own and never look here again. That is why a process
//!   whose vendors are all paused is on with no bits, and not off.
//! - Start-up's store publishes all that it set up, such as a vendor's functions. Whoever acts on a bit loads it with
//!   `Acquire`. Only [`flag`] is relaxed, since all it decides is whether to call a function that loads again.
//!
//! The recorder has a pause of its own, which other processes can set, so that does not show here.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use super::flag::{AtomicFlag, Flag};
use crate::sys::level_zero;
use crate::vendor::{self, VendorSet};

/// The low bits are the [`VendorSet`] of those that are attached and not paused.
#[derive(Clone, Copy)]
pub struct EngineState(pub u8);

pub const RECORD: u8 = 1 << 3;
pub const LEVEL_ZERO: u8 = 1 << 4;
const UNSTARTED: u8 = 1 << 7;

static STATE: AtomicFlag = AtomicFlag::new(Flag::on(UNSTARTED as u64));

#[inline(always)]
pub fn flag() -> Flag {
    STATE.load(Relaxed)
}

/// Ends start-up. It is sequentially consistent for the sake of [`EngineState::in_total_order`].
pub fn publish(flag: Flag) {
    STATE.store(flag, SeqCst);
}

/// Has annotations sent to these vendors, or no longer.
pub fn set_vendors(vendors: VendorSet, is_on: bool) {
    STATE.set_bits(vendors.into(), is_on);
}

impl EngineState {
    #[inline(always)]
    pub fn now() -> Self {
        Self::of(STATE.load(Acquire))
    }

    /// Of a thread that has just written with `SeqCst` and one that calls [`publish`], at least one sees the other.
    pub fn in_total_order() -> Self {
        Self::of(STATE.load(SeqCst))
    }

    /// The state for a range, task or mark that is about to begin, and whose GPU work must not be missed.
    #[inline(always)]
    pub fn before_event() -> Self {
        let state = Self::now();
        if state.0 & LEVEL_ZERO != 0 {
            level_zero::attach_late();
        }
        state
    }

    /// The bits of a flag that is off are all ones, which do not fit, and so give no bits.
    #[inline(always)]
    fn of(flag: Flag) -> Self {
        Self(u8::try_from(flag.bits()).unwrap_or(0))
    }

    /// This and the next test the whole word with one comparison, for the two cases that have a fast path.
    #[inline(always)]
    pub fn only_records() -> bool {
        cfg!(feature = "record") && STATE.load(Acquire).bits() == u64::from(RECORD)
    }

    #[inline(always)]
    pub fn only_feeds_itt() -> bool {
        cfg!(feature = "itt") && STATE.load(Acquire).bits() == u64::from(vendor::ITT)
    }

    #[inline(always)]
    pub fn is_unstarted(self) -> bool {
        self.0 == UNSTARTED
    }

    #[inline(always)]
    pub fn has_listener(self) -> bool {
        self.0 & !UNSTARTED != 0
    }

    #[inline(always)]
    pub fn records(self) -> bool {
        cfg!(feature = "record") && self.0 & RECORD != 0
    }

    #[inline(always)]
    pub fn vendors(self) -> VendorSet {
        self.0 & vendor::ALL
    }
}
