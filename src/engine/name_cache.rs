//! From the text in an annotation to the recorder's entry for it, which holds the filter's verdict.
//!
//! Finding an entry means hashing its text. So each callsite, domain and argument key keeps a [`NameCache`] in its
//! `static`, and looks its entry up once. A cache is in one of three states, and leaves the first only once:
//!
//! | state | `wanted` | `flag` | an annotation then costs |
//! | --- | --- | --- | --- |
//! | not looked up | null | on | the slow path, which may start up |
//! | wanted | the entry | on | a load of the entry, and the call that records |
//! | filtered out, or the engine is off | null | off | a load and a branch |
//!
//! The filter is fixed at start-up and entries are never freed, so a cache is never wrong. Threads that race to fill
//! one store the same entry. A name that is computed at run time has no cache: its callsite's holds the *scope* in which
//! the text is looked up each time.
//!
//! Each function that gives an optional name gives `None` if nobody listens or the filter excludes it.

use std::sync::atomic::Ordering;

use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, AtomicRef, EventName, Source};

use super::flag::{AtomicFlag, Flag};
use super::method_name;
use super::names::{NameRef, OwnedName};
use super::startup::is_anyone_listening;
use super::state::{self, EngineState};
use crate::naming::{CallsiteName, DEFAULT_DOMAIN};
use crate::vendor;

struct NameCache {
    wanted: AtomicRef<recorder::Name>,
    /// The same again, if the recorder is the only listener for good. That spares the fast path the engine's state.
    only_recorded: AtomicRef<recorder::Name>,
    /// A macro tests this and not the engine's state: being in the user's own crate it is an instruction nearer, and it
    /// takes in the filter.
    flag: AtomicFlag,
}

impl NameCache {
    #[inline]
    const fn new() -> Self {
        Self { wanted: AtomicRef::new(), only_recorded: AtomicRef::new(), flag: AtomicFlag::new(Flag::on(0)) }
    }

    fn fill(&self, name: NameRef) -> NameRef {
        if name.is_wanted() {
            self.wanted.set(name);
            if EngineState::only_records() && vendor::attached() == 0 {
                self.only_recorded.set(name);
            }
        } else {
            self.switch_off();
        }
        name
    }

    /// Relaxed, since a thread that still sees it on only takes the slow path once more.
    fn switch_off(&self) {
        self.flag.store(Flag::OFF, Ordering::Relaxed);
    }
}

/// The name of a domain, or the key of an argument.
pub struct StaticName {
    pub(crate) text: &'static str,
    cache: NameCache,
}

impl StaticName {
    #[inline]
    pub(crate) const fn new(text: &'static str) -> Self {
        Self { text, cache: NameCache::new() }
    }

    #[inline(always)]
    pub(super) fn cached(&self) -> Option<NameRef> {
        self.cache.wanted.get()
    }

    #[inline(always)]
    pub(super) fn only_recorded(&self) -> Option<NameRef> {
        self.cache.only_recorded.get()
    }

    #[inline(always)]
    fn as_domain(&self) -> NameRef {
        #[cold]
        #[inline(never)]
        fn look_up(domain: &StaticName) -> NameRef {
            domain.cache.fill(domain_called(domain.text))
        }
        self.cached().unwrap_or_else(|| look_up(self))
    }

    #[inline(always)]
    pub(super) fn as_key(&self) -> NameRef {
        #[cold]
        #[inline(never)]
        fn look_up(key: &StaticName) -> NameRef {
            key.cache.fill(recorder::label(key.text.as_bytes()))
        }
        self.cached().unwrap_or_else(|| look_up(self))
    }
}

/// What a macro knows about its place in the source, and the cache of the entry for that.
pub struct CallsiteCache {
    cache: NameCache,
    domain: &'static StaticName,
    name: CallsiteName,
    module: &'static str,
    file: &'static str,
    line: u32,
}

