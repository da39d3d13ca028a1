//! The first page of a file: a fixed part written once, then fields that change in place.

use crate::checksum::checksum;
use crate::decode::{u32_at, u64_at};
use crate::encode::put;
use crate::numbers::Count;
use crate::text::prefix;

/// The first eight bytes of every file.
pub const MAGIC: [u8; 8] = *b"\x89RMK\r\n\x1a\n";
/// The format version that this release writes.
pub const VERSION: u32 = 2;
/// Bytes of the whole header.
pub const SIZE: usize = 4096;
/// Bytes of the fixed part, whose last four are its checksum.
pub const FIXED_SIZE: usize = 512;

/// Offset of [`Header::ring_size`].
pub const RING_SIZE: usize = 48;
/// Offset of a `u64`: the file is at least this long unless it was cut.
pub const WRITTEN: usize = 512;
/// Offset of a `u64`: bytes put into the flight recorder's ring so far, laps included.
pub const RING_CURSOR: usize = 520;
/// Offset of a `u64` of `STATE_*` bits.
pub const STATE: usize = 528;
/// The process reached its exit handlers.
pub const STATE_EXITED: u64 = 1;
/// Something was left out because recording was paused.
pub const STATE_PAUSED: u64 = 2;
/// The program counts its allocations, so a thread with no record of them has made none.
pub const STATE_COUNTS_ALLOCATIONS: u64 = 4;
/// The file is a copy that was made while its writers ran.
pub const STATE_SNAPSHOT: u64 = 8;
/// The program gave some range, mark or counter a time of its own, which may be far from that of its record.
pub const STATE_OWN_TIMES: u64 = 16;
/// Offset of a `u64`: bytes after the ring that have been given to blocks.
pub const APPENDED: usize = 536;
/// Offset of a `u64`: how many [guests](crate::block::GUEST) have joined the file.
pub const GUESTS: usize = 544;
/// Offset of 32 `u64`, indexed by [`Count`].
pub const COUNTS: usize = 768;
/// Offset of the anchors.
pub const ANCHORS: usize = 1024;
/// How many anchors there is room for.
pub const ANCHOR_SLOTS: usize = 64;

/// Offset of a second copy of the fixed part, so that one damaged byte does not cost the whole file.
pub const SPARE_COPY: usize = SIZE - FIXED_SIZE;

/// The process is a fork of one that had loaded the recorder.
pub const FLAG_FORKED: u32 = 1;
/// The file was converted from another tool's output.
pub const FLAG_IMPORTED: u32 = 2;
/// A filter was set.
pub const FLAG_FILTERED: u32 = 4;
/// The file belongs to no process, and is only there for [guests](crate::block::GUEST).
pub const FLAG_GUESTS_ONLY: u32 = 8;

/// Ticks are nanoseconds of `CLOCK_BOOTTIME`.
pub const CLOCK_NANOSECONDS: u32 = 0;
/// Ticks come from the CPU's counter.
pub const CLOCK_COUNTER: u32 = 1;

/// The fixed part.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header<'a> {
    /// Whether the file has the first version, in which device work is not typed.
    pub is_format_1: bool,
    /// A `CLOCK_*` value.
    pub clock: u32,
    /// Equal in the files of one process, and different between processes.
    pub process: u64,
    /// Equal in files whose clocks count from the same moment; 0 if not known.
    pub boot: u64,
    /// The process id.
    pub pid: u32,
    /// Its parent's.
    pub parent_pid: u32,
    /// Its rank in the job.
    pub rank: Option<u32>,
    /// `FLAG_*` bits.
    pub flags: u32,
    /// Bytes of the flight recorder's ring, which follows the header; 0 if there is none.
    pub ring_size: u64,
    /// The host's name; up to 127 bytes are kept.
    pub host: &'a [u8],
    /// The program's name; up to 255 bytes are kept.
    pub program: &'a [u8],
}

/// Why bytes are not a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderError {
    /// They do not start with [`MAGIC`].
    NotATrace,
    /// They are of this later version.
    Newer(u32),
    /// They are cut short or fail their checksum.
    Damaged,
}

impl<'a> Header<'a> {
    /// The page of a new file.
    pub fn encode(&self) -> [u8; SIZE] {
        let mut page = [0; SIZE];
        put(&mut page, 0, &self.encode_fixed());
        page.copy_within(..FIXED_SIZE, SPARE_COPY);
        page
    }

    /// The fixed part alone.
    pub fn encode_fixed(&self) -> [u8; FIXED_SIZE] {
        let mut bytes = [0; FIXED_SIZE];
        put(&mut bytes, 0, &MAGIC);
        let rank = self.rank.unwrap_or(u32::MAX);
        for (at, value) in [
            (8, if self.is_format_1 { 1 } else { VERSION }),
            (12, self.clock),
            (32, self.pid),
            (36, self.parent_pid),
            (40, rank),
            (44, self.flags),
        ] {
            put(&mut bytes, at, &value.to_le_bytes());
        }
        for (at, value) in [(16, self.process), (24, self.boot), (RING_SIZE, self.ring_size)] {
            put(&mut bytes, at, &value.to_le_bytes());
        }
        put(&mut bytes, 64, prefix(self.host, 127));
        put(&mut bytes, 192, prefix(self.program, 255));
        let sum = checksum(&bytes[..FIXED_SIZE - 4]);
        put(&mut bytes, FIXED_SIZE - 4, &sum.to_le_bytes());
        bytes
    }

