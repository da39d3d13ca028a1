//! Markers and events: instants that a later call may change.
//!
//! Metadata may follow a marker that has an id, and an end may turn an event into a task. So both are
//! recorded as marks that stay open under a key. One that is never closed is a plain mark to the reader.
//! Only the newest stay open, so that a million of them fill no table, here or in the reader.

use std::ffi::{c_char, c_int};
use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::{self as recorder, Arg, Count, EventName, Key, Kind, Name, Value, guard};

use super::clock::{ClockDomain, time};
use super::handles::{self, Domain, Id, StringHandle};
use super::tasks::{self, name_of};
use crate::open::{self, Space};
use crate::registry::Registry;
use crate::session::NameCell;

/// How many starts of one event on one thread an end can reach back.
const NESTED_EVENTS: u64 = 256;
const EVENT_ERROR: c_int = -1;

/// The keys of the open markers. A new one takes the slot of its key's low bits, and closes the one there.
static OPEN_MARKERS: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; 4096];

fn scope_argument(scope: c_int) -> Arg<'static> {
    let scope: &[u8] = match scope {
        1 => b"global",
        2 => b"process",
        3 => b"thread",
        4 => b"task",
        5 => b"marker",
        _ => b"unknown",
    };
    Arg::new(recorder::label(b"scope"), Value::Name(recorder::label(scope)))
}

fn mark(domain: Option<&Domain>, id: Id, name: EventName<'_>, args: &[Arg<'_>]) {
    if id.is_none() {
        return recorder::mark(name, args);
    }
    let key = tasks::key(Space::IttMarker, domain, id);
    let slot = &OPEN_MARKERS[key.0.get() as usize % OPEN_MARKERS.len()];
    if let Some(older) = NonZeroU64::new(slot.swap(key.0.get(), Relaxed)) {
        open::end_if_open(Key(older), &[]);
    }
    open::begin(key, Kind::Mark, name, args);
}

pub extern "C" fn marker(domain: Option<&Domain>, id: Id, handle: Option<&StringHandle>, scope: c_int) {
    guard(|| mark(domain, id, name_of(domain, handle), &[scope_argument(scope)]));
}

pub extern "C" fn marker_ex(
    domain: Option<&Domain>,
    clock: Option<&ClockDomain>,
    at: u64,
    id: Id,
    handle: Option<&StringHandle>,
    scope: c_int,
) {
    guard(|| {
        mark(domain, id, name_of(domain, handle), &[scope_argument(scope), Arg::start(time(clock, at))])
    });
}

/// An event's handle is an `int`: its name's number.
fn event_cell(event: c_int) -> Option<&'static NameCell> {
    static NAMES: [NameCell; recorder::limits::NAMES as usize + 2048] =
        [const { NameCell::new() }; recorder::limits::NAMES as usize + 2048];
    NAMES.get(usize::try_from(event).ok()?)
}

pub unsafe extern "C" fn event_create(text: *const c_char, length: c_int) -> c_int {
    guard(|| {
        // SAFETY: ITT passes null or that many bytes.
        let text = unsafe { super::control::counted(text, length as usize) };
        let name = recorder::name(handles::domain_named(Some(b"events")), text);
        let event = name.number() as c_int;
        if let Some(cell) = event_cell(event) {
            cell.set(name);
        }
        event
    })
}

/// The event's name, and how many of this thread's starts of it have had no end. An unknown handle is misuse.
fn resolve(event: c_int) -> Option<(&'static Name, &'static AtomicU64)> {
    static DEPTHS: Registry<AtomicU64> = Registry::new();
    let Some(name) = event_cell(event).and_then(NameCell::get) else {
        recorder::count(Count::UnknownId);
        return None;
    };
    let key = [event as u64, open::this_thread()];
    let depth = DEPTHS.get_or_insert(key, AtomicU64::default);
    if depth.is_none() {
        recorder::count(Count::LostWriteFailed);
    }
    Some((name, depth?))
}

fn event_key(event: c_int, depth: u64) -> Key {
    open::key(Space::IttEvent, &[event as u64, open::this_thread(), depth % NESTED_EVENTS])
}

pub extern "C" fn event_start(event: c_int) -> c_int {
    guard(|| {
        let Some((name, depth)) = resolve(event) else { return EVENT_ERROR };
        let key = event_key(event, depth.fetch_add(1, Relaxed));
        if open::state(key).is_some() {
            open::end_if_open(key, &[]);
        }
        open::begin(key, Kind::Mark, name.into(), &[]);
        0
    })
}

/// ITT ignores an end with no start.
pub extern "C" fn event_end(event: c_int) -> c_int {
    guard(|| {
        let Some((_, depth)) = resolve(event) else { return EVENT_ERROR };
        if let Ok(before) = depth.fetch_update(Relaxed, Relaxed, |depth| depth.checked_sub(1)) {
            open::end_if_open(event_key(event, before - 1), &[Arg::kind(Kind::Task)]);
        }
        0
    })
}
