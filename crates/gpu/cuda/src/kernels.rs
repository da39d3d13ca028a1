//! Kernels' names, spelt as `torch.profiler` and Nsight spell them.
//!
//! That is the spelling of the C++ library's own demangler, so it is asked, once for each kernel, if the program has
//! loaded it. A filter then matches what reports show. A symbol that stays mangled here is demangled by the reader.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;
use std::sync::OnceLock;

use rangemark_recorder::bytes::c_text;
use rangemark_recorder::limits::NAME_BYTES;
use rangemark_recorder::{self as recorder, AtomicRef, Name, NameMap};

use crate::library::{Library, find_loaded};

type Demangle = unsafe extern "C" fn(*const c_char, *mut c_char, *mut usize, &mut c_int) -> *mut c_char;

static DEMANGLE: OnceLock<Demangle> = OnceLock::new();
/// From a symbol, as a label, to the kernel's name.
static NAMES: NameMap<AtomicRef<Name>> = NameMap::new();

/// This takes the loader's lock, so it is done once, before any kernel is named.
pub(crate) fn find_demangler() {
    const FILE: &[u8] = b"libstdc++.so";
    let Some(path) = find_loaded(|path| path.windows(FILE.len()).any(|part| part == FILE)) else { return };
    if let Ok(address) = Library::open(path.as_c_str()).and_then(|library| library.symbol(c"__cxa_demangle"))
    {
        // SAFETY: the C++ ABI gives the function this signature.
        let _ = DEMANGLE.set(unsafe { std::mem::transmute::<*mut std::ffi::c_void, Demangle>(address) });
    }
}

pub(crate) fn name(symbol: Option<&[u8]>, domain: &'static Name) -> &'static Name {
    let symbol = symbol.unwrap_or(b"(unknown kernel)");
    let (Some(&demangle), true) = (DEMANGLE.get(), symbol.starts_with(b"_Z")) else {
        return recorder::name(domain, symbol);
    };
    let label = recorder::label(symbol);
    // Past the table's limits, the label is not the symbol's own.
    let (Some(known), true) = (NAMES.get(label), label.text().len() == symbol.len()) else {
        return recorder::name(domain, symbol);
    };
    if let Some(name) = known.get() {
        return name;
    }
    // SAFETY: the label ends with a NUL, and with no buffer the function allocates one.
    let readable = unsafe { demangle(label.c_ptr(), null_mut(), null_mut(), &mut 0) };
    // SAFETY: it gives null or a C string, which is ours.
    let name = match unsafe { c_text(readable) } {
        Some(text) if text.len() <= NAME_BYTES => recorder::name(domain, text),
        _ => recorder::name(domain, symbol),
    };
    // SAFETY: it is from `malloc` or null, and the name has a copy.
    unsafe { libc::free(readable.cast()) };
    known.set(name);
    name
}
