//! The way into the Level Zero loader.
//!
//! While it starts up, the loader calls `zelGetTracerApiProcAddrTable` through its own PLT, so a preloaded
//! definition is reached however the program found the loader. A program that never calls `zeInit` never gets here.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};

use rangemark_level_zero::{Loader, Ranges};
use rangemark_recorder::limits::PATH_BYTES;
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, KeepErrno, Modes};

use crate::session;

type GetTracerTable = unsafe extern "C" fn(version: u32, table: *mut c_void) -> u32;

const HOOK: &CStr = c"zelGetTracerApiProcAddrTable";
const UNINITIALIZED: u32 = 0x7800_0001;

/// Read without starting the recorder, which a program that records nothing must not notice.
fn is_wanted() -> bool {
    recorder::env(c"RANGEMARK").is_some_and(|modes| Modes::parse(modes).0.level_zero)
}

/// Calls the loader's function of this name and returns its result; then attaches the tracer, if that is wanted.
///
/// # Safety
///
/// The arguments must suit the loader's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn zelGetTracerApiProcAddrTable(version: u32, table: *mut c_void) -> u32 {
    let Some(found) = recorder::guard(find_loader) else { return UNINITIALIZED };
    // SAFETY: the address is that of the loader's function of this name, which has this signature.
    let real = unsafe { std::mem::transmute::<*mut c_void, GetTracerTable>(found.hook) };
    // SAFETY: it gets the very arguments that the loader meant for it.
    let result = unsafe { real(version, table) };
    recorder::guard(|| {
        let Some(loader) = found.traceable else { return };
        if is_wanted() && session::start() {
            rangemark_level_zero::attach_in_loader(loader);
        }
    });
    result
}

struct FoundLoader {
    /// The loader's own definition of [`HOOK`].
    hook: *mut c_void,
    traceable: Option<Loader>,
}

fn find_loader() -> Option<FoundLoader> {
    let _errno = KeepErrno::new();
    if let Some(loader) = Loader::already_loaded() {
        if let Some(hook) = loader.address(HOOK.to_str().ok()?) {
            return Some(FoundLoader { hook, traceable: Some(loader) });
        }
    }
    // A loader under another name, such as a Python wheel's private copy, is not traced but must still start.
    for path in (0..).map_while(library_path) {
        if let Some(hook) = hook_of(path.as_c_str()) {
            return Some(FoundLoader { hook, traceable: None });
        }
    }
    // `dlopen` fails without memory. This needs none, but finds only a loader that the program was linked to.
    // SAFETY: the name ends with a NUL.
    let hook = unsafe { libc::dlsym(libc::RTLD_NEXT, HOOK.as_ptr()) };
    if hook.is_null() { None } else { Some(FoundLoader { hook, traceable: None }) }
}

/// The path of the process's library with this index. There may be thousands, so they are not copied to the heap.
fn library_path(index: usize) -> Option<Text<PATH_BYTES>> {
    let mut to_skip = index;
    let mut found = Text::new();
    let is_found = recorder::any_library(&mut |path| {
        if to_skip > 0 {
            to_skip -= 1;
            return false;
        }
        found.push(path.to_bytes());
        true
    });
    if is_found { Some(found) } else { None }
}

/// The hook in the library at `path`, if that is a loader.
fn hook_of(path: &CStr) -> Option<*mut c_void> {
    if path.is_empty() {
        return None;
    }
    // SAFETY: the path ends with a NUL, and with RTLD_NOLOAD no initialiser runs.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    if library.is_null() {
        return None;
    }
    // SAFETY: the handle is open, and the name ends with a NUL.
    let symbol = |name: &CStr| unsafe { libc::dlsym(library, name.as_ptr()) };
    let hook = symbol(HOOK);
    // Only a loader has this symbol, so another copy of the collector is never taken for one.
    let is_loader = !symbol(c"zelTracerCreate").is_null();
    // SAFETY: this drops only the reference that was taken above, so the library stays loaded.
    unsafe { libc::dlclose(library) };
    let is_ours = hook == zelGetTracerApiProcAddrTable as *mut c_void;
    if is_loader && !hook.is_null() && !is_ours { Some(hook) } else { None }
}

/// Null unless the collector is the process's Level Zero tracer.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_level_zero_v1() -> Option<&'static Ranges> {
    recorder::guard(rangemark_level_zero::own_ranges)
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn explain_silence() {
        recorder::guard(|| {
            if is_wanted() && Loader::already_loaded().is_some() && session::start() {
                rangemark_level_zero::warn_if_never_attached();
            }
        });
    }
    explain_silence
};
