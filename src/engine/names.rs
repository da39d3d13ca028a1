//! From the text in an annotation to the recorder's entry for it, which holds the filter's verdict.
//!
//! Each `…_name` gives `None` if nobody listens or the filter excludes it, and starts up if need be.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Source};

use super::flag::{AtomicFlag, Flag};
use super::method_name;
use super::state::{self, State};
use crate::domain::{APP, Domain};
use crate::site::{Key, Label, Site};

pub type Name = &'static recorder::Name;
pub use recorder::EventName;

/// A name that outlives the text that it was made from, so that the arguments after it may change that text.
#[expect(clippy::large_enum_variant, reason = "an annotation may not allocate")]
pub enum OwnedName {
    Interned(Name),
    Inline(Name, Text<256>),
}

/// Any of the three sorts of name.
pub trait AnyName {
    fn get(&self) -> EventName<'_>;
}

impl AnyName for Name {
    #[inline(always)]
    fn get(&self) -> EventName<'_> {
        EventName::Interned(self)
    }
}

impl AnyName for EventName<'_> {
    #[inline(always)]
    fn get(&self) -> EventName<'_> {
        *self
    }
}

impl AnyName for OwnedName {
    #[inline(always)]
    fn get(&self) -> EventName<'_> {
        match self {
            Self::Interned(name) => EventName::Interned(name),
            Self::Inline(scope, text) => EventName::Inline(scope, text.as_bytes()),
        }
    }
}

pub struct NameCache {
    wanted: AtomicPtr<recorder::Name>,
    /// Goes off for good once nobody will ever want this site. A macro tests this and not the global
    /// state: being in the user's own crate it is an instruction nearer, and it takes in the filter.
    flag: AtomicFlag,
}

impl NameCache {
    pub(crate) const fn new() -> Self {
        Self { wanted: AtomicPtr::new(ptr::null_mut()), flag: AtomicFlag::new(Flag::on(0)) }
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    pub(super) fn wanted(&self) -> Option<Name> {
        // SAFETY: null, or the `&'static` that `fill` stored, with a release that this pairs with.
        unsafe { self.wanted.load(Ordering::Acquire).as_ref() }
    }

    #[inline(always)]
    pub(crate) fn flag(&self) -> Flag {
        self.flag.load(Ordering::Relaxed)
    }

    fn fill(&self, name: Name) -> Name {
        if name.is_wanted() {
            self.wanted.store(ptr::from_ref(name).cast_mut(), Ordering::Release);
        } else {
            self.flag.store(Flag::OFF, Ordering::Relaxed);
        }
        name
    }
}

#[inline(always)]
fn if_wanted<N: AnyName>(look_up: impl FnOnce() -> N) -> Option<N> {
    State::is_anyone_listening().then(look_up).filter(|name| name.get().is_wanted())
}

pub fn is_heard(site: &Site) -> bool {
    let is_heard = State::is_anyone_listening();
    if !state::flag().is_on() {
        site.cache.flag.store(Flag::OFF, Ordering::Relaxed);
    }
    is_heard
}

fn domain_called(text: &str) -> Name {
    recorder::domain(Source::Rust, if text.is_empty() { APP.name } else { text }.as_bytes())
}

#[inline(always)]
fn domain_name(domain: &Domain) -> Name {
    #[cold]
    #[inline(never)]
    fn look_up(domain: &Domain) -> Name {
        domain.cache.fill(domain_called(domain.name))
    }
    domain.cache.wanted().unwrap_or_else(|| look_up(domain))
}

fn place(site: &Site) -> recorder::Site<'static> {
    recorder::Site {
        module: site.module.as_bytes(),
        file: site.file.as_bytes(),
        line: site.line,
        is_function: matches!(site.label, Label::Function(..)),
    }
}

fn name_at(site: &Site, text: &[u8]) -> Name {
    recorder::site(domain_name(site.domain), text, place(site))
}

#[inline(always)]
pub fn site_name(site: &Site) -> Option<Name> {
    #[cold]
    #[inline(never)]
    fn look_up(site: &Site) -> Option<Name> {
        is_heard(site).then(|| site.cache.fill(labelled(site))).filter(|name| name.is_wanted())
    }
    site.cache.wanted().or_else(|| look_up(site))
}

// Its buffer stays out of the callers' frames.
#[inline(never)]
fn labelled(site: &Site) -> Name {
    match site.label {
        Label::Literal(text) => name_at(site, text.as_bytes()),
        Label::Function(function, nested) => {
            let Some(owner) = method_name::owner(nested(), function) else {
                return name_at(site, function.as_bytes());
            };
            let mut text = Text::<512>::new();
            text.print(format_args!("{owner}::{function}"));
            name_at(site, text.as_bytes())
        }
        Label::Computed => recorder::site_scope(domain_name(site.domain), place(site)),
    }
}

/// Only after [`is_heard`], which comes first so that the text is not computed in vain.
pub fn computed_name<'a>(site: &Site, text: &'a str) -> Option<EventName<'a>> {
    Some(recorder::event_name(site_name(site)?, text.as_bytes())).filter(|name| name.is_wanted())
}

/// The same, with a copy of the text if that is needed. One too long for that gets an entry in the table.
pub fn owned_name(site: &Site, text: &str) -> Option<OwnedName> {
    let name = computed_name(site, text)?;
    if let EventName::Inline(scope, text) = name {
        let mut copy = Text::new();
        copy.push(text);
        if !copy.is_cut() {
            return Some(OwnedName::Inline(scope, copy));
        }
    }
    Some(OwnedName::Interned(name.intern()))
}

#[inline]
pub fn text_name<'a>(domain: &Domain, text: &'a str) -> Option<EventName<'a>> {
    if_wanted(|| recorder::event_name(domain_name(domain), text.as_bytes()))
}

/// The name of an annotation that came through another crate's API.
#[cfg(feature = "tracing")]
pub fn foreign_name(domain: &str, text: &str, module: &str, file: &str, line: u32) -> Option<Name> {
    let place = recorder::Site { module: module.as_bytes(), file: file.as_bytes(), line, is_function: false };
    if_wanted(|| recorder::site(domain_called(domain), text.as_bytes(), place))
}

#[inline(always)]
pub(super) fn key_name(key: &Key) -> Name {
    #[cold]
    #[inline(never)]
    fn look_up(key: &Key) -> Name {
        key.cache.fill(recorder::label(key.text.as_bytes()))
    }
    key.cache.wanted().unwrap_or_else(|| look_up(key))
}
