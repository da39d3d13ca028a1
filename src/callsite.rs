//! What the macros' expansions call. Each annotation keeps a [`Callsite`] in a `static`, and goes through these steps:
//!
//! ```text
//! Callsite::visit ─► is_on? ─► wanted… ─► the arguments are evaluated ─► WantedName::{range, task, mark}
//!                      └─ no ───┴─ None ─► CallsiteVisit::{range, task, mark}, which do nothing
//! ```
//!
//! The two types have methods of the same names, so that one macro rule serves all three kinds of annotation.

#![allow(missing_docs, reason = "public only for the macros")]

use crate::domain::Domain;
use crate::engine::{self, ActiveTask, AnyName, Argument, CallsiteCache, Flag, StaticName};
use crate::naming::CallsiteName;
use crate::range::Range;
use crate::task::Task;
use crate::value::Value;

pub struct Callsite(CallsiteCache);

impl Callsite {
    #[inline]
    pub const fn new(
        domain: &'static Domain,
        name: CallsiteName,
        module: &'static str,
        file: &'static str,
        line: u32,
    ) -> Self {
        Self(CallsiteCache::new(&domain.name, name, module, file, line))
    }

    #[inline(always)]
    pub fn visit(&'static self) -> CallsiteVisit {
        CallsiteVisit { callsite: &self.0, flag: self.0.flag() }
    }
}

/// One pass through a callsite.
#[derive(Clone, Copy)]
pub struct CallsiteVisit {
    callsite: &'static CallsiteCache,
    flag: Flag,
}

impl CallsiteVisit {
    #[inline(always)]
    pub fn is_on(self) -> bool {
        self.flag.is_on()
    }

    /// The commonest annotation has a path of its own: one call, with one argument.
    #[inline(always)]
    pub fn plain_range(self) -> Range {
        Range::new(if self.is_on() { engine::begin_at(self.callsite) } else { self.flag })
    }

    /// The callsite's own name; `None` if nobody listens or the filter excludes it.
    #[inline]
    pub fn wanted(self) -> Option<WantedName<engine::NameRef>> {
        engine::callsite_name(self.callsite).map(WantedName)
    }

    /// Whether it is worth computing a name for one of the next two methods.
    #[inline]
    pub fn has_listener(self) -> bool {
        engine::has_listener(self.callsite)
    }

    #[inline]
    pub fn wanted_as(self, name: &(impl AsRef<str> + ?Sized)) -> Option<WantedName<engine::EventName<'_>>> {
        engine::computed_name(self.callsite, name.as_ref()).map(WantedName)
    }

    /// This does not borrow `name`, so the arguments that are evaluated next may change it.
    #[inline]
    pub fn wanted_as_copy(self, name: &(impl AsRef<str> + ?Sized)) -> Option<WantedName<engine::OwnedName>> {
        engine::owned_name(self.callsite, name.as_ref()).map(WantedName)
    }

    #[inline(always)]
    pub fn range(self) -> Range {
        Range::none()
    }

    #[inline(always)]
    pub fn task(self) -> Task {
        Task(None)
    }

    #[inline(always)]
    pub fn mark(self) {}
}

/// A name that someone listens for.
pub struct WantedName<T>(T);

impl<T: AnyName> WantedName<T> {
    #[inline]
    pub fn range<const N: usize>(self, arguments: &[Argument<'_>; N]) -> Range {
        Range::new(engine::begin(self.0, arguments))
    }

    #[inline]
    pub fn task<const N: usize>(self, arguments: &[Argument<'_>; N]) -> Task {
        Task(ActiveTask::begin(self.0, arguments))
    }

    #[inline]
    pub fn mark(self, arguments: &[Argument<'_>]) {
        engine::mark(self.0, arguments);
    }
}

/// The name of an argument, kept in a `static`.
pub struct ArgumentKey(StaticName);

impl ArgumentKey {
    /// A raw identifier loses its `r#`.
    #[inline]
    pub const fn new(identifier: &'static str) -> Self {
        let mut text = identifier;
        if let [b'r', b'#', rest @ ..] = identifier.as_bytes() {
            if let Ok(rest) = std::str::from_utf8(rest) {
                text = rest;
            }
        }
        Self(StaticName::new(text))
    }

    #[inline]
    pub fn with<'a>(&'static self, value: &'a (impl Value + ?Sized)) -> Argument<'a> {
        engine::argument(&self.0, value.to_raw())
    }
}
