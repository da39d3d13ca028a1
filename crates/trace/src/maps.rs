//! The two hash maps that this crate uses for everything.
//!
//! Every annotated program builds this crate, and each further pair of key and value types would compile the whole hash
//! table again. So a value is an index into a vector, or a count, and a set is a map whose values go unused.

use rustc_hash::FxHashMap;

pub(crate) type NumberMap = FxHashMap<[u64; 2], usize>;
pub(crate) type TextMap = FxHashMap<Vec<u8>, usize>;

/// The index that `key` has, which is `next` if the key is new.
pub(crate) fn index_of_numbers(map: &mut NumberMap, key: [u64; 2], next: usize) -> usize {
    if let Some(&index) = map.get(&key) {
        return index;
    }
    map.insert(key, next);
    next
}

/// The index that `key` has, which is `next` if the key is new.
pub(crate) fn index_of_text(map: &mut TextMap, key: &[u8], next: usize) -> usize {
    if let Some(&index) = map.get(key) {
        return index;
    }
    map.insert(key.to_vec(), next);
    next
}
