//! Ranges, tasks, marks and counters, sent to whoever the state names.
//!
//! Recording alone is the common case when on. It is one call from the user's code, which compares the state and then
//! runs the recorder's fast path inline. ITT alone has a fast path too. Every other case leaves through a function
//! whose name ends in `slow_path`, which is out of line so that the fast path need not save registers for it.
//!
//! An open range is one [`Flag`], whose bits say who must be told of its end. The serial or the token may be 0:
//!
//! ```text
//! 62                                   32 31                               0
//! │ its serial on the stack for vendors  │ the recorder's token, inverted  │
//! ```
//!
//! So a range ends wherever it began, whatever has been paused since. A flag inverts its bits again, so that of a range
//! which is only recorded is its token, as a negative number.

use std::num::NonZeroU32;

use rangemark_recorder::{self as recorder, Arg, EventName, Key, Kind, Token, Value};

use super::flag::Flag;
use super::name_cache::{CallsiteCache, StaticName, callsite_name, text_name};
use super::names::{AnyName, NameRef};
use super::startup::started;
use super::state::EngineState;
use crate::value::Raw;
use crate::vendor::{self, TaskIds};

#[inline(always)]
fn open_range(serial: u32, token: Option<Token>) -> Flag {
    let token = match token {
        Some(token) => token.0.get(),
        None => 0,
    };
    Flag::on(u64::from(serial) << 32 | u64::from(!token))
}

#[inline(always)]
pub(super) fn recorded_range(token: Option<Token>) -> Flag {
    match token {
        Some(token) => Flag::on(!i64::from(token.0.get() as i32) as u64),
        None => Flag::OFF,
    }
}

#[inline(always)]
pub(super) fn serial_of(range: Flag) -> u32 {
    (range.bits() >> 32) as u32
}

#[inline(always)]
pub(super) fn token_of(range: Flag) -> Option<Token> {
    Some(Token(NonZeroU32::new(!range.bits() as u32)?))
}

/// Begins a range with the callsite's own name and no arguments.
#[inline(never)]
pub fn begin_at(callsite: &CallsiteCache) -> Flag {
    #[inline(never)]
    fn slow_path(callsite: &CallsiteCache) -> Flag {
        let Some(name) = callsite_name(callsite) else { return Flag::OFF };
        begin_without_arguments(name.get())
    }
    if let Some(name) = callsite.only_recorded() {
        return recorded_range(recorder::begin(name));
    }
    match callsite.cached() {
        Some(name) if EngineState::only_feeds_itt() => begin_in_itt(name),
        _ => slow_path(callsite),
    }
}

#[inline(never)]
pub fn begin_text(domain: &StaticName, text: &str) -> Flag {
    #[inline(never)]
    fn slow_path(domain: &StaticName, text: &str) -> Flag {
        let Some(name) = text_name(domain, text) else { return Flag::OFF };
        begin_without_arguments(name)
    }
    /// It is a function of its own so that a paused program saves no registers for it.
    #[inline(never)]
    fn record(domain: NameRef, text: &str) -> Flag {
        recorded_range(recorder::begin_unpaused(recorder::event_name(domain, text.as_bytes())))
    }
    match domain.only_recorded() {
        Some(_) if recorder::skips_for_pause() => Flag::OFF,
        Some(domain) => record(domain, text),
        None => slow_path(domain, text),
    }
}

/// Generic so that there is a copy for each number of arguments, with its loops unrolled. That copy writes only numbers,
/// and so makes no call.
#[inline(never)]
pub fn begin<const N: usize>(name: impl AnyName, arguments: &[Arg<'_>; N]) -> Flag {
    if let (EventName::Interned(name), true) = (name.get(), EngineState::only_records()) {
        if recorder::skips_for_pause() {
            return Flag::OFF;
        }
        if let Some(token) = recorder::try_begin_with_numbers(name, arguments) {
            return recorded_range(Some(token));
        }
    }
    begin_with_any(name.get(), arguments)
}

/// Begins a range with any number of arguments, of any type.
#[inline(never)]
pub fn begin_with_any(name: EventName<'_>, arguments: &[Arg<'_>]) -> Flag {
    if EngineState::only_records() {
        return recorded_range(recorder::begin_with(name, arguments));
    }
    begin_slow_path(name, arguments, None)
}

