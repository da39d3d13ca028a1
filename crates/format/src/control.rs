//! The control page: a `.rmc` file that all recorders in one process map, whatever their version.
//!
//! All zeros is a valid page, so that whoever comes first need not finish before the next can start.

/// The extension of control files.
pub const EXTENSION: &str = "rmc";
/// Bytes of the file.
pub const SIZE: usize = 4096;
/// The `u64` at offset 0. Its last byte is the version; later versions only add fields.
pub const MAGIC: u64 = u64::from_le_bytes(*b"RMKCTRL\x01");
/// Offset of a `u32`: 0 at first, then [`RUNNING`] or [`PAUSED`].
pub const STATE: usize = 8;
/// Annotations are recorded.
pub const RUNNING: u32 = 1;
/// Only the ends of what has begun are recorded.
pub const PAUSED: u32 = 2;
/// Offset of a `u32` with a bit for each job that only one recorder may do.
pub const CLAIMS: usize = 12;
/// Offset of a `u64`: bytes charged against the size limit. It has a cache line of its own.
pub const BYTES_USED: usize = 128;
/// Offset of a `u64`: how often the state has changed, a start in pause included.
pub const CHANGES: usize = 256;
/// How many of the newest changes the page keeps, in a ring after that count.
pub const KEPT_CHANGES: u64 = 448;

/// The process was paused or resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateChange {
    /// `CLOCK_BOOTTIME`.
    pub boot_ns: u64,
    pub is_paused: bool,
}

impl StateChange {
    /// The offset of the `u64` for the change that has so many before it.
    pub fn offset(number: u64) -> usize {
        CHANGES + 8 + 8 * (number % KEPT_CHANGES) as usize
    }

    pub fn encode(self) -> u64 {
        self.boot_ns << 1 | u64::from(self.is_paused)
    }

    /// `None` if the slot has not been written.
    pub fn decode(word: u64) -> Option<Self> {
        if word == 0 { None } else { Some(Self { boot_ns: word >> 1, is_paused: word & 1 == 1 }) }
    }
}
