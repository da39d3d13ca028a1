//! The strings that C programs pass.
//!
//! [`CText`] and [`WideText`] have the ABI of a pointer. A C function that takes one says thereby that its caller
//! passes null or a terminated string, so the code behind it can be safe.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::fmt::Write;
use std::marker::PhantomData;

use rangemark_recorder::limits::NAME_BYTES;
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Count};

use crate::sys::{WideUnit, decode_wide};

/// A `const char *` that is null, or ends with a NUL and stays unchanged for `'a`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CText<'a>(*const c_char, PhantomData<&'a CStr>);

// SAFETY: it stands for an `Option<&CStr>`, which threads may share.
unsafe impl Sync for CText<'_> {}

impl<'a> CText<'a> {
    pub const NULL: Self = Self(std::ptr::null(), PhantomData);

    pub const fn new(text: &'a CStr) -> Self {
        Self(text.as_ptr(), PhantomData)
    }

    /// # Safety
    /// `text` must be null, or end with a NUL and stay unchanged for `'a`.
    #[inline(always)]
    pub unsafe fn from_ptr(text: *const c_char) -> Self {
        Self(text, PhantomData)
    }

    pub fn as_ptr(self) -> *const c_char {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    #[inline(always)]
    pub fn bytes(self) -> Option<&'a [u8]> {
        // SAFETY: a `CText` that is not null ends with a NUL and lives for `'a`.
        unsafe { rangemark_recorder::bytes::c_text(self.0) }
    }

    /// Calls `use_text` with this, or with `wide` if this is null.
    pub fn or_wide<T>(self, wide: WideText<'_>, use_text: impl FnOnce(CText<'_>) -> T) -> T {
        if self.is_null() { wide.with_narrow(use_text) } else { use_text(self) }
    }

    /// The bytes, or [`null_name`].
    #[inline(always)]
    pub fn name(self) -> &'a [u8] {
        match self.bytes() {
            Some(bytes) => bytes,
            None => null_name(),
        }
    }
}

/// Counts a null name as misuse, and gives what to call it.
#[cold]
pub fn null_name() -> &'static [u8] {
    recorder::count(Count::NullName);
    b"(null)"
}

/// The bytes before the first NUL, but at most `max_length`.
///
/// # Safety
/// `text` must be readable up to a NUL or for `max_length` bytes.
pub unsafe fn bounded<'a>(text: *const c_char, max_length: usize) -> &'a [u8] {
    // SAFETY: `strnlen` stops at the NUL or the limit, one of which is within the string.
    let length = unsafe { libc::strnlen(text, max_length) };
    // SAFETY: `strnlen` has just read this many bytes.
    unsafe { std::slice::from_raw_parts(text.cast(), length) }
}

pub fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// A `const wchar_t *` that is null, or ends with a zero and stays unchanged for `'a`. It is UTF-32 on Linux, and
/// UTF-16 on Windows.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct WideText<'a>(*const WideUnit, PhantomData<&'a [WideUnit]>);

// SAFETY: it stands for an `Option<&[WideUnit]>`, which threads may share.
unsafe impl Sync for WideText<'_> {}

impl WideText<'_> {
    pub const NULL: Self = Self(std::ptr::null(), PhantomData);
    /// Most names fit a buffer of this size, which spares the caller's stack.
    const SHORT_BYTES: usize = 256;
    /// This has room to spare, so that it is the recorder that cuts a name, and counts that.
    const LONG_BYTES: usize = NAME_BYTES + 8;

    /// # Safety
    /// `text` must be null, or stay unchanged while the result is in use, and end with a zero or be used only
    /// [up to its length](Self::with_start).
    pub unsafe fn from_ptr(text: *const WideUnit) -> Self {
        Self(text, PhantomData)
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Appends as much as fits, as UTF-8.
    pub fn append_to<const N: usize>(self, text: &mut Text<N>) {
        append(self.characters(usize::MAX), text);
    }

    /// Calls `use_name` with the text as UTF-8, or with [`null_name`].
    pub fn with_name<T>(self, use_name: impl FnOnce(&[u8]) -> T) -> T {
        self.with_narrow(|text| use_name(text.name()))
    }

    /// Calls `use_text` with the text as UTF-8, or with null.
    pub fn with_narrow<T>(self, use_text: impl FnOnce(CText<'_>) -> T) -> T {
        self.with_start(usize::MAX, use_text)
    }

    /// The same, for no more than its first `max_units`.
    pub fn with_start<T>(self, max_units: usize, use_text: impl FnOnce(CText<'_>) -> T) -> T {
        if self.is_null() {
            return use_text(CText::NULL);
        }
        let length: usize = self.characters(max_units).take(Self::SHORT_BYTES).map(char::len_utf8).sum();
        if length < Self::SHORT_BYTES {
            self.with_buffer::<{ WideText::SHORT_BYTES }, T>(max_units, use_text)
        } else {
            self.with_buffer::<{ WideText::LONG_BYTES }, T>(max_units, use_text)
        }
    }

    /// It is out of line so that only the buffer in use is on the stack.
    #[inline(never)]
    fn with_buffer<const N: usize, T>(self, max_units: usize, use_text: impl FnOnce(CText<'_>) -> T) -> T {
        let mut text = Text::<N>::new();
        append(self.characters(max_units), &mut text);
        use_text(CText::new(text.as_c_str()))
    }

    fn characters(self, max_units: usize) -> impl Iterator<Item = char> {
        let mut next = self.0;
        let units = std::iter::from_fn(move || {
            // SAFETY: `next` is null or within the string, since it never moves past the zero or the length.
            let unit = *unsafe { next.as_ref() }?;
            if unit == 0 {
                return None;
            }
            next = next.wrapping_add(1);
            Some(unit)
        });
        decode_wide(units.take(max_units))
    }
}

fn append<const N: usize>(characters: impl Iterator<Item = char>, text: &mut Text<N>) {
    for character in characters {
        let _ = text.write_char(character);
        if text.is_cut() {
            break;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::encode_wide;

    fn converted(mut codes: Vec<WideUnit>) -> String {
        codes.push(0);
        // SAFETY: the codes end with a zero.
        let wide = unsafe { WideText::from_ptr(codes.as_ptr()) };
        wide.with_name(|name| String::from_utf8(name.to_vec()).unwrap())
    }

    #[test]
    fn wide_names_survive_on_both_sides_of_the_short_buffer() {
        for text in ["", "aé漢😀", &"a".repeat(255), &"a".repeat(256), &"漢".repeat(85), &"漢".repeat(86)]
        {
            assert_eq!(converted(encode_wide(text)), text);
        }
    }

    #[test]
    fn a_code_that_is_no_character_is_replaced() {
        assert_eq!(converted(vec![0xD800, b'a'.into(), 0xDFFF]), "\u{FFFD}a\u{FFFD}");
    }

    #[test]
    fn an_overlong_wide_name_is_left_long_enough_for_the_recorder_to_cut() {
        let length = converted(encode_wide(&"😀".repeat(NAME_BYTES))).len();
        assert!(NAME_BYTES < length && length < WideText::LONG_BYTES);
    }
}
