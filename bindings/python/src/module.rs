//! The module and its plain functions. Only the package calls those; `_native.pyi` has their signatures.

use std::cell::{OnceCell, RefCell};
use std::ffi::CStr;
use std::num::NonZeroU64;
use std::ptr::{null, null_mut};

use pyo3_ffi as ffi;
use rangemark::__engine::{self as engine, LinkKey};

use crate::annotation::{Annotation, Callsite, Function, Kind};
use crate::arguments::with_text;
use crate::block::{self, Block};
use crate::class::{define, instance, self_descriptor, value_of};
use crate::hooks;
use crate::object::{Object, PyResult, Raised, type_error};
use crate::task::TaskHandle;

type Body = fn(&[Object]) -> PyResult;

const FUNCTIONS: [(&CStr, Body); 10] = [
    (c"annotation", annotation),
    (c"can_record", can_record),
    (c"enabled", |_| Ok(Object::from_bool(rangemark::enabled()))),
    (c"set_paused", set_paused),
    (c"snapshot", snapshot),
    (c"link", link),
    (c"enter", enter),
    (c"poll", poll),
    (c"caused_here", caused_here),
    (c"caused_by", caused_by),
];

#[allow(unsafe_code)]
#[unsafe(export_name = "PyInit__native")]
extern "C" fn initialize() -> *mut ffi::PyObject {
    // A size of -1 says that the state is in statics, so an interpreter with a GIL of its own refuses the module.
    let definition = Box::leak(Box::new(ffi::PyModuleDef {
        m_base: ffi::PyModuleDef_HEAD_INIT,
        m_name: c"rangemark._native".as_ptr(),
        m_doc: null(),
        m_size: -1,
        m_methods: null_mut(),
        m_slots: null_mut(),
        m_traverse: None,
        m_clear: None,
        m_free: None,
    }));
    // SAFETY: the definition lives for good.
    let module = unsafe { ffi::PyModule_Create(definition) };
    // SAFETY: that is a new reference or a failure.
    unsafe { Object::from_new(module) }.and_then(fill).map_or(null_mut(), Object::into_ptr)
}

fn fill(module: Object) -> PyResult {
    hooks::import()?;
    define::<Function>(Some(hooks::get(c"call_stand_in")?))?;
    define::<TaskHandle>(None)?;
    let range = define::<Block>(None)?;
    range.set_attribute(c"__enter__", &self_descriptor()?)?;
    range.set_attribute(c"__exit__", &self_descriptor()?)?;
    module.set_attribute(c"Range", &range)?;
    module.set_attribute(c"INERT", &instance(|| Block::Inert)?)?;
    for (name, body) in FUNCTIONS {
        module.set_attribute(name, &instance(|| Function::Plain(body))?)?;
    }
    Ok(module)
}

fn wrong_call() -> Raised {
    type_error("wrong arguments for a private function of rangemark".into())
}

fn annotation(arguments: &[Object]) -> PyResult {
    let [kind, inert, domain, site @ ..] = arguments else { return Err(wrong_call()) };
    let kind = match kind.text() {
        Some(b"range") => Kind::Range,
        Some(b"task") => Kind::Task,
        Some(b"mark") => Kind::Mark,
        Some(b"counter") => Kind::Counter,
        _ => return Err(wrong_call()),
    };
    let text = |object| with_text(object, <[u8]>::to_vec);
    let callsite = match site {
        [name, module, file, line, is_function] => Some(Callsite {
            name: text(name)?,
            module: text(module)?,
            file: text(file)?,
            line: line.to_i64().unwrap_or(0) as u32,
            is_function: is_function.to_i64() == Some(1),
        }),
        _ => None,
    };
    let annotation =
        Annotation { kind, inert: inert.clone(), domain: text(domain)?, callsite, entry: OnceCell::new() };
    instance(|| Function::Annotation(annotation))
}

/// Whether a traced function's annotation can ever be recorded: now, or after a pause.
fn can_record(arguments: &[Object]) -> PyResult {
    let [function] = arguments else { return Err(wrong_call()) };
    let Some(Function::Annotation(annotation)) = value_of(function) else { return Err(wrong_call()) };
    engine::is_anyone_listening();
    Ok(Object::from_bool(engine::flag().is_on() && annotation.entry().is_wanted()))
}

fn set_paused(arguments: &[Object]) -> PyResult {
    let [paused] = arguments else { return Err(wrong_call()) };
    engine::set_paused(paused.to_i64() == Some(1));
    Ok(Object::none())
}

fn snapshot(arguments: &[Object]) -> PyResult {
    let [reason] = arguments else { return Err(wrong_call()) };
    with_text(reason, |text| rangemark::snapshot(&String::from_utf8_lossy(text)))?;
    Ok(Object::none())
}

/// The key of a new link, or `None`.
fn link(_: &[Object]) -> PyResult {
    match engine::link() {
        Some(key) => Object::from_u64(key.0.get()),
        None => Ok(Object::none()),
    }
}

/// The block that enters a task, or the link with this key.
fn enter(arguments: &[Object]) -> PyResult {
    let [target] = arguments else { return Err(wrong_call()) };
    if value_of::<TaskHandle>(target).is_some() {
        return instance(|| Block::Task(target.clone()));
    }
    let Some(key) = target.to_u64().and_then(NonZeroU64::new) else { return Err(wrong_call()) };
    instance(|| Block::Link(LinkKey(key)))
}

/// The same, for the steps of one coroutine or generator.
fn poll(arguments: &[Object]) -> PyResult {
    let entered = enter(arguments)?;
    instance(|| Block::Poll { entered, suspended: RefCell::default() })
}

/// Makes what this thread is inside the cause of a task.
fn caused_here(arguments: &[Object]) -> PyResult {
    let [Some(task)] = handles(arguments)[..] else { return Err(wrong_call()) };
    task.set_cause(None);
    Ok(Object::none())
}

/// Makes one task the cause of another, if the first is still open and this thread is in no poll, which would say more.
fn caused_by(arguments: &[Object]) -> PyResult {
    let [Some(task), Some(cause)] = handles(arguments)[..] else { return Err(wrong_call()) };
    if cause.key().is_some() && !block::is_polling() {
        task.set_cause(cause.key());
    }
    Ok(Object::none())
}

fn handles(arguments: &[Object]) -> Vec<Option<&TaskHandle>> {
    arguments.iter().map(value_of).collect()
}
