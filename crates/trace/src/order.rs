//! Sorting that is compiled once.
//!
//! Every annotated program builds this crate, and the standard library's sorts and B-trees, compiled anew
//! for each use, would take a third of that time. Nothing here sorts once per event.

use std::cmp::Ordering;

/// Stable sorts.
pub(crate) trait Order<T> {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(|a, b| key(a).cmp(&key(b)));
    }

    fn order(&mut self)
    where
        T: Ord,
    {
        self.order_by(T::cmp);
    }
}

impl<T> Order<T> for [T] {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let sources = sorted_indices(self.len(), &|a, b| compare(&self[a], &self[b]));
        permute(sources, &mut |a, b| self.swap(a, b));
    }
}

#[inline(never)]
fn sorted_indices(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut indices: Vec<_> = (0..length).collect();
    indices.sort_by(|&a, &b| compare(a, b));
    indices
}

/// Brings the item at `sources[place]` to each place, one cycle at a time.
#[inline(never)]
fn permute(mut sources: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..sources.len() {
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut sources[place], place);
            if source == start {
                break;
            }
            swap(place, source);
            place = source;
        }
    }
}

/// The values of each key, in their order, by ascending key.
pub(crate) fn grouped<T, K: Ord>(mut values: Vec<T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    values.order_by_key(&key);
    let mut groups: Vec<Vec<T>> = Vec::new();
    for value in values {
        match groups.last_mut() {
            Some(group) if key(&group[0]) == key(&value) => group.push(value),
            _ => groups.push(vec![value]),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..100 {
            let mut ours: Vec<_> = (0..length).map(|index| (random.u8(..10), index)).collect();
            let mut standard = ours.clone();
            standard.sort_by_key(|pair| pair.0);
            assert_eq!(
                grouped(ours.clone(), |pair| pair.0),
                standard.chunk_by(|a, b| a.0 == b.0).collect::<Vec<_>>()
            );
            ours.order_by_key(|pair| pair.0);
            assert_eq!(ours, standard);
        }
    }
}