    /// Reads the start of a file.
    pub fn decode(page: &'a [u8]) -> Result<Self, HeaderError> {
        match Self::decode_fixed(page) {
            Err(first @ (HeaderError::NotATrace | HeaderError::Damaged)) => {
                Self::decode_fixed(page.get(SPARE_COPY..).unwrap_or_default()).or(Err(first))
            }
            result => result,
        }
    }

    fn decode_fixed(bytes: &'a [u8]) -> Result<Self, HeaderError> {
        if !bytes.starts_with(&MAGIC) {
            return Err(if MAGIC.starts_with(bytes) { HeaderError::Damaged } else { HeaderError::NotATrace });
        }
        let version = u32_at(bytes, 8).unwrap_or(0);
        if version > VERSION {
            return Err(HeaderError::Newer(version));
        }
        let sum = u32_at(bytes, FIXED_SIZE - 4).ok_or(HeaderError::Damaged)?;
        if sum != checksum(&bytes[..FIXED_SIZE - 4]) {
            return Err(HeaderError::Damaged);
        }
        let word = |at| u32_at(bytes, at).unwrap_or(0);
        let long = |at| u64_at(bytes, at).unwrap_or(0);
        let text = |from, to| bytes[from..to].split(|&byte: &u8| byte == 0).next().unwrap_or_default();
        Ok(Self {
            is_format_1: version == 1,
            clock: word(12),
            process: long(16),
            boot: long(24),
            pid: word(32),
            parent_pid: word(36),
            rank: if word(40) == u32::MAX { None } else { Some(word(40)) },
            flags: word(44),
            ring_size: long(RING_SIZE),
            host: text(64, 192),
            program: text(192, 448),
        })
    }
}

/// The fields that change in place while the process runs. What lies past the end of a cut file reads as 0.
#[derive(Clone, Copy)]
pub struct LiveFields<'a>(pub &'a [u8]);

impl LiveFields<'_> {
    fn long(&self, offset: usize) -> u64 {
        u64_at(self.0, offset).unwrap_or(0)
    }

    /// The file is at least this long, unless it was cut.
    pub fn written(&self) -> u64 {
        self.long(WRITTEN)
    }

    /// Bytes put into the flight recorder's ring so far, laps included.
    pub fn ring_cursor(&self) -> u64 {
        self.long(RING_CURSOR)
    }

    /// Whether one of the `STATE_*` bits is set.
    pub fn has_state(&self, bit: u64) -> bool {
        self.long(STATE) & bit != 0
    }

    /// How many guests have joined the file.
    pub fn guests(&self) -> u64 {
        self.long(GUESTS)
    }

    /// Every counter by its number, known to this release or not.
    pub fn counts(&self) -> [u64; Count::SLOTS] {
        let mut counts = [0; Count::SLOTS];
        for (number, count) in counts.iter_mut().enumerate() {
            *count = self.long(COUNTS + 8 * number);
        }
        counts
    }

    /// The anchor in one of the [`ANCHOR_SLOTS`].
    pub fn anchor(&self, slot: usize) -> Option<Anchor> {
        Anchor::decode(self.0.get(ANCHORS + slot * Anchor::SIZE..)?)
    }
}

/// One moment on every clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Anchor {
    /// The recorder's ticks.
    pub tick: u64,
    /// `CLOCK_BOOTTIME`.
    pub boot_ns: u64,
    /// `CLOCK_MONOTONIC_RAW`.
    pub raw_ns: u64,
    /// `CLOCK_REALTIME`.
    pub real_ns: u64,
}

impl Anchor {
    /// Bytes in the file.
    pub const SIZE: usize = 40;

    /// The four times and their checksum.
    pub fn encode(&self) -> [u64; 5] {
        let times = [self.tick, self.boot_ns, self.raw_ns, self.real_ns];
        let sum = checksum(times.map(u64::to_le_bytes).as_flattened());
        [times[0], times[1], times[2], times[3], sum.into()]
    }

    /// Reads an anchor, unless the slot is empty, half written or damaged.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let long = |index: usize| u64_at(bytes, index * 8);
        let anchor = Self { tick: long(0)?, boot_ns: long(1)?, raw_ns: long(2)?, real_ns: long(3)? };
        if anchor.encode()[4] == long(4)? { Some(anchor) } else { None }
    }
}

const _: () = assert!(ANCHORS + ANCHOR_SLOTS * Anchor::SIZE <= SPARE_COPY);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn round_trips_and_refuses() {
        let header = Header {
            pid: 7,
            rank: Some(0),
            ring_size: 1 << 40,
            host: b"h",
            program: b"p",
            ..Header::default()
        };
        let mut bytes = header.encode();
        assert_eq!(Header::decode(&bytes), Ok(header.clone()));
        assert_eq!(Header::decode(&bytes[..100]), Err(HeaderError::Damaged));
        assert_eq!(Header::decode(b"{\"traceEvents\""), Err(HeaderError::NotATrace));
        bytes[33] ^= 1;
        assert_eq!(Header::decode(&bytes), Ok(header));
        bytes[SPARE_COPY + 33] ^= 1;
        assert_eq!(Header::decode(&bytes), Err(HeaderError::Damaged));
        bytes[8] = 3;
        assert_eq!(Header::decode(&bytes), Err(HeaderError::Newer(3)));
        assert_eq!(Anchor::decode(&[0; 40]), None);
    }
}
