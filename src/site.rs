//! What a macro knows about its place in the source, kept in a `static` beside the name's cache.

#![allow(missing_docs, reason = "public only for the macros")]
#![allow(dead_code, reason = "mostly unused when annotations compile to nothing")]

use crate::engine::{self, Argument, NameCache};
use crate::{Domain, Range, Task, Value};

pub struct Site {
    pub(crate) cache: NameCache,
    pub(crate) domain: &'static Domain,
    pub(crate) label: Label,
    pub(crate) module: &'static str,
    pub(crate) file: &'static str,
    pub(crate) line: u32,
}

pub enum Label {
    Literal(&'static str),
    /// A function's own name, and a function nested in it, whose type name reveals the `impl`.
    Function(&'static str, fn() -> &'static str),
    /// Known only at run time.
    Computed,
}

impl Site {
    pub const fn new(
        domain: &'static Domain,
        label: Label,
        module: &'static str,
        file: &'static str,
        line: u32,
    ) -> Self {
        Self { cache: NameCache::new(), domain, label, module, file, line }
    }

    /// The commonest annotation has a path of its own: one call, with one argument.
    #[inline(always)]
    pub fn range(&'static self) -> Range {
        Range::new(engine::begin_site(self))
    }

    /// `None` if nobody listens or the filter excludes it.
    #[inline]
    pub fn target(&'static self) -> Option<Target> {
        engine::site_name(self).map(Target)
    }

    #[inline]
    pub fn target_named(&'static self, name: &(impl AsRef<str> + ?Sized)) -> Option<Target> {
        engine::computed_name(self, name.as_ref()).map(Target)
    }
}

/// A name that someone wants to hear of.
pub struct Target(engine::Name);

impl Target {
    #[inline]
    pub fn range<const N: usize>(self, arguments: &[Argument<'_>; N]) -> Range {
        Range::new(engine::begin(self.0, arguments))
    }

    #[inline]
    pub fn task<const N: usize>(self, arguments: &[Argument<'_>; N]) -> Task {
        Task(engine::Task::begin(self.0, arguments))
    }

    #[inline]
    pub fn mark(self, arguments: &[Argument<'_>]) {
        engine::mark(self.0, arguments);
    }
}

/// The name of an argument.
pub struct Key {
    pub(crate) cache: NameCache,
    pub(crate) text: &'static str,
}

impl Key {
    pub const fn new(identifier: &'static str) -> Self {
        let text = match identifier.as_bytes() {
            [b'r', b'#', ..] => match std::str::from_utf8(identifier.as_bytes().split_at(2).1) {
                Ok(plain) => plain,
                Err(_) => identifier,
            },
            _ => identifier,
        };
        Self { cache: NameCache::new(), text }
    }

    #[inline]
    pub fn with<'a>(&'static self, value: &'a (impl Value + ?Sized)) -> Argument<'a> {
        engine::argument(self, value.to_raw())
    }
}

#[inline(always)]
pub fn no_range() -> Range {
    Range::none()
}

#[inline(always)]
pub fn no_task() -> Task {
    Task(None)
}

#[inline(always)]
pub fn no_mark() {}
