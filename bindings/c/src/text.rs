//! `rangemark_string_`.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use rangemark_recorder::{self as recorder, Count};

/// Only a caller makes one. `start` is null, or points to `length` bytes that last for the call.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ForeignText<'a> {
    start: *const u8,
    length: usize,
    call: PhantomData<&'a [u8]>,
}

impl<'a> ForeignText<'a> {
    /// # Safety
    /// `start` must be null, or point to `length` bytes that last for `'a`.
    pub unsafe fn new(start: *const u8, length: usize) -> Self {
        Self { start, length, call: PhantomData }
    }

    #[inline(always)]
    pub fn get(self) -> Option<&'a [u8]> {
        if self.start.is_null() {
            return None;
        }
        // SAFETY: it is not null, so it points to that many bytes.
        Some(unsafe { std::slice::from_raw_parts(self.start, self.length) })
    }

    /// For text that must be there. Null is counted as misuse.
    #[inline(always)]
    pub fn required(self) -> &'a [u8] {
        #[cold]
        #[inline(never)]
        fn null() -> &'static [u8] {
            recorder::count(Count::NullName);
            b"(null)"
        }
        self.get().unwrap_or_else(|| null())
    }
}
