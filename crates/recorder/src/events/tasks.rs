//! What may end on another thread than it began on: tasks, frames and device work. Their records are paired by a key.
//!
//! The flight recorder may drop the block with an open long before the close comes. So there each open is also put into
//! a [table](crate::file::OpenTaskTables), and polls and closes repeat from it what a reader would be missing.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rangemark_format::argument::{self, Time};
use rangemark_format::block::{self, KindAndName, OpenTask, TaskName};
use rangemark_format::limits::KEY_BATCH;
use rangemark_format::record::Action;
use rangemark_format::{Count, Kind};

use super::args::{Arg, Key, RecordArgs, Value};
use super::overdue;
use super::ranges::{Token, begin_with_new_token};
use super::reservation::{BeginRecord, OtherRecord, Reservation, write_unnamed};
use super::slow_path::{Purpose, RecordName, attach_for};
use crate::attach::{AttachedThread, ThreadGuard};
use crate::file::KeptTask;
use crate::name_table::{NAME_OF_TASK, Name};
use crate::names::EventName;
use crate::recording::skips_for_pause;
use crate::start::current_process;
use crate::thread::{StackName, ThreadState};

/// Begins a task or frame under `chosen`, or else under a fresh key. A mark made this way can get arguments later, and
/// needs no close. Its parent is the innermost range open on this thread. `None` if it is filtered, paused or lost.
#[inline(always)]
pub fn open<'a>(
    kind: Kind,
    name: impl Into<EventName<'a>>,
    chosen: Option<Key>,
    args: &[Arg<'_>],
) -> Option<Key> {
    if skips_for_pause() {
        return None;
    }
    match name.into() {
        EventName::Interned(name) => match try_open(kind, name, chosen, args) {
            Some(key) => Some(key),
            None => open_slowly(kind, name.into(), chosen, args),
        },
        EventName::Inline(scope, text) => open_slowly(kind, EventName::Inline(scope, text), chosen, args),
    }
}

#[inline(always)]
fn try_open(kind: Kind, name: &Name, chosen: Option<Key>, args: &[Arg<'_>]) -> Option<Key> {
    let thread = ThreadGuard::enter()?;
    Some(write_open(Reservation::fast_start(&thread, name, RecordArgs::given(args))?, kind, chosen))
}

#[cold]
#[inline(never)]
fn open_slowly(kind: Kind, name: EventName<'_>, chosen: Option<Key>, args: &[Arg<'_>]) -> Option<Key> {
    let attached = attach_for(name)?;
    let reservation =
        Reservation::slow(&attached, Purpose::Start, RecordName::of(name), RecordArgs::given(args))?;
    Some(write_open(reservation, kind, chosen))
}

#[inline(always)]
fn write_open(reservation: Reservation<'_, OtherRecord>, kind: Kind, chosen: Option<Key>) -> Key {
    let thread = reservation.thread;
    let name = reservation.space.name;
    let what = KindAndName::new(kind, reservation.space.name_id);
    let key = match chosen {
        Some(key) => key,
        None => fresh_key(&thread.next_key),
    };
    reservation.write(Action::Open { what, key: key.0.get() });
    if thread.is_flight_recorder.get() {
        keep_open(thread, kind, name, key);
    }
    key
}

/// Threads take keys in batches, so that a task costs no atomic operation. A forked child goes on
/// counting from its parent, so a task or link from before the fork matches none of its own.
#[inline(always)]
pub(super) fn fresh_key(next_key: &Cell<u64>) -> Key {
    static NEXT_BATCH: AtomicU64 = AtomicU64::new(KEY_BATCH);
    let mut key = next_key.get();
    if key % KEY_BATCH == 0 {
        key = NEXT_BATCH.fetch_add(KEY_BATCH, Relaxed);
    }
    next_key.set(key + 1);
    Key(NonZeroU64::new(key).unwrap_or(NonZeroU64::MIN))
}

/// Puts the open that the thread has just written into the flight recorder's table.
#[cold]
fn keep_open(thread: &ThreadState, kind: Kind, name: StackName, key: Key) {
    let Some(process) = thread.process.get() else { return };
    let task = OpenTask {
        key: key.0.get(),
        name: name.id(),
        kind: kind as u32,
        tid: thread.head.get().tid,
        start_tick: thread.tick_in_file(thread.last_tick.get()),
        entered_tick: 0,
    };
    let name = thread.inline_name(name).map(|inline| TaskName::new(inline.scope, inline.text));
    process.keep_open_task(&KeptTask { task, name });
}

/// Begins a range that belongs to a task: a poll, or an `enter`. The name may be [`NAME_OF_TASK`].
#[inline(always)]
pub fn enter(task: Key, name: &'static Name, args: &[Arg<'_>]) -> Option<Token> {
    if skips_for_pause() {
        return None;
    }
    match try_enter(task, name, args) {
        Some(token) => Some(token),
        None => enter_slowly(task, name, args),
    }
}

#[inline(always)]
fn try_enter(task: Key, name: &Name, args: &[Arg<'_>]) -> Option<Token> {
    let thread = ThreadGuard::enter()?;
    if std::ptr::eq(name, &NAME_OF_TASK) && thread.is_flight_recorder.get() {
        return None;
    }
    let args = RecordArgs { own: &[task_field(task)], given: args };
    Some(write_enter(Reservation::fast_start(&thread, name, args)?, task))
}

#[cold]
#[inline(never)]
fn enter_slowly(task: Key, name: &'static Name, args: &[Arg<'_>]) -> Option<Token> {
    let attached = attach_for(name.into())?;
    let kept =
        if std::ptr::eq(name, &NAME_OF_TASK) { attached.process.open_tasks.get(task.0.get()) } else { None };
    let name = match &kept {
        Some(KeptTask { name: Some(inline), .. }) => RecordName::repeating(inline),
        _ => RecordName::of(name.into()),
    };
    let args = RecordArgs { own: &[task_field(task)], given: args };
    Some(write_enter(Reservation::slow(&attached, Purpose::Start, name, args)?, task))
}

