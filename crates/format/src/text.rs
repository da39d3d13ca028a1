//! Text handling without the heap.

use std::fmt::{self, Write};

/// Up to `N - 1` bytes in place, always followed by a NUL. What does not fit is cut and remembered.
#[derive(Clone, Copy)]
pub struct Text<const N: usize> {
    bytes: [u8; N],
    len: usize,
    cut: bool,
}

impl<const N: usize> Text<N> {
    /// An empty text.
    pub const fn new() -> Self {
        Self { bytes: [0; N], len: 0, cut: false }
    }

    /// Appends as much of `bytes` as fits.
    pub fn push(&mut self, bytes: &[u8]) {
        let kept = prefix(bytes, N - 1 - self.len);
        self.cut |= kept.len() < bytes.len();
        self.bytes[self.len..][..kept.len()].copy_from_slice(kept);
        self.len += kept.len();
        self.bytes[self.len] = 0;
    }

    /// Appends formatted text.
    pub fn print(&mut self, text: fmt::Arguments<'_>) {
        let _ = self.write_fmt(text);
    }

    /// Appends `bytes` as a file name or a part of one: at most 64 of them, and only what is harmless on every system.
    pub fn push_file_name(&mut self, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(64)];
        if is_device_name(bytes) {
            self.push(b"_");
        }
        for (index, &byte) in bytes.iter().enumerate() {
            // Windows drops a dot at the end.
            let is_inner_dot = byte == b'.' && index + 1 < bytes.len();
            let plain =
                byte.is_ascii_alphanumeric() || (index > 0 && (is_inner_dot || b"-+".contains(&byte)));
            self.push(&[if plain { byte } else { b'_' }]);
        }
    }

    /// Replaces the text with what `fill` puts into its room. That gives the length.
    pub fn refill(&mut self, fill: impl FnOnce(&mut [u8]) -> usize) {
        self.len = fill(&mut self.bytes[..N - 1]).min(N - 1);
        self.truncate(self.len);
    }

    /// Calls `look` with the first `len` bytes as a C string.
    pub fn with_prefix<T>(&mut self, len: usize, look: impl FnOnce(&std::ffi::CStr) -> T) -> T {
        let hidden = std::mem::take(&mut self.bytes[len]);
        let result = look(self.as_c_str());
        self.bytes[len] = hidden;
        result
    }

    /// Keeps the first `len` bytes.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
        self.bytes[self.len] = 0;
        self.cut = false;
    }

    /// The text.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// The text up to its first NUL.
    pub fn as_c_str(&self) -> &std::ffi::CStr {
        std::ffi::CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }

    /// Whether something did not fit.
    pub fn is_cut(&self) -> bool {
        self.cut
    }
}

impl<const N: usize> Default for Text<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> Write for Text<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}

/// Windows takes these for devices, in any folder and with any extension.
fn is_device_name(name: &[u8]) -> bool {
    let is_one_of = |names: &[&[u8]]| names.iter().any(|device| name[..3].eq_ignore_ascii_case(device));
    match name {
        [_, _, _] | [_, _, _, b'.', ..] => is_one_of(&[b"con", b"prn", b"aux", b"nul"]),
        [_, _, _, b'0'..=b'9'] | [_, _, _, b'0'..=b'9', b'.', ..] => is_one_of(&[b"com", b"lpt"]),
        _ => false,
    }
}

/// At most `most` bytes from the start, not ending inside a UTF-8 character.
#[inline]
pub fn prefix(bytes: &[u8], most: usize) -> &[u8] {
    if bytes.len() <= most {
        return bytes;
    }
    let boundary = (most.saturating_sub(3)..=most).rev().find(|&at| bytes[at] & 0xC0 != 0x80);
    &bytes[..boundary.unwrap_or(most)]
}

/// Shows bytes as text, with `\xNN` for those that are not UTF-8.
pub struct Lossy<'a>(pub &'a [u8]);

impl fmt::Display for Lossy<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            out.write_str(chunk.valid())?;
            chunk.invalid().iter().try_for_each(|byte| write!(out, "\\x{byte:02X}"))?;
        }
        Ok(())
    }
}

impl From<Lossy<'_>> for String {
    fn from(text: Lossy<'_>) -> Self {
        match std::str::from_utf8(text.0) {
            Ok(valid) => valid.into(),
            Err(_) => text.to_string(),
        }
    }
}

/// The trimmed, non-empty items of a comma list.
pub fn items(list: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    list.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

/// A decimal number with nothing but spaces around it.
pub fn number(bytes: &[u8]) -> Option<u64> {
    std::str::from_utf8(bytes.trim_ascii()).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_between_characters() {
        let mut text = Text::<6>::new();
        text.push("abc漢".as_bytes());
        assert_eq!((text.as_bytes(), text.is_cut()), (&b"abc"[..], true));
        assert_eq!(prefix(&[0x80; 9], 5).len(), 5);
    }

    #[test]
    fn file_names_cannot_climb_or_hide() {
        let mut text = Text::<32>::new();
        text.push_file_name(b"../a b\n.rs");
        assert_eq!(text.as_bytes(), b"_._a_b_.rs");
    }

    #[test]
    fn file_names_are_legal_on_windows() {
        for (name, expected) in [
            ("aux.py", "_aux.py"),
            ("NUL", "_NUL"),
            ("com1.a", "_com1.a"),
            ("console", "console"),
            ("com10", "com10"),
            ("node1.", "node1_"),
            ("a:b*c?<d>|\"e\\", "a_b_c__d___e_"),
        ] {
            let mut text = Text::<32>::new();
            text.push_file_name(name.as_bytes());
            assert_eq!(text.as_bytes(), expected.as_bytes());
        }
    }

    #[test]
    fn other_bytes_are_shown_in_hex() {
        assert_eq!(Lossy(b"a\xff\xc3\xa9").to_string(), "a\\xFFé");
    }
}
