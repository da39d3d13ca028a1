//! The ranges that are open on one thread, oldest first.
//!
//! Most end newest first, which moves `top` down. A pipeline ends them oldest first, which moves `bottom` up, into
//! some slack that is taken back now and then. A range that ends elsewhere costs its distance from the nearer end.
//!
//! The entry at `bottom` has token 0, so `top` always points at something, and the fast path needs no test for empty.

use std::cell::Cell;
use std::num::NonZeroU32;

use crate::limits::DEPTH;

const SLACK: usize = DEPTH / 4;

/// An open range.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Open {
    /// What its end will name: a guard's odd serial number, or a lane's multiple of four.
    pub token: u32,
    /// The id of its name, or [`INLINE_AT`] with the offset of the name's record in the thread's block.
    pub name: u32,
    pub start: u64,
}

/// Set in the token of a lane's entry that was not recorded, and only keeps its pop from closing another.
const GHOST: u32 = 2;
/// See [`Open::name`].
pub const INLINE_AT: u32 = 1 << 31;

impl Open {
    pub fn is_ghost(&self) -> bool {
        self.token & 3 == GHOST
    }

    /// Where the record with its name is, if it has an inline name.
    pub fn inline_at(&self) -> Option<u32> {
        self.name.checked_sub(INLINE_AT)
    }
}

/// All zeros is valid, but needs a [`clear`](Self::clear) before use.
#[repr(C)]
pub struct OpenRanges {
    /// The newest entry.
    pub top: Cell<*const Cell<Open>>,
    /// The index of the entry before the oldest. It is below [`SLACK`].
    bottom: Cell<usize>,
    ghosts: Cell<usize>,
    entries: [Cell<Open>; SLACK + DEPTH],
}

fn recorded(entries: &[Cell<Open>]) -> usize {
    entries.iter().filter(|open| !open.get().is_ghost()).count()
}

impl OpenRanges {
    pub fn clear(&self) {
        self.ghosts.set(0);
        self.set_bounds(0, 0);
    }

    fn set_bounds(&self, bottom: usize, len: usize) {
        self.entries[bottom].set(Open::default());
        self.bottom.set(bottom);
        self.top.set(self.entries.as_ptr().wrapping_add(bottom + len.min(DEPTH)));
    }

    pub fn len(&self) -> usize {
        (self.top.get() as usize - self.entries.as_ptr() as usize) / size_of::<Open>() - self.bottom.get()
    }

    pub fn as_slice(&self) -> &[Cell<Open>] {
        &self.entries[self.bottom.get() + 1..][..self.len()]
    }

    /// Keeps the place of a push that was not recorded. False if there is no room.
    pub fn push_ghost(&self, lane: NonZeroU32) -> bool {
        let len = self.len();
        if len < DEPTH {
            self.set_bounds(self.bottom.get(), len + 1);
            self.as_slice()[len].set(Open { token: lane.get() | GHOST, name: 0, start: 0 });
            self.ghosts.set(self.ghosts.get() + 1);
        }
        len < DEPTH
    }

    /// The index of a guard's range, or of the newest on a lane.
    pub fn find(&self, token: NonZeroU32) -> Option<usize> {
        let (open, token) = (self.as_slice(), token.get());
        if token & 1 == 0 {
            return open.iter().rposition(|open| open.get().token & !GHOST == token);
        }
        let mut from_both_ends = (0..open.len().div_ceil(2)).flat_map(|step| [open.len() - 1 - step, step]);
        from_both_ends.find(|&index| open[index].get().token == token)
    }

    /// How many recorded ranges are newer than the one at this index.
    pub fn recorded_above(&self, index: usize) -> u32 {
        let (up_to, above) = self.as_slice().split_at(index + 1);
        let all = self.len() - self.ghosts.get();
        (if above.len() <= up_to.len() { recorded(above) } else { all - recorded(up_to) }) as u32
    }

    pub fn remove(&self, index: usize) {
        let (open, mut bottom) = (self.as_slice(), self.bottom.get());
        self.ghosts.set(self.ghosts.get() - usize::from(open[index].get().is_ghost()));
        if index >= open.len() / 2 {
            open[index..].windows(2).for_each(|pair| pair[0].set(pair[1].get()));
        } else {
            open[..=index].windows(2).rev().for_each(|pair| pair[1].set(pair[0].get()));
            bottom += 1;
        }
        if bottom == SLACK {
            self.entries[1..].iter().zip(&open[1..]).for_each(|(to, from)| to.set(from.get()));
            bottom = 0;
        }
        self.set_bounds(bottom, open.len() - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_list_wherever_ranges_end() {
        let entries = [const { Cell::new(Open { token: 0, name: 0, start: 0 }) }; SLACK + DEPTH];
        let ranges =
            OpenRanges { top: Cell::new(std::ptr::null()), bottom: 0.into(), ghosts: 0.into(), entries };
        ranges.clear();
        let (mut list, mut random) = (Vec::new(), fastrand::Rng::with_seed(1));
        for serial in (1..40_000).step_by(2) {
            // A ghost makes the entry, and most then become a guard's.
            assert!(ranges.push_ghost(NonZeroU32::new(4).unwrap()));
            if random.u8(..10) > 0 {
                ranges.as_slice()[list.len()].set(Open { token: serial, name: 0, start: 0 });
                ranges.ghosts.set(ranges.ghosts.get() - 1);
            }
            list.push(ranges.as_slice()[list.len()].get());
            if list.len() == DEPTH {
                assert!(!ranges.push_ghost(NonZeroU32::new(4).unwrap()));
                let index = if random.bool() { 0 } else { random.usize(..DEPTH) };
                let open = list.remove(index);
                if !open.is_ghost() {
                    assert_eq!(ranges.find(NonZeroU32::new(open.token).unwrap()), Some(index));
                }
                let newer = list[index..].iter().filter(|open| !open.is_ghost()).count();
                assert_eq!(ranges.recorded_above(index) as usize, newer);
                ranges.remove(index);
                assert_eq!(ranges.entries[ranges.bottom.get()].get().token, 0);
            }
        }
        assert!(ranges.as_slice().iter().map(Cell::get).eq(list));
    }
}
