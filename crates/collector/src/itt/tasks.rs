//! Tasks, regions and frames.

use std::ffi::c_void;
use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::text::Text;
use rangemark_recorder::{
    self as recorder, Arg, EventName, KeepErrno, Key, Kind, Lane, Name, NameMap, guard,
};

use super::clock::{ClockDomain, time};
use super::handles::{self, Domain, Id, StringHandle, domain_name, known_domain, known_name};
use crate::open::{self, Space};
use crate::registry::Registry;
use crate::session::optional_bytes;

type In<'a, T> = Option<&'a T>;

pub fn name_of<'a>(domain: In<'_, Domain>, handle: In<'a, StringHandle>) -> EventName<'a> {
    handles::name(domain_name(domain), handle)
}

fn lane(domain: In<'_, Domain>) -> Lane {
    Lane::of(domain_name(domain))
}

pub extern "C" fn task_begin(domain: In<'_, Domain>, id: Id, _parent: Id, handle: In<'_, StringHandle>) {
    #[inline(never)]
    extern "C" fn generally(domain: In<'_, Domain>, id: &Id, handle: In<'_, StringHandle>) {
        guard(|| begin(domain, *id, name_of(domain, handle), &[]));
    }
    guard(|| match known_domain(domain).and_then(|domain| Some((domain, known_name(domain, handle)?))) {
        Some((domain, name)) if id.is_none() => recorder::push(Lane::of(domain), name),
        _ => generally(domain, &id, handle),
    })
}

