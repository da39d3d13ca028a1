//! Arguments: the body of an arguments record. Each is a word with `key << 4 | type`, then a value.
//!
//! A key is the id of a name, or one of the low numbers in [`key`], which set a field of the event. The types from
//! `BYTES` on all start with their length, so a reader can step over one that it does not know.

use crate::decode::Decoder;
use crate::encode::{Encoder, text_size};

/// The keys that set a field of the event. All are below [`FIRST_NAME`](crate::record::FIRST_NAME).
pub mod key {
    /// The true start, where that is not the time of the record.
    pub const START: u32 = 1;
    /// The true end, likewise.
    pub const END: u32 = 2;
    /// The name, where it is known only at the end.
    pub const NAME: u32 = 3;
    /// The id of the [device](crate::device::DeviceEntry) that did the work, as a name's.
    pub const DEVICE: u32 = 4;
    /// Likewise, of the [queue](crate::device::QueueEntry) that it ran on.
    pub const QUEUE: u32 = 5;
    /// The key of the task that a range belongs to.
    pub const TASK: u32 = 6;
    /// A counter's value.
    pub const VALUE: u32 = 7;
    /// On a close in the flight recorder: [what was opened](crate::block::OpenTask::about).
    pub const OPENED: u32 = 8;
    /// On the same close: the time of the open.
    pub const OPENED_AT: u32 = 9;
    /// The number of the [`Kind`](crate::Kind), where that is known only at the close.
    pub const KIND: u32 = 10;
    /// The runtime's id of the stream to which the program submitted the work.
    pub const STREAM: u32 = 11;
    /// The bytes of a [`Launch`](crate::device::Launch).
    pub const LAUNCH: u32 = 12;
    /// The bytes of a [`DeviceCopy`](crate::device::DeviceCopy).
    pub const COPY: u32 = 13;
    /// What a call to a GPU runtime returned, as a number or a name. Only a call that failed has it.
    pub const RESULT: u32 = 14;
    /// The id of a [block of fields](crate::block::FIELDS), which count as if they stood here.
    pub const SHARED: u32 = 15;
    /// How many kernels and copies one launch makes, where that is not one. A graph's launch makes many.
    pub const PARTS: u32 = 16;
    /// The kernel's id of a thread that is thought to be waiting for this launch to be made, on its behalf.
    pub const CALLER: u32 = 17;
    /// On the begin of an [entered link](crate::record::ENTERED_LINK), the link's key. On a task, the key of the task
    /// that caused it, or 0 for whatever the thread is inside.
    pub const CAUSE: u32 = 18;
}

const I32: u32 = 0;
const I64: u32 = 1;
const U64: u32 = 2;
const F64: u32 = 3;
const BOOL: u32 = 4;
const TEXT: u32 = 5;
const NAME: u32 = 6;
const TICKS: u32 = 7;
const BOOT_NS: u32 = 8;
const RAW_NS: u32 = 9;
const BYTES: u32 = 10;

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

