//! A reference that threads set without a lock.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr::{self, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use crate::sys::Mapping;

/// An atomic `Option<&'static T>`, for what is made on first use. It is one word, and zero is `None`.
///
/// Threads that race each make a value, and one compare-and-swap picks the winner. So none waits for another, and a
/// signal handler or a forked child finds either no value or a whole one.
///
/// Each store is a release and each load an acquire, so whoever gets the reference sees what was written before.
#[repr(transparent)]
pub struct AtomicRef<T> {
    /// It has no type, so that the atomic operations are compiled only once.
    pointer: AtomicPtr<u8>,
    target: PhantomData<AtomicPtr<T>>,
}

impl<T> AtomicRef<T> {
    /// One that holds `None`.
    pub const fn new() -> Self {
        Self { pointer: AtomicPtr::new(null_mut()), target: PhantomData }
    }

    /// The pointer, which reaches the whole of a [mapping](Self::replace_with_mapping) and not only its first `T`.
    #[inline(always)]
    pub(crate) fn as_ptr(&self) -> *mut T {
        self.pointer.load(Acquire).cast()
    }

    /// Points to the start of `mapping` for good, if this still holds `old`. If another thread came first, the mapping
    /// is unmapped and the result is false.
    ///
    /// # Safety
    /// The mapping must start with a valid `T`.
    pub(crate) unsafe fn replace_with_mapping(&self, old: *mut T, mapping: Mapping) -> bool {
        let is_replaced = replace(&self.pointer, old.cast(), mapping.start().as_ptr());
        if is_replaced {
            mapping.leak();
        }
        is_replaced
    }
}

impl<T> Default for AtomicRef<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Sync + 'static> AtomicRef<T> {
    /// The value, if there is one yet.
    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or to a `T` that lives for good and was complete before it was stored.
        unsafe { self.as_ptr().as_ref() }
    }

    /// Replaces whatever it holds.
    pub fn set(&self, value: &'static T) {
        self.pointer.store(untyped(value), Release);
    }

    /// Stores `value` if this still holds `expected`, and says whether it did.
    pub fn compare_and_set(&self, expected: Option<&T>, value: &'static T) -> bool {
        let expected = match expected {
            Some(expected) => untyped(expected),
            None => null_mut(),
        };
        replace(&self.pointer, expected, untyped(value))
    }

    /// The value, which `make` gives if there is none yet. Threads that race all get the same one, and the others
    /// that they made go unused. If `make` gives `None`, a later call tries again.
    #[inline(always)]
    pub fn get_or_init(&self, make: impl FnOnce() -> Option<&'static T>) -> Option<&'static T> {
        match self.get() {
            Some(value) => Some(value),
            None => self.init(make),
        }
    }

    #[cold]
    #[inline(never)]
    fn init(&self, make: impl FnOnce() -> Option<&'static T>) -> Option<&'static T> {
        self.compare_and_set(None, make()?);
        self.get()
    }
}

fn untyped<T>(value: &T) -> *mut u8 {
    ptr::from_ref(value).cast_mut().cast()
}

fn replace(pointer: &AtomicPtr<u8>, old: *mut u8, new: *mut u8) -> bool {
    pointer.compare_exchange(old, new, AcqRel, Acquire).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_value_stays_and_a_failure_is_tried_again() {
        let shared = AtomicRef::new();
        assert_eq!(shared.get_or_init(|| None), None);
        let overtaken = || {
            assert!(shared.compare_and_set(None, &1));
            Some(&2)
        };
        assert_eq!(shared.get_or_init(overtaken), Some(&1));
        assert_eq!(shared.get_or_init(|| unreachable!()), Some(&1));
    }
}
