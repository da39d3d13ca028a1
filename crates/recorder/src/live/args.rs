//! Arguments of events, and their encoding.

use super::buffer::Out;
use super::names::Name;
use super::process::Process;
use crate::format::argument::{EncodedArgument, RawValue, key};
use crate::format::record::ListRecord;
use crate::format::{Count, Kind};
use crate::limits::{ARGUMENT_BYTES, TEXT_BYTES};
use crate::text::prefix;

pub use crate::format::argument::Time;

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
    /// A field whose value, held as text, is the bytes of a layout.
    Layout(u32),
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
            Key::Field(_) | Key::Layout(_) => None,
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

    pub(super) fn layout(key: u32, bytes: &'a [u8]) -> Self {
        Self { key: Key::Layout(key), value: Value::Text(bytes) }
    }

    /// `None` if it uses a name that is not in the file.
    #[inline(always)]
    fn encode(&self) -> Option<EncodedArgument<'a>> {
        let id = |name: &Name| Some(name.id()).filter(|&id| id != 0);
        let key = match self.key {
            Key::Label(name) => id(name)?,
            Key::Field(key) | Key::Layout(key) => key,
        };
        let value = match self.value {
            Value::Int(number) => RawValue::Int(number),
            Value::Uint(number) => RawValue::Uint(number),
            Value::Float(number) => RawValue::Float(number),
            Value::Bool(truth) => RawValue::Bool(truth),
            Value::Text(bytes) if matches!(self.key, Key::Layout(_)) => RawValue::Bytes(bytes),
            Value::Text(text) => RawValue::Text(prefix(text, TEXT_BYTES)),
            Value::Name(name) => RawValue::Name(id(name)?),
            Value::Time(time) => RawValue::Time(time),
        };
        Some(EncodedArgument::new(key, value))
    }

    /// Writes it, unless it uses a name that is not in the file, would pass the offset `end`, or would have to be
    /// cut and may not be.
    #[inline(always)]
    fn write(&self, out: &mut Out, end: usize, may_cut: bool) -> Option<()> {
        let encoded = self.encode()?;
        if out.offset() + encoded.size() > end || !may_cut && self.is_cut() {
            return None;
        }
        encoded.write(out);
        Some(())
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
            let needed = arg.encode().map(|encoded| encoded.size());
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
            let list = ListRecord::arguments(out);
            for part in [self.0, self.1] {
                for arg in part {
                    write(arg, out)?;
                }
            }
            list.finish(out);
        }
        Some(())
    }
}
