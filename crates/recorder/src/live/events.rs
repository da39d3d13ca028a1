//! The recording calls. Each tries the fast path inline and leaves all else to a cold function.

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::args::{Arg, Args, Time, Value};
use super::config::is_enabled;
use super::names::Name;
use super::process::{self, Process};
use super::room::{self, Purpose, Room};
use super::thread::{Busy, Thread};
use crate::format::block::{self, OpenTask};
use crate::format::record::{self, key};
use crate::format::{Count, Kind};
use crate::limits::TAGGED_DEPTH;

/// Names an open range to the thread that began it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(pub NonZeroU32);

/// A push-and-pop stack of some foreign interface. Ranges of different lanes may cross.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane(NonZeroU32);

impl Lane {
    /// The lane of a domain.
    #[inline]
    pub fn of(domain: &Name) -> Self {
        Self(NonZeroU32::new(domain.number() << 2).unwrap_or(const { NonZeroU32::new(4).unwrap() }))
    }
}

/// Names a task or device command to any thread of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub NonZeroU64);

impl Key {
    /// A key of the caller's choosing, from the low 62 bits of `id`. It differs from all that this crate makes.
    /// If two open tasks have one key, an end closes the newer.
    pub fn chosen(id: u64) -> Self {
        Self(const { NonZeroU64::new(1 << 62).unwrap() } | id & (u64::MAX >> 2))
    }
}

