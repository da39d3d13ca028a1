//! Strings of `wchar_t`, which on Linux are UTF-32.
#![allow(unsafe_code)]

use std::fmt::Write;

use rangemark_recorder::limits::NAME_BYTES;
use rangemark_recorder::text::Text;

/// Appends as much as fits.
///
/// # Safety
/// `wide` must end with a zero.
pub unsafe fn push<const N: usize>(wide: *const u32, to: &mut Text<N>) {
    // SAFETY: reading stops at the zero.
    for code in (0..).map(|index| unsafe { wide.add(index).read() }).take_while(|&code| code != 0) {
        let _ = to.write_char(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
        if to.is_cut() {
            break;
        }
    }
}

/// Calls `use_it` with a name as UTF-8.
///
/// # Safety
/// `wide` must be null or end with a zero.
pub unsafe fn with_name<T>(wide: *const u32, use_it: impl Fn(&[u8]) -> T) -> T {
    #[inline(never)]
    unsafe fn convert<const N: usize, T>(wide: *const u32, use_it: impl Fn(&Text<N>) -> T) -> T {
        let mut text = Text::new();
        // SAFETY: the caller's promise.
        unsafe { push(wide, &mut text) };
        use_it(&text)
    }
    if wide.is_null() {
        return use_it(crate::session::null_name());
    }
    // SAFETY: the caller's promise. The long form has room to spare, so that the recorder notices the cut.
    unsafe {
        convert::<256, _>(wide, |short| (!short.is_cut()).then(|| use_it(short.as_bytes())))
            .unwrap_or_else(|| convert::<{ NAME_BYTES + 8 }, _>(wide, |long| use_it(long.as_bytes())))
    }
}
