//! The C interface of Linux.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

/// `wchar_t`.
pub type WideUnit = u32;
/// The lock in ITT's static part.
pub type IttMutex = libc::pthread_mutex_t;
/// Where the list of slots lies in that.
#[cfg(target_arch = "x86_64")]
pub const ITT_API_LIST_OFFSET: usize = 120;
pub const LONG_DOUBLE_BYTES: usize = 16;
/// Whether C++'s `system_clock` counts nanoseconds since 1970.
pub const SYSTEM_CLOCK_IS_IN_NS: bool = true;

/// A code that is no character gives U+FFFD.
pub fn decode_wide(units: impl Iterator<Item = WideUnit>) -> impl Iterator<Item = char> {
    units.map(|code| char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}

#[cfg(test)]
pub fn encode_wide(text: &str) -> Vec<WideUnit> {
    text.chars().map(u32::from).collect()
}

/// C++'s `steady_clock`.
pub fn steady_ns() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// The name under which a function is exported, or null. It lasts while the function's library is loaded.
pub fn symbol_name(function: *const c_void) -> *const c_char {
    let mut found =
        libc::Dl_info { dli_fname: null(), dli_fbase: null_mut(), dli_sname: null(), dli_saddr: null_mut() };
    // SAFETY: `dladdr` does not follow the address, and `found` is a place for its result.
    unsafe { libc::dladdr(function, &mut found) };
    found.dli_sname
}

/// # Safety
/// The format must take one integer or pointer, and not follow it.
pub unsafe fn print_integer(into: &mut [u8], format: &CStr, integer: u64) {
    // SAFETY: the format takes one word, and the output is bounded.
    unsafe { libc::snprintf(into.as_mut_ptr().cast(), into.len(), format.as_ptr(), integer) };
}

/// # Safety
/// The format must take one double.
pub unsafe fn print_double(into: &mut [u8], format: &CStr, double: f64) {
    // SAFETY: the format takes one double, and the output is bounded.
    unsafe { libc::snprintf(into.as_mut_ptr().cast(), into.len(), format.as_ptr(), double) };
}

/// How many registers of each kind hold the first arguments of a variadic call.
pub const INTEGER_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
pub const DOUBLE_REGISTERS: usize = 8;
/// Whether a struct of three words is copied onto the stack. If not, it is passed by reference.
pub const COPIES_STRUCTS: bool = cfg!(target_arch = "x86_64");

/// Defines a variadic C function that calls `$handler` with its `SavedRegisters`.
macro_rules! entry_point {
    ($symbol:ident calls $handler:ident) => {
        #[cfg(target_arch = "x86_64")]
        $crate::sys::entry_point!($symbol, $handler,
            // A frame of 136 bytes also aligns the stack for the call.
            "endbr64", "sub rsp, 136", ".cfi_adjust_cfa_offset 136",
            "mov [rsp], rdi", "mov [rsp+8], rsi", "mov [rsp+16], rdx",
            "mov [rsp+24], rcx", "mov [rsp+32], r8", "mov [rsp+40], r9",
            ".irp n, 0,1,2,3,4,5,6,7", "movq [rsp+64+8*\\n], xmm\\n", ".endr",
            // The caller's arguments lie above the frame and the return address.
            "lea rax, [rsp+144]", "mov [rsp+128], rax",
            "mov rdi, rsp", "call {handler}",
            "add rsp, 136", ".cfi_adjust_cfa_offset -136", "ret");
        #[cfg(target_arch = "aarch64")]
        $crate::sys::entry_point!($symbol, $handler,
            // `hint 34` is `bti c`, in a form that any assembler takes.
            "hint 34", "sub sp, sp, 144", ".cfi_adjust_cfa_offset 144",
            "stp x0, x1, [sp]", "stp x2, x3, [sp, 16]", "stp x4, x5, [sp, 32]", "stp x6, x7, [sp, 48]",
            "stp d0, d1, [sp, 64]", "stp d2, d3, [sp, 80]", "stp d4, d5, [sp, 96]", "stp d6, d7, [sp, 112]",
            // The caller's arguments lie right above the frame, whose last word keeps the return address.
            "add x9, sp, 144", "stp x9, x30, [sp, 128]", ".cfi_offset x30, -8",
            "mov x0, sp", "bl {handler}",
            "ldr x30, [sp, 136]", ".cfi_restore x30", "add sp, sp, 144", ".cfi_adjust_cfa_offset -144", "ret");
    };
    ($symbol:ident, $handler:ident, $($line:literal),*) => {
        // SAFETY: it follows the C calling convention, and touches only its own frame.
        std::arch::global_asm!(
            ".pushsection .text", ".balign 16",
            concat!(".globl ", stringify!($symbol)), concat!(".hidden ", stringify!($symbol)),
            concat!(stringify!($symbol), ":"), ".cfi_startproc", $($line,)* ".cfi_endproc", ".popsection",
            handler = sym $handler,
        );
        unsafe extern "C" {
            fn $symbol();
        }
    };
}
pub(crate) use entry_point;
