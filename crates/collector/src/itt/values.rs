//! The numbers and strings that ITT passes as a pointer with a type or a length.

use std::ffi::{c_char, c_int, c_void};

use rangemark_recorder::Value;

use crate::strings::{bounded, null_name};

/// `__itt_metadata_type`, which counters use too. A program may pass any number.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct MetadataType(pub c_int);

impl MetadataType {
    pub const U64: Self = Self(1);
    const S64: Self = Self(2);
    const U32: Self = Self(3);
    const S32: Self = Self(4);
    const U16: Self = Self(5);
    const S16: Self = Self(6);
    const FLOAT: Self = Self(7);
    const DOUBLE: Self = Self(8);

    pub fn is_float(self) -> bool {
        matches!(self, Self::FLOAT | Self::DOUBLE)
    }

    /// An element of an array of this type; `None` for a null array or an unknown type.
    ///
    /// # Safety
    /// `array` must be null or have that element.
    pub unsafe fn read(self, array: *const c_void, index: usize) -> Option<Value<'static>> {
        macro_rules! element {
            ($type:ty) => {
                // SAFETY: the array is not null, so it has an element of this type at `index`.
                unsafe { array.cast::<$type>().wrapping_add(index).read_unaligned() }.into()
            };
        }
        if array.is_null() {
            return None;
        }
        Some(match self {
            Self::U64 => Value::Uint(element!(u64)),
            Self::S64 => Value::Int(element!(i64)),
            Self::U32 => Value::Uint(element!(u32)),
            Self::S32 => Value::Int(element!(i32)),
            Self::U16 => Value::Uint(element!(u16)),
            Self::S16 => Value::Int(element!(i16)),
            Self::FLOAT => Value::Float(element!(f32)),
            Self::DOUBLE => Value::Float(element!(f64)),
            _ => return None,
        })
    }

    /// What an integer of this type holds after it is assigned `bits`.
    pub fn wrap(self, bits: u64) -> Value<'static> {
        match self {
            Self::S64 => Value::Int(bits as i64),
            Self::U32 => Value::Uint((bits as u32).into()),
            Self::S32 => Value::Int((bits as i32).into()),
            Self::U16 => Value::Uint((bits as u16).into()),
            Self::S16 => Value::Int((bits as i16).into()),
            _ => Value::Uint(bits),
        }
    }
}

/// A string that ends at `length` or at a NUL. A length of 0 or -1 means that it was not given.
///
/// # Safety
/// `text` must be null, or readable that far.
pub unsafe fn counted_text<'a>(text: *const c_char, length: isize) -> &'a [u8] {
    if text.is_null() {
        return null_name();
    }
    let max_length = if length > 0 { length } else { isize::MAX };
    // SAFETY: the text is not null, so it has `length` bytes or else a NUL.
    unsafe { bounded(text, max_length as usize) }
}
