//! Sends each annotation to the recorder and to the vendors' profilers, by one word of state.
//!
//! Recording alone is the common case when on. It is one call, which compares the state and then runs
//! the recorder's fast path inline; every other case leaves through a second, general function.

#![allow(missing_docs, reason = "public only for the macros")]

mod flag;
mod method_name;
mod names;
mod state;

use std::num::NonZeroU32;

use rangemark_recorder::{self as recorder, Key, Kind, Token, Value};

pub use flag::Flag;
pub use names::*;
pub use recorder::Arg as Argument;
pub use state::{attached_vendors, enabled, flag, set_paused, too_late_for, unpaused_vendors};

use crate::Domain;
use crate::site::Site;
use crate::value::Raw;
pub use crate::vendor::find_profilers;
use crate::vendor::{self, TaskIds};
use state::State;

/// An open range's flag holds the recorder's token in its low half, and in its high half a number on this
/// thread's stack of vendors' ranges. Either may be 0.
#[inline(always)]
fn open(serial: u32, token: Option<Token>) -> Flag {
    Flag::on(u64::from(serial) << 32 | token.map_or(0, |token| u64::from(token.0.get())))
}

#[inline(always)]
fn recorded(token: Option<Token>) -> Flag {
    token.map_or(Flag::OFF, |token| open(0, Some(token)))
}

#[inline(never)]
pub fn begin_site(site: &Site) -> Flag {
    #[inline(never)]
    fn generally(site: &Site) -> Flag {
        site_name(site).map_or(Flag::OFF, |name| begin_plain(name.get()))
    }
    match site.cache.wanted() {
        Some(name) if State::only_records() => recorded(recorder::begin(name)),
        Some(name) if State::only_feeds_itt() => begin_in_itt(name),
        _ => generally(site),
    }
}

#[inline(never)]
pub fn begin_text(domain: &Domain, text: &str) -> Flag {
    #[inline(never)]
    fn generally(domain: &Domain, text: &str) -> Flag {
        text_name(domain, text).map_or(Flag::OFF, begin_plain)
    }
    match domain.cache.wanted() {
        Some(domain) if State::only_records() => {
            recorded(recorder::begin(recorder::event_name(domain, text.as_bytes())))
        }
        _ => generally(domain, text),
    }
}

/// Generic so that there is a copy for each number of arguments, with its loops unrolled.
#[inline(never)]
pub fn begin<'a>(name: impl AnyName, arguments: &(impl AsRef<[Argument<'a>]> + ?Sized)) -> Flag {
    let name = name.get();
    if State::only_records() {
        return recorded(recorder::begin_with(name, arguments.as_ref()));
    }
    begin_generally(name, arguments.as_ref(), None)
}

#[inline(always)]
fn begin_plain(name: EventName<'_>) -> Flag {
    if State::only_feeds_itt() { begin_in_itt(name.intern()) } else { begin_generally(name, &[], None) }
}

#[inline(never)]
fn begin_in_itt(name: Name) -> Flag {
    open(vendor::begin(vendor::ITT_ALONE, name, &[], None), None)
}

/// The vendors come first here and last in [`end`], so that their time is not counted in ours. They need each name
/// for longer than the call, so for them it is interned.
#[inline(never)]
fn begin_generally(name: EventName<'_>, arguments: &[Argument<'_>], task: Option<&Task>) -> Flag {
    let state = State::before_event();
    let serial = match state.vendors() {
        0 => 0,
        set => vendor::begin(set, name.intern(), arguments, task.and_then(|task| task.ids.as_deref())),
    };
    let token = match task {
        _ if !state.records() => None,
        Some(Task { key: Some(key), name, .. }) => recorder::enter(*key, name, arguments),
        _ => recorder::begin_with(name, arguments),
    };
    if serial == 0 { recorded(token) } else { open(serial, token) }
}

#[inline(never)]
pub fn end(open: Flag) {
    #[inline(never)]
    fn in_both(serial: u32, token: Token) {
        end(recorded(Some(token)));
        vendor::end(serial);
    }
    match ((open.bits() >> 32) as u32, NonZeroU32::new(open.bits() as u32).map(Token)) {
        (0, Some(token)) => recorder::end(token),
        (serial, Some(token)) => in_both(serial, token),
        (serial, None) => vendor::end(serial),
    }
}