/// Begins a nested task, which metadata can name by its id.
#[inline(always)]
fn begin(domain: In<'_, Domain>, id: Id, name: EventName<'_>, args: &[Arg<'_>]) {
    recorder::push_with(lane(domain), name, args);
    if !id.is_none() {
        recorder::tag_lane(lane(domain), key(Space::IttTask, domain, id));
    }
}

pub extern "C" fn task_end(domain: In<'_, Domain>) {
    #[cold]
    #[inline(never)]
    extern "C" fn resolving(domain: In<'_, Domain>) {
        guard(|| recorder::pop(lane(domain)));
    }
    guard(|| match known_domain(domain) {
        Some(domain) => recorder::pop(Lane::of(domain)),
        None => resolving(domain),
    })
}

/// The function's exported symbol, or else its address.
fn function_name(domain: In<'_, Domain>, function: *const c_void) -> &'static Name {
    static FUNCTIONS: Registry<&Name> = Registry::new();
    let domain = domain_name(domain);
    let key = [std::ptr::from_ref(domain) as u64, function as u64];
    if let Some(name) = FUNCTIONS.get(key) {
        return name;
    }
    let _errno = KeepErrno::new();
    // SAFETY: Dl_info is plain pointers, any address may be asked about, and a symbol is a C string.
    let symbol = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(function, &mut found);
        optional_bytes(found.dli_sname)
    };
    let mut address = Text::<32>::new();
    address.print(format_args!("{function:p}"));
    let name = recorder::name(domain, symbol.unwrap_or(address.as_bytes()));
    FUNCTIONS.insert(key, name);
    name
}

pub extern "C" fn task_begin_fn(domain: In<'_, Domain>, id: Id, _parent: Id, function: *const c_void) {
    guard(|| begin(domain, id, function_name(domain, function).into(), &[]));
}

pub extern "C" fn task_begin_ex(
    domain: In<'_, Domain>,
    clock: In<'_, ClockDomain>,
    at: u64,
    id: Id,
    _parent: Id,
    handle: In<'_, StringHandle>,
) {
    guard(|| begin(domain, id, name_of(domain, handle), &[Arg::start(time(clock, at))]));
}

pub extern "C" fn task_begin_fn_ex(
    domain: In<'_, Domain>,
    clock: In<'_, ClockDomain>,
    at: u64,
    id: Id,
    _parent: Id,
    function: *const c_void,
) {
    guard(|| begin(domain, id, function_name(domain, function).into(), &[Arg::start(time(clock, at))]));
}

pub extern "C" fn task_end_ex(domain: In<'_, Domain>, clock: In<'_, ClockDomain>, at: u64) {
    guard(|| recorder::pop_with(lane(domain), &[Arg::end(time(clock, at))]));
}

pub fn key(space: Space, domain: In<'_, Domain>, id: Id) -> Key {
    // OpenCV's regions have no id, and nest on each thread.
    let thread = if matches!(space, Space::IttRegion) && id.is_none() { open::this_thread() } else { 0 };
    open::key(space, &[domain_name(domain).number().into(), id.0[0], id.0[1], id.0[2], thread])
}

pub extern "C" fn task_begin_overlapped(
    domain: In<'_, Domain>,
    id: Id,
    _parent: Id,
    handle: In<'_, StringHandle>,
) {
    guard(|| open::begin(key(Space::IttTask, domain, id), Kind::Task, name_of(domain, handle), &[]));
}

pub extern "C" fn task_end_overlapped(domain: In<'_, Domain>, id: Id) {
    guard(|| {
        open::end(key(Space::IttTask, domain, id), &[]);
    })
}

pub extern "C" fn task_begin_overlapped_ex(
    domain: In<'_, Domain>,
    clock: In<'_, ClockDomain>,
    at: u64,
    id: Id,
    _parent: Id,
    handle: In<'_, StringHandle>,
) {
    guard(|| {
        open::begin(
            key(Space::IttTask, domain, id),
            Kind::Task,
            name_of(domain, handle),
            &[Arg::start(time(clock, at))],
        );
    })
}

pub extern "C" fn task_end_overlapped_ex(
    domain: In<'_, Domain>,
    clock: In<'_, ClockDomain>,
    at: u64,
    id: Id,
) {
    guard(|| {
        open::end(key(Space::IttTask, domain, id), &[Arg::end(time(clock, at))]);
    })
}

/// ITT ignores a second begin with the id of an open region.
pub extern "C" fn region_begin(domain: In<'_, Domain>, id: Id, _parent: Id, handle: In<'_, StringHandle>) {
    guard(|| {
        let key = key(Space::IttRegion, domain, id);
        if id.is_none() || open::state(key).is_none() {
            open::begin(key, Kind::Task, name_of(domain, handle), &[]);
        }
    })
}

/// ITT ignores an end with no begin, so that is no misuse. The same holds for frames.
pub extern "C" fn region_end(domain: In<'_, Domain>, id: Id) {
    guard(|| {
        open::end_if_open(key(Space::IttRegion, domain, id), &[]);
    })
}

/// A frame has no name but its domain's.
fn frame_name(domain: In<'_, Domain>) -> EventName<'static> {
    let domain = domain_name(domain);
    recorder::name(domain, domain.text()).into()
}

/// Holds the key of the domain's newest frame.
fn newest_frame(domain: In<'_, Domain>) -> Option<&'static AtomicU64> {
    static NEWEST: NameMap<AtomicU64> = NameMap::new();
    NEWEST.get(domain_name(domain))
}

/// A second begin with the same id is ignored; with no id, it ends the frame before.
pub extern "C" fn frame_begin_v3(domain: In<'_, Domain>, id: In<'_, Id>) {
    guard(|| {
        let key = key(Space::IttFrame, domain, id.copied().unwrap_or_default());
        if open::state(key).is_some() {
            if id.is_some() {
                return;
            }
            open::end_if_open(key, &[]);
        }
        if let Some(newest) = newest_frame(domain) {
            newest.store(key.0.get(), Relaxed);
        }
        open::begin(key, Kind::Frame, frame_name(domain), &[]);
    })
}

pub extern "C" fn frame_end_v3(domain: In<'_, Domain>, id: In<'_, Id>) {
    guard(|| {
        let newest = newest_frame(domain).filter(|_| id.is_none());
        let newest = newest.and_then(|newest| NonZeroU64::new(newest.load(Relaxed))).map(Key);
        open::end_if_open(
            newest.unwrap_or_else(|| key(Space::IttFrame, domain, id.copied().unwrap_or_default())),
            &[],
        );
    })
}

pub extern "C" fn frame_submit_v3(domain: In<'_, Domain>, _: In<'_, Id>, begin: u64, end: u64) {
    guard(|| {
        let times = [Arg::start(time(None, begin)), Arg::end(time(None, end))];
        if let Some(key) = recorder::open(Kind::Frame, frame_name(domain), None, &times) {
            recorder::close(key, &[]);
        }
    })
}
