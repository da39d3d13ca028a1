//! The hot path: reserving room for one record in the thread's buffer, and committing it.
//!
//! A begin that takes the fast path makes no call and no atomic read-modify-write. It comes to this:
//!
//! ```text
//! load the pause state                   and return at once if recording is paused
//! mark the thread's state as in use      or leave: no state yet, or a signal handler interrupted an annotation
//! load the name's id                     or leave: the name is filtered, or not in the file yet
//! read the counter                       or leave: it is before the last record, or past the deadline
//! load the block's length                or leave: it is past the limit
//! push the range, store the record, store the new length, mark the state as free
//! ```
//!
//! To leave is to take the [slow path](super::slow_path), which handles every case, and which folds all the rare ones
//! into the two numbers that are checked here:
//!
//! - **The deadline** is the tick at which the next anchor or reading of CPU time is due, or at which the time since the
//!   last record might no longer fit in a record. It is 0 while the thread has no open block, after a counted allocation,
//!   if the process's clock is not the counter, and in a forked child. So a time before the deadline also proves
//!   that the thread's pointers are set.
//! - **The limit** is the length up to which the block may be filled. That for begins is lowered until so few of them
//!   fit that the stack of open ranges cannot overflow, so the depth needs no check of its own.
//!
//! Nothing counts until the commit, so the fast path may leave at any point, even with arguments half written.
//!
//! A [`Reservation`] is for one class of record, which gives its size, and has methods only for the records of that
//! class. That is why writing needs no further checks.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::num::NonZeroU32;

use rangemark_format::record::{Action, END_SIZE, MAX_ACTION_SIZE, MAX_BEGIN_SIZE, MAX_RAN_SIZE, RanPart};

use super::args::RecordArgs;
use super::slow_path::{self, Purpose, RecordName, RecordRequest, ReservedSpace};
use crate::attach::{AttachedThread, ThreadGuard};
use crate::clock;
use crate::name_table::Name;
use crate::thread::{OpenRangeEntry, StackName, ThreadState};

/// Records that need the same room.
pub(super) trait RecordClass {
    /// The most bytes that one takes, without its arguments.
    const MAX_SIZE: usize;
    /// Whether it needs an entry on the stack of open ranges.
    const OPENS_RANGE: bool = false;
}

/// The begin of a range.
pub(super) struct BeginRecord;
/// The end of the newest range.
pub(super) struct EndRecord;
/// A kernel or copy that has run.
pub(super) struct RanRecord;
/// Any record but that and a begin.
pub(super) struct OtherRecord;

impl RecordClass for BeginRecord {
    const MAX_SIZE: usize = MAX_BEGIN_SIZE;
    const OPENS_RANGE: bool = true;
}

impl RecordClass for EndRecord {
    const MAX_SIZE: usize = END_SIZE;
}

impl RecordClass for RanRecord {
    const MAX_SIZE: usize = MAX_RAN_SIZE;
}

impl RecordClass for OtherRecord {
    const MAX_SIZE: usize = MAX_ACTION_SIZE;
}

/// Room for one record, with its time. It borrows the guard, so no other annotation can come between it and its commit.
pub(super) struct Reservation<'a, C> {
    pub thread: &'a ThreadState,
    pub space: ReservedSpace,
    class: PhantomData<C>,
}

impl<'a, C: RecordClass> Reservation<'a, C> {
    /// The fast path, for a record that has no name. `None` means that the slow path must decide.
    #[inline(always)]
    pub fn fast(thread: &'a ThreadGuard, purpose: Purpose, args: RecordArgs<'_>) -> Option<Self> {
        Self::fast_with_id(thread, purpose, 0, args)
    }

    /// The fast path, for a record that begins something. The caller has seen that recording is not paused.
    #[inline(always)]
    pub fn fast_start(thread: &'a ThreadGuard, name: &Name, args: RecordArgs<'_>) -> Option<Self> {
        Self::fast_with_id(thread, Purpose::Start, name.id()?, args)
    }

