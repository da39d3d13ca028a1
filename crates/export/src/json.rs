//! Appending text, numbers and JSON to a buffer.
//!
//! Exporters write hundreds of millions of lines that are mostly the same few names. So they [`render`] what
//! repeats once, and append the pieces, instead of serializing a struct for each line.

use std::io::{self, Write};

use rangemark_trace::{NameId, Trace, Value};
use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};

pub trait Append {
    /// Appends text as it is.
    fn raw(&mut self, text: &str) -> &mut Self;
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self;
    /// Appends a string, or any other value, as JSON that is [safe on a terminal](TerminalSafe).
    fn json(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self;
    /// Appends a member to the object that is open.
    fn member(&mut self, key: &str, value: &Value) -> &mut Self;

    /// Appends an event's arguments to the object that is open.
    fn members(&mut self, trace: &Trace, args: &[(NameId, Value)]) -> &mut Self {
        for (key, value) in args {
            self.member(&trace.name(*key).text, value);
        }
        self
    }
}

impl Append for Vec<u8> {
    #[inline(always)]
    fn raw(&mut self, text: &str) -> &mut Self {
        self.extend_from_slice(text.as_bytes());
        self
    }

    #[inline(always)]
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    fn json(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        let mut serializer = Serializer::with_formatter(&mut *self, TerminalSafe);
        value.serialize(&mut serializer).expect("a Vec takes any bytes, and every key is a string");
        self
    }

    fn member(&mut self, key: &str, value: &Value) -> &mut Self {
        if self.last() != Some(&b'{') {
            self.push(b',');
        }
        self.json(key).raw(":");
        match value {
            Value::Int(number) => self.number(*number),
            Value::Uint(number) => self.number(*number),
            // Released exports spell floats as Rust does, `2.5e-5` and `1e21`, and `serde_json` does not.
            Value::Float(number) if number.is_finite() => self.raw(&format!("{number:?}")),
            Value::Float(number) => self.json(&number.to_string()),
            Value::Bool(truth) => self.json(truth),
            Value::Text(text) => self.json(text),
        }
    }
}

/// The text that `fill` appends.
pub fn render(fill: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> String {
    let mut bytes = Vec::new();
    fill(&mut bytes);
    String::from_utf8(bytes).expect("only text is appended")
}

/// Escapes more than JSON asks: all that a terminal obeys, or that some readers take for a line's end.
struct TerminalSafe;

impl Formatter for TerminalSafe {
    #[inline]
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        // `serde_json` has dealt with all that is below a space.
        if text.bytes().all(|byte| byte <= b'~') {
            return out.write_all(text.as_bytes());
        }
        for letter in text.chars() {
            if letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}') {
                write!(out, "\\u{:04x}", u32::from(letter))?;
            } else {
                out.write_all(letter.encode_utf8(&mut [0; 4]).as_bytes())?;
            }
        }
        Ok(())
    }

    /// Only tabs and line ends have short escapes.
    fn write_char_escape<W: Write + ?Sized>(&mut self, out: &mut W, escape: CharEscape) -> io::Result<()> {
        let escape = match escape {
            CharEscape::Backspace => CharEscape::AsciiControl(0x08),
            CharEscape::FormFeed => CharEscape::AsciiControl(0x0C),
            other => other,
        };
        CompactFormatter.write_char_escape(out, escape)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_and_holds_no_control_or_line_separator() {
        let text: String = (0..0x2100).chain([0x1F600]).filter_map(char::from_u32).collect();
        let value = serde_json::json!({ &text: [&text] });
        let json = render(|out| out.json(&value));
        assert!(!json.contains(char::is_control));
        assert!(!json.contains(['\u{2028}', '\u{2029}']));
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap(), value);
    }
}
