//! The native functions. `range`, `task`, `mark` and `counter` are one each for every domain, and a traced function has
//! its own.
//!
//! They are objects of a class of ours and not built-in functions, because the package gives each some attributes: its
//! signature, and the stand-in that `torch.compile` is to run in its place.

use std::cell::OnceCell;
use std::ffi::CStr;
use std::sync::atomic::AtomicPtr;

use rangemark::__engine as engine;
use rangemark_recorder::{self as recorder, Count, EventName, Name, Source};

use crate::arguments::{self, Arguments};
use crate::block::{self, Block};
use crate::class::{Call, Class, instance};
use crate::hooks;
use crate::object::{Object, PyResult, Raised, type_error};
use crate::task::TaskHandle;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Range,
    Task,
    Mark,
    Counter,
}

/// The fixed name of a traced function, and where that stands.
pub struct Callsite {
    pub name: Vec<u8>,
    pub module: Vec<u8>,
    pub file: Vec<u8>,
    pub line: u32,
    pub is_function: bool,
}

pub struct Annotation {
    pub kind: Kind,
    /// What a call gives if nobody listens.
    pub inert: Object,
    pub domain: Vec<u8>,
    pub callsite: Option<Callsite>,
    /// The callsite's name, or else the domain. It is looked up at the first call that somebody listens to.
    pub entry: OnceCell<&'static Name>,
}

pub enum Function {
    Annotation(Annotation),
    Plain(fn(&[Object]) -> PyResult),
}

impl Annotation {
    #[inline(always)]
    pub fn entry(&self) -> &'static Name {
        self.entry.get_or_init(|| {
            let domain = engine::domain_of(Source::Python, &self.domain);
            let Some(Callsite { name, module, file, line, is_function }) = &self.callsite else {
                return domain;
            };
            recorder::site(
                domain,
                name,
                recorder::Site { module, file, line: *line, is_function: *is_function },
            )
        })
    }

    #[inline(always)]
    fn call(&self, call: Call<'_>) -> PyResult {
        let name = match (self.kind, call.positional) {
            (Kind::Counter, [name, value]) if call.values.is_empty() => {
                arguments::check_number(value)?;
                Some(name)
            }
            (Kind::Counter, _) => {
                return Err(type_error("counter() takes a name and a value, by position".into()));
            }
            (_, [name]) => Some(name),
            (_, []) if self.callsite.is_some() => None,
            (kind, _) => return Err(wrong_count(kind)),
        };
        arguments::check(name, &call)?;
        if engine::flag().is_on() { self.annotate(name, call) } else { Ok(self.inert.clone()) }
    }

    #[inline(never)]
    fn annotate(&self, name: Option<&Object>, call: Call<'_>) -> PyResult {
        if !engine::is_anyone_listening() {
            return Ok(self.inert.clone());
        }
        let entry = self.entry();
        match name {
            Some(name) => arguments::with_text(
                name,
                #[inline(always)]
                |text| self.annotate_as(recorder::event_name(entry, text), &call),
            )?,
            None => self.annotate_as(entry.into(), &call),
        }
    }

    #[inline(always)]
    fn annotate_as(&self, name: EventName<'_>, call: &Call<'_>) -> PyResult {
        if !name.is_wanted() {
            return Ok(self.inert.clone());
        }
        match (self.kind, call.keys) {
            (Kind::Range, None) => instance(|| Block::range(name, Arguments::default())),
            _ => self.annotate_any(name, call),
        }
    }

    #[inline(never)]
    fn annotate_any(&self, name: EventName<'_>, call: &Call<'_>) -> PyResult {
        let arguments = Arguments::of(call)?;
        if self.kind == Kind::Range {
            return instance(|| Block::range(name, arguments));
        }
        block::name_thread()?;
        if self.kind == Kind::Task {
            return hooks::call(c"task", &[&self.inert, &instance(|| TaskHandle::begin(name, &arguments))?]);
        }
        match call.positional {
            [_, value] => match arguments::counted(value)? {
                Some(number) => engine::counter_value(name, number),
                None => engine::count_misuse(Count::WrongValue),
            },
            _ => engine::mark(name, arguments.get()),
        }
        Ok(Object::none())
    }
}

#[cold]
fn wrong_count(kind: Kind) -> Raised {
    let function = format!("{kind:?}").to_lowercase();
    type_error(format!("{function}() takes a name by position, and any arguments by keyword"))
}

impl Class for Function {
    const NAME: &CStr = c"rangemark._native.Function";
    const HAS_DICT: bool = true;

    #[inline(always)]
    fn place() -> &'static AtomicPtr<pyo3_ffi::PyTypeObject> {
        static CLASS: AtomicPtr<pyo3_ffi::PyTypeObject> = AtomicPtr::new(std::ptr::null_mut());
        &CLASS
    }

    #[inline(always)]
    fn call(&self, _: &Object, call: Call<'_>) -> PyResult {
        match self {
            Self::Annotation(annotation) => annotation.call(call),
            Self::Plain(function) => function(call.positional),
        }
    }
}