impl CallsiteCache {
    #[inline]
    pub(crate) const fn new(
        domain: &'static StaticName,
        name: CallsiteName,
        module: &'static str,
        file: &'static str,
        line: u32,
    ) -> Self {
        Self { cache: NameCache::new(), domain, name, module, file, line }
    }

    #[inline(always)]
    pub(crate) fn flag(&self) -> Flag {
        self.cache.flag.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub(super) fn cached(&self) -> Option<NameRef> {
        self.cache.wanted.get()
    }

    #[inline(always)]
    pub(super) fn only_recorded(&self) -> Option<NameRef> {
        self.cache.only_recorded.get()
    }

    /// It is out of line so that its buffer stays out of the callers' frames.
    #[inline(never)]
    fn intern(&self) -> NameRef {
        let domain = self.domain.as_domain();
        let site = recorder::Site {
            module: self.module.as_bytes(),
            file: self.file.as_bytes(),
            line: self.line,
            is_function: matches!(self.name, CallsiteName::Function(..)),
        };
        match self.name {
            CallsiteName::Literal(text) => recorder::site(domain, text.as_bytes(), site),
            CallsiteName::Function(function, nested_type_name) => {
                let Some(owner) = method_name::owner(nested_type_name(), function) else {
                    return recorder::site(domain, function.as_bytes(), site);
                };
                let mut text = Text::<512>::new();
                text.push(owner.as_bytes());
                text.push(b"::");
                text.push(function.as_bytes());
                recorder::site(domain, text.as_bytes(), site)
            }
            CallsiteName::Computed => recorder::site_scope(domain, site),
        }
    }
}

/// Starts up if need be, and switches the callsite off if the engine is.
pub fn has_listener(callsite: &CallsiteCache) -> bool {
    let has_listener = is_anyone_listening();
    if !state::flag().is_on() {
        callsite.cache.switch_off();
    }
    has_listener
}

#[inline(always)]
pub fn callsite_name(callsite: &CallsiteCache) -> Option<NameRef> {
    #[cold]
    #[inline(never)]
    fn look_up(callsite: &CallsiteCache) -> Option<NameRef> {
        if !has_listener(callsite) {
            return None;
        }
        let name = callsite.cache.fill(callsite.intern());
        if name.is_wanted() { Some(name) } else { None }
    }
    match callsite.cached() {
        Some(name) => Some(name),
        None => look_up(callsite),
    }
}

/// The caller asks [`has_listener`] first, so that the text is not computed in vain.
pub fn computed_name<'a>(callsite: &CallsiteCache, text: &'a str) -> Option<EventName<'a>> {
    let name = recorder::event_name(callsite_name(callsite)?, text.as_bytes());
    if name.is_wanted() { Some(name) } else { None }
}

/// Like [`computed_name`], without borrowing the text.
pub fn owned_name(callsite: &CallsiteCache, text: &str) -> Option<OwnedName> {
    Some(OwnedName::new(computed_name(callsite, text)?))
}

/// The name of an annotation that has no callsite.
#[inline]
pub fn text_name<'a>(domain: &StaticName, text: &'a str) -> Option<EventName<'a>> {
    if !is_anyone_listening() {
        return None;
    }
    let name = recorder::event_name(domain.as_domain(), text.as_bytes());
    if name.is_wanted() { Some(name) } else { None }
}

/// The name of an annotation that came through another crate's API.
#[cfg(feature = "tracing")]
pub fn foreign_name(domain: &str, text: &str, module: &str, file: &str, line: u32) -> Option<NameRef> {
    if !is_anyone_listening() {
        return None;
    }
    let site = recorder::Site { module: module.as_bytes(), file: file.as_bytes(), line, is_function: false };
    let name = recorder::site(domain_called(domain), text.as_bytes(), site);
    if name.is_wanted() { Some(name) } else { None }
}

fn domain_called(text: &str) -> NameRef {
    domain_of(Source::Rust, text.as_bytes())
}

#[inline]
pub fn domain_of(source: Source, text: &[u8]) -> NameRef {
    recorder::domain(source, if text.is_empty() { DEFAULT_DOMAIN.as_bytes() } else { text })
}
