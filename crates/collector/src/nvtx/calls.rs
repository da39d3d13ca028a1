//! The callbacks for marks, ranges and names, those of the payload extension among them.
//!
//! They are unsafe alike: NVTX passes strings that are null or terminated, and attributes and payloads that
//! the program filled in as its headers demand.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::{self as recorder, Arg, EventName, Kind, Lane, guard};

use super::attributes::{self, Attributes};
use super::handles::{self, Domain, Registered, create_domain, resolve};
use super::payload::{self, Payload};
use crate::open::{self, Space};
use crate::session::{NoteOnce, name_bytes};
use crate::{message, wide};

/// Further domains share a count with an earlier one. Only the numbers that push and pop return suffer.
const COUNTED_DOMAINS: usize = 64;
thread_local!(static LEVELS: [Cell<c_int>; COUNTED_DOMAINS] = const { [const { Cell::new(0) }; COUNTED_DOMAINS] });

/// Moves the thread's depth in a domain, and gives the level that was opened or closed; -1 if there is none.
#[inline(always)]
fn step_level(domain: Domain, step: c_int) -> c_int {
    LEVELS.with(|levels| {
        let level = &levels[domain.map_or(0, |domain| domain.index) % COUNTED_DOMAINS];
        let after = level.get().saturating_add(step);
        level.replace(after.max(0)).min(after)
    })
}

fn mark(_: Domain, name: EventName<'_>, args: &[Arg<'_>]) {
    recorder::mark(name, args);
}

fn start(_: Domain, name: EventName<'_>, args: &[Arg<'_>]) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Relaxed);
    open::begin(open::key(Space::Nvtx, &[id]), Kind::Task, name, args);
    id
}

#[inline(always)]
fn push(domain: Domain, name: EventName<'_>, args: &[Arg<'_>]) -> c_int {
    message::push(resolve(domain), name, args);
    step_level(domain, 1)
}

/// Defines the five forms of a call: with narrow text, wide text, attributes, attributes in a domain, and payloads.
macro_rules! five_forms {
    ($record:ident -> $result:ty: $narrow:ident $wide:ident $ex:ident $in_domain:ident $payloads:ident) => {
        pub unsafe extern "C" fn $narrow(text: *const c_char) -> $result {
            guard(|| {
                // SAFETY: see the module's note.
                message::with(resolve(None), unsafe { name_bytes(text) }, |name, args| {
                    $record(None, name, args)
                })
            })
        }

        pub unsafe extern "C" fn $wide(text: *const u32) -> $result {
            guard(|| {
                let record =
                    |text: &[u8]| message::with(resolve(None), text, |name, args| $record(None, name, args));
                // SAFETY: see the module's note.
                unsafe { wide::with_name(text, record) }
            })
        }

        pub unsafe extern "C" fn $ex(attributes: *const Attributes) -> $result {
            // SAFETY: see the module's note.
            guard(|| unsafe { $in_domain(None, attributes) })
        }

        pub unsafe extern "C" fn $in_domain(domain: Domain, attributes: *const Attributes) -> $result {
            guard(|| {
                // SAFETY: see the module's note.
                unsafe {
                    attributes::with(resolve(domain), attributes, |name, args| $record(domain, name, args))
                }
            })
        }

        pub unsafe extern "C" fn $payloads(
            domain: Domain,
            payloads: *const Payload,
            count: usize,
        ) -> $result {
            guard(|| {
                // SAFETY: see the module's note.
                unsafe {
                    payload::with_event(resolve(domain), payloads, count, |name, args| {
                        $record(domain, name, args)
                    })
                }
            })
        }
    };
}

five_forms!(mark -> (): mark_narrow mark_wide mark_ex domain_mark mark_payload);
five_forms!(start -> u64: start_narrow start_wide start_ex domain_start start_payload);
five_forms!(push -> c_int: push_narrow push_wide push_ex domain_push push_payload);

pub extern "C" fn end(id: u64) {
    guard(|| {
        open::end(open::key(Space::Nvtx, &[id]), &[]);
    })
}

pub extern "C" fn domain_end(_: Domain, id: u64) {
    guard(|| end(id));
}

pub unsafe extern "C" fn end_payload(domain: Domain, id: u64, payloads: *const Payload, count: usize) {
    guard(|| {
        let key = open::key(Space::Nvtx, &[id]);
        // SAFETY: see the module's note.
        unsafe { payload::with_ending(resolve(domain), payloads, count, |args| open::end(key, args)) };
    })
}

pub extern "C" fn pop() -> c_int {
    guard(|| domain_pop(None))
}

#[inline(always)]
pub extern "C" fn domain_pop(domain: Domain) -> c_int {
    guard(|| {
        recorder::pop(Lane::of(resolve(domain)));
        step_level(domain, -1)
    })
}

pub unsafe extern "C" fn pop_payload(domain: Domain, payloads: *const Payload, count: usize) -> c_int {
    guard(|| {
        let name = resolve(domain);
        // SAFETY: see the module's note.
        unsafe {
            payload::with_ending(name, payloads, count, |args| recorder::pop_with(Lane::of(name), args))
        };
        step_level(domain, -1)
    })
}

/// Clients ask once and keep the answer, so it cannot follow a pause.
pub extern "C" fn is_enabled(_: Domain) -> u8 {
    1
}

/// Stands for both calls that submit events after the fact, and ignores their arguments.
pub extern "C" fn submit_deferred() {
    static SAID: NoteOnce = NoteOnce::new();
    guard(|| {
        SAID.note("events that the program passed to nvtxEventSubmit or nvtxEventBatchSubmit were left out")
    });
}

/// Defines the narrow and the wide form of a call whose last argument is text.
macro_rules! two_forms {
    ($narrow:ident $wide:ident ($($argument:ident: $type:ty),*) -> $result:ty, |$text:ident| $body:expr) => {
        pub unsafe extern "C" fn $narrow($($argument: $type,)* text: *const c_char) -> $result {
            guard(|| {
                // SAFETY: see the module's note.
                let $text = unsafe { name_bytes(text) };
                $body
            })
        }

        pub unsafe extern "C" fn $wide($($argument: $type,)* text: *const u32) -> $result {
            // SAFETY: see the module's note.
            guard(|| unsafe { wide::with_name(text, |$text| $body) })
        }
    };
}

fn name_thread(tid: u32, text: &[u8]) {
    if tid == recorder::thread_id() {
        recorder::name_thread(text)
    } else {
        recorder::name_other_thread(tid, text)
    }
}

two_forms!(name_category_narrow name_category_wide (id: u32) -> (), |text| handles::name_category(resolve(None), id, text));
two_forms!(domain_name_category_narrow domain_name_category_wide (domain: Domain, id: u32) -> (), |text| handles::name_category(resolve(domain), id, text));
two_forms!(name_thread_narrow name_thread_wide (tid: u32) -> (), |text| name_thread(tid, text));
two_forms!(register_narrow register_wide (_domain: Domain) -> Option<&'static Registered>, |text| Some(Registered::new(text)));
two_forms!(create_domain_narrow create_domain_wide () -> Domain, |text| create_domain(text));
