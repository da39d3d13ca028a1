//! Records: the body of a block of events, as 32-bit words.
//!
//! | low two bits of the first word | record |
//! | --- | --- |
//! | 0 | a range begins: its name in the next 12 bits, and ticks since the last timed record in the upper 18 |
//! | 1 | the same, where those do not fit: ticks in the upper 30 bits, then a word with the name |
//! | 2 | the newest open range ends: ticks in the upper 30 bits |
//! | 3 | any other: bit 2 says that a word of ticks follows, bits 3-9 are its type, the rest counts its words |
//!
//! A timed record is an [`Action`]: something that the thread did. The others set the scene: a block starts with the
//! thread's name and its open ranges, and an action may be preceded by the time, by the thread's running totals, by
//! inline names and by arguments.

use crate::argument::{self, Arguments};
use crate::block::{self, KindAndName};
use crate::decode::{Decoder, u32_at, u64_at};
use crate::encode::{Encoder, text_size};

// The low bits of a first word.
const SHORT_BEGIN: u32 = 0;
const BEGIN: u32 = 1;
const END: u32 = 2;
const OTHER: u32 = 3;
const TIMED: u32 = 4;

// The types of the other records.
const TIME: u32 = 1;
const THREAD: u32 = 2;
const OPEN_RANGES: u32 = 3;
const ARGUMENTS: u32 = 4;
const END_BELOW: u32 = 5;
const ANNOTATE: u32 = 6;
const INSTANT: u32 = 7;
const OPEN: u32 = 8;
const CLOSE: u32 = 9;
const ANNOTATE_KEY: u32 = 10;
const CANCEL: u32 = 11;
const INLINE_NAME_TEXT: u32 = 12;
const PART_RAN: u32 = 13;
const LAST_PART_RAN: u32 = 14;
const CPU_TIME: u32 = 15;
const ALLOCATIONS: u32 = 16;
const LINK: u32 = 17;

/// The ticks between two timed records are below this. [`write_time`] bridges longer gaps.
pub const MAX_DELTA: u64 = 1 << 30;

/// In place of a name's id, in a list of open ranges: the begin had an inline name, which is not repeated.
pub const NAME_NOT_REPEATED: u32 = 0;
/// In place of a name's id: the name is the oldest [`InlineName`] that has not been used yet.
pub const INLINE_NAME: u32 = 1;
/// In place of a name's id: the range has the name of the task that it belongs to.
pub const NAME_OF_TASK: u32 = 2;
/// In place of a name's id: this is no range of the program's, but the time during which a link is entered.
pub const ENTERED_LINK: u32 = 3;
/// The least id of a name. As the key of an argument, a lower number is a [field](argument::key).
pub const FIRST_NAME: u32 = 32;

/// The most bytes that [`Action::Begin`] takes.
pub const MAX_BEGIN_SIZE: usize = 8;
/// The bytes of the end of the newest range.
pub const END_SIZE: usize = 4;
/// The most bytes that [`Action::Ran`] takes.
pub const MAX_RAN_SIZE: usize = 36;
/// The most bytes that any other action takes.
pub const MAX_ACTION_SIZE: usize = 20;
/// The bytes that [`write_time`] appends.
pub const TIME_SIZE: usize = 12;
/// The bytes that [`write_cpu_time`] appends.
pub const CPU_TIME_SIZE: usize = 12;
/// The bytes of an arguments record or a list of open ranges with nothing in it.
pub const EMPTY_LIST_SIZE: usize = 4;

/// The first word of a record of the last form, with `words` more words, the ticks of a timed one included.
#[inline(always)]
const fn first_word(record_type: u32, is_timed: bool, words: usize) -> u32 {
    OTHER | if is_timed { TIMED } else { 0 } | record_type << 3 | (words as u32) << 10
}

