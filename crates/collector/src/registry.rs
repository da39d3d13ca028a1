//! A map from two numbers to a value that is never freed, such as from a domain and an id to a schema.
//!
//! It is a hash trie that only grows: the hash picks a root, and each further bit of it one of a node's two
//! children. A lookup only loads and an insertion is one compare-and-swap, so no thread waits for another, and a
//! forked child finds the map whole.
//!
//! Nothing is removed. A newer value under a key lies further down the same path, so the last one on the path counts.

use rangemark_recorder::AtomicRef;

use crate::session::MEMORY;

const ROOT_BITS: u32 = 14;

struct TrieNode<T> {
    key: [u64; 2],
    value: T,
    children: [AtomicRef<TrieNode<T>>; 2],
}

/// Where a key's path ends.
struct PathEnd<'a, T: 'static> {
    /// The last value with that key on the way.
    newest: Option<&'static T>,
    empty_link: &'a AtomicRef<TrieNode<T>>,
}

pub struct Registry<T>([AtomicRef<TrieNode<T>>; 1 << ROOT_BITS]);

impl<T: Sync + 'static> Registry<T> {
    pub const fn new() -> Self {
        Self([const { AtomicRef::new() }; 1 << ROOT_BITS])
    }

    /// The value that was last inserted under this key.
    pub fn get(&self, key: [u64; 2]) -> Option<&'static T> {
        self.walk(key).newest
    }

    /// `None` if there is no memory for it.
    pub fn insert(&self, key: [u64; 2], value: T) -> Option<&'static T> {
        let node = new_node(key, value)?;
        while !self.walk(key).empty_link.compare_and_set(None, node) {}
        Some(&node.value)
    }

    /// The value under this key, made now if need be. Threads that race all get the same.
    pub fn get_or_insert(&self, key: [u64; 2], make: impl FnOnce() -> T) -> Option<&'static T> {
        if let Some(known) = self.get(key) {
            return Some(known);
        }
        let node = new_node(key, make())?;
        loop {
            let end = self.walk(key);
            if end.newest.is_some() {
                return end.newest;
            }
            if end.empty_link.compare_and_set(None, node) {
                return Some(&node.value);
            }
        }
    }

    fn walk(&self, key: [u64; 2]) -> PathEnd<'_, T> {
        let hash = (key[0].rotate_left(29) ^ key[1]).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut link = &self.0[(hash >> (u64::BITS - ROOT_BITS)) as usize];
        let mut path = hash << ROOT_BITS;
        let mut newest = None;
        while let Some(node) = link.get() {
            if node.key == key {
                newest = Some(&node.value);
            }
            link = &node.children[(path >> 63) as usize];
            path <<= 1;
        }
        PathEnd { newest, empty_link: link }
    }
}

fn new_node<T: Sync>(key: [u64; 2], value: T) -> Option<&'static TrieNode<T>> {
    MEMORY.keep(TrieNode { key, value, children: [AtomicRef::new(), AtomicRef::new()] })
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
