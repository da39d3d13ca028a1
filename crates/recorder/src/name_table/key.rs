//! Hashing and comparing names. All of it is inlined into the annotation, and none of it makes a call.

use rangemark_format::{u32_at, u64_at};

/// What a lookup compares. For a short text that is the whole of it, so no other memory is read.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct LookupKey {
    /// The address of the entry that the name belongs to, or an odd number that tells the sort of entry.
    pub(super) scope: usize,
    pub(super) length: usize,
    /// The first eight bytes of the text and the last eight. They overlap, or are fewer, if it is short.
    pub(super) ends: [u64; 2],
}

impl LookupKey {
    /// The longest text that the key holds all of.
    pub(super) const MAX_SHORT_TEXT: usize = 16;

    #[inline(always)]
    pub fn new(scope: usize, text: &[u8]) -> Self {
        let ends = match text.len() {
            length @ 8.. => [long_at(text, 0), long_at(text, length - 8)],
            length @ 4.. => [word_at(text, 0), word_at(text, length - 4)],
            length @ 1.. => [u64::from(text[0]) | u64::from(text[length / 2]) << 8, text[length - 1].into()],
            0 => [0, 0],
        };
        Self { scope, length: text.len(), ends }
    }

    /// `text` is the one that the key was made from.
    #[inline(always)]
    pub fn hash(self, text: &[u8]) -> u64 {
        let mut hash = mix(self.ends[0] ^ self.scope as u64, self.ends[1].wrapping_add(self.length as u64));
        let mut offset = 8;
        while offset + 8 < text.len() {
            hash = mix(hash, long_at(text, offset));
            offset += 8;
        }
        hash
    }

    /// Whether two keys, each with its text, are of the same name. It compares a word at a time, because a call to
    /// `memcmp` would make the annotation save its registers.
    #[inline(always)]
    pub(super) fn matches(self, text: &[u8], other: &Self, other_text: &[u8]) -> bool {
        if other.ends[0] != self.ends[0]
            || other.ends[1] != self.ends[1]
            || other.length != self.length
            || other.scope != self.scope
        {
            return false;
        }
        let mut offset = 8;
        while offset + 8 < text.len() && long_at(other_text, offset) == long_at(text, offset) {
            offset += 8;
        }
        offset + 8 >= text.len()
    }
}

/// A quick hash of some text, for a caller's own tables.
#[inline]
pub fn hash(text: &[u8]) -> u64 {
    LookupKey::new(0, text).hash(text)
}

/// Folds the two halves of a 128-bit product together, as wyhash does.
#[inline(always)]
pub(super) fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x2D35_8DCC_AA6C_78A5) * u128::from(b ^ 0x8BB8_4B93_962E_ACC9);
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
fn long_at(text: &[u8], offset: usize) -> u64 {
    u64_at(text, offset).unwrap_or(0)
}

#[inline(always)]
fn word_at(text: &[u8], offset: usize) -> u64 {
    u32_at(text, offset).unwrap_or(0).into()
}