/// Something that a thread did. Where it has a key, any thread of the process may go on with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A range begins.
    Begin { name: u32 },
    /// The range ends that has this many newer ones open.
    End { newer: u32 },
    /// Arguments are added to the range that has this many newer ones open.
    Annotate { newer: u32 },
    /// A mark or a counter.
    Instant(KindAndName),
    /// A task or frame begins, device work is submitted, or a mark is made that may yet change.
    Open { what: KindAndName, key: u64 },
    /// What has this key is done.
    Close { key: u64 },
    /// Arguments are added to what has this key.
    AnnotateKey { key: u64 },
    /// What has this key never happened, or is counted as lost.
    Cancel { key: u64 },
    /// A kernel or copy has run.
    Ran(RanPart),
    /// A link to what the thread is inside is taken, under this key.
    Link { key: u64 },
}

/// One of the kernels or copies that a launch has made, with its times. For a launch that makes only one, this is a
/// shorter way to write a close.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RanPart {
    /// The key of the launch, or 0 if that was not recorded.
    pub key: u64,
    /// Whether this closes the launch.
    pub is_last: bool,
    /// The id of the [block of fields](block::FIELDS) that says what ran, or 0 if the arguments do.
    pub fields: u32,
    /// How long before this record it started. The difference wraps.
    pub ticks_ago: u64,
    /// How long it ran. The difference wraps.
    pub ticks: u64,
}

impl RanPart {
    /// The three long numbers take a word each if they all fit.
    fn write(self, out: &mut impl Encoder, ticks: u32) {
        let is_short = (self.key | self.ticks_ago | self.ticks) >> 32 == 0;
        let record_type = if self.is_last { LAST_PART_RAN } else { PART_RAN };
        out.word(first_word(record_type, true, if is_short { 5 } else { 8 }));
        out.word(ticks);
        out.word(self.fields);
        for number in [self.key, self.ticks_ago, self.ticks] {
            if is_short { out.word(number as u32) } else { out.long(number) }
        }
    }

    fn decode(mut input: Decoder<'_>, is_last: bool) -> Option<Self> {
        let fields = input.word()?;
        let is_short = input.rest.len() < 3 * size_of::<u64>();
        let mut number = || if is_short { Some(input.word()?.into()) } else { input.long() };
        Some(Self { is_last, fields, key: number()?, ticks_ago: number()?, ticks: number()? })
    }
}

impl Action {
    /// Appends the record, `ticks` after the last timed one. It is inlined so that only one arm is left of it.
    #[inline(always)]
    pub fn write(self, out: &mut impl Encoder, ticks: u32) {
        match self {
            // Each byte saved spares the traced thread a third of a nanosecond.
            Self::Begin { name } if ticks < 1 << 18 && name < 1 << 12 => {
                out.word(ticks << 14 | name << 2 | SHORT_BEGIN);
            }
            Self::Begin { name } => {
                unlikely();
                out.word(ticks << 2 | BEGIN);
                out.word(name);
            }
            Self::End { newer: 0 } => out.word(ticks << 2 | END),
            Self::End { newer } => write_timed(out, END_BELOW, ticks, Some(newer), None),
            Self::Annotate { newer } => write_timed(out, ANNOTATE, ticks, Some(newer), None),
            Self::Instant(what) => write_timed(out, INSTANT, ticks, Some(what.0), None),
            Self::Open { what, key } => write_timed(out, OPEN, ticks, Some(what.0), Some(key)),
            Self::Close { key } => write_timed(out, CLOSE, ticks, None, Some(key)),
            Self::AnnotateKey { key } => write_timed(out, ANNOTATE_KEY, ticks, None, Some(key)),
            Self::Cancel { key } => write_timed(out, CANCEL, ticks, None, Some(key)),
            Self::Ran(part) => part.write(out, ticks),
            Self::Link { key } => write_timed(out, LINK, ticks, None, Some(key)),
        }
    }

