//! The engine of a build in which annotations have nowhere to go. It mirrors the live one, with
//! types that hold nothing, so that the compiler can remove every use.

#![allow(missing_docs, clippy::must_use_candidate)]

use std::ffi::OsString;
use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;

use crate::finding::BackendFinding;
use crate::naming::CallsiteName;
use crate::value::Raw;

#[derive(Clone, Copy)]
pub enum NameRef {}

pub type EventName<'a> = NameRef;
pub type OwnedName = NameRef;

pub trait AnyName {}

impl AnyName for NameRef {}

#[derive(Clone, Copy, Default)]
pub struct Flag;

impl Flag {
    pub const OFF: Self = Self;

    #[inline(always)]
    pub fn is_on(self) -> bool {
        false
    }
}

pub enum ActiveTask {}

#[derive(Clone, Copy)]
pub enum LinkKey {}

pub struct Argument<'a>(PhantomData<Raw<'a>>);

pub struct StaticName {
    pub(crate) text: &'static str,
    /// It makes the type mutable like the live one, so that what compiles in this build compiles in that one.
    _cache: AtomicBool,
}

impl StaticName {
    pub(crate) const fn new(text: &'static str) -> Self {
        Self { text, _cache: AtomicBool::new(false) }
    }
}

pub struct CallsiteCache;

impl CallsiteCache {
    pub(crate) const fn new(_: &StaticName, _: CallsiteName, _module: &str, _file: &str, _line: u32) -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn flag(&self) -> Flag {
        Flag
    }
}

impl ActiveTask {
    pub fn begin(_: impl AnyName, _: &[Argument<'_>]) -> Option<Self> {
        None
    }

    pub fn enter(&self) -> Flag {
        match *self {}
    }

    pub fn set_cause(&self, _: Option<LinkKey>) {}

    pub fn end(self) {}
}

#[cfg(feature = "tracing")]
impl ActiveTask {
    pub fn begin_tentatively(name: NameRef, _: Option<LinkKey>, _: Vec<Argument<'_>>) -> Self {
        match name {}
    }

    pub fn key(&self) -> Option<LinkKey> {
        None
    }

    pub fn enter_with(&self, _: &[Argument<'_>]) -> Flag {
        match *self {}
    }

    pub fn annotate(&self, _: &[Argument<'_>]) {}

    pub fn withdraw(self) {}
}

#[cfg(feature = "tracing")]
pub struct OwnWork;

#[cfg(feature = "tracing")]
impl OwnWork {
    pub fn begin() -> Self {
        Self
    }
}

/// Defines functions that return their type's default.
macro_rules! inert {
    ($($function:ident($($parameter:ty),*) -> $output:ty;)+) => {$(
        #[inline(always)]
        pub fn $function($(_: $parameter),*) -> $output {
            Default::default()
        }
    )+};
}

inert! {
    flag() -> Flag;
    enabled() -> bool;
    set_paused(bool) -> ();
    snapshot(&str) -> ();
    has_listener(&CallsiteCache) -> bool;
    callsite_name(&CallsiteCache) -> Option<NameRef>;
    computed_name(&CallsiteCache, &str) -> Option<NameRef>;
    owned_name(&CallsiteCache, &str) -> Option<NameRef>;
    text_name(&StaticName, &str) -> Option<NameRef>;
    begin_at(&CallsiteCache) -> Flag;
    begin_text(&StaticName, &str) -> Flag;
    begin(impl AnyName, &[Argument<'_>]) -> Flag;
    end(Flag) -> ();
    link() -> Option<LinkKey>;
    enter_link(LinkKey) -> Flag;
    mark(impl AnyName, &[Argument<'_>]) -> ();
    counter(NameRef, Raw<'_>) -> ();
    count_allocation(usize) -> ();
    find_profilers(&mut dyn FnMut(BackendFinding<'_>)) -> ();
}

#[cfg(feature = "tracing")]
inert! {
    foreign_name(&str, &str, &str, &str, u32) -> Option<NameRef>;
    annotate(Flag, &[Argument<'_>]) -> ();
}

#[cfg(feature = "tracing")]
pub fn foreign_argument<'a>(_: &str, _: Raw<'a>) -> Argument<'a> {
    Argument(PhantomData)
}

/// It is never too late for a configuration that has no effect.
pub fn start_with(_: &[(&str, OsString)], _ignore_environment: bool) -> bool {
    true
}

pub fn caused_here() -> Argument<'static> {
    Argument(PhantomData)
}

pub fn argument<'a>(_: &StaticName, _: Raw<'a>) -> Argument<'a> {
    Argument(PhantomData)
}