/// Adds arguments to an open range of this thread, in the trace.
#[cfg(feature = "tracing")]
pub fn annotate(open: Flag, arguments: &[Argument<'_>]) {
    if let Some(token) = NonZeroU32::new(open.bits() as u32).filter(|_| open.is_on()) {
        recorder::annotate(Token(token), arguments);
    }
}

pub struct Task {
    /// What its polls are called.
    name: Name,
    key: Option<Key>,
    ids: Option<Box<TaskIds>>,
}

impl Task {
    #[inline]
    pub fn begin<'a>(name: impl AnyName, arguments: &(impl AsRef<[Argument<'a>]> + ?Sized)) -> Option<Self> {
        #[inline(never)]
        fn record<'a>(name: Name, arguments: &(impl AsRef<[Argument<'a>]> + ?Sized)) -> Option<Key> {
            recorder::open(Kind::Task, name, None, arguments.as_ref())
        }
        match name.get() {
            // Even if its begin was paused or lost, its polls are still to be recorded or counted.
            EventName::Interned(name) if State::only_records() => {
                Some(Self { name, key: record(name, arguments), ids: None })
            }
            name => Self::begin_generally(name, arguments.as_ref()),
        }
    }

    #[inline(never)]
    fn begin_generally(name: EventName<'_>, arguments: &[Argument<'_>]) -> Option<Self> {
        let state = State::before_event();
        let ids = match state.vendors() {
            0 => None,
            set => vendor::start(set, name.intern(), arguments),
        };
        let key = state.records().then(|| recorder::open(Kind::Task, name, None, arguments)).flatten();
        // The text is gone by the time of a poll. A reader finds it through the key, but a vendor cannot.
        let name = match name {
            EventName::Inline(..) if key.is_some() && attached_vendors() == 0 => &recorder::NAME_OF_TASK,
            name => name.intern(),
        };
        Some(Self { name, key, ids })
    }

    #[inline(never)]
    pub fn enter(&self) -> Flag {
        match self.key {
            Some(key) if State::only_records() => recorded(recorder::enter(key, self.name, &[])),
            _ => begin_generally(self.name.get(), &[], Some(self)),
        }
    }

    /// A task for the trace alone, since a vendor's profiler cannot take one back.
    #[cfg(feature = "tracing")]
    pub fn begin_tentatively(name: Name, arguments: &[Argument<'_>]) -> Self {
        let key =
            if State::now().records() { recorder::open(Kind::Task, name, None, arguments) } else { None };
        Self { name, key, ids: None }
    }

    #[cfg(feature = "tracing")]
    pub fn enter_with(&self, arguments: &[Argument<'_>]) -> Flag {
        begin_generally(self.name.get(), arguments, Some(self))
    }

    #[cfg(feature = "tracing")]
    pub fn annotate(&self, arguments: &[Argument<'_>]) {
        if let Some(key) = self.key {
            recorder::annotate_key(key, arguments);
        }
    }

    /// Takes back a tentative task. Its entries stay, as plain ranges.
    #[cfg(feature = "tracing")]
    pub fn withdraw(self) {
        if let Some(key) = self.key {
            recorder::cancel(key);
        }
    }

    #[inline]
    pub fn end(self) {
        #[inline(never)]
        fn record(key: Key) {
            recorder::close(key, &[]);
        }
        if let Some(key) = self.key {
            record(key);
        }
        if let Some(ids) = self.ids {
            vendor::stop(self.name, ids);
        }
    }
}

pub fn mark(name: impl AnyName, arguments: &[Argument<'_>]) {
    let (name, state) = (name.get(), State::before_event());
    if state.records() {
        recorder::mark(name, arguments);
    }
    if state.vendors() != 0 {
        vendor::mark(state.vendors(), name.intern(), arguments);
    }
}

pub fn counter(name: EventName<'_>, number: Raw<'_>) {
    let state = State::now();
    if state.records() {
        recorder::counter(name, value(number), &[]);
    }
    if state.vendors() != 0 {
        vendor::counter(state.vendors(), name.intern(), value(number));
    }
}

#[inline(always)]
pub fn argument<'a>(key: &crate::site::Key, raw: Raw<'a>) -> Argument<'a> {
    Argument::new(key_name(key), value(raw))
}

/// An argument whose key is known only at run time.
#[cfg(feature = "tracing")]
pub fn foreign_argument<'a>(key: &str, raw: Raw<'a>) -> Argument<'a> {
    Argument::new(recorder::label(key.as_bytes()), value(raw))
}

#[inline(always)]
fn value(raw: Raw<'_>) -> Value<'_> {
    match raw {
        Raw::Unsigned(number) => Value::Uint(number),
        Raw::Signed(number) => Value::Int(number),
        Raw::Float(number) => Value::Float(number),
        Raw::Bool(flag) => Value::Bool(flag),
        Raw::Text(text) => Value::Text(text),
    }
}
