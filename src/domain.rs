//! Domains, and the annotations that take their name as a plain string.

use std::fmt;

use crate::engine::{self, ActiveTask, StaticName};
use crate::naming::DEFAULT_DOMAIN;
use crate::range::Range;
use crate::task::Task;
use crate::value::Number;

/// Groups the annotations of one library or subsystem, for filters, reports and vendors' profilers.
///
/// Annotations that name no domain, or an empty one, are in `app`. Domains of the same name are the same domain.
///
/// ```
/// use rangemark::{Domain, scope};
///
/// static DB: Domain = Domain::new("db");
///
/// let _query = DB.range("query");
/// scope!(domain: DB, "scan", rows = 100);
/// ```
pub struct Domain {
    pub(crate) name: StaticName,
}

/// The domain of annotations that name none.
pub static APP: Domain = Domain::new(DEFAULT_DOMAIN);

impl Domain {
    /// Keep the result in a `static`, so that the name is looked up once.
    #[must_use]
    pub const fn new(name: &'static str) -> Self {
        Self { name: StaticName::new(name) }
    }

    /// [`range()`] in this domain.
    #[inline(always)]
    pub fn range(&self, name: &str) -> Range {
        let flag = engine::flag();
        Range::new(if flag.is_on() { engine::begin_text(&self.name, name) } else { flag })
    }

    /// [`task()`] in this domain.
    #[inline]
    pub fn task(&self, name: &str) -> Task {
        match self.wanted_name(name) {
            Some(name) => Task(ActiveTask::begin(name, &[])),
            None => Task(None),
        }
    }

    /// A task whose cause is what this thread is inside.
    #[inline]
    pub(crate) fn linked_task(&self, name: &str) -> Task {
        match self.wanted_name(name) {
            Some(name) => Task(ActiveTask::begin(name, &[engine::caused_here()])),
            None => Task(None),
        }
    }

    /// [`mark()`] in this domain.
    #[inline]
    pub fn mark(&self, name: &str) {
        if let Some(name) = self.wanted_name(name) {
            engine::mark(name, &[]);
        }
    }

    /// [`counter`] in this domain.
    #[inline]
    pub fn counter(&self, name: &str, value: impl Number) {
        if let Some(name) = self.wanted_name(name) {
            engine::counter(name, value.to_raw());
        }
    }

    #[inline(always)]
    fn wanted_name<'a>(&self, name: &'a str) -> Option<engine::EventName<'a>> {
        if engine::flag().is_on() { engine::text_name(&self.name, name) } else { None }
    }
}

impl fmt::Debug for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Domain").field(&self.name.text).finish()
    }
}

/// Begins a range on this thread, which ends when the guard is dropped.
///
/// The name is copied if need be, so it may be made at run time. For a fixed name, [`range!`](crate::range!)
/// and [`scope!`](crate::scope!) are a little faster and keep the source location.
///
/// ```
/// for layer in 0..3 {
///     let _layer = rangemark::range(&format!("layer {layer}"));
/// }
/// ```
#[inline(always)]
pub fn range(name: &str) -> Range {
    APP.range(name)
}

/// Begins a task, which may overlap others and end on any thread.
///
/// ```
/// let request = rangemark::task("request");
/// std::thread::spawn(move || drop(request)).join().unwrap();
/// ```
#[inline]
pub fn task(name: &str) -> Task {
    APP.task(name)
}

/// Notes an instant on this thread.
///
/// ```
/// rangemark::mark("checkpoint");
/// ```
#[inline]
pub fn mark(name: &str) {
    APP.mark(name);
}

/// Notes the present value of a quantity, which timelines draw as a plot.
///
/// ```
/// rangemark::counter("queue_depth", 7_usize);
/// rangemark::counter("loss", 0.25);
/// ```
#[inline]
pub fn counter(name: &str, value: impl Number) {
    APP.counter(name, value);
}
