//! A field of a payload as text, such as `[1, 2]`, `{x: 1, y: 2}` or `read|write`.
//!
//! The output is a fixed buffer, so the only error is that it is full.

use std::io::{self, Write};

use rangemark_recorder::Value;

use super::fields::PayloadField;
use super::layout::{ElementType, EnumVariant};
use super::number::unsigned;
use crate::strings::until_nul;

pub fn write_field(out: &mut &mut [u8], field: PayloadField<'_>) -> io::Result<()> {
    let field = field.unwrapped();
    let bytes = field.bytes();
    match field.kind() {
        ElementType::CodeUnit { size: 1 } => out.write_all(until_nul(bytes)),
        ElementType::CodeUnit { size } => write_wide(out, bytes, size),
        _ if field.is_array() => write_array(out, field),
        _ if bytes.is_empty() => Ok(()),
        ElementType::Struct(_) => write_struct(out, field),
        ElementType::Number { format, .. } => match format.read(bytes) {
            Value::Int(number) => write!(out, "{number}"),
            Value::Float(number) => write!(out, "{number:?}"),
            _ => write!(out, "{}", unsigned(bytes)),
        },
        ElementType::Enum { variants, .. } => write_variant(out, variants, unsigned(bytes)),
        ElementType::RegisteredString => match field.registered_string() {
            Some(string) => out.write_all(string.text()),
            None => Ok(()),
        },
        ElementType::Category | ElementType::Color | ElementType::Opaque { .. } => {
            write!(out, "{}", unsigned(bytes))
        }
    }
}

/// UTF-16 or UTF-32, up to a zero.
fn write_wide(out: &mut &mut [u8], bytes: &[u8], unit_size: usize) -> io::Result<()> {
    let units = bytes.chunks_exact(unit_size).map(unsigned).take_while(|&unit| unit != 0);
    if unit_size == 2 {
        for character in char::decode_utf16(units.map(|unit| unit as u16)) {
            write!(out, "{}", character.unwrap_or(char::REPLACEMENT_CHARACTER))?;
        }
    } else {
        for unit in units {
            write!(out, "{}", char::from_u32(unit as u32).unwrap_or(char::REPLACEMENT_CHARACTER))?;
        }
    }
    Ok(())
}

fn write_array(out: &mut &mut [u8], array: PayloadField<'_>) -> io::Result<()> {
    out.write_all(b"[")?;
    for (index, element) in array.elements().enumerate() {
        if index > 0 {
            out.write_all(b", ")?;
        }
        write_field(out, element)?;
    }
    out.write_all(b"]")
}

fn write_struct(out: &mut &mut [u8], field: PayloadField<'_>) -> io::Result<()> {
    out.write_all(b"{")?;
    for (index, member) in field.members().enumerate() {
        if index > 0 {
            out.write_all(b", ")?;
        }
        out.write_all(member.key.text())?;
        out.write_all(b": ")?;
        write_field(out, member)?;
    }
    out.write_all(b"}")
}

/// The variant's name; or the names of the flags, joined by `|`, and any bits that are left as a number.
fn write_variant(out: &mut &mut [u8], variants: &[EnumVariant], value: u64) -> io::Result<()> {
    if let Some(variant) = variants.iter().find(|variant| variant.value == value) {
        return out.write_all(variant.label.text());
    }
    let mut rest = value;
    for variant in variants {
        if variant.is_flag && variant.value != 0 && rest & variant.value == variant.value {
            rest &= !variant.value;
            out.write_all(variant.label.text())?;
            if rest == 0 {
                return Ok(());
            }
            out.write_all(b"|")?;
        }
    }
    write!(out, "{rest}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_joins_surrogates_and_stops_at_a_zero() {
        let units = [0xD83D, 0xDE00, 0xD800, 0x61, 0, 0x62].map(u16::to_le_bytes).concat();
        let mut buffer = [0; 16];
        write_wide(&mut &mut buffer[..], &units, 2).unwrap();
        assert_eq!(until_nul(&buffer), "😀\u{FFFD}a".as_bytes());
    }
}
