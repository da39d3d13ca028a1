//! The recording calls. Each tries the fast path inline and leaves all else to a cold function.

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::args::{Arg, Args, Time, Value};
use super::buffer::NameText;
use super::config::is_enabled;
use super::names::{EventName, NAME_OF_TASK, Name};
use super::open_ranges::{INLINE_AT, Open};
use super::process::{self, Process};
use super::room::{Begin, Naming, Purpose, Record, Room, Timed};
use super::thread::{Busy, Tag, Thread};
use crate::format::block::{self, OpenTask, TaskName};
use crate::format::record::{self, INLINE_NAME, key};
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

/// The fast path for something new. `write` is given the id of its name.
#[inline(always)]
fn start<R: Record, T>(name: &Name, args: Args<'_>, write: impl FnOnce(Room<'_, R>, u32) -> T) -> Option<T> {
    let thread = Busy::enter()?;
    let id = NonZeroU32::new(name.id())?;
    Room::find(&thread, Purpose::Start, args).map(|room| write(room, id.get()))
}

/// Records something new, unless it is filtered, paused or lost.
fn start_slowly<R: Record, T>(
    name: EventName<'_>,
    args: Args<'_>,
    write: impl FnOnce(Room<'_, R>, u32) -> T,
) -> Option<T> {
    let naming = match name {
        _ if !name.is_wanted() => return None,
        EventName::Interned(name) => Naming { entry: Some(name), inline: None },
        EventName::Inline(scope, text) => {
            Naming { entry: Some(scope), inline: Some(NameText { scope: scope.number(), text }) }
        }
    };
    start_named(naming, args, write)
}

fn start_named<R: Record, T>(
    naming: Naming<'_>,
    args: Args<'_>,
    write: impl FnOnce(Room<'_, R>, u32) -> T,
) -> Option<T> {
    if !is_enabled() {
        return None;
    }
    let (thread, process) = Busy::attach()?;
    let room = Room::make(&thread, process, Purpose::Start, naming, args)?;
    let Naming { entry, inline } = naming;
    let result = write(room, entry.filter(|_| inline.is_none()).map_or(INLINE_NAME, Name::id));
    if let Some(newest) = thread.open.as_slice().last().filter(|_| R::NESTS && inline.is_some()) {
        newest.set(Open { name: INLINE_AT + thread.inline_at.get(), ..newest.get() });
    }
    Some(result)
}

/// [`start`], for a name that may have no id.
#[inline(always)]
fn start_if_interned<R: Record, T>(
    name: EventName<'_>,
    args: Args<'_>,
    write: impl FnOnce(Room<'_, R>, u32) -> T,
) -> Option<T> {
    match name {
        EventName::Interned(name) => start(name, args, write),
        EventName::Inline(..) => None,
    }
}

#[inline(always)]
fn write_begin(room: Room<'_, Begin>, name: u32) -> Token {
    let serial = room.thread.serial.get().wrapping_add(2);
    room.thread.serial.set(serial);
    let token = NonZeroU32::MIN | serial;
    room.begin(name, token);
    Token(token)
}

/// Begins a range on this thread. `None` if it is filtered, paused or lost, and then there is nothing to end.
#[inline(always)]
pub fn begin<'a>(name: impl Into<EventName<'a>>) -> Option<Token> {
    // It takes one register, where an `EventName` would need a place on the caller's stack.
    #[cold]
    #[inline(never)]
    fn slowly(name: &'static Name) -> Option<Token> {
        begin_slowly(name.into(), &[])
    }
    match name.into() {
        EventName::Interned(name) => start(name, Args::NONE, write_begin).or_else(|| slowly(name)),
        inline => begin_slowly(inline, &[]),
    }
}

/// [`begin`], with arguments.
#[inline(always)]
pub fn begin_with<'a>(name: impl Into<EventName<'a>>, args: &[Arg<'_>]) -> Option<Token> {
    let name = name.into();
    start_if_interned(name, Args(&[], args), write_begin).or_else(|| begin_slowly(name, args))
}

#[cold]
#[inline(never)]
fn begin_slowly(name: EventName<'_>, args: &[Arg<'_>]) -> Option<Token> {
    start_slowly(name, Args(&[], args), write_begin)
}

/// Begins a range that belongs to a task: a poll, or an `enter`. The name may be [`NAME_OF_TASK`].
#[inline(always)]
pub fn enter(task: Key, name: &'static Name, args: &[Arg<'_>]) -> Option<Token> {
    let link = [Arg::field(key::TASK, Value::Uint(task.0.get()))];
    let write = |room: Room<'_, Begin>, name| {
        room.thread.set_flag(block::FLAG_KEYED);
        if let Some(process) = in_flight(room.thread) {
            process.open_tasks.note_entered(task.0.get(), room.now);
        }
        write_begin(room, name)
    };
    // The flight recorder may drop the task's begin, so there each poll repeats the name.
    if std::ptr::eq(name, &NAME_OF_TASK) {
        if let Some((_, Some(name))) =
            Process::current().and_then(|process| process.open_tasks.get(task.0.get()))
        {
            return start_named(Naming::repeating(&name), Args(&link, args), write);
        }
    }
    start(name, Args(&link, args), write).or_else(|| start_slowly(name.into(), Args(&link, args), write))
}

