//! The standard library's stable sort, compiled once.
//!
//! Every annotated program builds this crate. A call to `slice::sort_by` compiles the whole algorithm again for its
//! type and closure, and the twenty here would add half to the crate's build time. Nothing sorts once per event.

use std::cmp::Ordering;

pub(crate) fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let order = sorted_indices(items.len(), &|a, b| compare(&items[a], &items[b]));
    permute(order, &mut |a, b| items.swap(a, b));
}

/// The numbers below `length`, in the order that `compare` gives. Equal ones stay in rising order.
pub(crate) fn sorted_indices(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut indices = Vec::from_iter(0..length);
    indices.sort_by(|&a, &b| compare(a, b));
    indices
}

/// Brings the item at `order[place]` to each place, one cycle at a time.
fn permute(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..order.len() {
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut order[place], place);
            if source == start {
                break;
            }
            swap(place, source);
            place = source;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_standard_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..100 {
            let mut ours: Vec<_> = (0..length).map(|index| (random.u8(..10), index)).collect();
            let mut standard = ours.clone();
            standard.sort_by_key(|pair| pair.0);
            super::sort_by(&mut ours, |a, b| a.0.cmp(&b.0));
            assert_eq!(ours, standard);
        }
    }
}
