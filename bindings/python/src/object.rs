//! References to Python objects, and what this crate asks of them.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::ptr::{NonNull, null_mut};

use pyo3_ffi::{self as ffi, PyObject};

/// An exception has been set.
pub struct Raised;

pub type PyResult<T = Object> = Result<T, Raised>;

/// An owned reference. A borrowed one is `&Object`, so an array of the interpreter's arguments is a slice of these.
#[derive(PartialEq)]
#[repr(transparent)]
pub struct Object(NonNull<PyObject>);

/// A value of one of the built-in types that need no conversion, and not of a subclass.
pub enum Builtin {
    Bool(bool),
    Int,
    Float,
    Str,
    Bytes,
}

#[cold]
pub fn type_error(message: String) -> Raised {
    let message = CString::new(message).unwrap_or_default();
    // SAFETY: the interpreter set the static before it loaded this module.
    let class = unsafe { ffi::PyExc_TypeError };
    // SAFETY: it is an exception class, and the message is a C string.
    unsafe { ffi::PyErr_SetString(class, message.as_ptr()) };
    Raised
}

fn clear_error() -> bool {
    // SAFETY: it has no preconditions.
    let was_set = !unsafe { ffi::PyErr_Occurred() }.is_null();
    // SAFETY: it has no preconditions.
    unsafe { ffi::PyErr_Clear() };
    was_set
}

impl Object {
    /// # Safety
    /// `pointer` must be a new reference, or null with an exception set.
    #[inline(always)]
    pub unsafe fn from_new(pointer: *mut PyObject) -> PyResult {
        NonNull::new(pointer).map(Self).ok_or(Raised)
    }