    #[inline(always)]
    fn fast_with_id(
        thread: &'a ThreadState,
        purpose: Purpose,
        name_id: u32,
        args: RecordArgs<'_>,
    ) -> Option<Self> {
        let now = clock::read_counter();
        let ticks = now.checked_sub(thread.last_tick.get())?;
        if now >= thread.deadline.get() {
            return None;
        }
        // SAFETY: the deadline is 0 unless the thread has a buffer.
        let buffer = unsafe { thread.buffer.get().unwrap_unchecked() };
        let length = buffer.length();
        let limit = match purpose {
            Purpose::Finish if !C::OPENS_RANGE => thread.end_limit.get(),
            _ => thread.begin_limit.get(),
        };
        if length as usize + C::MAX_SIZE > limit {
            return None;
        }
        let last_start = limit - C::MAX_SIZE;
        // SAFETY: the buffer is this thread's. The arguments end by `last_start`, so the record ends by the limit,
        // which is within the capacity.
        let mut cursor = unsafe { buffer.cursor(length) };
        if !args.write_all(&mut cursor, last_start) {
            return None;
        }
        let space =
            ReservedSpace { cursor, now, ticks: ticks as u32, name_id, name: StackName::with_id(name_id) };
        Some(Self { thread, space, class: PhantomData })
    }

    /// The slow path. `None` if the record is left out: paused, or counted as lost.
    #[inline(always)]
    pub fn slow(
        attached: &'a AttachedThread,
        purpose: Purpose,
        name: RecordName<'_>,
        args: RecordArgs<'_>,
    ) -> Option<Self> {
        let request = RecordRequest { purpose, size: C::MAX_SIZE, opens_range: C::OPENS_RANGE, name, args };
        let space = slow_path::reserve(attached, &request)?;
        Some(Self { thread: &attached.thread, space, class: PhantomData })
    }
}

/// Writes the record, which must fit the space, and makes it part of the block.
#[inline(always)]
fn commit(thread: &ThreadState, mut space: ReservedSpace, action: Action) {
    action.write(&mut space.cursor, space.ticks);
    thread.last_tick.set(space.now);
    space.cursor.commit();
}

impl Reservation<'_, BeginRecord> {
    /// Begins a range, which an end with this token will close.
    #[inline(always)]
    pub fn begin(self, token: NonZeroU32) {
        let range = OpenRangeEntry { token: token.get(), name: self.space.name, start_tick: self.space.now };
        // SAFETY: the thread is attached, and either `begin_limit` or the slow path has made sure of a free entry.
        unsafe { self.thread.ranges.push(range) };
        let name = self.space.name_id;
        commit(self.thread, self.space, Action::Begin { name });
    }
}

impl Reservation<'_, EndRecord> {
    /// Ends the newest open range if that has this token, and says whether it did.
    #[inline(always)]
    pub fn end_if_newest(self, token: NonZeroU32) -> bool {
        // SAFETY: a thread that has a reservation is attached, which cleared its stack.
        if !unsafe { self.thread.ranges.pop_if(token) } {
            return false;
        }
        commit(self.thread, self.space, Action::End { newer: 0 });
        true
    }
}

impl Reservation<'_, RanRecord> {
    #[inline]
    pub fn write(self, part: RanPart) {
        self.thread.add_block_flags(Action::Ran(part).block_flags());
        commit(self.thread, self.space, Action::Ran(part));
    }
}

impl Reservation<'_, OtherRecord> {
    #[inline(always)]
    pub fn write(self, action: Action) {
        self.thread.add_block_flags(action.block_flags());
        commit(self.thread, self.space, action);
    }
}

/// Writes a record that has no name, by whichever path it takes. False if it was counted as lost.
// It is inlined so that only the caller's kind of record is left of the encoder.
#[inline(always)]
pub(super) fn write_unnamed(attached: &AttachedThread, action: Action, args: RecordArgs<'_>) -> bool {
    let purpose = match action {
        Action::Annotate { .. } | Action::AnnotateKey { .. } => Purpose::Annotate,
        _ => Purpose::Finish,
    };
    let Some(reservation) = reserve_unnamed::<OtherRecord>(attached, purpose, args) else { return false };
    reservation.write(action);
    true
}

pub(super) fn reserve_unnamed<'a, C: RecordClass>(
    attached: &'a AttachedThread,
    purpose: Purpose,
    args: RecordArgs<'_>,
) -> Option<Reservation<'a, C>> {
    match Reservation::fast(&attached.thread, purpose, args) {
        Some(reservation) => Some(reservation),
        None => Reservation::slow(attached, purpose, RecordName::NONE, args),
    }
}
