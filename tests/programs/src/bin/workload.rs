//! Annotates tests/clients/hardening/workload.c, which must be preloaded.
//!
//! It has none of Rust's start-up code, so every system call and allocation of this executable is rangemark's.
#![cfg_attr(not(test), no_main)]
#![allow(unsafe_code, clippy::multiple_unsafe_ops_per_block)]

use std::ffi::{CStr, c_char, c_int, c_void};

type Annotate = unsafe extern "C" fn(name: *const c_char, inside: extern "C" fn());

unsafe extern "C" fn range(name: *const c_char, inside: extern "C" fn()) {
    // SAFETY: the workload's names end with a NUL.
    let _range = rangemark::range(unsafe { CStr::from_ptr(name) }.to_str().expect("a name is UTF-8"));
    inside();
}

unsafe extern "C" fn task(name: *const c_char, inside: extern "C" fn()) {
    // SAFETY: the workload's names end with a NUL.
    let _task = rangemark::task(unsafe { CStr::from_ptr(name) }.to_str().expect("a name is UTF-8"));
    inside();
}

#[cfg_attr(not(test), unsafe(no_mangle))]
extern "C" fn main() -> c_int {
    // SAFETY: the name ends with a NUL, null becomes `None`, and this is the function's signature.
    let run_workload = unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, c"run_workload".as_ptr());
        std::mem::transmute::<*mut c_void, Option<extern "C" fn(Annotate, Annotate) -> c_int>>(address)
    };
    run_workload.expect("the workload is preloaded")(range, task)
}
