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
fn if_wanted(look_up: impl FnOnce() -> Name) -> Option<Name> {
    State::is_anyone_listening().then(look_up).filter(|name| name.is_wanted())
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

fn name_at(site: &Site, text: &[u8]) -> Name {
    let place = recorder::Site {
        module: site.module.as_bytes(),
        file: site.file.as_bytes(),
        line: site.line,
        is_function: matches!(site.label, Label::Function(..)),
    };
    recorder::site(domain_name(site.domain), text, place)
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
        Label::Computed => name_at(site, b""),
    }
}

/// Only after [`is_heard`], which comes first so that the text is not computed in vain.
pub fn computed_name(site: &Site, text: &str) -> Option<Name> {
    Some(name_at(site, text.as_bytes())).filter(|name| name.is_wanted())
}

#[inline]
pub fn text_name(domain: &Domain, text: &str) -> Option<Name> {
    if_wanted(|| recorder::name(domain_name(domain), text.as_bytes()))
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