/// Records something new whose record takes `size` bytes, unless it is filtered, paused or lost.
#[inline(always)]
fn start<T>(
    purpose: Purpose,
    size: usize,
    name: &Name,
    args: Args<'_>,
    write: impl FnOnce(Room<'_>, u32) -> T,
) -> Option<T> {
    let thread = Busy::enter()?;
    let id = NonZeroU32::new(name.id())?;
    Room::find(&thread, purpose, size, args).map(|room| write(room, id.get()))
}

fn start_slowly<T>(
    purpose: Purpose,
    name: &Name,
    args: Args<'_>,
    write: impl FnOnce(Room<'_>, u32) -> T,
) -> Option<T> {
    if !name.is_wanted() || !is_enabled() {
        return None;
    }
    let (thread, process) = Busy::attach()?;
    Room::make(&thread, process, purpose, Some(name), args).map(|room| write(room, name.id()))
}

#[inline(always)]
fn write_begin(room: Room<'_>, name: u32) -> Token {
    let serial = room.thread.serial.get().wrapping_add(2);
    room.thread.serial.set(serial);
    let token = NonZeroU32::MIN | serial;
    room.begin(name, token);
    Token(token)
}

/// Begins a range on this thread. `None` if it is filtered, paused or lost, and then there is nothing to end.
#[inline(always)]
pub fn begin(name: &Name) -> Option<Token> {
    #[cold]
    #[inline(never)]
    fn slowly(name: &Name) -> Option<Token> {
        begin_slowly(name, &[])
    }
    start(Purpose::Nest, 8, name, Args::NONE, write_begin).or_else(|| slowly(name))
}

/// [`begin`], with arguments.
#[inline(always)]
pub fn begin_with(name: &Name, args: &[Arg<'_>]) -> Option<Token> {
    start(Purpose::Nest, 8, name, Args(&[], args), write_begin).or_else(|| begin_slowly(name, args))
}

#[cold]
#[inline(never)]
fn begin_slowly(name: &Name, args: &[Arg<'_>]) -> Option<Token> {
    start_slowly(Purpose::Nest, name, Args(&[], args), write_begin)
}

/// Begins a range that belongs to a task: a poll, or an `enter`.
#[inline(always)]
pub fn enter(task: Key, name: &Name, args: &[Arg<'_>]) -> Option<Token> {
    let link = [Arg::field(key::TASK, Value::Uint(task.0.get()))];
    let write = |room: Room<'_>, name| {
        room.note_keyed();
        if let Some(process) = in_flight(room.thread) {
            process.open_tasks.note_entered(task.0.get(), room.now);
        }
        write_begin(room, name)
    };
    start(Purpose::Nest, 8, name, Args(&link, args), write)
        .or_else(|| start_slowly(Purpose::Nest, name, Args(&link, args), write))
}

#[inline(always)]
fn end_newest(token: NonZeroU32) -> bool {
    let Some(thread) = Busy::enter() else { return false };
    Room::find(&thread, Purpose::Finish, 4, Args::NONE).is_some_and(|room| room.end_newest(token))
}

/// Ends a range, on the thread that began it and in any order.
#[inline(always)]
pub fn end(token: Token) {
    #[cold]
    #[inline(never)]
    fn slowly(token: Token) {
        end_slowly(token.0, &[]);
    }
    if !end_newest(token.0) {
        slowly(token);
    }
}

/// [`end`], adding arguments to the range.
pub fn end_with(token: Token, args: &[Arg<'_>]) {
    end_slowly(token.0, args);
}

/// False if the thread is known to have no such range.
fn end_slowly(token: NonZeroU32, args: &[Arg<'_>]) -> bool {
    let Some((thread, process)) = Busy::attached() else { return true };
    if token.get() & 1 == 0 && thread.overflow.get() > 0 {
        thread.overflow.set(thread.overflow.get() - 1);
        return true;
    }
    // The first thread of a forked child may end what its parent began.
    let Some((index, newer)) = room::find_open(&thread, token) else {
        return process.forked && thread.head.get().tid == process.pid;
    };
    if !thread.open()[index].get().is_ghost() {
        match Room::make(&thread, process, Purpose::Finish, None, Args(&[], args)) {
            Some(room) => room.end(newer),
            // The block still has this range open, so later ends in it would close the wrong ones.
            None => thread.shut_block(),
        }
    }
    room::remove_open(&thread, index);
    true
}

/// Begins a range that the next unmatched [`pop`] on this lane and thread ends.
#[inline(always)]
pub fn push(lane: Lane, name: &Name) {
    #[cold]
    #[inline(never)]
    fn slowly(lane: Lane, name: &Name) {
        push_slowly(lane, name, &[]);
    }
    if start(Purpose::Nest, 8, name, Args::NONE, |room, name| room.begin(name, lane.0)).is_none() {
        slowly(lane, name);
    }
}

/// [`push`], with arguments.
#[inline]
pub fn push_with(lane: Lane, name: &Name, args: &[Arg<'_>]) {
    if start(Purpose::Nest, 8, name, Args(&[], args), |room, name| room.begin(name, lane.0)).is_none() {
        push_slowly(lane, name, args);
    }
}

#[cold]
fn push_slowly(lane: Lane, name: &Name, args: &[Arg<'_>]) {
    if is_enabled()
        && start_slowly(Purpose::Nest, name, Args(&[], args), |room, name| room.begin(name, lane.0)).is_none()
    {
        if let Ok((thread, _)) = Busy::try_attach() {
            room::push_ghost(&thread, lane.0);
        }
    }
}

/// Ends the newest range pushed on this lane and thread. With none open, it is counted as misuse.
#[inline(always)]
pub fn pop(lane: Lane) {
    #[cold]
    #[inline(never)]
    fn slowly(lane: Lane) {
        pop_with(lane, &[]);
    }
    if !end_newest(lane.0) {
        slowly(lane);
    }
}

/// [`pop`], adding arguments to the range.
pub fn pop_with(lane: Lane, args: &[Arg<'_>]) {
    // A forked child that only ends its parent's ranges has nothing to say.
    if !is_enabled() || Process::current().is_none() && process::is_forked() {
        return;
    }
    if Busy::try_attach().is_ok() && !end_slowly(lane.0, args) {
        process::count(Count::UnmatchedEnd);
    }
}

/// Whether this thread has a range open on the lane, recorded or not.
pub fn is_open(lane: Lane) -> bool {
    Busy::attached().is_some_and(|(thread, _)| room::find_open(&thread, lane.0).is_some())
}

/// Adds arguments to the newest range open on this lane and thread. False if there is none.
pub fn annotate_lane(lane: Lane, args: &[Arg<'_>]) -> bool {
    annotate(Token(lane.0), args)
}

/// Adds arguments to an open range of this thread. False if it is not open.
pub fn annotate(token: Token, args: &[Arg<'_>]) -> bool {
    let Some((thread, process)) = Busy::attached() else { return false };
    let Some((index, _)) = room::find_open(&thread, token.0) else { return false };
    annotate_open(&thread, process, index, args);
    true
}

/// Lets [`annotate_tagged`] find the newest range open on this lane and thread by `tag`, until it ends.
pub fn tag_lane(lane: Lane, tag: Key) {
    let Some((thread, _)) = Busy::attached() else { return };
    let Some((index, _)) = room::find_open(&thread, lane.0) else { return };
    if thread.overflow.get() == 0 {
        thread.tags[index % TAGGED_DEPTH].set((tag.0.get(), thread.open()[index].get()));
    }
}

/// Adds arguments to this thread's newest open range with this tag. False if there is none.
pub fn annotate_tagged(tag: Key, args: &[Arg<'_>]) -> bool {
    let Some((thread, process)) = Busy::attached() else { return false };
    for (index, open) in thread.open().iter().enumerate().rev().take(TAGGED_DEPTH) {
        if thread.tags.iter().any(|tagged| tagged.get() == (tag.0.get(), open.get())) {
            annotate_open(&thread, process, index, args);
            return true;
        }
    }
    false
}

fn annotate_open(thread: &Busy, process: &Process, index: usize, args: &[Arg<'_>]) {
    if !thread.open()[index].get().is_ghost() && thread.overflow.get() == 0 {
        if let Some(room) = Room::make(thread, process, Purpose::Annotate, None, Args(&[], args)) {
            room.other(record::ANNOTATE, Some(room::recorded_above(thread, index)), None);
        }
    }
}

#[inline(always)]
fn instant(kind: Kind, name: &Name, args: Args<'_>) {
    let write = |room: Room<'_>, name| room.other(record::INSTANT, Some(record::named(kind, name)), None);
    start(Purpose::Start, 12, name, args, write).or_else(|| start_slowly(Purpose::Start, name, args, write));
}

/// Records a moment.
pub fn mark(name: &Name, args: &[Arg<'_>]) {
    instant(Kind::Mark, name, Args(&[], args));
}

/// Records a counter's value, which should be a number.
pub fn counter(name: &Name, value: Value<'_>, args: &[Arg<'_>]) {
    instant(Kind::Counter, name, Args(&[Arg::field(key::VALUE, value)], args));
}

#[inline(always)]
fn in_flight(thread: &Thread) -> Option<&'static Process> {
    if thread.flight.get() { thread.process.get() } else { None }
}

/// Threads take keys in batches, so that a task costs no atomic operation. A forked child goes on
/// counting from its parent, so a task from before the fork matches none of its own.
#[inline(always)]
fn fresh_key(thread: &Thread) -> Key {
    const BATCH: u64 = 1 << 12;
    static NEXT_BATCH: AtomicU64 = AtomicU64::new(BATCH);
    let mut key = thread.next_key.get();
    if key % BATCH == 0 {
        key = NEXT_BATCH.fetch_add(BATCH, Relaxed);
    }
    thread.next_key.set(key + 1);
    Key(NonZeroU64::new(key).unwrap_or(NonZeroU64::MIN))
}

#[inline(always)]
fn write_open(room: Room<'_>, kind: Kind, name: u32, chosen: Option<Key>) -> Key {
    #[cold]
    fn keep(process: &Process, thread: &Thread, kind: Kind, name: u32, key: Key) {
        let (tid, start_tick) =
            (thread.head.get().tid, thread.last_tick.get().wrapping_add(thread.skew.get()));
        process.open_tasks.add(
            OpenTask { key: key.0.get(), name, kind: kind as u32, tid, start_tick, entered_tick: 0 },
            process,
        );
    }
    let thread = room.thread;
    let key = chosen.unwrap_or_else(|| fresh_key(thread));
    room.other(record::OPEN, Some(record::named(kind, name)), Some(key.0.get()));
    if let Some(process) = in_flight(thread) {
        keep(process, thread, kind, name, key);
    }
    key
}

#[cold]
#[inline(never)]
fn open_slowly(kind: Kind, name: &Name, chosen: Option<Key>, args: &[Arg<'_>]) -> Option<Key> {
    start_slowly(Purpose::Start, name, Args(&[], args), |room, name| write_open(room, kind, name, chosen))
}

/// Begins a task or frame, or submits device work, under `chosen` or else a fresh key.
/// A mark made this way can get arguments later, and needs no close.
/// Its parent is the innermost range open on this thread. `None` if it is filtered, paused or lost.
#[inline(always)]
pub fn open(kind: Kind, name: &Name, chosen: Option<Key>, args: &[Arg<'_>]) -> Option<Key> {
    start(Purpose::Start, 20, name, Args(&[], args), |room, name| write_open(room, kind, name, chosen))
        .or_else(|| open_slowly(kind, name, chosen, args))
}

/// Ends what [`open`] began, from any thread. Device work gives [`Arg::start`], [`Arg::end`],
/// [`Arg::device`] and [`Arg::queue`] here, or the last two at its `open`.
#[inline(always)]
pub fn close(key: Key, args: &[Arg<'_>]) {
    if let Some(thread) = Busy::enter().filter(|thread| !thread.flight.get()) {
        if let Some(room) = Room::find(&thread, Purpose::Finish, 16, Args(&[], args)) {
            return room.other(record::CLOSE, None, Some(key.0.get()));
        }
    }
    keyed(record::CLOSE, key, args);
}

/// Withdraws what [`open`] began: it appears nowhere, and a task's entries become plain ranges.
/// [`count`](super::count) it if it is a loss.
pub fn cancel(key: Key) {
    keyed(record::CANCEL, key, &[]);
}

/// Adds arguments to what [`open`] began.
pub fn annotate_key(key: Key, args: &[Arg<'_>]) {
    keyed(record::ANNOTATE_KEY, key, args);
}

#[inline(never)]
fn keyed(record: u32, key: Key, args: &[Arg<'_>]) {
    // With no process, the key is from before a fork.
    let Some(process) = Process::current() else { return };
    let Ok((thread, _)) = Busy::try_attach() else { return process.file.count(Count::LostEnd, 1) };
    let key = key.0.get();
    // The flight recorder may have dropped the block with the begin, so the end repeats it.
    let opened = process.open_tasks.get(key).filter(|_| record == record::CLOSE).map(|task| {
        let about = Arg::field(key::OPENED, Value::Uint(task.encode()[1]));
        [about, Arg::field(key::OPENED_AT, Value::Time(Time::Ticks(task.start_tick)))]
    });
    let args = Args(opened.as_ref().map_or(&[], |opened| opened), args);
    let purpose = if record == record::ANNOTATE_KEY { Purpose::Annotate } else { Purpose::Finish };
    if let Some(room) =
        Room::find(&thread, purpose, 16, args).or_else(|| Room::make(&thread, process, purpose, None, args))
    {
        if record == record::CANCEL {
            thread.flags.set(thread.flags.get() | block::FLAG_CANCELS);
        }
        room.other(record, None, Some(key));
        if purpose == Purpose::Finish {
            process.open_tasks.remove(key);
        }
    }
}
