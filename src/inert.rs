//! The engine of a build in which annotations have nowhere to go. It mirrors the live one, with
//! types that hold nothing, so that the compiler can remove every use.

#![allow(missing_docs, clippy::must_use_candidate)]

use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;

use crate::__private::Finding;
use crate::site::{Key, Site};
use crate::value::Raw;
use crate::{Config, Domain};

#[derive(Clone, Copy)]
pub enum Name {}

pub type EventName<'a> = Name;
pub type OwnedName = Name;

pub trait AnyName {}

impl AnyName for Name {}

#[derive(Clone, Copy, Default)]
pub struct Flag;

impl Flag {
    pub const OFF: Self = Self;

    #[inline(always)]
    pub fn is_on(self) -> bool {
        false
    }
}

pub enum Task {}

pub struct Argument<'a>(PhantomData<Raw<'a>>);

/// Mutable like the live one, so that what compiles in this build compiles in that one.
pub struct NameCache(#[allow(dead_code)] AtomicBool);

impl NameCache {
    pub(crate) const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    #[inline(always)]
    pub(crate) fn flag(&self) -> Flag {
        Flag
    }
}

impl Task {
    pub fn begin(_: impl AnyName, _: &[Argument<'_>]) -> Option<Self> {
        None
    }

    pub fn enter(&self) -> Flag {
        match *self {}
    }

    pub fn end(self) {}
}

#[cfg(feature = "tracing")]
impl Task {
    pub fn begin_tentatively(name: Name, _: &[Argument<'_>]) -> Self {
        match name {}
    }

    pub fn enter_with(&self, _: &[Argument<'_>]) -> Flag {
        match *self {}
    }

    pub fn annotate(&self, _: &[Argument<'_>]) {}

    pub fn withdraw(self) {}
}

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
    is_heard(&Site) -> bool;
    site_name(&Site) -> Option<Name>;
    computed_name(&Site, &str) -> Option<Name>;
    owned_name(&Site, &str) -> Option<Name>;
    text_name(&Domain, &str) -> Option<Name>;
    begin_site(&Site) -> Flag;
    begin_text(&Domain, &str) -> Flag;
    begin(impl AnyName, &[Argument<'_>]) -> Flag;
    end(Flag) -> ();
    mark(impl AnyName, &[Argument<'_>]) -> ();
    counter(Name, Raw<'_>) -> ();
    too_late_for(&Config) -> bool;
    find_profilers(&mut dyn FnMut(Finding<'_>)) -> ();
}

#[cfg(feature = "tracing")]
inert! {
    foreign_name(&str, &str, &str, &str, u32) -> Option<Name>;
    annotate(Flag, &[Argument<'_>]) -> ();
}

#[cfg(feature = "tracing")]
pub fn foreign_argument<'a>(_: &str, _: Raw<'a>) -> Argument<'a> {
    Argument(PhantomData)
}

pub fn argument<'a>(_: &Key, _: Raw<'a>) -> Argument<'a> {
    Argument(PhantomData)
}
