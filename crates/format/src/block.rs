//! Blocks: everything in a file after its header. Each starts with a [`BlockHead`] and stands alone.

use crate::checksum::checksum;
use crate::decode::{Decoder, u32_at, u64_at};
use crate::encode::put;
use crate::numbers::Kind;
use crate::text::prefix;

/// The first four bytes of a block.
pub const MAGIC: u32 = u32::from_le_bytes(*b"\xF0blk");
/// Bytes of a [`BlockHead`].
pub const HEAD_SIZE: usize = 64;
/// No block's body is longer.
pub const MAX_BODY: u32 = 4 << 20;

/// Records of one thread.
pub const EVENTS: u16 = 1;
/// One [`NameEntry`].
pub const NAME: u16 = 2;
/// A sentence for the user; `stream` is its length in bytes.
pub const NOTE: u16 = 3;
/// A thread's buffer: an [`EVENTS`] block in the making. Its body has no checksum.
pub const BUFFER: u16 = 4;
/// Format 1's table of [`OpenTask`]s, with no room for their names. Its body has no checksum.
pub const OPEN_TASKS_1: u16 = 5;
/// A name that another thread gave to thread `tid`; `stream` is its length in bytes.
pub const THREAD_NAME: u16 = 6;
/// One of the flight recorder's tables of [`OpenTask`]s. Its body has no checksum.
pub const OPEN_TASKS: u16 = 7;
/// The header and then the control page of a guest: a process that could create no file, and writes to one that it
/// inherited. Its body has no checksum.
pub const GUEST: u16 = 8;
/// A word with an id, then a [`DeviceEntry`](crate::device::DeviceEntry).
pub const DEVICE: u16 = 9;
/// A word with an id, then a [`QueueEntry`](crate::device::QueueEntry).
pub const QUEUE: u16 = 10;
/// A word with an id, then [arguments](crate::argument) that many records share.
pub const FIELDS: u16 = 11;

/// The block has records with keys, which may pair with those of other threads.
pub const FLAG_KEYED: u16 = 1;
/// The thread ended after this block.
pub const FLAG_LAST: u16 = 2;
/// In this block a range ends while a newer one is open.
pub const FLAG_CROSSED: u16 = 4;
/// In this block something is cancelled, perhaps a task that ranges have belonged to.
pub const FLAG_CANCELS: u16 = 8;
/// This block has [inline names](crate::record::InlineName).
pub const FLAG_NAMES: u16 = 16;

/// Offset of [`BlockHead::length`], which a buffer's owner raises after each record.
pub const LENGTH: usize = 8;
/// Offset of [`BlockHead::sequence`], which is 0 while a buffer is empty or being reset.
pub const SEQUENCE: usize = 24;

/// The start of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockHead {
    /// One of the constants of this module; others are skipped.
    pub kind: u16,
    /// `FLAG_*` bits.
    pub flags: u16,
    /// Bytes of the body.
    pub length: u32,
    /// The kernel's id of the thread.
    pub tid: u32,
    /// The thread's number in this file. Unlike `tid`, it is never reused.
    pub stream: u32,
    /// The checksum of the body.
    pub body_sum: u32,
    /// The block's number in its stream, from 1.
    pub sequence: u64,
    /// The time from which the first record counts.
    pub first_tick: u64,
    /// `CLOCK_BOOTTIME` at `first_tick`; 0 if not known.
    pub boot_ns: u64,
    /// A time at or after the last record.
    pub last_tick: u64,
    /// The number of the [`GUEST`] that wrote it, or 0 for the file's own process.
    pub guest: u32,
}

impl BlockHead {
    /// This head, describing `body`.
    pub fn sealed(self, body: &[u8]) -> Self {
        Self { length: body.len() as u32, body_sum: checksum(body), ..self }
    }

    /// The bytes in the file.
    pub fn encode(&self) -> [u8; HEAD_SIZE] {
        let mut bytes = [0; HEAD_SIZE];
        let kind = u32::from(self.kind) | u32::from(self.flags) << 16;
        let words = [MAGIC, kind, self.length, self.tid, self.stream, self.body_sum];
        put(&mut bytes, 0, words.map(u32::to_le_bytes).as_flattened());
        let longs = [self.sequence, self.first_tick, self.boot_ns, self.last_tick];
        put(&mut bytes, SEQUENCE, longs.map(u64::to_le_bytes).as_flattened());
        put(&mut bytes, 56, &self.guest.to_le_bytes());
        let sum = checksum(&bytes[..HEAD_SIZE - 4]);
        put(&mut bytes, HEAD_SIZE - 4, &sum.to_le_bytes());
        bytes
    }

