//! Writing words and texts. Every layout is encoded through [`Encoder`], so the recorder, which writes into a mapped
//! buffer, and an import, which writes into a vector, give the same bytes.

/// Somewhere to put bytes. Whoever makes one sees to it that there is room.
pub trait Encoder {
    /// Where the next byte goes.
    fn offset(&self) -> usize;

    /// Appends a word.
    fn word(&mut self, word: u32);

    /// Appends the bytes, and zeros up to a multiple of four.
    fn padded(&mut self, bytes: &[u8]);

    /// Replaces a word that was written earlier.
    fn set_word(&mut self, offset: usize, word: u32);

    /// Appends a word that [`set_word`](Self::set_word) will replace.
    #[inline(always)]
    fn skip_word(&mut self) {
        self.word(0);
    }

    /// Appends two words, the low one first.
    #[inline(always)]
    fn long(&mut self, long: u64) {
        self.word(long as u32);
        self.word((long >> 32) as u32);
    }

    /// Appends a word with the length, then the padded bytes.
    #[inline(always)]
    fn text(&mut self, text: &[u8]) {
        self.word(text.len() as u32);
        self.padded(text);
    }
}

/// The bytes that [`Encoder::text`] appends.
#[inline(always)]
pub(crate) const fn text_size(text: &[u8]) -> usize {
    4 + text.len().next_multiple_of(4)
}

/// Copies `value` into a layout of fixed size.
pub(crate) fn put(bytes: &mut [u8], at: usize, value: &[u8]) {
    bytes[at..at + value.len()].copy_from_slice(value);
}

impl Encoder for Vec<u8> {
    #[inline]
    fn offset(&self) -> usize {
        self.len()
    }

    #[inline]
    fn word(&mut self, word: u32) {
        self.extend_from_slice(&word.to_le_bytes());
    }

    #[inline]
    fn padded(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
        self.resize(self.len().next_multiple_of(4), 0);
    }

    #[inline]
    fn set_word(&mut self, offset: usize, word: u32) {
        put(self, offset, &word.to_le_bytes());
    }
}

/// Up to `N` bytes, on the stack. The layouts that use one choose an `N` that holds their longest form.
#[derive(Clone, Copy, Debug)]
pub struct ArrayEncoder<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

impl<const N: usize> ArrayEncoder<N> {
    /// An empty one.
    #[expect(clippy::new_without_default, reason = "nothing asks for a default")]
    pub fn new() -> Self {
        Self { bytes: [0; N], length: 0 }
    }

    /// What has been written.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl<const N: usize> Encoder for ArrayEncoder<N> {
    fn offset(&self) -> usize {
        self.length
    }

    fn word(&mut self, word: u32) {
        self.padded(&word.to_le_bytes());
    }

    fn padded(&mut self, bytes: &[u8]) {
        put(&mut self.bytes, self.length, bytes);
        self.length += bytes.len().next_multiple_of(4);
    }

    fn set_word(&mut self, offset: usize, word: u32) {
        put(&mut self.bytes, offset, &word.to_le_bytes());
    }
}