#[inline(always)]
pub(super) fn begin_without_arguments(name: EventName<'_>) -> Flag {
    if EngineState::only_feeds_itt() { begin_in_itt(name.intern()) } else { begin_slow_path(name, &[], None) }
}

#[inline(never)]
fn begin_in_itt(name: NameRef) -> Flag {
    open_range(vendor::begin(vendor::ITT, name, &[], None), None)
}

/// Begins a range, or enters `task`.
///
/// The vendors come first here and last in [`end`], so that their time is not counted in ours. They need each name
/// for longer than the call, so for them it is interned.
#[inline(never)]
fn begin_slow_path(name: EventName<'_>, arguments: &[Arg<'_>], task: Option<&ActiveTask>) -> Flag {
    let state = EngineState::before_event();
    let mut serial = 0;
    if state.vendors() != 0 {
        let task_ids = task.and_then(|task| task.vendor_ids.as_deref());
        serial = vendor::begin(state.vendors(), name.intern(), arguments, task_ids);
    }
    let mut token = None;
    if state.records() {
        token = match task {
            Some(ActiveTask { key: Some(key), name, .. }) => recorder::enter(*key, name, arguments),
            _ => recorder::begin_with(name, arguments),
        };
    }
    if serial == 0 { recorded_range(token) } else { open_range(serial, token) }
}

#[inline(never)]
pub fn end(range: Flag) {
    #[inline(never)]
    fn slow_path(range: Flag) {
        end(recorded_range(token_of(range)));
        end_in_vendors(serial_of(range));
    }
    match (i32::try_from(!range.bits() as i64), token_of(range)) {
        (Ok(token), _) => _ = recorder::end(Token(NonZeroU32::MIN | token as u32)),
        (Err(_), Some(_)) => slow_path(range),
        (Err(_), None) => end_in_vendors(serial_of(range)),
    }
}

#[inline(never)]
pub(super) fn end_in_vendors(serial: u32) {
    vendor::end(serial, || EngineState::now().vendors());
}

/// Adds arguments to an open range of this thread, in the trace.
#[cfg(feature = "tracing")]
pub fn annotate(range: Flag, arguments: &[Arg<'_>]) {
    if !range.is_on() {
        return;
    }
    if let Some(token) = token_of(range) {
        recorder::annotate(token, arguments);
    }
}

#[inline(never)]
pub fn link() -> Option<Key> {
    if started().records() { recorder::link() } else { None }
}

#[inline(never)]
pub fn enter_link(link: Key) -> Flag {
    recorded_range(recorder::enter_link(link))
}

/// For a task's begin: its cause is what the thread is inside.
#[inline(always)]
pub fn caused_here() -> Arg<'static> {
    Arg::cause(None)
}

/// A task that somebody listens for.
pub struct ActiveTask {
    /// What its polls are called.
    pub(super) name: NameRef,
    /// `None` if its begin is not in the trace.
    pub(super) key: Option<Key>,
    pub(super) vendor_ids: Option<Box<TaskIds>>,
}

