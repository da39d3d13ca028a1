//! Appending JSON, and plain numbers, to a buffer.

use std::io::Write;

use rangemark_trace::{NameId, Trace, Value};

pub trait Append {
    fn raw(&mut self, text: &str) -> &mut Self;
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self;
    fn string(&mut self, text: &str) -> &mut Self;
    fn value(&mut self, value: &Value) -> &mut Self;

    /// A member of the object that is open.
    fn member(&mut self, key: &str, value: &Value) -> &mut Self;

    /// Arguments, as members of the object that is open.
    fn members(&mut self, trace: &Trace, args: &[(NameId, Value)]) -> &mut Self {
        args.iter().fold(self, |out, (key, value)| out.member(&trace.name(*key).text, value))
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

    /// Escapes more than JSON asks: all that a terminal obeys, or that some readers take for a line's end.
    fn string(&mut self, text: &str) -> &mut Self {
        self.push(b'"');
        for letter in text.chars() {
            match letter {
                '"' | '\\' => self.extend([b'\\', letter as u8]),
                '\n' => self.extend(b"\\n"),
                '\r' => self.extend(b"\\r"),
                '\t' => self.extend(b"\\t"),
                ' '..='~' => self.push(letter as u8),
                _ if letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}') => {
                    let _ = write!(self, "\\u{:04x}", u32::from(letter));
                }
                _ => self.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        self.raw("\"")
    }

    fn value(&mut self, value: &Value) -> &mut Self {
        match *value {
            Value::Int(number) => self.number(number),
            Value::Uint(number) => self.number(number),
            Value::Float(number) if number.is_finite() => self.raw(&format!("{number:?}")),
            Value::Float(number) => self.string(&number.to_string()),
            Value::Bool(truth) => self.raw(if truth { "true" } else { "false" }),
            Value::Text(ref text) => self.string(text),
        }
    }

    fn member(&mut self, key: &str, value: &Value) -> &mut Self {
        if self.last() != Some(&b'{') {
            self.push(b',');
        }
        self.string(key).raw(":").value(value)
    }
}

/// The text that `fill` appends, to be used many times.
pub fn piece(fill: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) -> String {
    String::from_utf8_lossy(fill(&mut Vec::new())).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_and_holds_no_control() {
        let text: String = (0..0x2100).chain([0x1F600]).filter_map(char::from_u32).collect();
        let json = piece(|out| out.string(&text));
        assert!(!json.chars().any(char::is_control));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
