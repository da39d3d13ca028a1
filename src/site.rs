//! What a macro knows about its place in the source, kept in a `static` beside the name's cache.

#![allow(missing_docs, reason = "public only for the macros")]
#![allow(dead_code, reason = "mostly unused when annotations compile to nothing")]

use crate::engine::{self, Argument, Flag, NameCache};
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

    #[inline(always)]
    pub fn visit(&'static self) -> Visit {
        Visit { site: self, flag: self.cache.flag() }
    }
}

/// One pass through a site.
#[derive(Clone, Copy)]
pub struct Visit {
    site: &'static Site,
    flag: Flag,
}

impl Visit {
    #[inline(always)]
    pub fn is_on(self) -> bool {
        self.flag.is_on()
    }

    /// The commonest annotation has a path of its own: one call, with one argument.
    #[inline(always)]
    pub fn plain_range(self) -> Range {
        Range::new(if self.is_on() { engine::begin_site(self.site) } else { self.flag })
    }

    /// `None` if nobody listens or the filter excludes it.
    #[inline]
    pub fn target(self) -> Option<Target<engine::Name>> {
        engine::site_name(self.site).map(Target)
    }

    #[inline]
    pub fn is_heard(self) -> bool {
        engine::is_heard(self.site)
    }

    #[inline]
    pub fn target_named(self, name: &(impl AsRef<str> + ?Sized)) -> Option<Target<engine::EventName<'_>>> {
        engine::computed_name(self.site, name.as_ref()).map(Target)
    }

    /// The same, without holding on to `name`.
    #[inline]
    pub fn target_copied(self, name: &(impl AsRef<str> + ?Sized)) -> Option<Target<engine::OwnedName>> {
        engine::owned_name(self.site, name.as_ref()).map(Target)
    }

    /// This and the next two are the results of a visit that nobody wants.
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

/// A name that someone wants to hear of.
pub struct Target<T>(T);

impl<T: engine::AnyName> Target<T> {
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
