//! The ranges that are open on one thread, oldest first.
//!
//! ```text
//!  entries: │ slack │ sentinel │ oldest │ ... │ newest │ free │
//!                     ▲ bottom                  ▲ top
//! ```
//!
//! Most ranges end newest first, which moves `top` down. A pipeline ends them oldest first, which moves `bottom` up,
//! into some slack that is taken back now and then. A range that ends elsewhere costs its distance from the nearer end.
//!
//! Each entry has the token by which its end will name it:
//!
//! | low two bits | the token is |
//! | --- | --- |
//! | 01, 11 | the serial number of one range |
//! | 00 | a lane, whose pop ends its newest range |
//! | 10 | a lane too, but the push was not recorded. The entry only keeps its pop from ending another range |
//!
//! The sentinel has token 0, which no end names. So `top` always points at an entry, and the fast path needs no test
//! for an empty stack.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::num::NonZeroU32;

use rangemark_format::limits::DEPTH;
use rangemark_format::record::INLINE_NAME;

const SLACK: usize = DEPTH / 4;
/// Set in a lane's token if the push was not recorded.
const UNRECORDED: u32 = 2;

pub(crate) fn is_lane(token: NonZeroU32) -> bool {
    token.get() & 1 == 0
}

/// The id of an open range's name, or where its inline name is in the thread's block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StackName(u32);

impl StackName {
    const INLINE: u32 = 1 << 31;
    /// Set only in the flight recorder.
    const POLL: u32 = 1 << 30;

    #[inline(always)]
    pub const fn with_id(id: u32) -> Self {
        Self(id)
    }

    /// `offset` is that of the name's record.
    pub fn inline_at(offset: u32) -> Self {
        Self(Self::INLINE + offset)
    }

    pub fn inline_offset(self) -> Option<u32> {
        (self.0 & !Self::POLL).checked_sub(Self::INLINE)
    }

    /// The same name, for a range that belongs to a task or does not.
    pub fn of_poll(self, is_poll: bool) -> Self {
        if is_poll { Self(self.0 | Self::POLL) } else { self }
    }

    pub fn is_poll(self) -> bool {
        self.0 & Self::POLL != 0
    }

    /// What a record calls it.
    pub fn id(self) -> u32 {
        if self.0 >= Self::INLINE { INLINE_NAME } else { self.0 & !Self::POLL }
    }
}

/// An open range.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct OpenRangeEntry {
    pub token: u32,
    pub name: StackName,
    pub start_tick: u64,
}

impl OpenRangeEntry {
    const SENTINEL: Self = Self { token: 0, name: StackName::with_id(0), start_tick: 0 };

    pub fn is_recorded(self) -> bool {
        self.token & 3 != UNRECORDED
    }
}

/// All zeros is valid, but needs a [`clear`](Self::clear) before use. It must not move afterwards.
#[repr(C)]
pub(crate) struct OpenRangeStack {
    /// The newest entry.
    top: Cell<*const Cell<OpenRangeEntry>>,
    /// The index of the sentinel. It is below [`SLACK`].
    bottom: Cell<usize>,
    unrecorded: Cell<usize>,
    entries: [Cell<OpenRangeEntry>; SLACK + DEPTH],
}

impl OpenRangeStack {
    pub fn clear(&self) {
        self.unrecorded.set(0);
        self.set_bounds(0, 0);
    }

    fn set_bounds(&self, bottom: usize, len: usize) {
        self.entries[bottom].set(OpenRangeEntry::SENTINEL);
        self.bottom.set(bottom);
        self.top.set(self.entries.as_ptr().wrapping_add(bottom + len.min(DEPTH)));
    }

    pub fn len(&self) -> usize {
        (self.top.get() as usize - self.entries.as_ptr() as usize) / size_of::<OpenRangeEntry>()
            - self.bottom.get()
    }

    pub fn as_slice(&self) -> &[Cell<OpenRangeEntry>] {
        let oldest = self.bottom.get() + 1;
        &self.entries[oldest..oldest + self.len()]
    }

    pub fn get(&self, index: usize) -> OpenRangeEntry {
        self.as_slice()[index].get()
    }

    /// # Safety
    /// The stack must have been cleared, and must hold fewer than [`DEPTH`] ranges.
    #[inline(always)]
    pub unsafe fn push(&self, entry: OpenRangeEntry) {
        let top = self.top.get().wrapping_add(1);
        // SAFETY: `bottom` is below `SLACK` and the length below `DEPTH`, so the next entry is in the array.
        unsafe { &*top }.set(entry);
        self.top.set(top);
    }

