//! A set of some hundred thousand values that live for good, found by their hash.
//!
//! A [`Registry`](crate::registry::Registry) of that size costs several cache misses for each lookup. Here each place has
//! a byte of the hash as its tag, and the tags lie together, so a value that is missing is known to be so from the cache.
//! It takes no lock. Threads that race may add equal values, and either is then found.
#![allow(unsafe_code)]

use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8};

use crate::session::MEMORY;

/// The set is mapped in parts, as they are needed.
const PARTS: usize = 16;
const PLACES: usize = 1 << 15;
const PROBES: usize = 64;
const FREE: u8 = 0;

/// All zeros is empty.
struct Part<T> {
    tags: [AtomicU8; PLACES],
    values: [AtomicPtr<T>; PLACES],
}

pub struct LargeSet<T>([AtomicPtr<Part<T>>; PARTS]);

/// The tag for a hash, and the places in its part where it may be.
fn tag_and_places(hash: u64) -> (u8, impl Iterator<Item = usize>) {
    let (tag, home) = (((hash >> 56) as u8).max(FREE + 1), hash as usize / PARTS);
    (tag, (0..PROBES).map(move |step| (home + step) % PLACES))
}

impl<T: Sync + 'static> LargeSet<T> {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(null_mut()) }; PARTS])
    }

    fn part(&self, hash: u64) -> Option<&'static Part<T>> {
        // SAFETY: null, or zeroed memory of a part's size that is never freed.
        unsafe { self.0[hash as usize % PARTS].load(Acquire).as_ref() }
    }

    pub fn find(&self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<&'static T> {
        let (part, (tag, places)) = (self.part(hash)?, tag_and_places(hash));
        for place in places {
            match part.tags[place].load(Relaxed) {
                FREE => break,
                other if other != tag => continue,
                _ => {}
            }
            // SAFETY: null, or a value that lives for good and was complete before `insert` released it.
            let value = unsafe { part.values[place].load(Acquire).as_ref() };
            if value.is_some_and(&is_it) {
                return value;
            }
        }
        None
    }

    /// False if there is no memory, or no free place near the value's own.
    pub fn insert(&self, hash: u64, value: &'static T) -> bool {
        if self.part(hash).is_none() {
            let Some(fresh) = MEMORY.allocate(size_of::<Part<T>>()) else { return false };
            let link = &self.0[hash as usize % PARTS];
            let _ = link.compare_exchange(null_mut(), fresh.cast().as_ptr(), Release, Relaxed);
        }
        let (Some(part), (tag, mut places)) = (self.part(hash), tag_and_places(hash)) else { return false };
        let take = |own: &AtomicU8| {
            own.load(Relaxed) == FREE && own.compare_exchange(FREE, tag, Relaxed, Relaxed).is_ok()
        };
        let Some(place) = places.find(|&place| take(&part.tags[place])) else { return false };
        part.values[place].store(ptr::from_ref(value).cast_mut(), Release);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_with_one_hash_stay_apart_until_their_places_are_taken() {
        static SET: LargeSet<usize> = LargeSet::new();
        // Its places wrap round the end of its part, and its tag would be that of a free place.
        let hash = (PARTS * (PLACES - 2)) as u64;
        let values = Vec::leak((0..=PROBES).collect());
        assert_eq!(values.iter().filter(|value| SET.insert(hash, value)).count(), PROBES);
        assert!((0..PROBES).all(|value| SET.find(hash, |&known| known == value) == Some(&value)));
        assert_eq!((SET.find(hash, |&known| known == PROBES), SET.find(hash + 1, |_| true)), (None, None));
    }
}
