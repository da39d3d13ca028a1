//! Where the C library calls the recorder: at load, at a thread's end, after a fork and at exit.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::config::env;
use super::guard::guard;
use super::once::{Gate, Once};
use super::{identity, log, process, start, sys, thread};

#[used]
// SAFETY: the section holds pointers to functions, which the loader calls with arguments that this one ignores.
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

/// Notes what the program may change later. The key is made early because only the first 32 keys
/// of a process can be set without `malloc`.
extern "C" fn at_load() {
    guard(|| {
        let _errno = sys::KeepErrno::new();
        log::remember_stderr();
        if env(c"RANGEMARK").is_some() {
            identity::origin();
            thread_key();
        }
    })
}

fn thread_key() -> Option<libc::pthread_key_t> {
    static KEY: Once<Option<libc::pthread_key_t>> = Once::new(None);
    extern "C" fn at_thread_end(_: *mut c_void) {
        guard(thread::finish);
    }
    *KEY.get_or_fill(|slot| {
        let mut key = 0;
        // SAFETY: `key` is live. The destructor runs only for threads that record, and by then the library is pinned.
        *slot = (unsafe { libc::pthread_key_create(&mut key, Some(at_thread_end)) } == 0).then_some(key);
    })?
}

/// Has [`thread::finish`] called when this thread ends. A key's destructor runs after those of
/// thread-locals, which may still annotate; a thread-local of our own would not.
pub fn watch_thread() {
    if let Some(key) = thread_key() {
        // SAFETY: the key exists, and the value is only ever compared with null.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

/// Prepares this copy for recording; false if that cannot be done.
pub fn install() -> bool {
    static INSTALLED: Gate = Gate::new();
    extern "C" fn at_exit() {
        guard(process::at_exit);
    }
    extern "C" fn in_forked_child() {
        guard(|| {
            // SAFETY: the C library calls this in a child just forked.
            unsafe { start::wipe_root() };
            thread::forget();
        })
    }
    INSTALLED.pass(|| {
        if let Err(error) = start::make_root() {
            log::warn(format_args!("cannot record: {error}"));
            return false;
        }
        thread_key();
        // SAFETY: both functions stay mapped, since the library is pinned.
        unsafe {
            libc::pthread_atfork(None, None, Some(in_forked_child));
            libc::atexit(at_exit);
        }
        true
    })
}

/// Keeps the shared library that holds this code mapped even if the program closes it.
pub fn pin_library() {
    static TRIED: AtomicBool = AtomicBool::new(false);
    // A static program has nothing to unload, and no `dlopen`.
    if cfg!(target_feature = "crt-static") || TRIED.swap(true, Relaxed) {
        return;
    }
    unsafe extern "C" {
        /// The linker's name for the start of this executable or library.
        static __ehdr_start: u8;
    }
    let here = &raw const __ehdr_start;
    // The executable needs no pin, which spares a first range inside an allocator the loader's locks and `malloc`.
    if sys::auxiliary(libc::AT_PHDR).wrapping_sub(here as usize) < 4096 {
        return;
    }
    let _errno = sys::KeepErrno::new();
    // SAFETY: Dl_info is plain pointers; on success its name is a C string. NOLOAD runs no code.
    unsafe {
        let mut library: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(here.cast(), &mut library) != 0 {
            libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}