/// A value as a file has it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RawValue<'a> {
    /// A signed integer. One that fits takes a single word.
    Int(i64),
    /// An unsigned integer. A small one is stored, and read back, as a signed one.
    Uint(u64),
    /// A float.
    Float(f64),
    /// True or false.
    Bool(bool),
    /// Any bytes, meant as text.
    Text(&'a [u8]),
    /// The id of a name.
    Name(u32),
    /// A moment.
    Time(Time),
    /// A layout of its own, which the key tells.
    Bytes(&'a [u8]),
    /// A type that a later release has added, and its bytes.
    Unknown(u32, &'a [u8]),
}

/// The three shapes that values are stored in.
#[derive(Clone, Copy, Debug)]
enum Stored<'a> {
    Word(u32),
    Long(u64),
    WithLength(&'a [u8]),
}

/// An argument whose type has been chosen, ready to be measured and written.
#[derive(Clone, Copy, Debug)]
pub struct EncodedArgument<'a> {
    first_word: u32,
    value: Stored<'a>,
}

impl<'a> EncodedArgument<'a> {
    /// Chooses the shortest type that holds the value.
    #[inline(always)]
    pub fn new(key: u32, value: RawValue<'a>) -> Self {
        let (value_type, value) = match value {
            RawValue::Int(small) if i32::try_from(small).is_ok() => (I32, Stored::Word(small as u32)),
            RawValue::Uint(small) if i32::try_from(small).is_ok() => (I32, Stored::Word(small as u32)),
            RawValue::Int(number) => (I64, Stored::Long(number as u64)),
            RawValue::Uint(number) => (U64, Stored::Long(number)),
            RawValue::Float(number) => (F64, Stored::Long(number.to_bits())),
            RawValue::Bool(truth) => (BOOL, Stored::Word(truth.into())),
            RawValue::Text(text) => (TEXT, Stored::WithLength(text)),
            RawValue::Name(id) => (NAME, Stored::Word(id)),
            RawValue::Time(Time::Ticks(ticks)) => (TICKS, Stored::Long(ticks)),
            RawValue::Time(Time::Boot(ns)) => (BOOT_NS, Stored::Long(ns)),
            RawValue::Time(Time::Raw(ns)) => (RAW_NS, Stored::Long(ns)),
            RawValue::Bytes(bytes) => (BYTES, Stored::WithLength(bytes)),
            RawValue::Unknown(value_type, bytes) => (value_type, Stored::WithLength(bytes)),
        };
        Self { first_word: key << 4 | value_type, value }
    }

    /// The bytes that [`write`](Self::write) appends.
    #[inline(always)]
    pub fn size(&self) -> usize {
        match self.value {
            Stored::Word(_) => 8,
            Stored::Long(_) => 12,
            Stored::WithLength(bytes) => 4 + text_size(bytes),
        }
    }

    /// Appends it to an arguments record.
    #[inline(always)]
    pub fn write(&self, out: &mut impl Encoder) {
        out.word(self.first_word);
        match self.value {
            Stored::Word(word) => out.word(word),
            Stored::Long(long) => out.long(long),
            Stored::WithLength(bytes) => out.text(bytes),
        }
    }
}

/// The keys and values in the body of an arguments record, up to the first that is cut short.
#[derive(Clone, Copy, Debug)]
pub struct Arguments<'a>(Decoder<'a>);

impl<'a> Arguments<'a> {
    /// Starts at the first.
    #[inline]
    pub fn new(body: &'a [u8]) -> Self {
        Self(Decoder::new(body))
    }
}

impl<'a> Iterator for Arguments<'a> {
    type Item = (u32, RawValue<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let input = &mut self.0;
        let first_word = input.word()?;
        let value = match first_word & 15 {
            I32 => RawValue::Int((input.word()? as i32).into()),
            I64 => RawValue::Int(input.long()? as i64),
            U64 => RawValue::Uint(input.long()?),
            F64 => RawValue::Float(f64::from_bits(input.long()?)),
            BOOL => RawValue::Bool(input.word()? != 0),
            TEXT => RawValue::Text(input.text()?),
            NAME => RawValue::Name(input.word()?),
            TICKS => RawValue::Time(Time::Ticks(input.long()?)),
            BOOT_NS => RawValue::Time(Time::Boot(input.long()?)),
            RAW_NS => RawValue::Time(Time::Raw(input.long()?)),
            BYTES => RawValue::Bytes(input.text()?),
            unknown => RawValue::Unknown(unknown, input.text()?),
        };
        Some((first_word >> 4, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_reads_back_also_after_an_unknown_one() {
        let values = [
            RawValue::Unknown(15, b"later"),
            RawValue::Int(-1),
            RawValue::Int(i64::MIN),
            RawValue::Uint(u64::MAX),
            RawValue::Float(0.5),
            RawValue::Bool(true),
            RawValue::Text(b"a\xff\0"),
            RawValue::Text(b""),
            RawValue::Name(40),
            RawValue::Time(Time::Ticks(1)),
            RawValue::Time(Time::Boot(2)),
            RawValue::Time(Time::Raw(3)),
            RawValue::Bytes(b"four"),
        ];
        let mut body = Vec::new();
        for (key, value) in (32..).zip(values) {
            let (argument, start) = (EncodedArgument::new(key, value), body.len());
            argument.write(&mut body);
            assert_eq!(body.len() - start, argument.size(), "{value:?}");
        }
        assert_eq!(Vec::from_iter(Arguments::new(&body)), Vec::from_iter((32..).zip(values)));
        assert_eq!(Arguments::new(&body[..body.len() - 1]).count(), values.len() - 1);
    }
}
