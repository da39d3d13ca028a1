//! Arguments of events, and their encoding.

use super::buffer::Out;
use super::names::Name;
use super::process::Process;
use crate::format::Count;
use crate::format::record::{self, key, value};
use crate::limits::{ARGUMENT_BYTES, TEXT_BYTES};
use crate::text::prefix;

/// A moment on one of the host's clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Time {
    /// Nanoseconds of `CLOCK_BOOTTIME`.
    Boot(u64),
    /// Nanoseconds of `CLOCK_MONOTONIC_RAW`.
    Raw(u64),
    /// The recorder's own ticks.
    Ticks(u64),
}

/// The value of an argument or a counter.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    Uint(u64),
    /// A float.
    Float(f64),
    /// True or false.
    Bool(bool),
    /// Text, copied into the record.
    Text(&'a [u8]),
    /// Text that recurs: a [`label`](super::label), stored once.
    Name(&'static Name),
    /// A moment, which readers give on the trace's clock.
    Time(Time),
}

#[derive(Clone, Copy, Debug)]
enum Key {
    Label(&'static Name),
    Field(u32),
}

/// An argument, or one of the fields that only some events have.
#[derive(Clone, Copy, Debug)]
pub struct Arg<'a> {
    key: Key,
    value: Value<'a>,
}

impl<'a> Arg<'a> {
    /// An argument whose key is a [`label`](super::label).
    #[inline(always)]
    pub fn new(key: &'static Name, value: Value<'a>) -> Self {
        Self { key: Key::Label(key), value }
    }

    /// The key given to [`new`](Self::new).
    pub fn label(&self) -> Option<&'static Name> {
        match self.key {
            Key::Label(name) => Some(name),
            Key::Field(_) => None,
        }
    }

    /// The value.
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

    /// The name of device work, where that is known only once it is done.
    pub fn rename(name: &'static Name) -> Self {
        Self::field(key::NAME, Value::Name(name))
    }

    /// The device that did the work: a [`label`](super::label).
    pub fn device(label: &'static Name) -> Self {
        Self::field(key::DEVICE, Value::Name(label))
    }

    /// The queue that it ran on: a [`label`](super::label).
    pub fn queue(label: &'static Name) -> Self {
        Self::field(key::QUEUE, Value::Name(label))
    }

    #[inline(always)]
    pub(super) fn field(key: u32, value: Value<'a>) -> Self {
        Self { key: Key::Field(key), value }
    }

    /// At least the bytes that it takes, or `None` if it uses a name that is not in the file.
    #[inline(always)]
    fn size(&self) -> Option<usize> {
        match (self.key, self.value) {
            (Key::Label(name), _) if name.id() == 0 => None,
            (_, Value::Name(name)) if name.id() == 0 => None,
            (_, Value::Text(text)) => Some(8 + text.len().min(TEXT_BYTES).next_multiple_of(4)),
            _ => Some(12),
        }
    }

    #[inline(always)]
    fn write(&self, out: &mut Out) {
        let key = match self.key {
            Key::Label(name) => name.id(),
            Key::Field(key) => key,
        } << 4;
        let (kind, long) = match self.value {
            Value::Int(small) if i32::try_from(small).is_ok() => {
                return out.pair(key | value::I32, small as u32);
            }
            Value::Uint(small) if i32::try_from(small).is_ok() => {
                return out.pair(key | value::I32, small as u32);
            }
            Value::Bool(truth) => return out.pair(key | value::BOOL, truth.into()),
            Value::Name(name) => return out.pair(key | value::NAME, name.id()),
            Value::Text(text) => {
                out.word(key | value::TEXT);
                return out.text(prefix(text, TEXT_BYTES));
            }
            Value::Int(number) => (value::I64, number as u64),
            Value::Uint(number) => (value::U64, number),
            Value::Float(number) => (value::F64, number.to_bits()),
            Value::Time(Time::Ticks(ticks)) => (value::TICKS, ticks),
            Value::Time(Time::Boot(ns)) => (value::BOOT_NS, ns),
            Value::Time(Time::Raw(ns)) => (value::RAW_NS, ns),
        };
        out.word(key | kind);
        out.long(long);
    }

    fn is_cut(&self) -> bool {
        matches!(self.value, Value::Text(text) if text.len() > TEXT_BYTES)
    }
}

/// The arguments of one record: those that this crate adds, then the caller's.
#[derive(Clone, Copy)]
pub(super) struct Args<'a>(pub &'a [Arg<'a>], pub &'a [Arg<'a>]);

impl Args<'_> {
    pub const NONE: Self = Self(&[], &[]);

    /// At least the bytes of their record, or `None` unless all can be written as they are.
    #[inline(always)]
    pub fn size(self) -> Option<usize> {
        let mut size = if self.0.is_empty() && self.1.is_empty() { 0 } else { 4 };
        for part in [self.0, self.1] {
            for arg in part {
                size += arg.size().filter(|_| !arg.is_cut())?;
            }
        }
        (size <= ARGUMENT_BYTES).then_some(size)
    }

    /// Puts their names into the file, counts what will be cut, and gives the bytes that the rest takes.
    pub fn prepare(self, process: &Process) -> usize {
        let mut size = 4;
        for arg in self.0.iter().chain(self.1) {
            if let Key::Label(name) = arg.key {
                let _ = name.define(process);
            }
            match arg.value {
                Value::Name(name) if name.is_wanted() => drop(name.define(process)),
                _ => {}
            }
            let fitting = arg.size().filter(|more| size + more <= ARGUMENT_BYTES);
            if arg.is_cut() || fitting != arg.size() {
                process.file.count(Count::CutText, 1);
            }
            size += fitting.unwrap_or(0);
        }
        size
    }

    /// Writes the record. With `budget`, from [`prepare`](Self::prepare), only what fits in that many bytes.
    #[inline(always)]
    pub fn write(self, out: &mut Out, mut budget: Option<usize>) {
        if self.0.is_empty() && self.1.is_empty() {
            return;
        }
        let start = out.placeholder();
        for part in [self.0, self.1] {
            for arg in part {
                if let Some(left) = &mut budget {
                    let Some(size) = arg.size().filter(|size| size + 4 <= *left) else { continue };
                    *left -= size;
                }
                arg.write(out);
            }
        }
        out.fill(start, |words| record::first_word(record::ARGS, false, words));
    }
}
