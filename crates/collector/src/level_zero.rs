//! The way into the Level Zero loader.
//!
//! While it starts up, the loader calls `zelGetTracerApiProcAddrTable` through its own PLT, so a preloaded
//! definition is reached however the program found the loader. A program that never calls `zeInit` never gets here.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_void};

use rangemark_level_zero::{Loader, Ranges};
use rangemark_recorder::{self as recorder, KeepErrno, Modes};

type GetTable = unsafe extern "C" fn(version: u32, table: *mut c_void) -> u32;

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
    let errno = KeepErrno::new();
    let ze = Loader::already_loaded();
    let found = ze.as_ref().and_then(|ze| ze.address(HOOK.to_str().ok()?)).or_else(in_any_other_library);
    drop(errno);
    let Some(real) = found else { return UNINITIALIZED };
    // SAFETY: this is the loader's function, and these are its arguments.
    let result = unsafe { std::mem::transmute::<*mut c_void, GetTable>(real)(version, table) };
    if let Some(ze) = ze.filter(|_| is_wanted() && crate::session::start()) {
        rangemark_level_zero::attach_in_loader(ze);
    }
    result
}

/// A loader under another name, such as a Python wheel's private copy, is not traced but must still start.
fn in_any_other_library() -> Option<*mut c_void> {
    unsafe extern "C" fn collect(object: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the C library passes a live description with a name, and `paths` is the vector below.
        unsafe { (*paths.cast::<Vec<CString>>()).push(CStr::from_ptr((*object).dlpi_name).into()) };
        0
    }
    let mut paths = Vec::<CString>::new();
    // SAFETY: `collect` takes its last argument for that vector. With RTLD_NOLOAD no initialiser runs.
    unsafe {
        libc::dl_iterate_phdr(Some(collect), (&raw mut paths).cast());
        // Only a loader has the second symbol, so this is never another copy of the collector.
        paths.iter().filter(|path| !path.is_empty()).find_map(|path| {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).as_mut()?;
            let [hook, proof] = [HOOK, c"zelTracerCreate"].map(|name| libc::dlsym(library, name.as_ptr()));
            libc::dlclose(library);
            (!hook.is_null() && !proof.is_null() && hook != zelGetTracerApiProcAddrTable as *mut c_void)
                .then_some(hook)
        })
    }
}

/// Null unless the collector is the process's Level Zero tracer.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_level_zero_v1() -> Option<&'static Ranges> {
    rangemark_level_zero::own_ranges()
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn explain_silence() {
        if is_wanted() && Loader::already_loaded().is_some() && crate::session::start() {
            rangemark_level_zero::warn_if_never_attached();
        }
    }
    explain_silence
};
