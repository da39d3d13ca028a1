//! Reading words and texts from bytes that may be cut short or damaged. `None` always means that too few are left.

/// The `u32` at `at`, if `bytes` reaches that far.
#[inline]
pub fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The `u64` at `at`, if `bytes` reaches that far.
#[inline]
pub fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// Takes from the front of some bytes what an [`Encoder`](crate::Encoder) appended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decoder<'a> {
    pub rest: &'a [u8],
}

impl<'a> Decoder<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    #[inline]
    pub fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    #[inline]
    pub fn word(&mut self) -> Option<u32> {
        u32_at(self.bytes(4)?, 0)
    }

    #[inline]
    pub fn long(&mut self) -> Option<u64> {
        u64_at(self.bytes(8)?, 0)
    }

    #[inline]
    pub fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.word()? as usize;
        self.bytes(length.checked_next_multiple_of(4)?)?.get(..length)
    }
}