#[inline(always)]
fn task_field(task: Key) -> Arg<'static> {
    Arg::field(argument::key::TASK, Value::Uint(task.0.get()))
}

#[inline(always)]
fn write_enter(mut reservation: Reservation<'_, BeginRecord>, task: Key) -> Token {
    let thread = reservation.thread;
    thread.add_block_flags(block::FLAG_KEYED);
    if thread.is_flight_recorder.get() {
        reservation.space.name = reservation.space.name.of_poll(true);
        if let Some(process) = thread.process.get() {
            process.open_tasks.note_entered(task.0.get(), thread.tick_in_file(reservation.space.now));
        }
    }
    begin_with_new_token(reservation)
}

/// Ends what [`open`] began, from any thread.
#[inline(always)]
pub fn close(key: Key, args: &[Arg<'_>]) {
    if !try_close(key, args) {
        close_slowly(key, args);
    }
}

#[inline(always)]
fn try_close(key: Key, args: &[Arg<'_>]) -> bool {
    let Some(thread) = ThreadGuard::enter() else { return false };
    if thread.is_flight_recorder.get() {
        return false;
    }
    let Some(reservation) =
        Reservation::<OtherRecord>::fast(&thread, Purpose::Finish, RecordArgs::given(args))
    else {
        return false;
    };
    reservation.write(Action::Close { key: key.0.get() });
    true
}

#[inline(never)]
fn close_slowly(key: Key, args: &[Arg<'_>]) {
    let Some(attached) = attach_for_key() else { return };
    let key = key.0.get();
    match attached.process.open_tasks.get(key) {
        Some(kept) if close_repeating_open(&attached, &kept, args) => release(&attached, &kept),
        Some(_) => {}
        None => _ = write_unnamed(&attached, Action::Close { key }, RecordArgs::given(args)),
    }
}

/// Takes a task whose end has been written out of the flight recorder's table.
fn release(AttachedThread { thread, process }: &AttachedThread, kept: &KeptTask) {
    process.open_tasks.remove(kept.task.key);
    overdue::after_task(thread, process, kept);
}

/// False if the close was counted as lost.
fn close_repeating_open(attached: &AttachedThread, kept: &KeptTask, args: &[Arg<'_>]) -> bool {
    let opened = [
        Arg::field(argument::key::OPENED, Value::Uint(kept.task.about())),
        Arg::field(argument::key::OPENED_AT, Value::Time(Time::Ticks(kept.task.start_tick))),
    ];
    let args = RecordArgs { own: &opened, given: args };
    let close = Action::Close { key: kept.task.key };
    let Some(inline) = &kept.name else { return write_unnamed(attached, close, args) };
    let name = RecordName::repeating(inline);
    let Some(reservation) = Reservation::<OtherRecord>::slow(attached, Purpose::Finish, name, args) else {
        return false;
    };
    reservation.write(close);
    true
}

/// Withdraws what [`open`] began: it appears nowhere, and a task's entries become plain ranges.
/// [`count`](crate::count) it if it is a loss.
pub fn cancel(key: Key) {
    let Some(attached) = attach_for_key() else { return };
    let key = key.0.get();
    if write_unnamed(&attached, Action::Cancel { key }, RecordArgs::NONE) {
        if let Some(kept) = attached.process.open_tasks.get(key) {
            release(&attached, &kept);
        }
    }
}

/// Adds arguments to what [`open`] began.
pub fn annotate_key(key: Key, args: &[Arg<'_>]) {
    let Some(attached) = attach_for_key() else { return };
    write_unnamed(&attached, Action::AnnotateKey { key: key.0.get() }, RecordArgs::given(args));
}

/// The calling thread, which may be new to the recorder, for a record about something that was opened before.
pub(super) fn attach_for_key() -> Option<AttachedThread> {
    // With no process, the key is from before a fork.
    let process = current_process()?;
    let attached = AttachedThread::attach();
    if attached.is_none() {
        process.file.count(Count::LostEnd);
    }
    attached
}

#[cfg(test)]
mod tests {
    use rangemark_format::Source;

    use super::*;

    #[test]
    fn a_poll_after_the_counter_has_jumped_back_is_kept_in_the_ticks_of_the_file() {
        const JUMP: u64 = 1 << 40;
        crate::setup::enable_for_tests();
        let name = crate::name(crate::domain(Source::Rust, b"jump"), b"task");
        let task = open(Kind::Task, name, None, &[]).unwrap();

        // A last record that lies in the future is how a thread sees a jump.
        let AttachedThread { thread, process } = AttachedThread::current().unwrap();
        thread.last_tick.set(process.clock.now() + JUMP);
        drop(thread);
        crate::end(enter(task, name, &[]).unwrap());

        let kept = process.open_tasks.get(task.0.get()).unwrap().task;
        assert_eq!(process.file.counter(Count::ClockWentBack).load(Relaxed), 1);
        assert!(kept.entered_tick >= kept.start_tick + JUMP, "{kept:?}");
    }
}
