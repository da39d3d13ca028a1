//! Ranges that end by a token, on the thread that began them and in any order.
//!
//! The file has no tokens. An end says only how many newer ranges are open, which the thread finds on its own stack.

use std::num::NonZeroU32;

use rangemark_format::record::Action;

use super::args::{Arg, RecordArgs};
use super::overdue;
use super::reservation::{BeginRecord, EndRecord, Reservation, write_unnamed};
use super::slow_path::{Purpose, RecordName, attach_for};
use super::usage::reopen_fast_path;
use crate::attach::{AttachedThread, ThreadGuard};
use crate::name_table::Name;
use crate::names::EventName;
use crate::recording::{is_forked, skips_for_pause};
use crate::thread::is_lane;

/// Names an open range to the thread that began it. Its top bit is set, so that as a signed number it is negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(pub NonZeroU32);

/// Begins a range on this thread. `None` if it is filtered, paused or lost, and then there is nothing to end.
#[inline(always)]
pub fn begin<'a>(name: impl Into<EventName<'a>>) -> Option<Token> {
    if skips_for_pause() { None } else { begin_unpaused(name) }
}

/// [`begin`], for a caller that has just asked [`skips_for_pause`].
#[inline(always)]
pub fn begin_unpaused<'a>(name: impl Into<EventName<'a>>) -> Option<Token> {
    // It takes one register, where an `EventName` would need a place on the caller's stack.
    #[cold]
    #[inline(never)]
    fn slowly(name: &'static Name) -> Option<Token> {
        if reopen_fast_path() {
            if let Some(token) = try_begin(name, RecordArgs::NONE) {
                return Some(token);
            }
        }
        begin_slowly(name.into(), &[])
    }
    match name.into() {
        EventName::Interned(name) => match try_begin(name, RecordArgs::NONE) {
            Some(token) => Some(token),
            None => slowly(name),
        },
        inline => begin_slowly(inline, &[]),
    }
}

/// [`begin`], with arguments.
#[inline(always)]
pub fn begin_with<'a>(name: impl Into<EventName<'a>>, args: &[Arg<'_>]) -> Option<Token> {
    if skips_for_pause() {
        return None;
    }
    match name.into() {
        EventName::Interned(name) => match try_begin(name, RecordArgs::given(args)) {
            Some(token) => Some(token),
            None => begin_slowly(name.into(), args),
        },
        EventName::Inline(scope, text) => begin_slowly(EventName::Inline(scope, text), args),
    }
}

/// The part of [`begin_with`] that makes no call, for a caller that has just asked [`skips_for_pause`]. `None` leaves it
/// all to that function.
#[inline(always)]
pub fn try_begin_with_numbers(name: &Name, args: &[Arg<'_>]) -> Option<Token> {
    for arg in args {
        if !arg.is_labelled_number() {
            return None;
        }
    }
    try_begin(name, RecordArgs::given(args))
}

#[inline(always)]
fn try_begin(name: &Name, args: RecordArgs<'_>) -> Option<Token> {
    let thread = ThreadGuard::enter()?;
    Some(begin_with_new_token(Reservation::fast_start(&thread, name, args)?))
}

#[cold]
#[inline(never)]
fn begin_slowly(name: EventName<'_>, args: &[Arg<'_>]) -> Option<Token> {
    let attached = attach_for(name)?;
    let reservation =
        Reservation::slow(&attached, Purpose::Start, RecordName::of(name), RecordArgs::given(args))?;
    Some(begin_with_new_token(reservation))
}

/// The tokens are odd, which tells them from those of lanes.
#[inline(always)]
pub(super) fn begin_with_new_token(reservation: Reservation<'_, BeginRecord>) -> Token {
    const FIXED_BITS: NonZeroU32 = NonZeroU32::new(1 << 31 | 1).unwrap();
    let token = FIXED_BITS | reservation.thread.serial.get().wrapping_add(2);
    reservation.thread.serial.set(token.get());
    reservation.begin(token);
    Token(token)
}

/// Ends a range, on the thread that began it and in any order. False if the thread is known to have no such range.
#[inline(always)]
pub fn end(token: Token) -> bool {
    #[cold]
    #[inline(never)]
    fn slowly(token: Token) -> bool {
        (reopen_fast_path() && try_end_newest(token.0)) || end_with(token, &[])
    }
    try_end_newest(token.0) || slowly(token)
}

#[inline(always)]
pub(super) fn try_end_newest(token: NonZeroU32) -> bool {
    let Some(thread) = ThreadGuard::enter() else { return false };
    let Some(reservation) = Reservation::<EndRecord>::fast(&thread, Purpose::Finish, RecordArgs::NONE) else {
        return false;
    };
    reservation.end_if_newest(token)
}

/// [`end`], adding arguments to the range.
pub fn end_with(token: Token, args: &[Arg<'_>]) -> bool {
    match AttachedThread::current() {
        Some(attached) => end_anywhere(&attached, token.0, args),
        // A forked child may end what its parent began.
        None => is_forked(),
    }
}

/// Ends a range wherever it is on the stack. False if the thread is known to have no such range.
pub(super) fn end_anywhere(attached: &AttachedThread, token: NonZeroU32, args: &[Arg<'_>]) -> bool {
    let AttachedThread { thread, process } = attached;
    if is_lane(token) && thread.excess_pushes.get() > 0 {
        thread.excess_pushes.set(thread.excess_pushes.get() - 1);
        return true;
    }
    let Some(index) = thread.ranges.find(token) else {
        // The first thread of a forked child may end what its parent began.
        return attached.is_first_of_child();
    };
    if thread.ranges.get(index).is_recorded() {
        let end = Action::End { newer: thread.ranges.recorded_above(index) };
        if !write_unnamed(attached, end, RecordArgs::given(args)) {
            // The block still has this range open, so later ends in it would close the wrong ones.
            thread.close_block();
        }
        if process.triggers.least_ns().is_some() {
            overdue::after_range(thread, process, thread.ranges.get(index));
        }
    }
    thread.ranges.remove(index);
    true
}

/// Adds arguments to an open range of this thread. False if it is not open.
pub fn annotate(token: Token, args: &[Arg<'_>]) -> bool {
    let Some(attached) = AttachedThread::current() else { return false };
    let Some(index) = attached.thread.ranges.find(token.0) else { return false };
    annotate_at(&attached, index, args);
    true
}

/// Adds arguments to the range at this index of the stack.
pub(super) fn annotate_at(attached: &AttachedThread, index: usize, args: &[Arg<'_>]) {
    let thread = &attached.thread;
    // After pushes that found the stack full, the range that is meant may not be on it.
    if thread.ranges.get(index).is_recorded() && thread.excess_pushes.get() == 0 {
        let action = Action::Annotate { newer: thread.ranges.recorded_above(index) };
        write_unnamed(attached, action, RecordArgs::given(args));
    }
}
