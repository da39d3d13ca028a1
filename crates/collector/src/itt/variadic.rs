//! Formatted metadata. Rust cannot define a variadic function, so a few instructions save the argument
//! registers, and the rest walks them as `va_arg` would.

use std::ffi::{c_char, c_void};

use rangemark_recorder::limits::TEXT_BYTES;
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Arg, KeepErrno, Lane, Value, guard};

use super::handles::{self, Domain, Id, StringHandle, domain_name};
use crate::open::{self, Space};

const INTEGER_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };

/// What an entry point saves.
#[repr(C)]
struct Saved {
    integers: [u64; 8],
    floats: [u64; 8],
    stack: *const u64,
}

macro_rules! entry_point {
    ($symbol:ident calls $handler:ident) => {
        #[cfg(target_arch = "x86_64")]
        entry_point!($symbol, $handler,
            "endbr64", "sub rsp, 136", ".cfi_adjust_cfa_offset 136",
            "mov [rsp], rdi", "mov [rsp+8], rsi", "mov [rsp+16], rdx", "mov [rsp+24], rcx", "mov [rsp+32], r8", "mov [rsp+40], r9",
            ".irp n, 0,1,2,3,4,5,6,7", "movq [rsp+64+8*\\n], xmm\\n", ".endr",
            "lea rax, [rsp+144]", "mov [rsp+128], rax", "mov rdi, rsp", "call {handler}",
            "add rsp, 136", ".cfi_adjust_cfa_offset -136", "ret");
        #[cfg(target_arch = "aarch64")]
        entry_point!($symbol, $handler,
            "hint 34", "sub sp, sp, 144", ".cfi_adjust_cfa_offset 144",
            "stp x0, x1, [sp]", "stp x2, x3, [sp, 16]", "stp x4, x5, [sp, 32]", "stp x6, x7, [sp, 48]",
            "stp d0, d1, [sp, 64]", "stp d2, d3, [sp, 80]", "stp d4, d5, [sp, 96]", "stp d6, d7, [sp, 112]",
            "add x9, sp, 144", "stp x9, x30, [sp, 128]", ".cfi_offset x30, -8", "mov x0, sp", "bl {handler}",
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

entry_point!(rangemark_formatted_metadata calls to_current_task);
entry_point!(rangemark_formatted_metadata_overlapped calls to_overlapped_task);

pub fn entry_point(name: &str) -> Option<*mut c_void> {
    match name {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        "formatted_metadata_add" => Some(rangemark_formatted_metadata as *mut c_void),
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        "formatted_metadata_add_overlapped" => Some(rangemark_formatted_metadata_overlapped as *mut c_void),
        _ => None,
    }
}

/// The arguments not yet taken. Taking one that the caller did not pass is undefined, as in C.
struct Arguments {
    saved: *const Saved,
    integers: usize,
    floats: usize,
    stack: usize,
}

impl Arguments {
    unsafe fn on_stack(&mut self) -> u64 {
        self.stack += 1;
        // SAFETY: the caller passed this argument.
        unsafe { (*self.saved).stack.add(self.stack - 1).read() }
    }

    unsafe fn integer(&mut self) -> u64 {
        self.integers += 1;
        // SAFETY: the caller passed this argument.
        unsafe {
            if self.integers <= INTEGER_REGISTERS {
                (*self.saved).integers[self.integers - 1]
            } else {
                self.on_stack()
            }
        }
    }

    unsafe fn float(&mut self) -> f64 {
        self.floats += 1;
        // SAFETY: the caller passed this argument.
        f64::from_bits(unsafe {
            if self.floats <= 8 { (*self.saved).floats[self.floats - 1] } else { self.on_stack() }
        })
    }

    unsafe fn reference<'a, T>(&mut self) -> Option<&'a T> {
        // SAFETY: the caller passed null or a `T`.
        unsafe { (self.integer() as *const T).as_ref() }
    }
}

// If one of these is the very first call of a static part, that drops the variable arguments and
// garbage arrives. No task can be open then, so they are read only when there is one to add to.

unsafe extern "C" fn to_current_task(saved: *const Saved) {
    guard(|| {
        let mut arguments = Arguments { saved, integers: 0, floats: 0, stack: 0 };
        // SAFETY: the arguments are a domain, a format and what the format asks for.
        unsafe {
            let lane = Lane::of(domain_name(arguments.reference::<Domain>()));
            if recorder::is_open(lane) {
                with_formatted(&mut arguments, |args| recorder::annotate_lane(lane, args));
            }
        }
    })
}

unsafe extern "C" fn to_overlapped_task(saved: *const Saved) {
    guard(|| {
        let mut arguments = Arguments { saved, integers: 0, floats: 0, stack: 0 };
        // SAFETY: the arguments are a domain, an id, a format and what the format asks for. An id goes on
        // the stack on x86-64, and by reference on Arm.
        unsafe {
            let domain = arguments.reference::<Domain>();
            let id = if cfg!(target_arch = "x86_64") {
                Id([(); 3].map(|()| arguments.on_stack()))
            } else {
                arguments.reference().copied().unwrap_or_default()
            };
            let key = super::tasks::key(Space::IttTask, domain, id);
            if open::state(key).is_some() {
                with_formatted(&mut arguments, |args| super::metadata::annotate(key, args));
            }
        }
    })
}

/// The key is the format's text before its first conversion, or else `metadata`.
unsafe fn with_formatted(arguments: &mut Arguments, add: impl FnOnce(&[Arg<'_>]) -> bool) {
    let (_errno, mut text) = (KeepErrno::new(), Text::new());
    // SAFETY: the format comes next, then what it asks for.
    let format = unsafe {
        let format = handles::text(arguments.reference::<StringHandle>());
        print(format, arguments, &mut text);
        format
    };
    let words = format.split(|&byte| byte == b'%').next().unwrap_or_default();
    let key = &words[..words.iter().rposition(|byte| !b" :=[".contains(byte)).map_or(0, |last| last + 1)];
    add(&[Arg::new(
        recorder::label(if key.is_empty() { b"metadata" } else { key }),
        Value::Text(text.as_bytes()),
    )]);
}

type Output = Text<{ TEXT_BYTES + 8 }>;

/// `printf`, without `%n`. From a conversion that it does not know, the rest is left as it is.
unsafe fn print(mut format: &[u8], arguments: &mut Arguments, out: &mut Output) {
    while let Some(start) = format.iter().position(|&byte| byte == b'%') {
        out.push(&format[..start]);
        format = &format[start..];
        let flags = 1 + format[1..].iter().take_while(|byte| b"-+ #.0123456789".contains(byte)).count();
        let sizes = format[flags..].iter().take_while(|byte| b"hlzjt".contains(byte)).count();
        let Some(whole) = format.get(..=flags + sizes).filter(|_| flags < 8 && sizes <= 2) else { break };
        // SAFETY: the caller passed what the format asks for.
        if !unsafe { convert(whole, flags, arguments, out) } {
            break;
        }
        format = &format[whole.len()..];
    }
    out.push(format);
}

/// One conversion, whose flags, width and precision end at `flags`.
unsafe fn convert(whole: &[u8], flags: usize, arguments: &mut Arguments, out: &mut Output) -> bool {
    let (mut conversion, mut result) = (Text::<16>::new(), [0u8; 400]);
    conversion.push(whole);
    let (to, room, conversion) =
        (result.as_mut_ptr().cast::<c_char>(), result.len(), conversion.as_c_str().as_ptr());
    // SAFETY: the caller passed the argument; `conversion` takes just that one, and `room` bounds the output.
    unsafe {
        match &whole[flags..] {
            b"%" => out.push(b"%"),
            [.., b's'] => match arguments.integer() {
                0 => out.push(b"(null)"),
                wide if whole[flags] == b'l' => crate::wide::push(wide as *const u32, out),
                text => {
                    let precision = whole[..flags]
                        .split(|&byte| byte == b'.')
                        .nth(1)
                        .map(|digits| recorder::text::number(digits).unwrap_or(0));
                    let length = libc::strnlen(
                        text as *const c_char,
                        precision.map_or(2 * TEXT_BYTES, |most| most as usize),
                    );
                    out.push(std::slice::from_raw_parts(text as *const u8, length));
                }
            },
            [.., b'd' | b'i' | b'u' | b'x' | b'X' | b'o'] | b"c" | b"p" => {
                libc::snprintf(to, room, conversion, arguments.integer());
            }
            [b'l', letter] | [letter] if b"fFeEgGaA".contains(letter) => {
                libc::snprintf(to, room, conversion, arguments.float());
            }
            _ => return false,
        }
    }
    out.push(result.split(|&byte| byte == 0).next().unwrap_or_default());
    true
}
