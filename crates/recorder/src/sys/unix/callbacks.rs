//! Having the loader and the C library call the recorder.

use std::ffi::c_void;

use super::errno::KeepErrno;

/// Has `callback` called at a normal exit. The library must be pinned, as it is once recording is enabled.
pub fn at_exit(callback: extern "C" fn()) {
    // SAFETY: the function stays mapped, since its library is pinned.
    unsafe { libc::atexit(callback) };
}

/// Has `callback` called in each child that the C library's `fork` makes. The library must be pinned. False if there is no
/// memory for that.
pub fn in_forked_child(callback: extern "C" fn()) -> bool {
    // SAFETY: the function stays mapped, since its library is pinned.
    unsafe { libc::pthread_atfork(None, None, Some(callback)) == 0 }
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

    /// Asks for one call with `value` as this thread ends, or for none if that is null. The callback may ask again, and
    /// the C library runs up to four rounds. The library must be pinned.
    pub fn arm(self, value: *const c_void) {
        // SAFETY: the key exists, and the C library does not follow the value.
        unsafe { libc::pthread_setspecific(self.0, value) };
    }
}

/// Keeps the shared library that holds `address` mapped even if the program closes it. This takes the loader's lock.
pub(crate) fn pin_library_at(address: *const c_void) {
    let _errno = KeepErrno::new();
    // SAFETY: a `Dl_info` holds only raw pointers, so all zeros is valid.
    let mut library: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: `library` is live, and the address is only compared.
    if unsafe { libc::dladdr(address, &mut library) } != 0 {
        // SAFETY: `dladdr` gave a C string. The library is loaded already, so no code of it runs.
        unsafe { libc::dlopen(library.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
    }
}
