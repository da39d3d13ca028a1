//! Ranges of the foreign interfaces that push and pop, where an end does not say which range it means.
//!
//! A pop ends the newest range of its lane. So every push must leave something for its pop to take, even one that is
//! filtered, paused or lost: an unrecorded entry on the stack, or a count if the stack is full.

use std::num::NonZeroU32;

use rangemark_format::Count;
use rangemark_format::limits::TAGGED_DEPTH;

use super::args::{Arg, Key, RecordArgs};
use super::ranges::{Token, annotate, annotate_at, end_anywhere, try_end_newest};
use super::reservation::{BeginRecord, Reservation};
use super::slow_path::{Purpose, RecordName, attach_for};
use crate::attach::{AttachedThread, ThreadGuard};
use crate::config::is_enabled;
use crate::name_table::Name;
use crate::names::EventName;
use crate::recording::{is_forked, skips_for_pause};
use crate::start::current_process;
use crate::thread::RangeTag;

/// A push-and-pop stack of some foreign interface. Ranges of different lanes may cross.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane(NonZeroU32);

impl Lane {
    /// Each domain has one lane.
    #[inline]
    pub fn of(domain: &Name) -> Self {
        // The token of a lane is a multiple of four. No domain has the number 0.
        Self(NonZeroU32::new(domain.number() << 2).unwrap_or(const { NonZeroU32::new(4).unwrap() }))
    }
}

/// Begins a range that the next unmatched [`pop`] on this lane and thread ends.
#[inline(always)]
pub fn push<'a>(lane: Lane, name: impl Into<EventName<'a>>) {
    // It takes two registers, where an `EventName` would need a place on the caller's stack.
    #[cold]
    #[inline(never)]
    fn slowly(lane: Lane, name: &'static Name) {
        push_slowly(lane, name.into(), &[]);
    }
    match name.into() {
        EventName::Interned(name) => {
            if !try_push(lane, name, RecordArgs::NONE) {
                slowly(lane, name);
            }
        }
        inline => push_slowly(lane, inline, &[]),
    }
}

/// [`push`], with arguments.
#[inline]
pub fn push_with(lane: Lane, name: EventName<'_>, args: &[Arg<'_>]) {
    if let EventName::Interned(name) = name {
        if try_push(lane, name, RecordArgs::given(args)) {
            return;
        }
    }
    push_slowly(lane, name, args);
}

#[inline(always)]
fn try_push(lane: Lane, name: &Name, args: RecordArgs<'_>) -> bool {
    if skips_for_pause() {
        push_unrecorded(lane);
        return true;
    }
    let Some(thread) = ThreadGuard::enter() else { return false };
    let Some(reservation) = Reservation::<BeginRecord>::fast_start(&thread, name, args) else { return false };
    reservation.begin(lane.0);
    true
}

#[cold]
fn push_slowly(lane: Lane, name: EventName<'_>, args: &[Arg<'_>]) {
    if !is_enabled() {
        return;
    }
    if let Some(attached) = attach_for(name) {
        let reservation = Reservation::<BeginRecord>::slow(
            &attached,
            Purpose::Start,
            RecordName::of(name),
            RecordArgs::given(args),
        );
        if let Some(reservation) = reservation {
            reservation.begin(lane.0);
            return;
        }
    }
    push_unrecorded(lane);
}

#[cold]
#[inline(never)]
fn push_unrecorded(lane: Lane) {
    let Some(AttachedThread { thread, .. }) = AttachedThread::attach() else { return };
    if thread.excess_pushes.get() > 0 || !thread.ranges.push_unrecorded(lane.0) {
        thread.excess_pushes.set(thread.excess_pushes.get().saturating_add(1));
        // The next pop must not end the newest range on the stack.
        thread.end_limit.set(0);
    }
    // The entry took no bytes, so the limit no longer bounds the depth.
    thread.begin_limit.set(0);
}

/// Ends the newest range pushed on this lane and thread. With none open, it is counted as misuse.
#[inline(always)]
pub fn pop(lane: Lane) {
    #[cold]
    #[inline(never)]
    fn slowly(lane: Lane) {
        pop_with(lane, &[]);
    }
    if !try_end_newest(lane.0) {
        slowly(lane);
    }
}

/// [`pop`], adding arguments to the range.
pub fn pop_with(lane: Lane, args: &[Arg<'_>]) {
    // A forked child that only ends its parent's ranges has nothing to say.
    if !is_enabled() || (current_process().is_none() && is_forked()) {
        return;
    }
    let Some(attached) = AttachedThread::attach() else { return };
    if !end_anywhere(&attached, lane.0, args) {
        attached.process.file.count(Count::UnmatchedEnd);
    }
}

/// Whether this thread has a range open on the lane, recorded or not.
pub fn is_open(lane: Lane) -> bool {
    let Some(AttachedThread { thread, .. }) = AttachedThread::current() else { return false };
    thread.ranges.find(lane.0).is_some()
}

/// Adds arguments to the newest range open on this lane and thread. False if there is none.
pub fn annotate_lane(lane: Lane, args: &[Arg<'_>]) -> bool {
    annotate(Token(lane.0), args)
}

/// Lets [`annotate_tagged`] find the newest range open on this lane and thread by `tag`, until it ends.
pub fn tag_lane(lane: Lane, tag: Key) {
    let Some(AttachedThread { thread, .. }) = AttachedThread::current() else { return };
    let Some(index) = thread.ranges.find(lane.0) else { return };
    if thread.excess_pushes.get() == 0 {
        thread.tags[index % TAGGED_DEPTH].set(RangeTag::new(tag.0.get(), thread.ranges.get(index)));
    }
}

/// Adds arguments to this thread's newest open range with this tag. False if there is none.
pub fn annotate_tagged(tag: Key, args: &[Arg<'_>]) -> bool {
    let Some(attached) = AttachedThread::current() else { return false };
    let thread = &attached.thread;
    let depth = thread.ranges.len();
    for index in (depth.saturating_sub(TAGGED_DEPTH)..depth).rev() {
        let wanted = RangeTag::new(tag.0.get(), thread.ranges.get(index));
        // A range moves down the stack when an older one ends, so its tag may be in any place.
        for place in &thread.tags {
            if place.get() == wanted {
                annotate_at(&attached, index, args);
                return true;
            }
        }
    }
    false
}
