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
use super::domains::{IttDomain, domain_called};
use super::ids::IttId;
use super::string_handles::{StringHandle, event_name};
use super::values::counted_text;
use crate::cached_name::CachedName;
use crate::open_ids::{self, IdSpace};
use crate::registry::Registry;
use crate::strings::CText;

/// How many starts of one event on one thread an end can reach back.
const MAX_NESTED_EVENTS: u64 = 256;
/// Above the number of any name.
const MAX_EVENTS: usize = recorder::limits::NAMES as usize + 2048;
const EVENT_ERROR: c_int = -1;

/// The keys of the open markers. A new one takes the slot of its key's low bits, and closes the one there.
static OPEN_MARKERS: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; 4096];
/// By event. An event's handle is an `int`, for which its name's number serves.
static EVENT_NAMES: [CachedName; MAX_EVENTS] = [const { CachedName::new() }; MAX_EVENTS];

pub extern "C" fn marker(domain: Option<&IttDomain>, id: IttId, handle: Option<&StringHandle>, scope: c_int) {
    guard(|| mark(domain, id, event_name(domain, handle), &[scope_argument(scope)]));
}

pub extern "C" fn marker_ex(
    domain: Option<&IttDomain>,
    clock: Option<&ClockDomain>,
    at: u64,
    id: IttId,
    handle: Option<&StringHandle>,
    scope: c_int,
) {
    guard(|| {
        let name = event_name(domain, handle);
        mark(domain, id, name, &[scope_argument(scope), Arg::start(time(clock, at))]);
    })
}

fn mark(domain: Option<&IttDomain>, id: IttId, name: EventName<'_>, args: &[Arg<'_>]) {
    if id.is_none() {
        return recorder::mark(name, args);
    }
    let key = id.key(IdSpace::IttMarker, domain);
    let slot = &OPEN_MARKERS[key.0.get() as usize % OPEN_MARKERS.len()];
    if let Some(older) = NonZeroU64::new(slot.swap(key.0.get(), Relaxed)) {
        open_ids::end_if_open(Key(older), &[]);
    }
    open_ids::begin(key, Kind::Mark, name, args);
}

/// Names an `__itt_scope`.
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

pub unsafe extern "C" fn event_create(text: *const c_char, length: c_int) -> c_int {
    guard(|| {
        // SAFETY: ITT passes null or a name of that length.
        let text = unsafe { counted_text(text, length as isize) };
        let name = recorder::name(domain_called(CText::new(c"events")), text);
        if let Some(slot) = EVENT_NAMES.get(name.number() as usize) {
            slot.set(name);
        }
        name.number() as c_int
    })
}

pub extern "C" fn event_start(event: c_int) -> c_int {
    guard(|| {
        let Some(event) = ThreadEvent::find(event) else { return EVENT_ERROR };
        let key = event.key(event.depth.fetch_add(1, Relaxed));
        if open_ids::is_open(key) {
            open_ids::end_if_open(key, &[]);
        }
        open_ids::begin(key, Kind::Mark, event.name.into(), &[]);
        0
    })
}

/// ITT ignores an end with no start.
pub extern "C" fn event_end(event: c_int) -> c_int {
    guard(|| {
        let Some(event) = ThreadEvent::find(event) else { return EVENT_ERROR };
        if let Ok(before) = event.depth.fetch_update(Relaxed, Relaxed, |depth| depth.checked_sub(1)) {
            open_ids::end_if_open(event.key(before - 1), &[Arg::kind(Kind::Task)]);
        }
        0
    })
}

/// An event, as the calling thread sees it.
struct ThreadEvent {
    name: &'static Name,
    /// How many of this thread's starts have had no end.
    depth: &'static AtomicU64,
}

impl ThreadEvent {
    /// An unknown handle is counted as misuse, and a lack of memory as a loss.
    fn find(event: c_int) -> Option<Self> {
        static DEPTHS: Registry<AtomicU64> = Registry::new();
        let Some(name) = EVENT_NAMES.get(event as usize).and_then(CachedName::get) else {
            recorder::count(Count::UnknownId);
            return None;
        };
        let Some(depth) = DEPTHS.get_or_insert([event as u64, open_ids::this_thread()], AtomicU64::default)
        else {
            recorder::count(Count::LostWriteFailed);
            return None;
        };
        Some(Self { name, depth })
    }

    fn key(&self, depth: u64) -> Key {
        let id = [self.name.number().into(), open_ids::this_thread(), depth % MAX_NESTED_EVENTS];
        open_ids::key(IdSpace::IttEvent, &id)
    }
}
