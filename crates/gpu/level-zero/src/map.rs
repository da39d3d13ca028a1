//! A hash map for handles, which are addresses and need no defence against chosen keys.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::ops::{Deref, DerefMut};

use crate::memory;

/// More than one call adds to a map after an allocation has failed.
const SPARE_ENTRIES: usize = 4;

type Table<K, V> = HashMap<K, V, BuildHasherDefault<AddressHasher>>;

/// It grows a few entries early. If that fails the tracer stops, and the call in progress uses the spare ones.
pub(crate) struct Map<K, V>(Table<K, V>);

impl<K: Eq + Hash, V> Map<K, V> {
    #[inline]
    pub fn insert(&mut self, key: K, value: V) {
        self.grow_early();
        self.0.insert(key, value);
    }

    #[inline]
    pub fn entry(&mut self, key: K) -> Entry<'_, K, V> {
        self.grow_early();
        self.0.entry(key)
    }

    #[inline]
    fn grow_early(&mut self) {
        if self.0.try_reserve(1 + SPARE_ENTRIES).is_err() {
            memory::set_exhausted();
        }
    }
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self(Table::default())
    }
}

impl<K, V> Deref for Map<K, V> {
    type Target = Table<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K, V> DerefMut for Map<K, V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

#[derive(Default)]
pub(crate) struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_usize(byte.into()));
    }

    #[inline]
    fn write_usize(&mut self, word: usize) {
        // The rotation brings well-mixed bits down to where an aligned address has zeros.
        self.0 = (self.0 ^ word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
