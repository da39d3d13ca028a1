//! Python classes whose instances hold a Rust value. They have no methods: each instance can be called.
//!
//! A call goes through vectorcall, which builds no tuple. That joined the stable ABI in 3.12, as it had been since 3.9.
//!
//! A `with` statement usually makes two bound methods, which would be a third of an empty block's cost. Here `__enter__`
//! and `__exit__` are a [descriptor](self_descriptor) that gives the instance itself, and the call tells the two apart
//! by their numbers of arguments.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::mem::offset_of;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use pyo3_ffi::{self as ffi, PyObject};

use crate::object::{Object, PyResult, Raised};

const HAVE_VECTORCALL: c_uint = 1 << 11;
/// A flag in vectorcall's number of arguments.
const ARGUMENTS_OFFSET: usize = 1 << (usize::BITS - 1);

/// The arguments of a call.
pub struct Call<'a> {
    pub positional: &'a [Object],
    /// A tuple of `str`, and a value for each.
    pub keys: Option<&'a Object>,
    pub values: &'a [Object],
}

pub trait Class: Sized + 'static {
    const NAME: &CStr;
    /// Whether Python can give an instance attributes. The garbage collector does not see those.
    const HAS_DICT: bool = false;

    /// Where [`define`] keeps the class.
    fn place() -> &'static AtomicPtr<ffi::PyTypeObject>;

    /// `object` is the instance that holds `self`.
    fn call(&self, object: &Object, call: Call<'_>) -> PyResult;
}

#[repr(C)]
struct Instance<T> {
    head: PyObject,
    vectorcall: ffi::vectorcallfunc,
    dict: Option<Object>,
    value: T,
}

/// Makes the class, which lives for good. It must come before any instance.
///
/// With `shown_call`, that Python function is its `__call__`, for tools that look there. Real calls do not.
pub fn define<T: Class>(shown_call: Option<Object>) -> PyResult {
    let member = |name: &'static CStr, offset: usize| ffi::PyMemberDef {
        name: name.as_ptr(),
        type_code: ffi::Py_T_PYSSIZET,
        offset: offset as isize,
        flags: ffi::Py_READONLY,
        doc: null(),
    };
    let mut members = vec![member(c"__vectorcalloffset__", offset_of!(Instance<T>, vectorcall))];
    let mut properties = Vec::new();
    if T::HAS_DICT {
        members.push(member(c"__dictoffset__", offset_of!(Instance<T>, dict)));
        let get = Some(ffi::PyObject_GenericGetDict as ffi::getter);
        properties.push(ffi::PyGetSetDef { name: c"__dict__".as_ptr(), get, ..Default::default() });
    }
    members.push(Default::default());
    properties.push(Default::default());
    let call = match shown_call {
        // It is inherited, because a class whose own `__call__` is set stops using vectorcall.
        Some(function) => {
            let flags = ffi::Py_TPFLAGS_BASETYPE as c_uint;
            // SAFETY: there are no slots.
            let base = unsafe { new_class(c"rangemark._native.Base", size_of::<PyObject>(), flags, &[]) }?;
            base.set_attribute(c"__call__", &function)?;
            (ffi::Py_tp_base, base.into_ptr().cast())
        }
        // That tries vectorcall first, and so does not come back here. `PyVectorcall_Call` is not stable before 3.12.
        None => (ffi::Py_tp_call, ffi::PyObject_Call as *mut c_void),
    };
    let slots = [
        call,
        (ffi::Py_tp_dealloc, deallocate::<T> as *mut c_void),
        (ffi::Py_tp_members, members.leak().as_mut_ptr().cast()),
        (ffi::Py_tp_getset, properties.leak().as_mut_ptr().cast()),
    ];
    let flags = HAVE_VECTORCALL | ffi::Py_TPFLAGS_DISALLOW_INSTANTIATION as c_uint;
    // SAFETY: the slots' functions take an `Instance<T>`, and only `instance` makes one.
    let class = unsafe { new_class(T::NAME, size_of::<Instance<T>>(), flags, &slots) }?;
    T::place().store(class.clone().into_ptr().cast(), Relaxed);
    Ok(class)
}

/// # Safety
/// Each slot must hold what the C interface asks for, for instances of this size.
unsafe fn new_class(
    name: &'static CStr,
    size: usize,
    flags: c_uint,
    slots: &[(c_int, *mut c_void)],
) -> PyResult {
    let mut slots: Vec<_> = slots.iter().map(|&(slot, pfunc)| ffi::PyType_Slot { slot, pfunc }).collect();
    slots.push(Default::default());
    let slots = slots.as_mut_ptr();
    let mut spec =
        ffi::PyType_Spec { name: name.as_ptr(), basicsize: size as c_int, itemsize: 0, flags, slots };
    // SAFETY: the slots end with a zero, and the name is static.
    let class = unsafe { ffi::PyType_FromSpec(&mut spec) };
    // SAFETY: that is a new reference or a failure.
    unsafe { Object::from_new(class) }
}