    /// The flags that a block must have if this is in it.
    #[inline(always)]
    pub fn block_flags(self) -> u16 {
        match self {
            Self::Begin { .. } | Self::End { newer: 0 } | Self::Annotate { .. } | Self::Instant(_) => 0,
            Self::End { .. } => block::FLAG_CROSSED,
            Self::Open { .. } | Self::Close { .. } | Self::AnnotateKey { .. } => block::FLAG_KEYED,
            Self::Ran(_) | Self::Link { .. } => block::FLAG_KEYED,
            Self::Cancel { .. } => block::FLAG_KEYED | block::FLAG_CANCELS,
        }
    }
}

/// Moves the caller's path out of line.
#[cold]
#[inline(always)]
fn unlikely() {}

/// The upper word of a key is left out when it is 0.
#[inline(always)]
fn write_timed(out: &mut impl Encoder, record_type: u32, ticks: u32, word: Option<u32>, key: Option<u64>) {
    #[inline(always)]
    fn start(out: &mut impl Encoder, record_type: u32, ticks: u32, word: Option<u32>, key_words: usize) {
        out.word(first_word(record_type, true, 1 + usize::from(word.is_some()) + key_words));
        out.word(ticks);
        if let Some(word) = word {
            out.word(word);
        }
    }
    match key {
        None => start(out, record_type, ticks, word, 0),
        Some(key) if key >> 32 == 0 => {
            start(out, record_type, ticks, word, 1);
            out.word(key as u32);
        }
        Some(key) => {
            start(out, record_type, ticks, word, 2);
            out.long(key);
        }
    }
}

/// Appends a record that replaces the running time.
#[inline(always)]
pub fn write_time(out: &mut impl Encoder, tick: u64) {
    out.word(first_word(TIME, false, 2));
    out.long(tick);
}

/// Appends a record with the CPU time that the thread has used by the next timed record.
#[inline(always)]
pub fn write_cpu_time(out: &mut impl Encoder, ns: u64) {
    out.word(first_word(CPU_TIME, false, 2));
    out.long(ns);
}

/// What a thread has asked of its allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocations {
    /// The sum of the sizes.
    pub bytes: u64,
    /// How often it got memory.
    pub calls: u64,
}

impl Allocations {
    /// Nothing at all.
    pub const NONE: Self = Self { bytes: 0, calls: 0 };
    /// The most bytes that its record takes.
    pub const MAX_SIZE: usize = 20;

    /// Appends the record, with the thread's totals by the next timed one. They take a word each if both fit.
    #[inline]
    pub fn write(self, out: &mut impl Encoder) {
        let is_short = (self.bytes | self.calls) >> 32 == 0;
        out.word(first_word(ALLOCATIONS, false, if is_short { 2 } else { 4 }));
        for number in [self.bytes, self.calls] {
            if is_short { out.word(number as u32) } else { out.long(number) }
        }
    }

    fn decode(mut input: Decoder<'_>) -> Option<Self> {
        let is_short = input.rest.len() < 2 * size_of::<u64>();
        let mut number = || if is_short { Some(input.word()?.into()) } else { input.long() };
        Some(Self { bytes: number()?, calls: number()? })
    }
}

/// The first record of each block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadName<'a> {
    /// Whether the program chose it. If not, it is the kernel's.
    pub is_chosen: bool,
    /// The name.
    pub text: &'a [u8],
}

impl ThreadName<'_> {
    /// The bytes of its record.
    pub const fn size(&self) -> usize {
        8 + text_size(self.text)
    }

    /// Appends its record.
    pub fn write(&self, out: &mut impl Encoder) {
        out.word(first_word(THREAD, false, self.size() / 4 - 1));
        out.word(self.is_chosen.into());
        out.text(self.text);
    }
}

/// A name that travels among the records, for the next use of [`INLINE_NAME`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InlineName<'a> {
    /// The id of a domain, or of a name whose domain and site this one shares.
    pub scope: u32,
    /// The name.
    pub text: &'a [u8],
}

