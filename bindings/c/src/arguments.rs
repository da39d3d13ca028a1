//! `rangemark_arg_` and `rangemark_args_`.
#![allow(unsafe_code)]

use arrayvec::ArrayVec;
use rangemark_recorder::{self as recorder, Arg, Count, Value};

use crate::text::ForeignText;

/// The arguments of one call; later ones are left out and counted.
const MAX_ARGUMENTS: usize = 32;

pub type Arguments<'a> = ArrayVec<Arg<'a>, MAX_ARGUMENTS>;

/// Only a caller makes one. For text, `text` and `bits` are the two parts of a [`ForeignText`].
#[repr(C)]
pub struct ForeignArgument<'a> {
    key: ForeignText<'a>,
    value_type: u64,
    bits: u64,
    text: *const u8,
}

static_assertions::assert_eq_size!(ForeignArgument<'_>, [u64; 5]);

impl<'a> ForeignArgument<'a> {
    /// `None` for an unknown type.
    #[inline(always)]
    pub fn value(&self) -> Option<Value<'a>> {
        Some(match self.value_type {
            0 => Value::Int(self.bits as i64),
            1 => Value::Uint(self.bits),
            2 => Value::Float(f64::from_bits(self.bits)),
            3 => Value::Bool(self.bits != 0),
            // SAFETY: for this type the caller gives null, or that many bytes.
            4 => Value::Text(unsafe { ForeignText::new(self.text, self.bits as usize) }.required()),
            _ => return None,
        })
    }
}

/// Only a caller makes one. Unless `count` is 0, `start` points to that many, which last for the call.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ForeignArguments<'a> {
    start: *const ForeignArgument<'a>,
    count: usize,
}

impl<'a> ForeignArguments<'a> {
    #[inline(always)]
    pub fn all(self) -> &'a [ForeignArgument<'a>] {
        if self.count == 0 {
            return &[];
        }
        // SAFETY: the count is not 0, so `start` points to that many.
        unsafe { std::slice::from_raw_parts(self.start, self.count) }
    }

    /// The list is the caller's, since it is too large to move.
    #[inline(always)]
    pub fn convert(self, list: &mut Arguments<'a>) {
        for argument in self.all() {
            let Some(value) = argument.value() else {
                recorder::count(Count::WrongValue);
                continue;
            };
            if list.try_push(Arg::new(recorder::label(argument.key.required()), value)).is_err() {
                recorder::count(Count::CutText);
            }
        }
    }
}
