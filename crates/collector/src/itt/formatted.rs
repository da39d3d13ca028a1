//! Formatted metadata: ITT's two variadic calls.
//!
//! Stable Rust cannot define a variadic function. So each slot gets an entry point in assembly, which saves the
//! argument registers in its own frame as a [`SavedRegisters`], and calls a Rust function with the address of that.
//! The function takes every argument from there, the fixed ones too.
//!
//! If one of these is the very first call of a static part, that drops the variable arguments and garbage arrives,
//! with wild pointers for `%s`. No task can be open then, so the arguments are read only if there is a task to add to.

use std::ffi::c_void;

use rangemark_recorder::{self as recorder, Arg, KeepErrno, Value, guard};

use super::domains::{IttDomain, lane};
use super::ids::IttId;
use super::printf::{self, PrintedText};
use super::string_handles::{StringHandle, handle_text};
use super::varargs::{SavedRegisters, VarArgs};
use crate::open_ids::{self, IdSpace};
use crate::sys::{self, entry_point};

entry_point!(rangemark_formatted_metadata calls add_to_current_task);
entry_point!(rangemark_formatted_metadata_overlapped calls add_to_overlapped_task);

/// Our function for a slot, if it is one of the two and this CPU has an entry point.
pub fn entry_point(name: &str) -> Option<*mut c_void> {
    match name {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        "formatted_metadata_add" => Some(rangemark_formatted_metadata as *mut c_void),
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        "formatted_metadata_add_overlapped" => Some(rangemark_formatted_metadata_overlapped as *mut c_void),
        _ => None,
    }
}

/// `__itt_formatted_metadata_add(domain, format, ...)`.
unsafe extern "C" fn add_to_current_task(saved: &SavedRegisters) {
    guard(|| {
        let mut arguments = VarArgs::new(saved);
        // SAFETY: the first argument is null or a domain.
        let lane = lane(unsafe { arguments.reference::<IttDomain>() });
        if recorder::is_open(lane) {
            let add = |args: &[Arg<'_>]| recorder::annotate_lane(lane, args);
            // SAFETY: the format follows the domain, and its operands are real because a task is open.
            unsafe { with_formatted(&mut arguments, add) };
        }
    })
}

/// `__itt_formatted_metadata_add_overlapped(domain, id, format, ...)`.
unsafe extern "C" fn add_to_overlapped_task(saved: &SavedRegisters) {
    guard(|| {
        let mut arguments = VarArgs::new(saved);
        // SAFETY: the first argument is null or a domain.
        let domain = unsafe { arguments.reference::<IttDomain>() };
        let id = if sys::COPIES_STRUCTS {
            // SAFETY: the second is an id, whose three words were copied onto the stack.
            let mut word = || unsafe { arguments.stack_word() };
            IttId { d1: word(), d2: word(), d3: word() }
        } else {
            // SAFETY: the second is an id, which was passed by reference.
            *unsafe { arguments.reference() }.unwrap_or(&IttId::NONE)
        };
        let key = id.key(IdSpace::IttTask, domain);
        if open_ids::is_open(key) {
            let add = |args: &[Arg<'_>]| open_ids::annotate(key, args);
            // SAFETY: the format follows the id, and its operands are real because a task is open.
            unsafe { with_formatted(&mut arguments, add) };
        }
    })
}

/// Calls `add` with the formatted text as one argument.
///
/// # Safety
/// The next argument must be null or the handle of a format, and the format's operands must follow.
unsafe fn with_formatted(arguments: &mut VarArgs<'_>, add: impl FnOnce(&[Arg<'_>]) -> bool) {
    let _errno = KeepErrno::new();
    // SAFETY: the next argument is null or a string handle.
    let format = handle_text(unsafe { arguments.reference::<StringHandle>() });
    let mut text = PrintedText::new();
    // SAFETY: the handle has been taken, so the operands are next.
    unsafe { printf::print(format, arguments, &mut text) };
    add(&[Arg::new(recorder::label(key_of(format)), Value::Text(text.as_bytes()))]);
}

/// The format's words before its first conversion, or else `metadata`.
fn key_of(format: &[u8]) -> &[u8] {
    let mut key = format.split(|&byte| byte == b'%').next().unwrap_or_default();
    while let [rest @ .., b' ' | b':' | b'=' | b'['] = key {
        key = rest;
    }
    if key.is_empty() { b"metadata" } else { key }
}

#[cfg(test)]
mod tests {
    use super::key_of;

    #[test]
    fn the_key_is_what_comes_before_the_first_conversion() {
        assert_eq!(key_of(b"tile size = [%d, %d]"), b"tile size");
        assert_eq!(key_of(b"no conversion"), b"no conversion");
        assert_eq!(key_of(b": %s"), b"metadata");
    }
}
