//! The object of a `with` statement: a range, or the entry of a task or a link.
//!
//! A block says only what to begin. What is open is on a stack of the thread, so one block may be entered again, from
//! inside itself or on other threads. An exit ends the newest entry of its own block, wherever that is on the stack.
//!
//! A traced coroutine or generator runs each step in a *poll*. A range that it has open at an `await` or a `yield`
//! must not stay on the thread, where other requests' work would count as its own. So the poll's exit suspends it, and
//! from then on it is a task, which the next poll enters again:
//!
//! ```text
//! async def handle():        handle [task] ├─────────────────────────────┤
//!     with range("query"):   query  [task]       ├───────────────────┤
//!         await reply()      polls         ├─handle─┤         ├─handle───┤
//!                                            ├query┤           ├query┤
//! ```

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicPtr;

use rangemark::__engine::{self as engine, Flag, LinkKey};
use rangemark_recorder::{self as recorder, Count, EventName, Name};

use crate::arguments::Arguments;
use crate::class::{Call, Class, value_of};
use crate::hooks;
use crate::object::{Object, PyResult, type_error};
use crate::task::TaskHandle;

pub enum Block {
    /// Tracing is off, or the filter excludes it.
    Inert,
    /// With `text`, `name` is only its scope.
    Range {
        name: &'static Name,
        text: Option<Box<[u8]>>,
        arguments: Arguments,
    },
    /// It holds a [`TaskHandle`].
    Task(Object),
    Link(LinkKey),
    /// It enters another block, and keeps what is still open at its exit, innermost first.
    Poll {
        entered: Object,
        suspended: RefCell<Vec<Entry>>,
    },
}

/// A block that has been entered and has not exited.
pub struct Entry {
    block: Object,
    open: Flag,
    /// What a range has become since it was first suspended.
    task: Option<Box<TaskHandle>>,
}

struct PythonThread {
    is_named: Cell<bool>,
    /// A thread ends without the GIL, so what it leaves open is leaked.
    entries: RefCell<Vec<ManuallyDrop<Entry>>>,
}

thread_local! {
    static THREAD: PythonThread = const { PythonThread { is_named: Cell::new(false), entries: RefCell::new(Vec::new()) } };
}

/// Gives the trace the name that `threading` has for this thread, once.
#[inline(always)]
pub fn name_thread() -> PyResult<()> {
    #[cold]
    fn ask() -> PyResult<()> {
        if let Some(name) = hooks::call(c"thread_name", &[])?.text() {
            recorder::name_thread(name);
        }
        Ok(())
    }
    if let Ok(false) = THREAD.try_with(|thread| thread.is_named.replace(true)) { ask() } else { Ok(()) }
}

/// Whether this thread is inside a step of a traced coroutine or generator.
pub fn is_polling() -> bool {
    let is_poll = |entry: &ManuallyDrop<Entry>| matches!(value_of(&entry.block), Some(Block::Poll { .. }));
    THREAD.try_with(|thread| thread.entries.borrow().iter().rev().any(is_poll)).unwrap_or(false)
}

#[inline(always)]
fn push(entry: Entry) {
    let _ = THREAD.try_with(|thread| thread.entries.borrow_mut().push(ManuallyDrop::new(entry)));
}

/// Takes the newest entry of this block off the stack. With `or_newer`, those above it go first, one with each call.
#[inline(always)]
fn take(block: &Object, or_newer: bool) -> Option<Entry> {
    let taken = THREAD.try_with(|thread| {
        let mut entries = thread.entries.borrow_mut();
        let index = entries.iter().rposition(|entry| entry.block == *block)?;
        if or_newer || index + 1 == entries.len() { entries.pop() } else { Some(entries.remove(index)) }
    });
    Some(ManuallyDrop::into_inner(taken.ok()??))
}

#[inline(always)]
fn event_name<'a>(name: &'static Name, text: &'a Option<Box<[u8]>>) -> EventName<'a> {
    match text {
        Some(text) => EventName::Inline(name, text),
        None => EventName::Interned(name),
    }
}

impl Block {
    #[inline(always)]
    pub fn range(name: EventName<'_>, arguments: Arguments) -> Self {
        match name {
            EventName::Interned(name) => Self::Range { name, text: None, arguments },
            EventName::Inline(name, text) => Self::Range { name, text: Some(text.into()), arguments },
        }
    }

    #[inline(always)]
    fn begin(&self) -> Flag {
        match self {
            Self::Range { name, text: None, arguments } if arguments.get().is_empty() => {
                engine::begin_named((*name).into())
            }
            _ => self.begin_any(),
        }
    }

    #[inline(never)]
    fn begin_any(&self) -> Flag {
        match self {
            Self::Inert => Flag::OFF,
            Self::Range { name, text, arguments } => {
                engine::begin_with_any(event_name(name, text), arguments.get())
            }
            Self::Task(handle) => value_of(handle).map_or(Flag::OFF, TaskHandle::enter),
            Self::Link(key) => engine::enter_link(*key),
            Self::Poll { entered, .. } => value_of(entered).map_or(Flag::OFF, Self::begin_any),
        }
    }

    #[inline(never)]
    fn enter(&self, object: &Object) -> PyResult {
        name_thread()?;
        push(Entry { block: object.clone(), task: None, open: self.begin() });
        if let Self::Poll { suspended, .. } = self {
            resume(suspended);
        }
        Ok(Object::none())
    }

    #[inline(never)]
    fn exit(&self, object: &Object) -> PyResult {
        if let Self::Poll { suspended, .. } = self {
            suspend(object, suspended);
        } else if let Some(entry) = take(object, false) {
            engine::end_foreign(entry.open);
        } else {
            // It was entered on another thread, as in a generator that is not traced.
            engine::count_misuse(Count::UnmatchedEnd);
        }
        Ok(Object::none())
    }
}

#[inline(never)]
fn resume(suspended: &RefCell<Vec<Entry>>) {
    for mut entry in suspended.take().into_iter().rev() {
        entry.open = match &entry.task {
            Some(task) => task.enter(),
            None => value_of(&entry.block).map_or(Flag::OFF, Block::begin_any),
        };
        push(entry);
    }
}

/// Ends a poll, and before it whatever was begun in it.
#[inline(never)]
fn suspend(poll: &Object, suspended: &RefCell<Vec<Entry>>) {
    while let Some(mut entry) = take(poll, true) {
        engine::end_foreign(entry.open);
        if entry.block == *poll {
            return;
        }
        if let (Some(Block::Range { name, text, arguments }), None) = (value_of(&entry.block), &entry.task) {
            entry.task = Some(Box::new(TaskHandle::begin(event_name(name, text), arguments)));
        }
        suspended.borrow_mut().push(entry);
    }
}

impl Class for Block {
    const NAME: &CStr = c"rangemark.Range";

    #[inline(always)]
    fn place() -> &'static AtomicPtr<pyo3_ffi::PyTypeObject> {
        static CLASS: AtomicPtr<pyo3_ffi::PyTypeObject> = AtomicPtr::new(std::ptr::null_mut());
        &CLASS
    }

    /// `__enter__` has no arguments, and `__exit__` three.
    #[inline(always)]
    fn call(&self, object: &Object, call: Call<'_>) -> PyResult {
        match (self, call.positional.len()) {
            (Self::Inert, 0 | 3) => Ok(Object::none()),
            (_, 0) => self.enter(object),
            (_, 3) => self.exit(object),
            _ => Err(type_error("a range is for a `with` statement; decorate with @rangemark.traced".into())),
        }
    }
}
