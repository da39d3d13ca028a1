//! Reading and splitting byte strings. The standard library's iterators would be compiled anew for each separator.

use std::ffi::{CStr, c_char};

/// The bytes of a C string, unless it is null.
///
/// # Safety
///
/// `text` must be null, or end with a NUL and last for `'a`.
#[allow(unsafe_code)]
#[inline(always)]
pub unsafe fn c_text<'a>(text: *const c_char) -> Option<&'a [u8]> {
    if text.is_null() {
        return None;
    }
    // SAFETY: it is not null, so it is such a string.
    Some(unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// The parts before and after the first `separator`, if there is one.
pub(crate) fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let mut rest = bytes;
    while let [first, after @ ..] = rest {
        if *first == separator {
            return Some((&bytes[..bytes.len() - rest.len()], after));
        }
        rest = after;
    }
    None
}

/// The part before the first `separator`, or all if there is none.
pub fn before_first(bytes: &[u8], separator: u8) -> &[u8] {
    match split_once(bytes, separator) {
        Some((before, _)) => before,
        None => bytes,
    }
}

/// The part after the last `separator`, or all if there is none.
pub fn after_last(mut bytes: &[u8], separator: u8) -> &[u8] {
    while let Some((_, after)) = split_once(bytes, separator) {
        bytes = after;
    }
    bytes
}

/// Whether `bytes` are `word`, in any case.
pub(crate) fn is_word(bytes: &[u8], word: &str) -> bool {
    bytes.eq_ignore_ascii_case(word.as_bytes())
}
