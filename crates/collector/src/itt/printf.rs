//! `printf` for a format that comes from the program.
//!
//! The format is parsed here, so that `%n` never reaches the C library and each argument's type is known. Numbers are
//! then printed by `snprintf`, one at a time. From a conversion that is not known, the rest is copied as it stands.

use std::ffi::c_char;

use rangemark_recorder::limits::TEXT_BYTES;
use rangemark_recorder::text::{Text, number};

use super::varargs::VarArgs;
use crate::strings::{WideText, bounded, until_nul};
use crate::sys::{self, WideUnit};

/// The bytes past the limit let the recorder notice the cut.
pub type PrintedText = Text<{ TEXT_BYTES + 8 }>;

/// Of flags, width and precision together.
const MAX_OPTION_BYTES: usize = 6;

/// One `%…` of a format.
#[derive(Debug, PartialEq)]
struct Conversion<'a> {
    /// From the `%` to the letter.
    text: &'a [u8],
    operand: Operand,
}

/// What a conversion takes.
#[derive(Debug, PartialEq)]
enum Operand {
    /// It is `%%`.
    Nothing,
    Integer,
    Double,
    Narrow {
        precision: Option<usize>,
    },
    Wide,
}

/// # Safety
/// `arguments` must hold what the format asks for.
pub unsafe fn print(mut format: &[u8], arguments: &mut VarArgs<'_>, out: &mut PrintedText) {
    while let Some(start) = format.iter().position(|&byte| byte == b'%') {
        let Some(conversion) = Conversion::parse(&format[start..]) else { break };
        out.push(&format[..start]);
        // SAFETY: each conversion before this one has taken its own operand, so this one's is next.
        unsafe { conversion.print(arguments, out) };
        format = &format[start + conversion.text.len()..];
    }
    out.push(format);
}

impl<'a> Conversion<'a> {
    /// `format` begins with `%`.
    fn parse(format: &'a [u8]) -> Option<Self> {
        let (options, rest) = split_leading(&format[1..], b"-+ #.0123456789");
        let (size, rest) = split_leading(rest, b"hlzjt");
        if options.len() > MAX_OPTION_BYTES || size.len() > 2 {
            return None;
        }
        let operand = match (size, rest.first()?) {
            (b"", b'%') => Operand::Nothing,
            (b"", b'c' | b'p') | (_, b'd' | b'i' | b'u' | b'x' | b'X' | b'o') => Operand::Integer,
            (b"" | b"l", b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A') => Operand::Double,
            ([b'l', ..], b's') => Operand::Wide,
            (_, b's') => Operand::Narrow { precision: precision(options) },
            _ => return None,
        };
        Some(Self { text: &format[..options.len() + size.len() + 2], operand })
    }

    /// # Safety
    /// The next argument must be this conversion's operand.
    unsafe fn print(&self, arguments: &mut VarArgs<'_>, out: &mut PrintedText) {
        let mut format = Text::<16>::new();
        format.push(self.text);
        let format = format.as_c_str();
        let mut digits = [0_u8; 400];
        match self.operand {
            Operand::Nothing => out.push(b"%"),
            Operand::Integer => {
                // SAFETY: the letter says that the operand is an integer or a pointer.
                let integer = unsafe { arguments.integer() };
                // SAFETY: the format takes one word and does not follow it.
                unsafe { sys::print_integer(&mut digits, format, integer) };
                out.push(until_nul(&digits));
            }
            Operand::Double => {
                // SAFETY: the letter says that the operand is a double.
                let double = unsafe { arguments.double() };
                // SAFETY: the format takes one double.
                unsafe { sys::print_double(&mut digits, format, double) };
                out.push(until_nul(&digits));
            }
            Operand::Narrow { precision } => {
                // SAFETY: the operand of `%s` is a pointer.
                let text = unsafe { arguments.integer() } as *const c_char;
                if text.is_null() {
                    return out.push(b"(null)");
                }
                // SAFETY: the string has a NUL, or else as many bytes as the precision says.
                out.push(unsafe { bounded(text, precision.unwrap_or(2 * TEXT_BYTES)) });
            }
            Operand::Wide => {
                // SAFETY: the operand of `%ls` is a pointer.
                let text = unsafe { arguments.integer() } as *const WideUnit;
                if text.is_null() {
                    return out.push(b"(null)");
                }
                // SAFETY: ITT's `%ls` takes a wide string that ends with a zero.
                unsafe { WideText::from_ptr(text) }.append_to(out);
            }
        }
    }
}

/// Splits `text` after its leading bytes that are in `set`.
fn split_leading<'a>(text: &'a [u8], set: &[u8]) -> (&'a [u8], &'a [u8]) {
    text.split_at(text.iter().take_while(|byte| set.contains(byte)).count())
}

/// A dot without digits means 0.
fn precision(options: &[u8]) -> Option<usize> {
    let digits = options.split(|&byte| byte == b'.').nth(1)?;
    Some(number(digits).unwrap_or(0) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(format: &str, words: &[u64]) -> String {
        let mut out = PrintedText::new();
        // SAFETY: each test gives the words that its format asks for.
        unsafe { print(format.as_bytes(), &mut VarArgs::of_words(words), &mut out) };
        String::from_utf8(out.as_bytes().to_vec()).unwrap()
    }

    #[test]
    fn numbers_keep_their_flags_and_sizes() {
        let words = [-1_i64 as u64, 0x1_0002, 255, 'z'.into(), 2.5_f64.to_bits()];
        assert_eq!(printed("%ld %hu %#06x %c %.2lf 100%%", &words), "-1 2 0x00ff z 2.50 100%");
    }

    #[test]
    fn strings_may_be_wide_null_or_bounded_by_a_precision() {
        let narrow = c"abcdef".as_ptr() as u64;
        let wide = sys::encode_wide("é\0");
        let words = [narrow, narrow, narrow, wide.as_ptr() as u64, 0, 0];
        assert_eq!(printed("%s|%.2s|%.s|%ls|%s|%ls", &words), "abcdef|ab||é|(null)|(null)");
    }

    #[test]
    fn an_unknown_conversion_ends_the_formatting() {
        for unknown in ["%n", "%hhn", "%*d", "%1$s", "%Lf", "%lc", "%llld", "%1234567d", "%l%"] {
            assert_eq!(printed(&format!("%d {unknown} %d"), &[1]), format!("1 {unknown} %d"));
        }
        assert_eq!(printed("cut short %", &[]), "cut short %");
    }

    #[test]
    fn a_huge_width_is_bounded() {
        assert_eq!(printed("%999999d", &[1]).len(), 399);
    }
}
