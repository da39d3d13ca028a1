//! Sorting and grouping by index, through trait objects, so that the code is compiled once.

use std::cmp::Ordering;

use crate::sort::sorted_indices;

/// Sorts the numbers below `length`, and calls `visit` with each run of those that `compare` finds equal.
pub(super) fn for_each_equal(
    length: usize,
    compare: &dyn Fn(usize, usize) -> Ordering,
    visit: &mut dyn FnMut(&[usize]),
) {
    let indices = sorted_indices(length, compare);
    let mut start = 0;
    while start < length {
        let mut end = start + 1;
        while end < length && compare(indices[start], indices[end]).is_eq() {
            end += 1;
        }
        visit(&indices[start..end]);
        start = end;
    }
}

/// The texts in order, each once.
pub(super) fn distinct<'a>(texts: &[&'a str]) -> Vec<&'a str> {
    let mut distinct = Vec::new();
    for_each_equal(texts.len(), &|a, b| texts[a].cmp(texts[b]), &mut |equal| distinct.push(texts[equal[0]]));
    distinct
}