impl InlineName<'_> {
    /// The bytes of its record.
    #[inline]
    pub const fn size(&self) -> usize {
        8 + text_size(self.text)
    }

    /// Appends its record. The block must get [`FLAG_NAMES`](block::FLAG_NAMES).
    #[inline]
    pub fn write(&self, out: &mut impl Encoder) {
        out.word(first_word(INLINE_NAME_TEXT, false, self.size() / 4 - 1));
        out.word(self.scope);
        out.text(self.text);
    }
}

/// An entry in the list of the ranges that are open at the start of a block, which is its second record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListedRange {
    /// The id of its name.
    pub name: u32,
    /// When it began.
    pub start_tick: u64,
}

impl ListedRange {
    /// Bytes in the list.
    pub const SIZE: usize = 12;

    /// Appends it to a [list](ListRecord::open_ranges). The oldest comes first.
    pub fn write(&self, out: &mut impl Encoder) {
        out.word(self.name);
        out.long(self.start_tick);
    }

    /// The entry at `index` in the body of a list.
    pub fn read(list: &[u8], index: usize) -> Option<Self> {
        let at = index * Self::SIZE;
        Some(Self { name: u32_at(list, at)?, start_tick: u64_at(list, at + 4)? })
    }
}

/// A record that is being written, and whose length is not known until it is finished.
#[must_use]
pub struct ListRecord {
    record_type: u32,
    start: usize,
}

impl ListRecord {
    /// Starts the [arguments](argument::EncodedArgument) for the next action.
    #[inline(always)]
    pub fn arguments(out: &mut impl Encoder) -> Self {
        Self::start(out, ARGUMENTS)
    }

    /// Starts the list of [open ranges](ListedRange).
    #[inline(always)]
    pub fn open_ranges(out: &mut impl Encoder) -> Self {
        Self::start(out, OPEN_RANGES)
    }

    #[inline(always)]
    fn start(out: &mut impl Encoder, record_type: u32) -> Self {
        let start = out.offset();
        out.skip_word();
        Self { record_type, start }
    }

    /// Ends it with what has been appended since.
    #[inline(always)]
    pub fn finish(self, out: &mut impl Encoder) {
        let words = (out.offset() - self.start) / 4 - 1;
        out.set_word(self.start, first_word(self.record_type, false, words));
    }
}

