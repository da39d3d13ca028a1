//! The numbers in a payload, of any width.

use rangemark_recorder::Value;

/// How the bytes of a number are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NumberFormat {
    Signed,
    Unsigned,
    Float,
    /// The upper half of an `f32`.
    BrainFloat,
}

impl NumberFormat {
    /// `bytes` is the whole number: one to eight bytes.
    pub fn read(self, bytes: &[u8]) -> Value<'static> {
        let bits = unsigned(bytes);
        let unused = u64::BITS - 8 * bytes.len() as u32;
        match (self, bytes.len()) {
            (Self::Unsigned, _) => Value::Uint(bits),
            (Self::Signed, _) => Value::Int((bits << unused) as i64 >> unused),
            (Self::BrainFloat, _) => Value::Float(f32::from_bits((bits as u32) << 16).into()),
            (Self::Float, 2) => Value::Float(half(bits)),
            (Self::Float, 4) => Value::Float(f32::from_bits(bits as u32).into()),
            (Self::Float, _) => Value::Float(f64::from_bits(bits)),
        }
    }
}

/// Up to eight bytes, least significant first.
pub fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// IEEE 754's 16-bit float: a sign, five bits of exponent and ten of fraction.
fn half(bits: u64) -> f64 {
    let exponent = bits >> 10 & 0x1F;
    let fraction = bits & 0x3FF;
    let magnitude = match exponent {
        0 => fraction as f64 / f64::from(1 << 24),
        31 if fraction == 0 => f64::INFINITY,
        31 => f64::NAN,
        _ => ((1024 + fraction) << exponent) as f64 / f64::from(1 << 25),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_integer_keeps_its_sign() {
        assert!(matches!(NumberFormat::Signed.read(&[0xFE, 0xFF]), Value::Int(-2)));
        assert!(matches!(NumberFormat::Unsigned.read(&[0xFE, 0xFF]), Value::Uint(65534)));
    }

    #[test]
    fn halves() {
        let expected = [
            (0x3C00, 1.0),
            (0xC100, -2.5),
            (0x7BFF, 65504.0),
            (1, 0.5_f64.powi(24)),
            (0x7C00, f64::INFINITY),
        ];
        for (bits, value) in expected {
            assert_eq!(half(bits), value);
        }
        assert!(half(0x7E00).is_nan());
    }
}