/// Room for a record that has no name.
fn room_for<'a>(
    thread: &'a Busy,
    process: &Process,
    purpose: Purpose,
    args: Args<'_>,
) -> Option<Room<'a, Timed>> {
    Room::find(thread, purpose, args)
        .or_else(|| Room::make(thread, process, purpose, Naming::default(), args))
}

#[inline(always)]
fn end_newest(token: NonZeroU32) -> bool {
    let Some(thread) = Busy::enter() else { return false };
    Room::find(&thread, Purpose::Finish, Args::NONE).is_some_and(|room| room.end_newest(token))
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
    let Some(index) = thread.open.find(token) else {
        return process.forked && thread.head.get().tid == process.pid;
    };
    if !thread.open.as_slice()[index].get().is_ghost() {
        match room_for(&thread, process, Purpose::Finish, Args(&[], args)) {
            Some(room) => room.end(thread.open.recorded_above(index)),
            // The block still has this range open, so later ends in it would close the wrong ones.
            None => thread.shut_block(),
        }
    }
    thread.open.remove(index);
    true
}

/// Begins a range that the next unmatched [`pop`] on this lane and thread ends.
#[inline(always)]
pub fn push<'a>(lane: Lane, name: impl Into<EventName<'a>>) {
    #[cold]
    #[inline(never)]
    fn slowly(lane: Lane, name: &'static Name) {
        push_slowly(lane, name.into(), &[]);
    }
    match name.into() {
        EventName::Interned(name) => {
            if start(name, Args::NONE, |room: Room<'_, Begin>, name| room.begin(name, lane.0)).is_none() {
                slowly(lane, name);
            }
        }
        inline => push_slowly(lane, inline, &[]),
    }
}

