//! A map from two numbers to a value that lives for good, such as from a domain and an id to a schema.
//!
//! Each bucket is a list that only grows, at its head. A lookup only loads and an insertion is one
//! compare-and-swap, so no thread waits for another, and a forked child finds the map whole.
#![allow(unsafe_code)]

use std::ptr::{self, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::arena;

const BUCKET_BITS: u32 = 14;

struct Entry<T> {
    key: [u64; 2],
    value: T,
    older: AtomicPtr<Entry<T>>,
}

pub struct Registry<T>([AtomicPtr<Entry<T>>; 1 << BUCKET_BITS]);

impl<T: Sync + 'static> Registry<T> {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(null_mut()) }; 1 << BUCKET_BITS])
    }

    fn bucket(&self, key: [u64; 2]) -> &AtomicPtr<Entry<T>> {
        let hash = (key[0].rotate_left(29) ^ key[1]).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        &self.0[(hash >> (u64::BITS - BUCKET_BITS)) as usize]
    }

    /// The value that was last inserted under this key.
    pub fn get(&self, key: [u64; 2]) -> Option<&'static T> {
        let mut link = self.bucket(key);
        loop {
            // SAFETY: a link is null, or an entry in the arena that was complete before `insert` released it.
            let entry: &'static Entry<T> = unsafe { link.load(Acquire).as_ref() }?;
            if entry.key == key {
                return Some(&entry.value);
            }
            link = &entry.older;
        }
    }

    /// `None` if there is no memory for it.
    pub fn insert(&self, key: [u64; 2], value: T) -> Option<&'static T> {
        let entry = arena::keep(Entry { key, value, older: AtomicPtr::new(null_mut()) })?;
        let _ = self.bucket(key).fetch_update(AcqRel, Acquire, |newest| {
            entry.older.store(newest, Relaxed);
            Some(ptr::from_ref(entry).cast_mut())
        });
        Some(&entry.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_keys_than_buckets_and_the_last_value_wins() {
        static MAP: Registry<u64> = Registry::new();
        for number in 0..40_000 {
            MAP.insert([number % 2, number / 2], number);
        }
        MAP.insert([1, 3], 0);
        assert!((8..40_000).all(|number| MAP.get([number % 2, number / 2]) == Some(&number)));
        assert_eq!((MAP.get([1, 3]), MAP.get([2, 0])), (Some(&0), None));
    }
}
