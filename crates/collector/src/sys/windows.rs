//! The C interface of Windows on x86-64, as Microsoft's compiler has it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null;

pub type WideUnit = u16;
/// A `CRITICAL_SECTION`.
pub type IttMutex = [usize; 5];
pub const ITT_API_LIST_OFFSET: usize = 96;
pub const LONG_DOUBLE_BYTES: usize = 8;
/// Its unit depends on the program's C++ library.
pub const SYSTEM_CLOCK_IS_IN_NS: bool = false;

pub fn decode_wide(units: impl Iterator<Item = WideUnit>) -> impl Iterator<Item = char> {
    char::decode_utf16(units).map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
}

#[cfg(test)]
pub fn encode_wide(text: &str) -> Vec<WideUnit> {
    text.encode_utf16().collect()
}

/// Both are the performance counter.
pub fn steady_ns() -> u64 {
    rangemark_recorder::boot_ns()
}

/// The loader cannot tell.
pub fn symbol_name(_function: *const c_void) -> *const c_char {
    null()
}

#[link(name = "ucrtbase", kind = "raw-dylib")]
unsafe extern "C" {
    /// What `snprintf` is in Microsoft's headers. A list of arguments is a pointer to their words.
    fn __stdio_common_vsprintf(
        options: u64,
        into: *mut u8,
        size: usize,
        format: *const c_char,
        locale: *const c_void,
        arguments: *const u64,
    ) -> c_int;
}

/// # Safety
/// The format must take one number or pointer, and not follow it.
pub unsafe fn print_integer(into: &mut [u8], format: &CStr, word: u64) {
    const AS_STANDARD_SNPRINTF: u64 = 2;
    let (start, size) = (into.as_mut_ptr(), into.len());
    // SAFETY: the format takes one word, and the output is bounded.
    unsafe { __stdio_common_vsprintf(AS_STANDARD_SNPRINTF, start, size, format.as_ptr(), null(), &word) };
}

/// # Safety
/// The format must take one double.
pub unsafe fn print_double(into: &mut [u8], format: &CStr, double: f64) {
    // SAFETY: among variable arguments, a double is a word like any other.
    unsafe { print_integer(into, format, double.to_bits()) };
}

/// A variadic call has its first four arguments in integer registers, doubles too, and leaves room for them below the
/// rest. Once they are stored there, all lie on the stack.
pub const INTEGER_REGISTERS: usize = 0;
pub const DOUBLE_REGISTERS: usize = 0;
pub const COPIES_STRUCTS: bool = false;

macro_rules! entry_point {
    ($symbol:ident calls $handler:ident) => {
        // SAFETY: it follows the C calling convention, and touches only its own frame and the room for its arguments.
        std::arch::global_asm!(
            ".text", ".balign 16", concat!(".globl ", stringify!($symbol)),
            concat!(".seh_proc ", stringify!($symbol)), concat!(stringify!($symbol), ":"),
            "mov [rsp+8], rcx", "mov [rsp+16], rdx", "mov [rsp+24], r8", "mov [rsp+32], r9",
            // The frame has the handler's own room of 32 bytes, then the saved registers. It also aligns the stack.
            "sub rsp, 168", ".seh_stackalloc 168", ".seh_endprologue",
            "lea rax, [rsp+176]", "mov [rsp+160], rax",
            "lea rcx, [rsp+32]", "call {handler}",
            "add rsp, 168", "ret", ".seh_endproc",
            handler = sym $handler,
        );
        unsafe extern "C" {
            fn $symbol();
        }
    };
}
pub(crate) use entry_point;
