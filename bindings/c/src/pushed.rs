//! Each thread's pushed ranges, so that a pop knows which to end.
//!
//! Every push takes a place, even one that is paused or filtered out, so a pop never ends another's range. A signal
//! handler's pushes and pops balance, and use only the places above the depth that it finds.

use std::cell::Cell;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use rangemark::__engine::{self as engine, Flag};
use rangemark_recorder::{self as recorder, Count};

/// Deeper ranges are counted as lost.
const MAX_DEPTH: usize = 1024;

struct PushedRanges {
    /// It goes on counting past [`MAX_DEPTH`].
    depth: Cell<usize>,
    ranges: [Cell<Flag>; MAX_DEPTH],
}

thread_local! {
    // It has no destructor, so it serves to the thread's very end.
    static PUSHED: PushedRanges = const {
        PushedRanges { depth: Cell::new(0), ranges: [const { Cell::new(Flag::OFF) }; MAX_DEPTH] }
    };
}

/// Keeps the range that `begin` gives. False, without calling that, if there is no room.
#[inline(always)]
pub fn push(begin: impl FnOnce() -> Flag) -> bool {
    PUSHED.with(
        #[inline(always)]
        |pushed| {
            let depth = pushed.depth.get();
            pushed.depth.set(depth + 1);
            compiler_fence(SeqCst);
            let Some(place) = pushed.ranges.get(depth) else {
                recorder::count(Count::LostTooDeep);
                return false;
            };
            place.set(begin());
            true
        },
    )
}

#[inline(always)]
pub fn pop() {
    let range = PUSHED.with(|pushed| {
        let depth = pushed.depth.get().checked_sub(1)?;
        let range = pushed.ranges.get(depth).map_or(Flag::OFF, Cell::get);
        compiler_fence(SeqCst);
        pushed.depth.set(depth);
        Some(range)
    });
    match range {
        Some(range) => engine::end_foreign(range),
        None => engine::count_misuse(Count::UnmatchedEnd),
    }
}