    /// Reads a head, if `bytes` start with an intact one.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        if u32_at(bytes, 0)? != MAGIC || u32_at(bytes, HEAD_SIZE - 4)? != checksum(&bytes[..HEAD_SIZE - 4]) {
            return None;
        }
        let kind = u32_at(bytes, 4)?;
        let length = u32_at(bytes, LENGTH)?;
        if length % 4 != 0 || length > MAX_BODY {
            return None;
        }
        Some(Self {
            kind: kind as u16,
            flags: (kind >> 16) as u16,
            length,
            tid: u32_at(bytes, 12)?,
            stream: u32_at(bytes, 16)?,
            body_sum: u32_at(bytes, 20)?,
            sequence: u64_at(bytes, SEQUENCE)?,
            first_tick: u64_at(bytes, 32)?,
            boot_ns: u64_at(bytes, 40)?,
            last_tick: u64_at(bytes, 48)?,
            guest: u32_at(bytes, 56)?,
        })
    }

    /// The text in the body of a [`NOTE`] or [`THREAD_NAME`] block.
    pub fn text<'a>(&self, body: &'a [u8]) -> &'a [u8] {
        body.get(..self.stream as usize).unwrap_or(body)
    }

    /// Reads the head inside a buffer, whose checksum was made while its length was 0.
    pub fn decode_growing(bytes: &[u8]) -> Option<Self> {
        let mut head: [u8; HEAD_SIZE] = *bytes.first_chunk()?;
        let length = u32_at(&head, LENGTH)?;
        put(&mut head, LENGTH, &[0; 4]);
        Some(Self { length: length & !3, ..Self::decode(&head)? })
    }
}

/// The body of a [`NAME`] block: seven words, the three texts, and a byte for [`is_function`](Self::is_function).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NameEntry<'a> {
    /// What records call it.
    pub id: u32,
    /// The id of its domain's name; 0 for a domain, and for the key of an argument.
    pub domain: u32,
    /// The number of its [`Source`](crate::Source).
    pub source: u32,
    /// The line of the annotation, or 0.
    pub line: u32,
    /// The name.
    pub text: &'a [u8],
    /// The module of the annotation, or nothing.
    pub module: &'a [u8],
    /// The file of the annotation, or nothing.
    pub file: &'a [u8],
    /// Whether the name is that of the function there, and not one that the programmer chose.
    pub is_function: bool,
}

impl<'a> NameEntry<'a> {
    /// Where the first text starts.
    pub const TEXT_OFFSET: usize = 28;

    /// Bytes of the body, padding included.
    pub fn size(&self) -> usize {
        let texts = self.text.len() + self.module.len() + self.file.len();
        (Self::TEXT_OFFSET + texts + 1).next_multiple_of(4)
    }

    /// Fills `body`, which must be [`size`](Self::size) zeros.
    pub fn encode(&self, body: &mut [u8]) {
        let texts = [self.text, self.module, self.file];
        put(body, 0, [self.id, self.domain, self.source, self.line].map(u32::to_le_bytes).as_flattened());
        let mut offset = Self::TEXT_OFFSET;
        for (index, text) in texts.iter().enumerate() {
            put(body, 16 + 4 * index, &(text.len() as u32).to_le_bytes());
            put(body, offset, text);
            offset += text.len();
        }
        if self.is_function {
            body[offset] = 1;
        }
    }

    /// `None` if the body is cut short.
    pub fn decode(body: &'a [u8]) -> Option<Self> {
        let mut texts = Decoder::new(body.get(Self::TEXT_OFFSET..)?);
        Some(Self {
            id: u32_at(body, 0)?,
            domain: u32_at(body, 4)?,
            source: u32_at(body, 8)?,
            line: u32_at(body, 12)?,
            text: texts.bytes(u32_at(body, 16)? as usize)?,
            module: texts.bytes(u32_at(body, 20)? as usize)?,
            file: texts.bytes(u32_at(body, 24)? as usize)?,
            is_function: texts.rest.first() == Some(&1),
        })
    }
}

/// One word with the id of an event's name in its low 28 bits, and the number of its kind above.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KindAndName(pub u32);

impl KindAndName {
    /// `name` must be below 2²⁸.
    #[inline(always)]
    pub const fn new(kind: Kind, name: u32) -> Self {
        Self(name | (kind as u32) << 28)
    }

