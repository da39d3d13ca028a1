//! What a Python `Task` holds.

use std::cell::RefCell;
use std::ffi::CStr;
use std::sync::atomic::AtomicPtr;

use rangemark::__engine::{ActiveTask, Flag, LinkKey};
use rangemark_recorder::EventName;

use crate::arguments::Arguments;
use crate::class::{Call, Class};
use crate::object::{Object, PyResult};

/// A task that ends when it is called or dropped, whichever comes first.
pub struct TaskHandle(RefCell<Option<ActiveTask>>);

impl TaskHandle {
    pub fn begin(name: EventName<'_>, arguments: &Arguments) -> Self {
        Self(RefCell::new(ActiveTask::begin(name, arguments.get())))
    }

    pub fn enter(&self) -> Flag {
        self.0.borrow().as_ref().map_or(Flag::OFF, ActiveTask::enter)
    }

    /// What stands for it as a cause, until it ends.
    pub fn key(&self) -> Option<LinkKey> {
        self.0.borrow().as_ref()?.key()
    }

    /// `None` stands for what the thread is inside.
    pub fn set_cause(&self, cause: Option<LinkKey>) {
        if let Some(task) = &*self.0.borrow() {
            task.set_cause(cause);
        }
    }

    fn end(&self) {
        if let Some(task) = self.0.take() {
            task.end();
        }
    }
}

impl Drop for TaskHandle {
    fn drop(&mut self) {
        self.end();
    }
}

impl Class for TaskHandle {
    const NAME: &CStr = c"rangemark._native.TaskHandle";

    fn place() -> &'static AtomicPtr<pyo3_ffi::PyTypeObject> {
        static CLASS: AtomicPtr<pyo3_ffi::PyTypeObject> = AtomicPtr::new(std::ptr::null_mut());
        &CLASS
    }

    fn call(&self, _: &Object, _: Call<'_>) -> PyResult {
        self.end();
        Ok(Object::none())
    }
}
