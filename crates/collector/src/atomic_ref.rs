//! A reference that threads share without a lock.
#![allow(unsafe_code)]

use std::ptr::{self, null, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rangemark_recorder::{EventName, Name};

/// An atomic `Option<&'static T>`. It is one word, and zero is `None`, so it can lie in a C struct's spare field.
///
/// Each store is a release and each load an acquire, so a thread that gets the reference sees the whole value.
#[repr(transparent)]
pub struct AtomicRef<T>(AtomicPtr<T>);

impl<T: Sync + 'static> AtomicRef<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or was made from a `&'static T` by one of the two methods below.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn set(&self, value: &'static T) -> &'static T {
        self.0.store(ptr::from_ref(value).cast_mut(), Release);
        value
    }

    /// Stores `value` if this still holds `expected`, and says whether it did.
    pub fn compare_and_set(&self, expected: Option<&T>, value: &'static T) -> bool {
        let expected = expected.map_or(null(), ptr::from_ref).cast_mut();
        self.0.compare_exchange(expected, ptr::from_ref(value).cast_mut(), Release, Relaxed).is_ok()
    }
}

/// A handle's cache of the name that it stands for.
impl AtomicRef<Name> {
    /// The cached name, if it is in this domain. A string's handle may be used with any.
    #[inline(always)]
    pub fn get_in(&self, domain: &Name) -> Option<&'static Name> {
        let name = self.get()?;
        if ptr::eq(name.domain()?, domain) { Some(name) } else { None }
    }

    /// Caches the name if it has an entry in the name table.
    pub fn remember(&self, name: EventName<'_>) {
        if let EventName::Interned(entry) = name {
            self.set(entry);
        }
    }
}
