//! Between the recorder's UTF-8 and Windows's UTF-16, without the heap.

use std::fmt::Write;
use std::ptr::null_mut;

use rangemark_format::limits::PATH_BYTES;
use rangemark_format::text::Text;
use windows_sys::Win32::Storage::FileSystem::GetFullPathNameW;

use super::error::last_error;
use crate::sys::types::{OsError, OsErrorKind, OsResult};

/// Puts as much of `text` as fits into `wide`, then a zero, and gives the part before that.
pub fn to_wide<'a>(text: &[u8], wide: &'a mut [u16]) -> &'a mut [u16] {
    let mut length = 0;
    for chunk in text.utf8_chunks() {
        for unit in chunk.valid().encode_utf16().take(wide.len() - 1 - length) {
            wide[length] = unit;
            length += 1;
        }
    }
    wide[length] = 0;
    &mut wide[..length]
}

/// The characters before the first zero.
pub(super) fn characters(wide: &[u16]) -> impl Iterator<Item = char> {
    char::decode_utf16(wide.iter().copied().take_while(|&unit| unit != 0))
        .map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
}

pub(super) fn push_wide<const N: usize>(to: &mut Text<N>, wide: &[u16]) {
    for character in characters(wide) {
        let _ = to.write_char(character);
    }
}

/// Puts as many whole characters as fit at the start of `into`, and gives their length.
pub(super) fn fill_with(characters: impl Iterator<Item = char>, into: &mut [u8]) -> usize {
    let mut length = 0;
    for character in characters {
        if length + character.len_utf8() > into.len() {
            break;
        }
        length += character.encode_utf8(&mut into[length..]).len();
    }
    length
}

/// An absolute path that starts with `\\?\`, without which Windows takes none of over 259 characters.
pub(super) struct WidePath {
    units: [u16; PATH_BYTES],
    start: usize,
}

impl WidePath {
    pub fn new(path: &[u8]) -> OsResult<Self> {
        const ON_SERVER: &str = r"\\?\UNC";
        const ON_DRIVE: &str = r"\\?\";
        const ROOM: usize = ON_SERVER.len();
        let mut given = [0; PATH_BYTES];
        to_wide(path, &mut given);
        let mut units = [0; PATH_BYTES];
        let full = &mut units[ROOM..];
        // SAFETY: the given path ends with a zero, and the call writes at most the slice's length.
        let length =
            unsafe { GetFullPathNameW(given.as_ptr(), full.len() as u32, full.as_mut_ptr(), null_mut()) };
        if length == 0 {
            return Err(last_error("finding the path"));
        }
        if length as usize >= full.len() {
            return Err(OsError::new("finding the path", OsErrorKind::NameTooLong));
        }
        // A server's prefix takes the place of its first backslash.
        let (prefix, end) = match [0, 1, 2].map(|index| u8::try_from(full[index]).unwrap_or(0)) {
            [b'\\', b'\\', b'?' | b'.'] => ("", ROOM),
            [b'\\', b'\\', _] => (ON_SERVER, ROOM + 1),
            _ => (ON_DRIVE, ROOM),
        };
        let start = end - prefix.len();
        for (unit, byte) in units[start..].iter_mut().zip(prefix.bytes()) {
            *unit = byte.into();
        }
        Ok(Self { units, start })
    }

    /// It ends with a zero.
    pub fn as_ptr(&self) -> *const u16 {
        self.units[self.start..].as_ptr()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_path_gets_its_prefix() {
        for (path, expected) in [
            ("C:/out/../след 漢😀/", r"\\?\C:\след 漢😀\"),
            ("//server/share/out", r"\\?\UNC\server\share\out"),
            ("//?/C:/out", r"\\?\C:\out"),
        ] {
            let Ok(wide) = WidePath::new(path.as_bytes()) else { panic!("{path}") };
            assert_eq!(characters(&wide.units[wide.start..]).collect::<String>(), expected);
        }
    }

    #[test]
    fn text_is_cut_between_characters() {
        let mut wide = [1; 4];
        assert_eq!(to_wide("aé漢字".as_bytes(), &mut wide).len(), 3);
        let mut bytes = [0; 5];
        assert_eq!(fill_with(characters(&wide), &mut bytes), "aé".len());
    }
}