    /// Removes the newest range if it has this token, and says whether it did.
    ///
    /// # Safety
    /// The stack must have been cleared.
    #[inline(always)]
    pub unsafe fn pop_if(&self, token: NonZeroU32) -> bool {
        let top = self.top.get();
        // SAFETY: once the stack has been cleared, `top` points at an entry or at the sentinel.
        if unsafe { &*top }.get().token != token.get() {
            return false;
        }
        // No token is the sentinel's, so there is an entry below.
        self.top.set(top.wrapping_sub(1));
        true
    }

    /// Keeps the place of a push that was not recorded. False if the stack is full.
    pub fn push_unrecorded(&self, lane: NonZeroU32) -> bool {
        let len = self.len();
        if len >= DEPTH {
            return false;
        }
        self.set_bounds(self.bottom.get(), len + 1);
        self.as_slice()[len]
            .set(OpenRangeEntry { token: lane.get() | UNRECORDED, ..OpenRangeEntry::SENTINEL });
        self.unrecorded.set(self.unrecorded.get() + 1);
        true
    }

    /// The index of the range with this serial number, or of the newest on this lane.
    pub fn find(&self, token: NonZeroU32) -> Option<usize> {
        let mut rest = self.as_slice();
        if is_lane(token) {
            while let [older @ .., newest] = rest {
                if newest.get().token & !UNRECORDED == token.get() {
                    return Some(older.len());
                }
                rest = older;
            }
            return None;
        }
        // It is most likely near one of the ends, so the search goes inwards from both.
        let mut skipped = 0;
        while let [oldest, between @ .., newest] = rest {
            if newest.get().token == token.get() {
                return Some(skipped + between.len() + 1);
            }
            if oldest.get().token == token.get() {
                return Some(skipped);
            }
            rest = between;
            skipped += 1;
        }
        match rest {
            [middle] if middle.get().token == token.get() => Some(skipped),
            _ => None,
        }
    }

    /// How many recorded ranges are newer than the one at this index.
    pub fn recorded_above(&self, index: usize) -> u32 {
        let (up_to, above) = self.as_slice().split_at(index + 1);
        let unrecorded_above = if above.len() <= up_to.len() {
            count_unrecorded(above)
        } else {
            self.unrecorded.get() - count_unrecorded(up_to)
        };
        (above.len() - unrecorded_above) as u32
    }

    pub fn remove(&self, index: usize) {
        let open = self.as_slice();
        if !open[index].get().is_recorded() {
            self.unrecorded.set(self.unrecorded.get() - 1);
        }
        let mut bottom = self.bottom.get();
        if index >= open.len() / 2 {
            for place in index + 1..open.len() {
                open[place - 1].set(open[place].get());
            }
        } else {
            for place in (0..index).rev() {
                open[place + 1].set(open[place].get());
            }
            bottom += 1;
        }
        if bottom == SLACK {
            for place in 1..open.len() {
                self.entries[place].set(self.entries[SLACK + place].get());
            }
            bottom = 0;
        }
        self.set_bounds(bottom, open.len() - 1);
    }
}

fn count_unrecorded(entries: &[Cell<OpenRangeEntry>]) -> usize {
    let mut count = 0;
    for entry in entries {
        count += usize::from(!entry.get().is_recorded());
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_list_wherever_ranges_end() {
        let entries = [const { Cell::new(OpenRangeEntry::SENTINEL) }; SLACK + DEPTH];
        let stack = OpenRangeStack {
            top: Cell::new(std::ptr::null()),
            bottom: 0.into(),
            unrecorded: 0.into(),
            entries,
        };
        stack.clear();
        let lane = NonZeroU32::new(4).unwrap();
        let mut list = Vec::new();
        let mut random = fastrand::Rng::with_seed(1);
        for serial in (1..40_000).step_by(2) {
            if random.u8(..10) == 0 {
                assert!(stack.push_unrecorded(lane));
            } else {
                // SAFETY: it was cleared, and a range is removed below whenever it is full.
                unsafe { stack.push(OpenRangeEntry { token: serial, ..OpenRangeEntry::SENTINEL }) };
            }
            list.push(stack.get(list.len()));
            if list.len() == DEPTH {
                assert!(!stack.push_unrecorded(lane));
                let index = if random.bool() { 0 } else { random.usize(..DEPTH) };
                let ended = list.remove(index);
                if ended.is_recorded() {
                    assert_eq!(stack.find(NonZeroU32::new(ended.token).unwrap()), Some(index));
                }
                let newer = list[index..].iter().filter(|entry| entry.is_recorded()).count();
                assert_eq!(stack.recorded_above(index) as usize, newer);
                stack.remove(index);
                assert_eq!(stack.entries[stack.bottom.get()].get().token, 0);
            }
        }
        assert!(stack.as_slice().iter().map(Cell::get).eq(list));
    }
}
