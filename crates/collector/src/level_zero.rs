//! The way into the Level Zero loader.
//!
//! While it starts up, the loader calls `zelGetTracerApiProcAddrTable` through its own PLT, so a preloaded
//! definition is reached however the program found the loader. A program that never calls `zeInit` never gets here.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};

use rangemark_level_zero::{Loader, Ranges};
use rangemark_recorder::limits::PATH_BYTES;
use rangemark_recorder::text::Text;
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
    let Some((real, ze)) = recorder::guard(find_loader) else { return UNINITIALIZED };
    // SAFETY: this is the loader's function, and these are its arguments.
    let result = unsafe { std::mem::transmute::<*mut c_void, GetTable>(real)(version, table) };
    recorder::guard(|| {
        if let Some(ze) = ze.filter(|_| is_wanted() && crate::session::start()) {
            rangemark_level_zero::attach_in_loader(ze);
        }
    });
    result
}

/// The loader's own function, and the loader if it can be traced.
fn find_loader() -> Option<(*mut c_void, Option<Loader>)> {
    let _errno = KeepErrno::new();
    if let Some(ze) = Loader::already_loaded() {
        if let Some(real) = ze.address(HOOK.to_str().ok()?) {
            return Some((real, Some(ze)));
        }
    }
    // A loader under another name, such as a Python wheel's private copy, is not traced but must still start.
    for path in (0..).map_while(library_path) {
        if let Some(real) = hook_of(path.as_c_str()) {
            return Some((real, None));
        }
    }
    // `dlopen` fails without memory. This needs none, but finds only a loader that the program was linked to.
    // SAFETY: the name ends with a NUL.
    let next = unsafe { libc::dlsym(libc::RTLD_NEXT, HOOK.as_ptr()) };
    if next.is_null() { None } else { Some((next, None)) }
}

/// The path of the process's library with this index. There may be thousands, so they are not copied to the heap.
fn library_path(index: usize) -> Option<Text<PATH_BYTES>> {
    struct Search {
        to_skip: usize,
        path: Text<PATH_BYTES>,
    }
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the C library passes a live description with a name, and `search` is the one below.
        let (name, search) = unsafe { (CStr::from_ptr((*object).dlpi_name), &mut *search.cast::<Search>()) };
        if search.to_skip > 0 {
            search.to_skip -= 1;
            return 0;
        }
        search.path.push(name.to_bytes());
        1
    }
    let mut search = Search { to_skip: index, path: Text::new() };
    // SAFETY: `visit` takes its last argument for a `Search`.
    let is_found = unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) } != 0;
    is_found.then_some(search.path)
}

/// The hook in the library at `path`, if that is a loader.
fn hook_of(path: &CStr) -> Option<*mut c_void> {
    if path.is_empty() {
        return None;
    }
    // SAFETY: the names end with a NUL. With RTLD_NOLOAD no initialiser runs, and the library stays loaded.
    let [hook, proof] = unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).as_mut()?;
        let symbols = [HOOK, c"zelTracerCreate"].map(|name| libc::dlsym(library, name.as_ptr()));
        libc::dlclose(library);
        symbols
    };
    // Only a loader has the second symbol, so this is never another copy of the collector.
    (!hook.is_null() && !proof.is_null() && hook != zelGetTracerApiProcAddrTable as *mut c_void)
        .then_some(hook)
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
            if is_wanted() && Loader::already_loaded().is_some() && crate::session::start() {
                rangemark_level_zero::warn_if_never_attached();
            }
        });
    }
    explain_silence
};
