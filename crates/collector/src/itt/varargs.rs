//! The arguments of a variadic C function, taken one by one as `va_arg` would.
//!
//! On Linux, variable arguments are passed like any others:
//!
//! ```text
//!                         x86-64                    AArch64
//! integers and pointers   rdi rsi rdx rcx r8 r9     x0 to x7
//! doubles                 xmm0 to xmm7              d0 to d7
//! the rest                on the stack, a word each, in the order of the call
//! ```
//!
//! So a copy of both rows of registers and the address of the caller's stack are all that it takes. Nothing tells
//! how many arguments there are, or of what types: the reader must know, as from a format. On Windows the entry point
//! puts them all on the stack.

use std::mem::MaybeUninit;
use std::slice::Iter;

use crate::sys::{DOUBLE_REGISTERS, INTEGER_REGISTERS};

/// What an entry point in assembly saves, at the offsets 0, 64 and 128.
#[repr(C)]
pub struct SavedRegisters {
    integers: [u64; INTEGER_REGISTERS],
    after_integers: MaybeUninit<[u64; 8 - INTEGER_REGISTERS]>,
    doubles: [u64; DOUBLE_REGISTERS],
    after_doubles: MaybeUninit<[u64; 8 - DOUBLE_REGISTERS]>,
    stack: *const u64,
}

static_assertions::const_assert_eq!(std::mem::offset_of!(SavedRegisters, stack), 128);

/// The arguments that have not been taken yet.
pub struct VarArgs<'a> {
    integers: Iter<'a, u64>,
    doubles: Iter<'a, u64>,
    stack: *const u64,
}

impl<'a> VarArgs<'a> {
    pub fn new(saved: &'a SavedRegisters) -> Self {
        Self { integers: saved.integers.iter(), doubles: saved.doubles.iter(), stack: saved.stack }
    }

    /// Arguments that all lie on the stack.
    #[cfg(test)]
    pub fn of_words(words: &'a [u64]) -> Self {
        Self { integers: [].iter(), doubles: [].iter(), stack: words.as_ptr() }
    }

    /// # Safety
    /// The next argument must be an integer or a pointer.
    pub unsafe fn integer(&mut self) -> u64 {
        match self.integers.next() {
            Some(&register) => register,
            // SAFETY: the integer registers are used up, so the argument is on the stack.
            None => unsafe { self.stack_word() },
        }
    }

    /// # Safety
    /// The next argument must be a double.
    pub unsafe fn double(&mut self) -> f64 {
        f64::from_bits(match self.doubles.next() {
            Some(&register) => register,
            // SAFETY: the floating-point registers are used up, so the argument is on the stack.
            None => unsafe { self.stack_word() },
        })
    }

    /// # Safety
    /// The next argument must be null or point to a `T`.
    pub unsafe fn reference<T>(&mut self) -> Option<&'a T> {
        // SAFETY: a pointer is passed as an integer is.
        let pointer = unsafe { self.integer() } as *const T;
        // SAFETY: what an argument points to lives until the call returns, as do the saved registers.
        unsafe { pointer.as_ref() }
    }

    /// # Safety
    /// The next argument must be one that is passed on the stack.
    pub unsafe fn stack_word(&mut self) -> u64 {
        // SAFETY: `stack` points to the first word of the caller's that has not been taken.
        let word = unsafe { self.stack.read() };
        self.stack = self.stack.wrapping_add(1);
        word
    }
}
