//! The Python functions that this crate calls, for what is rare and easier said in Python. `_hooks.py` has them.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use pyo3_ffi as ffi;

use crate::object::{Object, PyResult};

static HOOKS: AtomicPtr<ffi::PyObject> = AtomicPtr::new(std::ptr::null_mut());

pub fn import() -> PyResult<()> {
    // SAFETY: the name is a C string.
    let module = unsafe { ffi::PyImport_ImportModule(c"rangemark._hooks".as_ptr()) };
    // SAFETY: that is a new reference or a failure.
    HOOKS.store(unsafe { Object::from_new(module) }?.into_ptr(), Relaxed);
    Ok(())
}

pub fn get(name: &CStr) -> PyResult {
    let module = HOOKS.load(Relaxed);
    // SAFETY: `import` has left a reference there, or this module would have failed to load.
    unsafe { Object::borrowed(&module) }.attribute(name)
}

#[cold]
pub fn call(name: &CStr, arguments: &[&Object]) -> PyResult {
    get(name)?.call(arguments)
}
