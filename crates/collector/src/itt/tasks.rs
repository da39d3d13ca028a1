//! Nested tasks, which become ranges; and overlapped tasks and regions, which become tasks.
//!
//! A function whose name ends in `_ex` takes the time from the program.

use std::ffi::c_void;

use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Arg, EventName, KeepErrno, Kind, Lane, Name, guard};

use super::clock::{ClockDomain, time};
use super::domains::{IttDomain, cached_domain_name, domain_name, lane};
use super::ids::IttId;
use super::string_handles::{StringHandle, cached_event_name, event_name};
use crate::open_ids::{self, IdSpace};
use crate::registry::Registry;
use crate::strings::CText;
use crate::sys;

/// The hot path, for a task with no id whose handles have been used before, calls nothing.
///
/// Its slow path is `extern "C"` and has its own guard, so that it cannot unwind and is reached by a jump.
pub extern "C" fn task_begin(
    domain: Option<&IttDomain>,
    id: IttId,
    _parent: IttId,
    handle: Option<&StringHandle>,
) {
    #[inline(never)]
    extern "C" fn slow_path(domain: Option<&IttDomain>, id: &IttId, handle: Option<&StringHandle>) {
        guard(|| begin(domain, *id, event_name(domain, handle), &[]));
    }
    guard(|| {
        let Some(domain_name) = cached_domain_name(domain) else { return slow_path(domain, &id, handle) };
        match cached_event_name(domain_name, handle) {
            Some(name) if id.is_none() => recorder::push(Lane::of(domain_name), name),
            _ => slow_path(domain, &id, handle),
        }
    })
}

pub extern "C" fn task_end(domain: Option<&IttDomain>) {
    #[cold]
    #[inline(never)]
    extern "C" fn slow_path(domain: Option<&IttDomain>) {
        guard(|| recorder::pop(lane(domain)));
    }
    guard(|| match cached_domain_name(domain) {
        Some(name) => recorder::pop(Lane::of(name)),
        None => slow_path(domain),
    })
}

pub extern "C" fn task_begin_fn(
    domain: Option<&IttDomain>,
    id: IttId,
    _parent: IttId,
    function: *const c_void,
) {
    guard(|| begin(domain, id, function_name(domain, function).into(), &[]));
}

pub extern "C" fn task_begin_ex(
    domain: Option<&IttDomain>,
    clock: Option<&ClockDomain>,
    at: u64,
    id: IttId,
    _parent: IttId,
    handle: Option<&StringHandle>,
) {
    guard(|| begin(domain, id, event_name(domain, handle), &[Arg::start(time(clock, at))]));
}

pub extern "C" fn task_begin_fn_ex(
    domain: Option<&IttDomain>,
    clock: Option<&ClockDomain>,
    at: u64,
    id: IttId,
    _parent: IttId,
    function: *const c_void,
) {
    guard(|| begin(domain, id, function_name(domain, function).into(), &[Arg::start(time(clock, at))]));
}

pub extern "C" fn task_end_ex(domain: Option<&IttDomain>, clock: Option<&ClockDomain>, at: u64) {
    guard(|| recorder::pop_with(lane(domain), &[Arg::end(time(clock, at))]));
}

/// Begins a nested task, which metadata can name by its id.
#[inline(always)]
fn begin(domain: Option<&IttDomain>, id: IttId, name: EventName<'_>, args: &[Arg<'_>]) {
    recorder::push_with(lane(domain), name, args);
    if !id.is_none() {
        recorder::tag_lane(lane(domain), id.key(IdSpace::IttTask, domain));
    }
}

/// The function's exported symbol, or else its address.
fn function_name(domain: Option<&IttDomain>, function: *const c_void) -> &'static Name {
    static FUNCTIONS: Registry<&Name> = Registry::new();
    let domain = domain_name(domain);
    let key = [std::ptr::from_ref(domain) as u64, function as u64];
    if let Some(name) = FUNCTIONS.get(key) {
        return name;
    }
    let _errno = KeepErrno::new();
    // SAFETY: it is null, or a symbol's name in the library whose function is running.
    let symbol = unsafe { CText::from_ptr(sys::symbol_name(function)) };
    let mut address = Text::<32>::new();
    address.print(format_args!("{function:p}"));
    let name = recorder::name(domain, symbol.bytes().unwrap_or(address.as_bytes()));
    FUNCTIONS.insert(key, name);
    name
}

pub extern "C" fn task_begin_overlapped(
    domain: Option<&IttDomain>,
    id: IttId,
    _parent: IttId,
    handle: Option<&StringHandle>,
) {
    guard(|| open_ids::begin(id.key(IdSpace::IttTask, domain), Kind::Task, event_name(domain, handle), &[]));
}

pub extern "C" fn task_end_overlapped(domain: Option<&IttDomain>, id: IttId) {
    guard(|| open_ids::end(id.key(IdSpace::IttTask, domain), &[]));
}

pub extern "C" fn task_begin_overlapped_ex(
    domain: Option<&IttDomain>,
    clock: Option<&ClockDomain>,
    at: u64,
    id: IttId,
    _parent: IttId,
    handle: Option<&StringHandle>,
) {
    guard(|| {
        let key = id.key(IdSpace::IttTask, domain);
        open_ids::begin(key, Kind::Task, event_name(domain, handle), &[Arg::start(time(clock, at))]);
    })
}

pub extern "C" fn task_end_overlapped_ex(
    domain: Option<&IttDomain>,
    clock: Option<&ClockDomain>,
    at: u64,
    id: IttId,
) {
    guard(|| open_ids::end(id.key(IdSpace::IttTask, domain), &[Arg::end(time(clock, at))]));
}

/// ITT ignores a second begin with the id of an open region.
pub extern "C" fn region_begin(
    domain: Option<&IttDomain>,
    id: IttId,
    _parent: IttId,
    handle: Option<&StringHandle>,
) {
    guard(|| {
        let key = id.key(IdSpace::IttRegion, domain);
        if id.is_none() || !open_ids::is_open(key) {
            open_ids::begin(key, Kind::Task, event_name(domain, handle), &[]);
        }
    })
}

/// ITT ignores an end with no begin, so that is no misuse.
pub extern "C" fn region_end(domain: Option<&IttDomain>, id: IttId) {
    guard(|| open_ids::end_if_open(id.key(IdSpace::IttRegion, domain), &[]));
}