/// [`push`], with arguments.
#[inline]
pub fn push_with(lane: Lane, name: EventName<'_>, args: &[Arg<'_>]) {
    if start_if_interned(name, Args(&[], args), |room: Room<'_, Begin>, name| room.begin(name, lane.0))
        .is_none()
    {
        push_slowly(lane, name, args);
    }
}

#[cold]
fn push_slowly(lane: Lane, name: EventName<'_>, args: &[Arg<'_>]) {
    let write = |room: Room<'_, Begin>, name| room.begin(name, lane.0);
    if !is_enabled() || start_slowly(name, Args(&[], args), write).is_some() {
        return;
    }
    // It was not recorded, but its pop will come.
    let Ok((thread, _)) = Busy::try_attach() else { return };
    if thread.overflow.get() > 0 || !thread.open.push_ghost(lane.0) {
        thread.overflow.set(thread.overflow.get().saturating_add(1));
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
    Busy::attached().is_some_and(|(thread, _)| thread.open.find(lane.0).is_some())
}

/// Adds arguments to the newest range open on this lane and thread. False if there is none.
pub fn annotate_lane(lane: Lane, args: &[Arg<'_>]) -> bool {
    annotate(Token(lane.0), args)
}

/// Adds arguments to an open range of this thread. False if it is not open.
pub fn annotate(token: Token, args: &[Arg<'_>]) -> bool {
    let Some((thread, process)) = Busy::attached() else { return false };
    let Some(index) = thread.open.find(token.0) else { return false };
    annotate_open(&thread, process, index, args);
    true
}

/// Lets [`annotate_tagged`] find the newest range open on this lane and thread by `tag`, until it ends.
pub fn tag_lane(lane: Lane, tag: Key) {
    let Some((thread, _)) = Busy::attached() else { return };
    let Some(index) = thread.open.find(lane.0) else { return };
    if thread.overflow.get() == 0 {
        thread.tags[index % TAGGED_DEPTH].set(Tag::new(tag.0.get(), thread.open.as_slice()[index].get()));
    }
}

/// Adds arguments to this thread's newest open range with this tag. False if there is none.
pub fn annotate_tagged(tag: Key, args: &[Arg<'_>]) -> bool {
    let Some((thread, process)) = Busy::attached() else { return false };
    for (index, open) in thread.open.as_slice().iter().enumerate().rev().take(TAGGED_DEPTH) {
        if thread.tags.iter().any(|tagged| tagged.get() == Tag::new(tag.0.get(), open.get())) {
            annotate_open(&thread, process, index, args);
            return true;
        }
    }
    false
}

fn annotate_open(thread: &Busy, process: &Process, index: usize, args: &[Arg<'_>]) {
    if !thread.open.as_slice()[index].get().is_ghost() && thread.overflow.get() == 0 {
        if let Some(room) = room_for(thread, process, Purpose::Annotate, Args(&[], args)) {
            room.with_word(record::ANNOTATE, thread.open.recorded_above(index));
        }
    }
}

#[inline(always)]
fn instant(kind: Kind, name: EventName<'_>, args: Args<'_>) {
    let write = |room: Room<'_, Timed>, name| room.with_word(record::INSTANT, record::named(kind, name));
    start_if_interned(name, args, write).or_else(|| start_slowly(name, args, write));
}

/// Records a moment.
pub fn mark(name: EventName<'_>, args: &[Arg<'_>]) {
    instant(Kind::Mark, name, Args(&[], args));
}

/// Records a counter's value, which should be a number.
pub fn counter(name: EventName<'_>, value: Value<'_>, args: &[Arg<'_>]) {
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
fn write_open(room: Room<'_, Timed>, kind: Kind, name: u32, chosen: Option<Key>) -> Key {
    #[cold]
    fn keep(process: &Process, thread: &Thread, kind: Kind, name: u32, key: Key) {
        let (tid, start_tick) =
            (thread.head.get().tid, thread.last_tick.get().wrapping_add(thread.skew.get()));
        let task = OpenTask { key: key.0.get(), name, kind: kind as u32, tid, start_tick, entered_tick: 0 };
        let inline = NameText::read(thread.records(), thread.inline_at.get()).filter(|_| name == INLINE_NAME);
        process.open_tasks.add(task, inline.map(|name| TaskName::new(name.scope, name.text)), process);
    }
    let thread = room.thread;
    let key = chosen.unwrap_or_else(|| fresh_key(thread));
    room.open(record::named(kind, name), key.0.get());
    if let Some(process) = in_flight(thread) {
        keep(process, thread, kind, name, key);
    }
    key
}

#[cold]
#[inline(never)]
fn open_slowly(kind: Kind, name: EventName<'_>, chosen: Option<Key>, args: &[Arg<'_>]) -> Option<Key> {
    start_slowly(name, Args(&[], args), |room, name| write_open(room, kind, name, chosen))
}

/// Begins a task or frame, or submits device work, under `chosen` or else a fresh key.
/// A mark made this way can get arguments later, and needs no close.
/// Its parent is the innermost range open on this thread. `None` if it is filtered, paused or lost.
#[inline(always)]
pub fn open<'a>(
    kind: Kind,
    name: impl Into<EventName<'a>>,
    chosen: Option<Key>,
    args: &[Arg<'_>],
) -> Option<Key> {
    let name = name.into();
    start_if_interned(name, Args(&[], args), |room, name| write_open(room, kind, name, chosen))
        .or_else(|| open_slowly(kind, name, chosen, args))
}

/// Ends what [`open`] began, from any thread. Device work gives [`Arg::start`], [`Arg::end`],
/// [`Arg::device`] and [`Arg::queue`] here, or the last two at its `open`.
#[inline(always)]
pub fn close(key: Key, args: &[Arg<'_>]) {
    if let Some(thread) = Busy::enter().filter(|thread| !thread.flight.get()) {
        if let Some(room) = Room::find(&thread, Purpose::Finish, Args(&[], args)) {
            return room.with_key(record::CLOSE, key.0.get());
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
    let (task, name) = if record == record::CLOSE { process.open_tasks.get(key) } else { None }.unzip();
    let opened = task.map(|task| {
        let about = Arg::field(key::OPENED, Value::Uint(task.encode()[1]));
        [about, Arg::field(key::OPENED_AT, Value::Time(Time::Ticks(task.start_tick)))]
    });
    let args = Args(opened.as_ref().map_or(&[], |opened| opened), args);
    let purpose = if record == record::ANNOTATE_KEY { Purpose::Annotate } else { Purpose::Finish };
    let room = match name.flatten() {
        Some(name) => Room::make(&thread, process, purpose, Naming::repeating(&name), args),
        None => room_for(&thread, process, purpose, args),
    };
    if let Some(room) = room {
        if record == record::CANCEL {
            thread.set_flag(block::FLAG_CANCELS);
        }
        room.with_key(record, key);
        if purpose == Purpose::Finish {
            process.open_tasks.remove(key);
        }
    }
}
