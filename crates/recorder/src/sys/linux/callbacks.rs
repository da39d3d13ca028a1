//! Having the loader and the C library call the recorder.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::auxiliary::auxiliary;
use super::errno::KeepErrno;

/// Has an `extern "C" fn()` called when the program or library that holds it is loaded.
macro_rules! run_at_load {
    ($function:ident) => {
        #[used]
        #[allow(unsafe_code)]
        // SAFETY: the section holds pointers to functions. The loader passes them arguments, which they may ignore.
        #[unsafe(link_section = ".init_array")]
        static AT_LOAD: extern "C" fn() = $function;
    };
}
pub(crate) use run_at_load;

/// Has `callback` called at a normal exit. The library must be pinned, as it is once recording is enabled.
pub fn at_exit(callback: extern "C" fn()) {
    // SAFETY: the function stays mapped, since its library is pinned.
    unsafe { libc::atexit(callback) };
}

/// Has `callback` called in each child that the C library's `fork` makes. The library must be pinned.
pub fn in_forked_child(callback: extern "C" fn()) {
    // SAFETY: the function stays mapped, since its library is pinned.
    unsafe { libc::pthread_atfork(None, None, Some(callback)) };
}

/// Has a function called as a thread ends, after the destructors of its thread-locals.
#[derive(Clone, Copy)]
pub(crate) struct ThreadExitKey(libc::pthread_key_t);

impl ThreadExitKey {
    /// Make it early: only the first 32 keys of a process can be armed without `malloc`.
    pub fn create(callback: extern "C" fn(*mut c_void)) -> Option<Self> {
        let mut key = 0;
        // SAFETY: `key` is live. The callback runs only for threads that arm the key, which pin the library first.
        let error = unsafe { libc::pthread_key_create(&mut key, Some(callback)) };
        if error == 0 { Some(Self(key)) } else { None }
    }

    /// Asks for one call as this thread ends. The callback may ask again, and the C library runs up to four rounds.
    /// Call [`pin_library`] first.
    pub fn arm(self) {
        // SAFETY: the key exists, and the value is only ever compared with null.
        unsafe { libc::pthread_setspecific(self.0, std::ptr::dangling()) };
    }
}

/// Whether `is_wanted` holds for the path of any loaded library. It is asked in the loader's order, under its lock, until
/// it does. The program's own path is empty.
pub fn any_library(mut is_wanted: &mut dyn FnMut(&CStr) -> bool) -> bool {
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, is_wanted: *mut c_void) -> c_int {
        // SAFETY: this is the pointer that is passed below, and nothing else uses it meanwhile.
        let is_wanted = unsafe { &mut *is_wanted.cast::<&mut dyn FnMut(&CStr) -> bool>() };
        // SAFETY: the loader passes a description that is valid during this call.
        let path = unsafe { (*object).dlpi_name };
        // SAFETY: a loaded object's name is null or a C string.
        c_int::from(!path.is_null() && is_wanted(unsafe { CStr::from_ptr(path) }))
    }
    // SAFETY: `visit` takes its last argument for a pointer to that reference.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut is_wanted).cast()) != 0 }
}

/// Keeps the shared library that holds this code mapped even if the program closes it. This takes the loader's lock.
pub(crate) fn pin_library() {
    static TRIED: AtomicBool = AtomicBool::new(false);
    unsafe extern "C" {
        /// The linker's name for the start of this executable or library.
        static __ehdr_start: u8;
    }
    // A static program has nothing to unload, and no `dlopen`.
    if cfg!(target_feature = "crt-static") || TRIED.swap(true, Relaxed) {
        return;
    }
    let here = &raw const __ehdr_start;
    // The executable needs no pin, which spares a first range inside an allocator the loader's locks and `malloc`.
    let is_executable = auxiliary(libc::AT_PHDR).wrapping_sub(here as usize) < 4096;
    if is_executable {
        return;
    }
    let _errno = KeepErrno::new();
    // SAFETY: a `Dl_info` holds only raw pointers, so all zeros is valid.
    let mut library: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: `library` is live, and the address is only compared.
    if unsafe { libc::dladdr(here.cast(), &mut library) } != 0 {
        // SAFETY: `dladdr` gave a C string. The library is loaded already, so no code of it runs.
        unsafe { libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
    }
}
