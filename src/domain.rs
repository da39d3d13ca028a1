//! Domains, and the annotations that take their name as a plain string.

use std::fmt;

use crate::engine::{self, NameCache};
use crate::{Number, Range, Task};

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
    pub(crate) name: &'static str,
    #[allow(dead_code, reason = "unused when annotations compile to nothing")]
    pub(crate) cache: NameCache,
}

/// The domain of annotations that name none.
pub static APP: Domain = Domain::new("app");

impl Domain {
    /// Keep the result in a `static`, so that the name is looked up once.
    ///
    /// ```
    /// static NET: rangemark::Domain = rangemark::Domain::new("net");
    /// ```
    #[must_use]
    pub const fn new(name: &'static str) -> Self {
        Self { name, cache: NameCache::new() }
    }

    /// [`range()`] in this domain.
    ///
    /// ```
    /// # static DB: rangemark::Domain = rangemark::Domain::new("db");
    /// let _query = DB.range("query");
    /// ```
    #[inline(always)]
    pub fn range(&self, name: &str) -> Range {
        let flag = engine::flag();
        Range::new(if flag.is_on() { engine::begin_text(self, name) } else { flag })
    }

    /// [`task()`] in this domain.
    ///
    /// ```
    /// # static DB: rangemark::Domain = rangemark::Domain::new("db");
    /// let transaction = DB.task("transaction");
    /// ```
    #[inline]
    pub fn task(&self, name: &str) -> Task {
        Task(self.resolve(name).and_then(|name| engine::Task::begin(name, &[])))
    }

    /// [`mark()`] in this domain.
    ///
    /// ```
    /// # static DB: rangemark::Domain = rangemark::Domain::new("db");
    /// DB.mark("checkpoint");
    /// ```
    #[inline]
    pub fn mark(&self, name: &str) {
        if let Some(name) = self.resolve(name) {
            engine::mark(name, &[]);
        }
    }

    /// [`counter`] in this domain.
    ///
    /// ```
    /// # static DB: rangemark::Domain = rangemark::Domain::new("db");
    /// DB.counter("connections", 4);
    /// ```
    #[inline]
    pub fn counter(&self, name: &str, value: impl Number) {
        if let Some(name) = self.resolve(name) {
            engine::counter(name, value.to_raw());
        }
    }

    #[inline(always)]
    fn resolve<'a>(&self, name: &'a str) -> Option<engine::EventName<'a>> {
        if engine::flag().is_on() { engine::text_name(self, name) } else { None }
    }
}

impl fmt::Debug for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Domain").field(&self.name).finish()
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
