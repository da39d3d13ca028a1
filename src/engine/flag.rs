//! The one word that an annotation loads when off, and then keeps as its guard.

use std::sync::atomic::{AtomicI64, Ordering};

/// Zero for off, or on with some bits, which are kept inverted so that on is negative.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Flag(i64);

impl Flag {
    pub const OFF: Self = Self(0);

    /// `bits` is less than 2^63.
    #[inline(always)]
    pub(super) const fn on(bits: u64) -> Self {
        Self(!bits as i64)
    }

    /// When off, a range must be a load, then a test and a branch at each end; and around a short body,
    /// one test for both ends.
    ///
    /// The word is never 1. The arm for that is there to make this a `switch` to LLVM, which then duplicates
    /// a body of twice the length to save the second test, and keeps the loaded zero as the guard.
    #[inline(always)]
    pub fn is_on(self) -> bool {
        /// Moves the caller's other path out of line. On the callees, `#[cold]` would optimise for size.
        #[cold]
        #[inline(always)]
        fn unlikely() -> bool {
            true
        }
        match self.0 {
            0 => false,
            1 => std::process::abort(),
            _ => unlikely(),
        }
    }

    /// For a word that has been through another language's hands, and may be anything.
    #[cfg(feature = "__bindings")]
    #[inline(always)]
    pub(super) fn is_off(self) -> bool {
        self.0 >= 0
    }

    /// Those given to [`on`](Self::on); all ones if off.
    #[inline(always)]
    pub(super) fn bits(self) -> u64 {
        !self.0 as u64
    }
}

pub(super) struct AtomicFlag(AtomicI64);

impl AtomicFlag {
    #[inline]
    pub const fn new(flag: Flag) -> Self {
        Self(AtomicI64::new(flag.0))
    }

    #[inline(always)]
    pub fn load(&self, order: Ordering) -> Flag {
        Flag(self.0.load(order))
    }

    pub fn store(&self, flag: Flag, order: Ordering) {
        self.0.store(flag.0, order);
    }

    /// Sets or clears some bits, unless the flag is off.
    pub fn set_bits(&self, bits: u64, value: bool) {
        let _ = self.0.fetch_update(Ordering::AcqRel, Ordering::Acquire, |word| {
            let old = Flag(word);
            if !old.is_on() {
                return None;
            }
            Some(Flag::on(if value { old.bits() | bits } else { old.bits() & !bits }).0)
        });
    }
}
