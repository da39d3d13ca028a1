//! What events carry: arguments, and the keys that pair their records.

use std::num::NonZeroU64;

use rangemark_format::argument::{EncodedArgument, RawValue, Time, key};
use rangemark_format::limits::{ARGUMENT_BYTES, TEXT_BYTES};
use rangemark_format::record::{EMPTY_LIST_SIZE, ListRecord};
use rangemark_format::text::prefix;
use rangemark_format::{Count, Encoder, Kind};

use crate::file::BufferCursor;
use crate::name_table::Name;
use crate::process::ProcessState;

/// Names a task or device command to any thread of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub NonZeroU64);

impl Key {
    /// A key of the caller's choosing, from the low 62 bits of `id`. It differs from all that this crate makes.
    /// If two open tasks have one key, an end closes the newer.
    pub fn chosen(id: u64) -> Self {
        const CHOSEN: NonZeroU64 = NonZeroU64::new(1 << 62).unwrap();
        Self(CHOSEN | id & (CHOSEN.get() - 1))
    }
}

/// The value of an argument or a counter.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Int(i64),
    Uint(u64),
    Float(f64),
    Bool(bool),
    /// Text, copied into the record.
    Text(&'a [u8]),
    /// Text that recurs: a [`label`](crate::label), stored once.
    Name(&'static Name),
    /// A moment, which readers give on the trace's clock.
    Time(Time),
}

#[derive(Clone, Copy, Debug)]
enum ArgKey {
    Label(&'static Name),
    /// One of the format's [`key`]s.
    Field(u32),
}

/// An argument, or one of the fields that only some events have.
#[derive(Clone, Copy, Debug)]
pub struct Arg<'a> {
    key: ArgKey,
    value: Value<'a>,
}

impl<'a> Arg<'a> {
    /// An argument whose key is a [`label`](crate::label).
    #[inline(always)]
    pub fn new(key: &'static Name, value: Value<'a>) -> Self {
        Self { key: ArgKey::Label(key), value }
    }

    /// The key given to [`new`](Self::new); `None` for a field.
    pub fn label(&self) -> Option<&'static Name> {
        match self.key {
            ArgKey::Label(name) => Some(name),
            ArgKey::Field(_) => None,
        }
    }

    /// The value as it was given, before any cut.
    pub fn value(&self) -> Value<'a> {
        self.value
    }

    /// The event's true start, where that is not the time of the call.
    pub fn start(time: Time) -> Self {
        Self::field(key::START, Value::Time(time))
    }

    /// The event's true end. On a range it counts only if the begin had a [`start`](Self::start).
    pub fn end(time: Time) -> Self {
        Self::field(key::END, Value::Time(time))
    }

    /// What has caused a task: another task, or else whatever the thread is inside.
    #[inline(always)]
    pub fn cause(task: Option<Key>) -> Self {
        Self::field(key::CAUSE, Value::Uint(task.map_or(0, |key| key.0.get())))
    }

    /// What an [`open`](crate::open) has turned out to be.
    pub fn kind(kind: Kind) -> Self {
        Self::field(key::KIND, Value::Uint(kind as u64))
    }

    #[inline(always)]
    pub(crate) fn field(key: u32, value: Value<'a>) -> Self {
        Self { key: ArgKey::Field(key), value }
    }

    /// A launch or a copy. Its bytes are held as text until they are encoded.
    pub(crate) fn layout(key: u32, bytes: &'a [u8]) -> Self {
        Self::field(key, Value::Text(bytes))
    }

    /// `None` if it uses a name that is not in the file, or has text that is too long or needs more than `room`.
    #[inline(always)]
    fn encode(&self, room: usize) -> Option<EncodedArgument<'a>> {
        let key = match self.key {
            ArgKey::Label(name) => name.id()?,
            ArgKey::Field(key) => key,
        };
        let value = match self.value {
            Value::Int(number) => RawValue::Int(number),
            Value::Uint(number) => RawValue::Uint(number),
            Value::Float(number) => RawValue::Float(number),
            Value::Bool(truth) => RawValue::Bool(truth),
            Value::Text(text) if text.len() > TEXT_BYTES || text.len() > room => return None,
            Value::Text(bytes) if key == key::LAUNCH || key == key::COPY => RawValue::Bytes(bytes),
            Value::Text(text) => RawValue::Text(text),
            Value::Name(name) => RawValue::Name(name.id()?),
            Value::Time(time) => RawValue::Time(time),
        };
        Some(EncodedArgument::new(key, value))
    }

    /// Appends it to a block of fields. False if it uses a name that is not in the file.
    pub(super) fn write_to(&self, out: &mut impl Encoder) -> bool {
        let Some(encoded) = self.encode(TEXT_BYTES) else { return false };
        encoded.write(out);
        true
    }

    #[inline(always)]
    pub(super) fn is_labelled_number(&self) -> bool {
        matches!(self.key, ArgKey::Label(_))
            && matches!(self.value, Value::Int(_) | Value::Uint(_) | Value::Float(_))
    }

    fn is_too_long(&self) -> bool {
        matches!(self.value, Value::Text(text) if text.len() > TEXT_BYTES)
    }

    fn cut_to_limit(mut self) -> Self {
        if let Value::Text(text) = &mut self.value {
            *text = prefix(text, TEXT_BYTES);
        }
        self
    }

    /// False if it uses a name that is not in the file, is too long, or might pass the offset `end`.
    #[inline(always)]
    fn write_quickly(&self, cursor: &mut BufferCursor, end: usize) -> bool {
        // One bound for all types spares a second branch on the type.
        let end_without_text = cursor.offset() + max_size_without_text();
        if end_without_text > end {
            return false;
        }
        let Some(encoded) = self.encode(end - end_without_text) else { return false };
        debug_assert!(cursor.offset() + encoded.size() <= end);
        encoded.write(cursor);
        true
    }
}

