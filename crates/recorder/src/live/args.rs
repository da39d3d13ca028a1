//! Arguments of events, and their encoding.

use super::buffer::Out;
use super::names::Name;
use super::process::Process;
use crate::format::record::{self, key, value};
use crate::format::{Count, Kind};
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

    /// What an [`open`](super::open) has turned out to be.
    pub fn kind(kind: Kind) -> Self {
        Self::field(key::KIND, Value::Uint(kind as u64))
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

    /// Its first word and its value, or `None` if it uses a name that is not in the file.
    #[inline(always)]
    fn encode(&self) -> Option<(u32, Encoded<'a>)> {
        let id = |name: &Name| Some(name.id()).filter(|&id| id != 0);
        let key = match self.key {
            Key::Label(name) => id(name)?,
            Key::Field(key) => key,
        };
        let (kind, encoded) = match self.value {
            Value::Int(small) if i32::try_from(small).is_ok() => (value::I32, Encoded::Word(small as u32)),
            Value::Uint(small) if i32::try_from(small).is_ok() => (value::I32, Encoded::Word(small as u32)),
            Value::Bool(truth) => (value::BOOL, Encoded::Word(truth.into())),
            Value::Name(name) => (value::NAME, Encoded::Word(id(name)?)),
            Value::Text(text) => (value::TEXT, Encoded::Text(text)),
            Value::Int(number) => (value::I64, Encoded::Long(number as u64)),
            Value::Uint(number) => (value::U64, Encoded::Long(number)),
            Value::Float(number) => (value::F64, Encoded::Long(number.to_bits())),
            Value::Time(Time::Ticks(ticks)) => (value::TICKS, Encoded::Long(ticks)),
            Value::Time(Time::Boot(ns)) => (value::BOOT_NS, Encoded::Long(ns)),
            Value::Time(Time::Raw(ns)) => (value::RAW_NS, Encoded::Long(ns)),
        };
        Some((key << 4 | kind, encoded))
    }

    /// Writes it, unless it uses a name that is not in the file, would pass the offset `end`, or would have to be
    /// cut and may not be.
    #[inline(always)]
    fn write(&self, out: &mut Out, end: usize, may_cut: bool) -> Option<()> {
        let (first, encoded) = self.encode()?;
        let fits = |out: &Out| (out.offset() + encoded.size() <= end).then_some(());
        match encoded {
            Encoded::Word(word) => fits(out).map(|()| out.pair(first, word)),
            Encoded::Long(long) => fits(out).map(|()| {
                out.word(first);
                out.long(long);
            }),
            Encoded::Text(text) => fits(out).filter(|()| may_cut || !self.is_cut()).map(|()| {
                out.word(first);
                out.text(prefix(text, TEXT_BYTES));
            }),
        }
    }

    fn is_cut(&self) -> bool {
        matches!(self.value, Value::Text(text) if text.len() > TEXT_BYTES)
    }
}

#[derive(Clone, Copy)]
enum Encoded<'a> {
    Word(u32),
    Long(u64),
    Text(&'a [u8]),
}

impl Encoded<'_> {
    /// At least its bytes, with the word before it.
    #[inline(always)]
    fn size(self) -> usize {
        match self {
            Self::Word(_) => 8,
            Self::Long(_) => 12,
            Self::Text(text) => 8 + text.len().min(TEXT_BYTES).next_multiple_of(4),
        }
    }
}

/// The arguments of one record: those that this crate adds, then the caller's.
#[derive(Clone, Copy)]
pub(super) struct Args<'a>(pub &'a [Arg<'a>], pub &'a [Arg<'a>]);

impl Args<'_> {
    pub const NONE: Self = Self(&[], &[]);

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
            let needed = arg.encode().map(|(_, encoded)| encoded.size());
            let fitting = needed.filter(|more| size + more <= ARGUMENT_BYTES);
            if arg.is_cut() || fitting != needed {
                process.file.count(Count::CutText, 1);
            }
            size += fitting.unwrap_or(0);
        }
        size
    }

    /// Writes their record, up to the offset `end`. `None`, with nothing committed, unless all go in as they are.
    #[inline(always)]
    pub fn write_all(self, out: &mut Out, end: usize) -> Option<()> {
        let end = end.min(out.offset() + ARGUMENT_BYTES);
        self.write_each(
            out,
            #[inline(always)]
            |arg, out| arg.write(out, end, false),
        )
    }

    /// Writes their record, with what fits in the bytes that [`prepare`](Self::prepare) gave.
    pub fn write_within(self, out: &mut Out, size: usize) {
        let end = out.offset() + size;
        self.write_each(out, |arg, out| arg.write(out, end, true).or(Some(())));
    }

    #[inline(always)]
    fn write_each(self, out: &mut Out, write: impl Fn(&Arg<'_>, &mut Out) -> Option<()>) -> Option<()> {
        if !(self.0.is_empty() && self.1.is_empty()) {
            let start = out.placeholder();
            for part in [self.0, self.1] {
                for arg in part {
                    write(arg, out)?;
                }
            }
            out.fill(start, |words| record::first_word(record::ARGS, false, words));
        }
        Some(())
    }
}