impl ActiveTask {
    #[inline]
    pub fn begin<'a>(name: impl AnyName, arguments: &(impl AsRef<[Arg<'a>]> + ?Sized)) -> Option<Self> {
        #[inline(never)]
        fn record<'a>(name: NameRef, arguments: &(impl AsRef<[Arg<'a>]> + ?Sized)) -> Option<Key> {
            recorder::open(Kind::Task, name, None, arguments.as_ref())
        }
        match name.get() {
            // Even if its begin was paused or lost, its polls are still to be recorded or counted.
            EventName::Interned(name) if EngineState::only_records() => {
                Some(Self { name, key: record(name, arguments), vendor_ids: None })
            }
            name => Some(Self::begin_slow_path(name, arguments.as_ref())),
        }
    }

    #[inline(never)]
    fn begin_slow_path(name: EventName<'_>, arguments: &[Arg<'_>]) -> Self {
        let state = EngineState::before_event();
        let mut vendor_ids = None;
        if state.vendors() != 0 {
            let own_arguments = match arguments {
                [cause, rest @ ..] if cause.label().is_none() => rest,
                _ => arguments,
            };
            vendor_ids = vendor::start(state.vendors(), name.intern(), own_arguments);
        }
        let key = if state.records() { recorder::open(Kind::Task, name, None, arguments) } else { None };
        // The text is gone by the time of a poll. A reader finds it through the key, but a vendor cannot.
        let name = match name {
            EventName::Inline(..) if key.is_some() && vendor::attached() == 0 => &recorder::NAME_OF_TASK,
            name => name.intern(),
        };
        Self { name, key, vendor_ids }
    }

    #[inline(never)]
    pub fn enter(&self) -> Flag {
        match self.key {
            Some(key) if EngineState::only_records() => recorded_range(recorder::enter(key, self.name, &[])),
            _ => begin_slow_path(self.name.get(), &[], Some(self)),
        }
    }

    /// What stands for it as a cause.
    #[cfg(any(feature = "tracing", feature = "__bindings"))]
    pub fn key(&self) -> Option<Key> {
        self.key
    }

    /// `None` stands for what the thread is inside.
    pub fn set_cause(&self, cause: Option<Key>) {
        if let Some(key) = self.key {
            recorder::annotate_key(key, &[Arg::cause(cause)]);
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
        if let Some(ids) = self.vendor_ids {
            vendor::stop(self.name, ids);
        }
    }
}

#[cfg(feature = "tracing")]
impl ActiveTask {
    /// A task for the trace alone, since a vendor's profiler cannot take one back.
    pub fn begin_tentatively(name: NameRef, cause: Option<Key>, mut arguments: Vec<Arg<'_>>) -> Self {
        if cause.is_some() {
            arguments.insert(0, Arg::cause(cause));
        }
        let records = EngineState::now().records();
        let key = if records { recorder::open(Kind::Task, name, None, &arguments) } else { None };
        Self { name, key, vendor_ids: None }
    }

    pub fn enter_with(&self, arguments: &[Arg<'_>]) -> Flag {
        begin_slow_path(self.name.get(), arguments, Some(self))
    }

    pub fn annotate(&self, arguments: &[Arg<'_>]) {
        if let Some(key) = self.key {
            recorder::annotate_key(key, arguments);
        }
    }

    /// Takes back a tentative task. Its entries stay, as plain ranges.
    pub fn withdraw(self) {
        if let Some(key) = self.key {
            recorder::cancel(key);
        }
    }
}

pub fn mark(name: impl AnyName, arguments: &[Arg<'_>]) {
    let name = name.get();
    let state = EngineState::before_event();
    if state.records() {
        recorder::mark(name, arguments);
    }
    if state.vendors() != 0 {
        vendor::mark(state.vendors(), name.intern(), arguments);
    }
}

pub fn counter(name: EventName<'_>, number: Raw<'_>) {
    counter_value(name, to_value(number));
}

#[inline]
pub fn counter_value(name: EventName<'_>, value: Value<'_>) {
    let state = EngineState::now();
    if state.records() {
        recorder::counter(name, value, &[]);
    }
    if state.vendors() != 0 {
        vendor::counter(state.vendors(), name.intern(), value);
    }
}

#[inline(always)]
pub fn argument<'a>(key: &StaticName, raw: Raw<'a>) -> Arg<'a> {
    Arg::new(key.as_key(), to_value(raw))
}

/// An argument whose key is known only at run time.
#[cfg(feature = "tracing")]
pub fn foreign_argument<'a>(key: &str, raw: Raw<'a>) -> Arg<'a> {
    Arg::new(recorder::label(key.as_bytes()), to_value(raw))
}

#[inline(always)]
fn to_value(raw: Raw<'_>) -> Value<'_> {
    match raw {
        Raw::Unsigned(number) => Value::Uint(number),
        Raw::Signed(number) => Value::Int(number),
        Raw::Float(number) => Value::Float(number),
        Raw::Bool(flag) => Value::Bool(flag),
        Raw::Text(text) => Value::Text(text),
    }
}