/// `make` is called once there is memory, so that the value is built in place.
#[inline(always)]
pub fn instance<T: Class>(make: impl FnOnce() -> T) -> PyResult {
    // SAFETY: it has no preconditions.
    let memory = unsafe { ffi::PyObject_Malloc(size_of::<Instance<T>>()) }.cast::<Instance<T>>();
    if !memory.is_null() {
        let fresh = Instance {
            head: ffi::PyObject_HEAD_INIT,
            vectorcall: vectorcall::<T>,
            dict: None,
            value: make(),
        };
        // SAFETY: the memory is large enough, and aligned to 16.
        unsafe { memory.write(fresh) };
    }
    // SAFETY: the module defined the class as it loaded. Null memory raises `MemoryError`.
    let object = unsafe { ffi::PyObject_Init(memory.cast(), T::place().load(Relaxed)) };
    // SAFETY: that is a new reference or a failure.
    unsafe { Object::from_new(object) }
}

/// The value in an instance of this class.
#[inline(always)]
pub fn value_of<T: Class>(object: &Object) -> Option<&T> {
    if object.class() != T::place().load(Relaxed) {
        return None;
    }
    // SAFETY: every object of that class is an `Instance<T>`, whose value is never replaced.
    Some(unsafe { &(*object.as_ptr().cast::<Instance<T>>()).value })
}

unsafe extern "C" fn deallocate<T: Class>(object: *mut PyObject) {
    let class = T::place().load(Relaxed);
    // SAFETY: the interpreter calls this once, with an instance that nobody refers to.
    rangemark_recorder::guard(|| unsafe { object.cast::<Instance<T>>().drop_in_place() });
    // SAFETY: `instance` took the memory from `PyObject_Malloc`.
    unsafe { ffi::PyObject_Free(object.cast()) };
    // SAFETY: `PyObject_Init` gave the instance a reference to its class.
    unsafe { ffi::Py_DECREF(class.cast()) };
}

unsafe extern "C" fn vectorcall<T: Class>(
    object: *mut PyObject,
    arguments: *const *mut PyObject,
    count: usize,
    keys: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: the interpreter keeps the callable alive during the call.
    let object = unsafe { Object::borrowed(&object) };
    // SAFETY: it keeps the tuple of keys alive too, if there is one.
    let keys = if keys.is_null() { None } else { Some(unsafe { Object::borrowed(&keys) }) };
    let count = count & !ARGUMENTS_OFFSET;
    let all: &[Object] = match count + keys.map_or(0, Object::tuple_length) {
        0 => &[],
        // SAFETY: the array has the positional arguments and then a value for each key, all of them live.
        length => unsafe { std::slice::from_raw_parts(arguments.cast(), length) },
    };
    let (positional, values) = all.split_at(count);
    let call = Call { positional, keys, values };
    match rangemark_recorder::guard(|| Some(value_of::<T>(object)?.call(object, call))) {
        Some(Ok(result)) => result.into_ptr(),
        Some(Err(Raised)) => null_mut(),
        None => Object::none().into_ptr(),
    }
}

/// A class attribute that, read from an instance, is that instance. Read from the class, as `ExitStack` does, it is
/// a function that calls its first argument with the others.
pub fn self_descriptor() -> PyResult {
    unsafe extern "C" fn get(
        descriptor: *mut PyObject,
        instance: *mut PyObject,
        _: *mut PyObject,
    ) -> *mut PyObject {
        let result = if instance.is_null() { descriptor } else { instance };
        // SAFETY: the interpreter keeps both alive during the call.
        unsafe { Object::borrowed(&result) }.clone().into_ptr()
    }
    unsafe extern "C" fn call(_: *mut PyObject, tuple: *mut PyObject, _: *mut PyObject) -> *mut PyObject {
        // SAFETY: the interpreter keeps the tuple of arguments alive during the call.
        let tuple = unsafe { Object::borrowed(&tuple) };
        let forward = || {
            let rest = (1..tuple.tuple_length())
                .map(|index| tuple.tuple_item(index))
                .collect::<PyResult<Vec<_>>>()?;
            tuple.tuple_item(0)?.call(&rest.iter().collect::<Vec<_>>())
        };
        forward().map_or(null_mut(), Object::into_ptr)
    }
    let slots = [(ffi::Py_tp_descr_get, get as *mut c_void), (ffi::Py_tp_call, call as *mut c_void)];
    // SAFETY: the two functions have those slots' signatures, and need nothing in an instance.
    unsafe { new_class(c"rangemark._native.Method", size_of::<PyObject>(), 0, &slots) }?.call(&[])
}