    /// # Safety
    /// `pointer` must point to a live object, for as long as the result is used.
    #[inline(always)]
    pub unsafe fn borrowed(pointer: &*mut PyObject) -> &Self {
        // SAFETY: `Object` is a transparent pointer that is not null.
        unsafe { &*std::ptr::from_ref(pointer).cast() }
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *mut PyObject {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub fn into_ptr(self) -> *mut PyObject {
        std::mem::ManuallyDrop::new(self).as_ptr()
    }

    #[inline(always)]
    pub fn none() -> Self {
        // SAFETY: it has no preconditions.
        let none = unsafe { ffi::Py_None() };
        // SAFETY: `None` lives for good.
        unsafe { Self::borrowed(&none) }.clone()
    }

    pub fn from_bool(truth: bool) -> Self {
        // SAFETY: it has no preconditions, and cannot fail.
        let pointer = unsafe { ffi::PyBool_FromLong(truth.into()) };
        NonNull::new(pointer).map_or_else(Self::none, Self)
    }

    pub fn from_u64(number: u64) -> PyResult {
        // SAFETY: it has no preconditions.
        let pointer = unsafe { ffi::PyLong_FromUnsignedLongLong(number) };
        // SAFETY: that is a new reference or a failure.
        unsafe { Self::from_new(pointer) }
    }

    #[inline(always)]
    pub fn class(&self) -> *mut ffi::PyTypeObject {
        // SAFETY: the object is live.
        unsafe { ffi::Py_TYPE(self.as_ptr()) }
    }

    #[inline(always)]
    pub fn builtin(&self) -> Option<Builtin> {
        let class = self.class();
        Some(match class {
            _ if class == &raw mut ffi::PyUnicode_Type => Builtin::Str,
            _ if class == &raw mut ffi::PyLong_Type => Builtin::Int,
            _ if class == &raw mut ffi::PyFloat_Type => Builtin::Float,
            _ if class == &raw mut ffi::PyBool_Type => Builtin::Bool(*self == Self::from_bool(true)),
            _ if class == &raw mut ffi::PyBytes_Type => Builtin::Bytes,
            _ => return None,
        })
    }

    /// The UTF-8 of a `str`, or the contents of `bytes`. `None` for any other type, and for a lone surrogate.
    #[inline(always)]
    pub fn text(&self) -> Option<&[u8]> {
        let mut length = 0;
        let mut start: *mut c_char = null_mut();
        match self.builtin()? {
            Builtin::Str => {
                // SAFETY: it is a `str`, and `length` is a place for the result.
                start = unsafe { ffi::PyUnicode_AsUTF8AndSize(self.as_ptr(), &mut length) }.cast_mut();
            }
            Builtin::Bytes => {
                // SAFETY: it is `bytes`, and the other two are places for the results.
                unsafe { ffi::PyBytes_AsStringAndSize(self.as_ptr(), &mut start, &mut length) };
            }
            _ => return None,
        }
        if start.is_null() {
            clear_error();
            return None;
        }
        // SAFETY: the object keeps those bytes, unchanged, for as long as it lives.
        Some(unsafe { std::slice::from_raw_parts(start.cast(), length as usize) })
    }

    /// `None` unless it is an integer that fits.
    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        // SAFETY: the object is live.
        let number = unsafe { ffi::PyLong_AsLongLong(self.as_ptr()) };
        if number == -1 && clear_error() { None } else { Some(number) }
    }

    /// `None` unless it is an integer that fits.
    pub fn to_u64(&self) -> Option<u64> {
        // SAFETY: the object is live.
        let number = unsafe { ffi::PyLong_AsUnsignedLongLong(self.as_ptr()) };
        if number == u64::MAX && clear_error() { None } else { Some(number) }
    }

    /// `None` unless it is a number that fits.
    #[inline]
    pub fn to_f64(&self) -> Option<f64> {
        // SAFETY: the object is live.
        let number = unsafe { ffi::PyFloat_AsDouble(self.as_ptr()) };
        if number == -1.0 && clear_error() { None } else { Some(number) }
    }

    /// The length of a tuple.
    #[inline]
    pub fn tuple_length(&self) -> usize {
        // SAFETY: the object is live. Anything but a tuple gives -1.
        unsafe { ffi::PyTuple_Size(self.as_ptr()) }.try_into().unwrap_or(0)
    }

    #[inline]
    pub fn tuple_item(&self, index: usize) -> PyResult {
        // SAFETY: the object is live. Anything but a tuple with that index raises.
        let item = unsafe { ffi::PyTuple_GetItem(self.as_ptr(), index as isize) };
        if item.is_null() {
            return Err(Raised);
        }
        // SAFETY: the tuple keeps it alive.
        Ok(unsafe { Self::borrowed(&item) }.clone())
    }

    pub fn attribute(&self, name: &CStr) -> PyResult {
        // SAFETY: the object is live, and the name is a C string.
        let value = unsafe { ffi::PyObject_GetAttrString(self.as_ptr(), name.as_ptr()) };
        // SAFETY: that is a new reference or a failure.
        unsafe { Self::from_new(value) }
    }

    pub fn set_attribute(&self, name: &CStr, value: &Self) -> PyResult<()> {
        // SAFETY: both objects are live, and the name is a C string.
        match unsafe { ffi::PyObject_SetAttrString(self.as_ptr(), name.as_ptr(), value.as_ptr()) } {
            0 => Ok(()),
            _ => Err(Raised),
        }
    }

    /// Calls it with up to three arguments.
    pub fn call(&self, arguments: &[&Self]) -> PyResult {
        let at = |index: usize| arguments.get(index).map_or(null_mut(), |argument| argument.as_ptr());
        // SAFETY: the arguments are live objects up to the first null, and there is a null.
        let result = unsafe {
            ffi::PyObject_CallFunctionObjArgs(self.as_ptr(), at(0), at(1), at(2), null_mut::<PyObject>())
        };
        // SAFETY: that is a new reference or a failure.
        unsafe { Self::from_new(result) }
    }
}

impl Clone for Object {
    #[inline(always)]
    fn clone(&self) -> Self {
        // SAFETY: the object is live.
        unsafe { ffi::Py_INCREF(self.as_ptr()) };
        Self(self.0)
    }
}

impl Drop for Object {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this owns one reference.
        unsafe { ffi::Py_DECREF(self.as_ptr()) };
    }
}