/// The most that an argument takes besides the bytes of its text. That is what the longest number takes.
#[inline(always)]
fn max_size_without_text() -> usize {
    EncodedArgument::new(0, RawValue::Uint(u64::MAX)).size()
}

/// The arguments of one record.
#[derive(Clone, Copy)]
pub(super) struct RecordArgs<'a> {
    /// Those that this crate adds. They come first, so they are never left out.
    pub own: &'a [Arg<'a>],
    /// The caller's.
    pub given: &'a [Arg<'a>],
}

impl<'a> RecordArgs<'a> {
    pub const NONE: Self = Self { own: &[], given: &[] };

    #[inline(always)]
    pub fn given(given: &'a [Arg<'a>]) -> Self {
        Self { own: &[], given }
    }

    #[inline(always)]
    fn is_empty(self) -> bool {
        self.own.is_empty() && self.given.is_empty()
    }

    /// For the fast path: writes their record, up to the offset `end`. False unless all go in as they are.
    #[inline(always)]
    pub fn write_all(self, cursor: &mut BufferCursor, end: usize) -> bool {
        if self.is_empty() {
            return true;
        }
        let end = end.min(cursor.offset() + ARGUMENT_BYTES);
        let list = ListRecord::arguments(cursor);
        for arg in self.own {
            if !arg.write_quickly(cursor, end) {
                return false;
            }
        }
        for arg in self.given {
            if !arg.write_quickly(cursor, end) {
                return false;
            }
        }
        list.finish(cursor);
        true
    }

    /// For the slow path: puts their names into the file, counts those that will be cut or left out, and gives the
    /// bytes that the record of the rest takes.
    pub fn prepare(self, process: &ProcessState) -> usize {
        let mut size = EMPTY_LIST_SIZE;
        for arg in self.own {
            size += prepare(arg, ARGUMENT_BYTES - size, process);
        }
        for arg in self.given {
            size += prepare(arg, ARGUMENT_BYTES - size, process);
        }
        size
    }

    /// For the slow path: writes their record, with what fits in the `size` that [`prepare`](Self::prepare) gave.
    pub fn write_within(self, cursor: &mut BufferCursor, size: usize) {
        if self.is_empty() {
            return;
        }
        let end = cursor.offset() + size;
        let list = ListRecord::arguments(cursor);
        write_those_that_fit(self.own, cursor, end);
        write_those_that_fit(self.given, cursor, end);
        list.finish(cursor);
    }
}

/// Gives the bytes that one argument will take. That is 0 if it needs more than `room`, or a name that cannot be
/// written.
fn prepare(arg: &Arg<'_>, room: usize, process: &ProcessState) -> usize {
    if let ArgKey::Label(name) = arg.key {
        let _ = process.define(name);
    }
    if let Value::Name(name) = arg.value {
        if name.is_wanted() {
            let _ = process.define(name);
        }
    }
    let size = match arg.cut_to_limit().encode(TEXT_BYTES) {
        Some(encoded) => encoded.size(),
        None => 0,
    };
    if arg.is_too_long() || size > room {
        process.file.count(Count::CutText);
    }
    if size > room { 0 } else { size }
}

fn write_those_that_fit(args: &[Arg<'_>], cursor: &mut BufferCursor, end: usize) {
    for arg in args {
        match arg.cut_to_limit().encode(TEXT_BYTES) {
            Some(encoded) if cursor.offset() + encoded.size() <= end => encoded.write(cursor),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_argument_is_longer_than_the_fast_path_assumes() {
        let size = |value| Arg::field(key::VALUE, value).encode(TEXT_BYTES).unwrap().size();
        for value in [Value::Int(i64::MIN), Value::Float(0.5), Value::Bool(true), Value::Time(Time::Raw(1))] {
            assert!(size(value) <= max_size_without_text(), "{value:?}");
        }
        for length in 0..=8 {
            assert!(size(Value::Text(&b"abcdefgh"[..length])) <= max_size_without_text() + length);
        }
    }
}
