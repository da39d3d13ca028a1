//! A map from two numbers to a value that lives for good, such as from a domain and an id to a schema.
//!
//! It is a hash trie that only grows: the hash picks a root, and each further bit of it one of an entry's two
//! children. A lookup only loads and an insertion is one compare-and-swap, so no thread waits for another, and a
//! forked child finds the map whole.
#![allow(unsafe_code)]

use std::ptr::{self, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::session::MEMORY;

const ROOT_BITS: u32 = 14;

struct Entry<T> {
    key: [u64; 2],
    value: T,
    children: [AtomicPtr<Entry<T>>; 2],
}

pub struct Registry<T>([AtomicPtr<Entry<T>>; 1 << ROOT_BITS]);

impl<T: Sync + 'static> Registry<T> {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(null_mut()) }; 1 << ROOT_BITS])
    }

    /// Follows the key's path to the empty link at its end, and also gives the last value with that key on the way.
    fn walk(&self, key: [u64; 2]) -> (Option<&'static T>, &AtomicPtr<Entry<T>>) {
        let hash = (key[0].rotate_left(29) ^ key[1]).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let (mut link, mut path) = (&self.0[(hash >> (u64::BITS - ROOT_BITS)) as usize], hash << ROOT_BITS);
        let mut found = None;
        // SAFETY: a link is null, or an entry that is never freed and was complete before `insert` released it.
        while let Some(entry) = unsafe { link.load(Acquire).as_ref() } {
            if entry.key == key {
                found = Some(&entry.value);
            }
            link = &entry.children[(path >> 63) as usize];
            path <<= 1;
        }
        (found, link)
    }

    /// The value that was last inserted under this key.
    pub fn get(&self, key: [u64; 2]) -> Option<&'static T> {
        self.walk(key).0
    }

    /// `None` if there is no memory for it.
    pub fn insert(&self, key: [u64; 2], value: T) -> Option<&'static T> {
        self.add(key, value, true)
    }

    /// The value under this key, made now if need be. Threads that race all get the same.
    pub fn get_or_insert(&self, key: [u64; 2], make: impl FnOnce() -> T) -> Option<&'static T> {
        self.get(key).or_else(|| self.add(key, make(), false))
    }

    fn add(&self, key: [u64; 2], value: T, replaces: bool) -> Option<&'static T> {
        let entry = MEMORY.keep(Entry { key, value, children: [const { AtomicPtr::new(null_mut()) }; 2] })?;
        loop {
            let (known, link) = self.walk(key);
            if known.is_some() && !replaces {
                return known;
            }
            if link.compare_exchange(null_mut(), ptr::from_ref(entry).cast_mut(), Release, Relaxed).is_ok() {
                return Some(&entry.value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_keys_than_roots_and_the_last_value_wins() {
        static MAP: Registry<u64> = Registry::new();
        for number in 0..40_000 {
            MAP.insert([number % 2, number / 2], number);
        }
        MAP.insert([1, 3], 0);
        assert!((8..40_000).all(|number| MAP.get([number % 2, number / 2]) == Some(&number)));
        assert_eq!((MAP.get([1, 3]), MAP.get([2, 0])), (Some(&0), None));
    }
}
