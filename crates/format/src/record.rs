//! Records: the body of a block of events, as 32-bit words.
//!
//! | low two bits of the first word | record |
//! | --- | --- |
//! | 0 | a range begins: its name in the next 12 bits, and ticks since the last timed record in the upper 18 |
//! | 1 | the same, where those do not fit: ticks in the upper 30 bits, then a word with the name |
//! | 2 | the newest open range ends: ticks in the upper 30 bits |
//! | 3 | any other: bit 2 says that a word of ticks follows, bits 3-9 are its type, the rest counts its words |

/// The tag of a begin in one word.
pub const SHORT_BEGIN: u32 = 0;
/// The tag of a begin in two.
pub const BEGIN: u32 = 1;
/// The tag of an end.
pub const END: u32 = 2;
/// The tag of every other record.
pub const OTHER: u32 = 3;
/// The bit of an [`OTHER`] record whose second word advances the time.
pub const TIMED: u32 = 4;
/// Tick counts in records are below this; a [`TIME`] record bridges longer gaps.
pub const MAX_DELTA: u64 = 1 << 30;

/// Sets the time: `u64` ticks.
pub const TIME: u32 = 1;
/// First in each block: 1 if the program chose the thread's name and 0 if the kernel has it, a length, the bytes.
pub const THREAD: u32 = 2;
/// Second in each block: the name and `u64` start of each range open at its start, oldest first.
pub const OPEN_RANGES: u32 = 3;
/// Arguments for the record that follows.
pub const ARGS: u32 = 4;
/// Timed: a range ends that has this many newer ones open.
pub const END_BELOW: u32 = 5;
/// Timed: arguments are added to the range that has this many newer ones open.
pub const ANNOTATE: u32 = 6;
/// Timed: a mark or counter: its [`named`] word.
pub const INSTANT: u32 = 7;
/// Timed: a task or frame begins, device work is submitted, or a mark is made that may yet change: its
/// [`named`] word and key.
pub const OPEN: u32 = 8;
/// Timed: what has this key is done.
pub const CLOSE: u32 = 9;
/// Timed: arguments are added to what has this key.
pub const ANNOTATE_KEY: u32 = 10;
/// Timed: what has this key never happened, or is counted as lost.
pub const CANCEL: u32 = 11;
/// The text for the next use of [`INLINE_NAME`]: the id of its scope, a length, the bytes.
///
/// The scope is a domain, or a name whose domain and site this one shares.
pub const NAME_TEXT: u32 = 12;

/// Bytes of a [`NAME_TEXT`] record.
pub const fn name_text_size(text: &[u8]) -> usize {
    12 + text.len().next_multiple_of(4)
}

/// A begin in one word, if it fits. Each byte saved spares the traced thread a third of a nanosecond.
#[inline(always)]
pub const fn short_begin(ticks: u32, name: u32) -> Option<u32> {
    if ticks < 1 << 18 && name < 1 << 12 { Some(ticks << 14 | name << 2 | SHORT_BEGIN) } else { None }
}

/// The ticks, the name and the size of the begin at `at`, if there is one. A zero word is none.
#[inline(always)]
pub fn read_begin(body: &[u8], at: usize) -> Option<(u32, u32, usize)> {
    let word = super::u32_at(body, at)?;
    match word & 3 {
        SHORT_BEGIN if word != 0 => Some((word >> 14, word >> 2 & 0xFFF, 4)),
        BEGIN => Some((word >> 2, super::u32_at(body, at + 4)?, 8)),
        _ => None,
    }
}

/// The key that is the whole of `words`. Its upper word is left out when it is 0.
#[inline]
pub fn read_key(words: &[u8]) -> Option<u64> {
    super::u64_at(words, 0).or_else(|| super::u32_at(words, 0).map(u64::from))
}

/// The first word of an [`OTHER`] record with `words` more words, the ticks of a timed one included.
#[inline(always)]
pub const fn first_word(record: u32, timed: bool, words: usize) -> u32 {
    OTHER | if timed { TIMED } else { 0 } | record << 3 | (words as u32) << 10
}

/// The type of an [`OTHER`] record and the number of words after the first.
#[inline(always)]
pub const fn split_first_word(word: u32) -> (u32, usize) {
    (word >> 3 & 0x7F, (word >> 10) as usize)
}

/// A name's id with the kind of the event in the top four bits.
#[inline(always)]
pub const fn named(kind: super::Kind, name: u32) -> u32 {
    name | (kind as u32) << 28
}

/// The number of the kind, and the name's id, in a [`named`] word.
#[inline(always)]
pub const fn split_named(word: u32) -> (u32, u32) {
    (word >> 28, word & 0x0FFF_FFFF)
}

/// In place of a name's id: the name is in a [`NAME_TEXT`] record before this one.
pub const INLINE_NAME: u32 = 1;
/// In place of a name's id: the range has the name of the task that it belongs to.
pub const NAME_OF_TASK: u32 = 2;
/// The least id of a name. Lower numbers are the [`key`]s with a fixed meaning.
pub const FIRST_NAME: u32 = 32;

/// An argument is a word with `key << 4 | type`, then its value. These keys set fields of the event.
pub mod key {
    /// The true start, where that is not the time of the record.
    pub const START: u32 = 1;
    /// The true end, likewise.
    pub const END: u32 = 2;
    /// The name, where it is known only at the end.
    pub const NAME: u32 = 3;
    /// The device.
    pub const DEVICE: u32 = 4;
    /// The queue.
    pub const QUEUE: u32 = 5;
    /// The key of the task that a range belongs to.
    pub const TASK: u32 = 6;
    /// A counter's value.
    pub const VALUE: u32 = 7;
    /// On a close in the flight recorder: the [`named`](super::named) word of the open, with its tid above.
    pub const OPENED: u32 = 8;
    /// On the same close: the time of the open.
    pub const OPENED_AT: u32 = 9;
    /// The number of the [`Kind`](crate::Kind), where that is known only at the close.
    pub const KIND: u32 = 10;
}

/// The types of argument values.
pub mod value {
    /// One word.
    pub const I32: u32 = 0;
    /// Two words.
    pub const I64: u32 = 1;
    /// Two words.
    pub const U64: u32 = 2;
    /// Two words.
    pub const F64: u32 = 3;
    /// One word, 0 or 1.
    pub const BOOL: u32 = 4;
    /// A word with the length, then the bytes, padded with zeros.
    pub const TEXT: u32 = 5;
    /// One word: a name's id.
    pub const NAME: u32 = 6;
    /// Two words: a time in ticks.
    pub const TICKS: u32 = 7;
    /// Two words: a time of `CLOCK_BOOTTIME`.
    pub const BOOT_NS: u32 = 8;
    /// Two words: a time of `CLOCK_MONOTONIC_RAW`.
    pub const RAW_NS: u32 = 9;
}