/// Any record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// It uses up the arguments and inline names before it.
    Action(Action),
    /// Nothing but a new running time.
    Time,
    /// The thread's name.
    Thread(ThreadName<'a>),
    /// The body of a list of [open ranges](ListedRange::read).
    OpenRanges(&'a [u8]),
    /// The body of the [arguments](Arguments) for the next timed record.
    Arguments(&'a [u8]),
    /// A name for the next timed record or list.
    InlineName(InlineName<'a>),
    /// The nanoseconds of CPU time that the thread has used by the next timed record, or 0 if that is not known.
    CpuTime(u64),
    /// What it has allocated by then.
    Allocations(Allocations),
    /// A type that a later release has added. If it is timed, the arguments and inline names before it were its own.
    Unknown { is_timed: bool },
}

/// A place between two records of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecordPosition {
    /// The next record's offset in the body.
    pub offset: usize,
    /// The running time.
    pub tick: u64,
}

/// A begin, as [`decode_begin`] gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecodedBegin {
    /// Since the last timed record.
    pub ticks: u32,
    /// The id of its name.
    pub name: u32,
    /// The bytes of its record.
    pub size: usize,
}

/// The begin at `offset`, if there is one. A zero word is none. With [`decode_end`], this is for a reader's inner loop.
#[inline(always)]
pub fn decode_begin(body: &[u8], offset: usize) -> Option<DecodedBegin> {
    let word = u32_at(body, offset)?;
    match word & 3 {
        SHORT_BEGIN if word != 0 => {
            Some(DecodedBegin { ticks: word >> 14, name: word >> 2 & 0xFFF, size: 4 })
        }
        BEGIN => Some(DecodedBegin { ticks: word >> 2, name: u32_at(body, offset + 4)?, size: 8 }),
        _ => None,
    }
}

/// The ticks of the record at `offset`, if it is the end of the newest range.
#[inline(always)]
pub fn decode_end(body: &[u8], offset: usize) -> Option<u32> {
    let word = u32_at(body, offset)?;
    if word & 3 == END { Some(word >> 2) } else { None }
}

/// The record at `position`, and the position after it. `None` at the end of `body` and at anything malformed.
#[inline]
pub fn decode(body: &[u8], position: RecordPosition) -> Option<(Record<'_>, RecordPosition)> {
    let RecordPosition { offset, mut tick } = position;
    let after = |size: usize, ticks: u32| RecordPosition {
        offset: offset + size,
        tick: tick.wrapping_add(ticks.into()),
    };
    if let Some(ticks) = decode_end(body, offset) {
        return Some((Record::Action(Action::End { newer: 0 }), after(END_SIZE, ticks)));
    }
    if let Some(DecodedBegin { ticks, name, size }) = decode_begin(body, offset) {
        return Some((Record::Action(Action::Begin { name }), after(size, ticks)));
    }

    let word = u32_at(body, offset)?;
    if word & 3 != OTHER {
        return None;
    }
    let next = offset + 4 + 4 * (word >> 10) as usize;
    let mut input = Decoder::new(body.get(offset + 4..next)?);
    let is_timed = word & TIMED != 0;
    if is_timed {
        tick = tick.wrapping_add(input.word()?.into());
    }
    let key = |words: &[u8]| u64_at(words, 0).or(u32_at(words, 0).map(u64::from));
    let record = match word >> 3 & 0x7F {
        TIME => {
            tick = input.long()?;
            Record::Time
        }
        THREAD => Record::Thread(ThreadName { is_chosen: input.word()? == 1, text: input.text()? }),
        OPEN_RANGES => Record::OpenRanges(input.rest),
        ARGUMENTS => Record::Arguments(input.rest),
        INLINE_NAME_TEXT => Record::InlineName(InlineName { scope: input.word()?, text: input.text()? }),
        END_BELOW => Record::Action(Action::End { newer: input.word()? }),
        ANNOTATE => Record::Action(Action::Annotate { newer: input.word()? }),
        INSTANT => Record::Action(Action::Instant(KindAndName(input.word()?))),
        OPEN => Record::Action(Action::Open { what: KindAndName(input.word()?), key: key(input.rest)? }),
        CLOSE => Record::Action(Action::Close { key: key(input.rest)? }),
        ANNOTATE_KEY => Record::Action(Action::AnnotateKey { key: key(input.rest)? }),
        CANCEL => Record::Action(Action::Cancel { key: key(input.rest)? }),
        PART_RAN => Record::Action(Action::Ran(RanPart::decode(input, false)?)),
        LAST_PART_RAN => Record::Action(Action::Ran(RanPart::decode(input, true)?)),
        LINK => Record::Action(Action::Link { key: key(input.rest)? }),
        CPU_TIME => Record::CpuTime(input.long()?),
        ALLOCATIONS => Record::Allocations(Allocations::decode(input)?),
        _ => Record::Unknown { is_timed },
    };
    Some((record, RecordPosition { offset: next, tick }))
}

impl Record<'_> {
    /// The flags that a block must have if this is in it.
    #[inline]
    pub fn block_flags(&self) -> u16 {
        match *self {
            Self::Action(Action::Begin { name: ENTERED_LINK }) => block::FLAG_KEYED,
            Self::Action(action) => action.block_flags(),
            Self::InlineName(_) => block::FLAG_NAMES,
            Self::Arguments(body) if Arguments::new(body).any(|(key, _)| key == argument::key::TASK) => {
                block::FLAG_KEYED
            }
            _ => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numbers::Kind;

    fn decode_all(body: &[u8]) -> Vec<(Record<'_>, u64)> {
        let (mut records, mut position) = (Vec::new(), RecordPosition::default());
        while let Some((record, next)) = decode(body, position) {
            records.push((record, next.tick));
            position = next;
        }
        records
    }

    #[test]
    fn every_action_reads_back_and_is_no_longer_than_stated() {
        let what = KindAndName::new(Kind::DeviceRange, 0x0FFF_FFFF);
        let mut actions = vec![Action::Instant(what)];
        for number in [0, 1, 4095, 4096, u32::MAX] {
            let (name, newer) = (number.max(1), number);
            actions.extend([Action::Begin { name }, Action::End { newer }, Action::Annotate { newer }]);
        }
        for key in [1, u32::MAX.into(), 1 << 32, u64::MAX] {
            actions.extend([Action::Open { what, key }, Action::Close { key }]);
            actions.extend([Action::AnnotateKey { key }, Action::Cancel { key }, Action::Link { key }]);
            let part = RanPart { key, is_last: true, fields: 40, ticks_ago: 9, ticks: 2 };
            let late = RanPart { key: 0, is_last: false, ticks_ago: key, ..part };
            actions.extend([part, late, RanPart { key: 1, ticks: key, ..part }].map(Action::Ran));
        }
        for action in actions {
            let max_size = match action {
                Action::Begin { .. } => MAX_BEGIN_SIZE,
                Action::End { newer: 0 } => END_SIZE,
                Action::Ran(_) => MAX_RAN_SIZE,
                _ => MAX_ACTION_SIZE,
            };
            for ticks in [0, (1 << 18) - 1, 1 << 18, MAX_DELTA - 1] {
                let mut body = Vec::new();
                action.write(&mut body, ticks as u32);
                assert!(body.len() <= max_size, "{action:?}");
                assert_eq!(decode_all(&body), [(Record::Action(action), ticks)]);
                assert_eq!(decode_all(&body[..body.len() - 1]), []);
            }
        }
    }

    #[test]
    fn running_totals_read_back_at_any_size() {
        for bytes in [1, u32::MAX.into(), 1 << 32, u64::MAX] {
            let allocations = Allocations { bytes, calls: 7 };
            let mut body = Vec::new();
            write_cpu_time(&mut body, bytes);
            allocations.write(&mut body);
            assert!(body.len() <= CPU_TIME_SIZE + Allocations::MAX_SIZE);
            assert_eq!(
                decode_all(&body),
                [(Record::CpuTime(bytes), 0), (Record::Allocations(allocations), 0)]
            );
        }
    }

    #[test]
    fn the_bytes_are_those_of_the_format() {
        let thread = ThreadName { is_chosen: true, text: b"io" };
        let listed = ListedRange { name: 40, start_tick: 1 << 32 | 5 };
        let mut body = Vec::new();
        thread.write(&mut body);
        let list = ListRecord::open_ranges(&mut body);
        listed.write(&mut body);
        list.finish(&mut body);
        write_time(&mut body, 100);
        InlineName { scope: 33, text: b"a" }.write(&mut body);
        Action::Begin { name: INLINE_NAME }.write(&mut body, 2);
        Action::End { newer: 0 }.write(&mut body, 3);
        Action::Open { what: KindAndName::new(Kind::Task, 41), key: 9 }.write(&mut body, 4);

        let expected: [&[u32]; 7] = [
            &[0xC13, 1, 2, 0x6F69],
            &[0xC1B, 40, 5, 1],
            &[0x80B, 100, 0],
            &[0xC63, 33, 1, 0x61],
            &[0x8004],
            &[0xE],
            &[0xC47, 4, 0x1000_0029, 9],
        ];
        assert_eq!(Vec::from_iter(body.chunks(4).flat_map(|word| u32_at(word, 0))), expected.concat());
        let records = decode_all(&body);
        assert_eq!(Vec::from_iter(records.iter().map(|(_, tick)| *tick)), [0, 0, 100, 100, 102, 105, 109]);
        assert_eq!(records[0].0, Record::Thread(thread));
        assert!(
            matches!(records[1].0, Record::OpenRanges(list) if ListedRange::read(list, 0) == Some(listed))
        );
    }
}
