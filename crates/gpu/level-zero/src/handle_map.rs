//! A map from the driver's handles, which does not abort the program when memory runs out.
//!
//! The values lie in a vector, and a hash table gives their positions. So the tracer's dozen maps share one copy of the
//! hash table's code, which is what users would otherwise wait for the compiler to make again for each.
//!
//! A map grows a few entries early. If that fails the tracer stops, and the call in progress uses the spare ones.

use rustc_hash::FxHashMap;

use crate::driver::{ZeContext, ZeDevice, ZeEvent, ZeFence, ZeImage, ZeKernel, ZeList, ZePool, ZeQueue};
use crate::memory;

/// More than one call adds to a map after an allocation has failed.
const SPARE_ENTRIES: usize = 4;

pub(crate) trait ZeHandle: Copy {
    fn address(self) -> usize;
}

macro_rules! handles {
    ($($handle:ty),*) => {$(
        impl ZeHandle for $handle {
            fn address(self) -> usize {
                self.0.addr()
            }
        }
    )*};
}
handles!(ZeContext, ZeDevice, ZeEvent, ZeFence, ZeImage, ZeKernel, ZeList, ZePool, ZeQueue);

/// From a handle's address to the position of its entry.
#[derive(Default)]
struct Positions(FxHashMap<usize, usize>);

impl Positions {
    fn get(&self, address: usize) -> Option<usize> {
        self.0.get(&address).copied()
    }

    fn insert(&mut self, address: usize, position: usize) {
        _ = memory::check(self.0.try_reserve(1 + SPARE_ENTRIES));
        self.0.insert(address, position);
    }

    /// Changes a position that is there, which takes no memory.
    fn update(&mut self, address: usize, position: usize) {
        if let Some(old) = self.0.get_mut(&address) {
            *old = position;
        }
    }

    fn remove(&mut self, address: usize) -> Option<usize> {
        self.0.remove(&address)
    }
}

pub(crate) struct HandleMap<K, V> {
    positions: Positions,
    entries: Vec<(K, V)>,
}

impl<K, V> Default for HandleMap<K, V> {
    fn default() -> Self {
        Self { positions: Positions::default(), entries: Vec::new() }
    }
}

impl<K: ZeHandle, V> HandleMap<K, V> {
    pub fn contains(&self, handle: K) -> bool {
        self.positions.get(handle.address()).is_some()
    }

    pub fn get(&self, handle: K) -> Option<&V> {
        let position = self.positions.get(handle.address())?;
        Some(&self.entries[position].1)
    }

    pub fn get_mut(&mut self, handle: K) -> Option<&mut V> {
        let position = self.positions.get(handle.address())?;
        Some(&mut self.entries[position].1)
    }

    pub fn get_or_insert_with(&mut self, handle: K, make: impl FnOnce() -> V) -> &mut V {
        let position = match self.positions.get(handle.address()) {
            Some(position) => position,
            None => self.push(handle, make()),
        };
        &mut self.entries[position].1
    }

    /// Replaces any value that the handle has.
    pub fn insert(&mut self, handle: K, value: V) {
        match self.get_mut(handle) {
            Some(old) => *old = value,
            None => _ = self.push(handle, value),
        }
    }

    /// The last entry takes the place of the one removed, so a loop that removes entries must run backwards.
    pub fn remove(&mut self, handle: K) -> Option<V> {
        let position = self.positions.remove(handle.address())?;
        let (_, value) = self.entries.swap_remove(position);
        if position < self.entries.len() {
            self.positions.update(self.entries[position].0.address(), position);
        }
        Some(value)
    }

    pub fn entries(&self) -> &[(K, V)] {
        &self.entries
    }

    /// Returns the new entry's position.
    fn push(&mut self, handle: K, value: V) -> usize {
        let position = self.entries.len();
        _ = memory::reserve(&mut self.entries, 1 + SPARE_ENTRIES);
        self.entries.push((handle, value));
        self.positions.insert(handle.address(), position);
        position
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(number: usize) -> ZeEvent {
        level_zero_sys::ze_event_handle_t(std::ptr::without_provenance_mut(number * 64))
    }

    #[test]
    fn values_stay_with_their_handles_as_others_are_removed() {
        let mut map = HandleMap::default();
        for number in 0..100 {
            map.insert(event(number), 0);
            map.insert(event(number), number);
        }
        for number in (0..100).step_by(3) {
            assert_eq!(map.remove(event(number)), Some(number));
        }
        for number in 0..100 {
            assert_eq!(map.get(event(number)), if number % 3 == 0 { None } else { Some(&number) });
        }
        assert_eq!(*map.get_or_insert_with(event(1), || 7), 1);
        assert_eq!(*map.get_or_insert_with(event(3), || 7), 7);
    }
}