    /// `None` for a kind that a later release has added.
    #[inline]
    pub fn kind(self) -> Option<Kind> {
        Kind::from_number(self.0 >> 28)
    }

    /// The id of the name.
    #[inline]
    pub const fn name(self) -> u32 {
        self.0 & 0x0FFF_FFFF
    }
}

/// The start of an entry of an [`OPEN_TASKS`] block: four `u64`. A [`TaskName`] follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenTask {
    /// The task's key. In the file, 0 is a free entry and all ones an entry being filled.
    pub key: u64,
    /// Its name's id.
    pub name: u32,
    /// The number of its [`Kind`].
    pub kind: u32,
    /// The thread that began it.
    pub tid: u32,
    /// When it began.
    pub start_tick: u64,
    /// When it was last entered, or 0.
    pub entered_tick: u64,
}

impl OpenTask {
    /// Bytes in the file.
    pub const SIZE: usize = 32;
    /// Bytes of a whole entry.
    pub const ENTRY_SIZE: usize = Self::SIZE + size_of::<TaskName>();
    /// The key of an entry that is being filled.
    pub const FILLING: u64 = u64::MAX;

    /// Its kind and name, with the tid above them. A close repeats this, since the open may have been dropped.
    pub fn about(&self) -> u64 {
        u64::from(self.name | self.kind << 28) | u64::from(self.tid) << 32
    }

    /// The words in the file.
    pub fn encode(&self) -> [u64; 4] {
        [self.key, self.about(), self.start_tick, self.entered_tick]
    }

    /// Reads an entry, if it is in use.
    pub fn decode([key, about, start_tick, entered_tick]: [u64; 4]) -> Option<Self> {
        if key == 0 || key == Self::FILLING {
            return None;
        }
        let name = KindAndName(about as u32).name();
        Some(Self {
            key,
            name,
            kind: about as u32 >> 28,
            tid: (about >> 32) as u32,
            start_tick,
            entered_tick,
        })
    }

    /// Reads the bytes of an entry, if it is in use. One of format 1 has no name.
    pub fn decode_entry(entry: &[u8]) -> Option<(Self, TaskName)> {
        let mut input = Decoder::new(entry);
        let task = Self::decode([input.long()?, input.long()?, input.long()?, input.long()?])?;
        Some((task, TaskName(input.rest.try_into().unwrap_or([0; size_of::<TaskName>()]))))
    }
}

/// The name of an [`OpenTask`] whose id is [`INLINE_NAME`](crate::record::INLINE_NAME): the id of its scope, a byte
/// with the length, and as much of the text as fits.
#[derive(Clone, Copy)]
pub struct TaskName(pub [u8; 96]);

impl TaskName {
    const TEXT: usize = 5;

    /// Cuts the text if need be.
    pub fn new(scope: u32, text: &[u8]) -> Self {
        let mut bytes = [0; size_of::<Self>()];
        let text = prefix(text, bytes.len() - Self::TEXT);
        put(&mut bytes, 0, &scope.to_le_bytes());
        bytes[4] = text.len() as u8;
        put(&mut bytes, Self::TEXT, text);
        Self(bytes)
    }

    /// The id of its scope.
    pub fn scope(&self) -> u32 {
        u32_at(&self.0, 0).unwrap_or(0)
    }

    /// Its text.
    pub fn text(&self) -> &[u8] {
        self.0[Self::TEXT..].get(..self.0[4].into()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_reads_back_unless_it_is_damaged() {
        let head = BlockHead {
            kind: EVENTS,
            flags: FLAG_LAST,
            tid: 7,
            sequence: 1 << 40,
            guest: 2,
            ..BlockHead::default()
        };
        let head = head.sealed(b"body");
        let mut bytes = head.encode();
        assert_eq!(BlockHead::decode(&bytes), Some(head));
        bytes[30] ^= 1;
        assert_eq!(BlockHead::decode(&bytes), None);
    }

    #[test]
    fn a_name_reads_back_at_every_padding() {
        for (text, is_function) in [(&b""[..], false), (b"f", true), (b"four", true), (b"seven__", false)] {
            let name = NameEntry {
                id: 40,
                domain: 32,
                source: 1,
                line: 9,
                text,
                module: b"app",
                file: b"a",
                is_function,
            };
            let mut body = vec![0; name.size()];
            name.encode(&mut body);
            assert_eq!((NameEntry::decode(&body), body.len() % 4), (Some(name), 0));
        }
    }
}
