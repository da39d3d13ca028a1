//! The callbacks for marks, ranges and names, those of the payload extension among them.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::{self as recorder, Arg, EventName, Key, Kind, Lane, guard};

use super::attributes::AttributesPointer;
use super::handles::{self, DomainHandle, RegisteredString, create_domain, domain_name};
use super::payload::{self, PayloadBlob};
use crate::message;
use crate::open_ids::{self, IdSpace};
use crate::session::NoteOnce;
use crate::strings::{CText, WideText};

/// Further domains share a depth with an earlier one. Only the levels that push and pop return suffer.
const MAX_COUNTED_DOMAINS: usize = 64;

thread_local! {
    /// By domain, how many nested ranges this thread has open.
    static DEPTHS: [Cell<c_int>; MAX_COUNTED_DOMAINS] = const { [const { Cell::new(0) }; MAX_COUNTED_DOMAINS] };
}

#[inline(always)]
fn depth_index(domain: DomainHandle) -> usize {
    domain.map_or(0, |domain| domain.index) % MAX_COUNTED_DOMAINS
}

/// Gives the level that is opened, from 0.
#[inline(always)]
fn open_level(domain: DomainHandle) -> c_int {
    DEPTHS.with(|depths| {
        let depth = &depths[depth_index(domain)];
        depth.replace(depth.get().saturating_add(1))
    })
}

/// Gives the level that is closed; -1 if there is none.
#[inline(always)]
fn close_level(domain: DomainHandle) -> c_int {
    DEPTHS.with(|depths| {
        let depth = &depths[depth_index(domain)];
        let level = depth.get() - 1;
        depth.set(level.max(0));
        level
    })
}

fn range_key(id: u64) -> Key {
    open_ids::key(IdSpace::Nvtx, &[id])
}

fn mark(_: DomainHandle, name: EventName<'_>, args: &[Arg<'_>]) {
    recorder::mark(name, args);
}

fn start(_: DomainHandle, name: EventName<'_>, args: &[Arg<'_>]) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let id = NEXT_ID.fetch_add(1, Relaxed);
    open_ids::begin(range_key(id), Kind::Task, name, args);
    id
}

#[inline(always)]
fn push(domain: DomainHandle, name: EventName<'_>, args: &[Arg<'_>]) -> c_int {
    // Coming first, it shares the look-up of the thread's storage with the recorder.
    let level = open_level(domain);
    message::push(domain_name(domain), name, args);
    level
}

/// Defines the five forms of a call: with narrow text, wide text, attributes, attributes in a domain, and blobs.
macro_rules! five_forms {
    ($record:ident -> $result:ty: $narrow:ident $wide:ident $ex:ident $in_domain:ident $with_blobs:ident) => {
        pub extern "C" fn $narrow(text: CText<'_>) -> $result {
            guard(|| {
                message::with_parsed(
                    domain_name(None),
                    text.name(),
                    #[inline(always)]
                    |name, args| $record(None, name, args),
                )
            })
        }

        pub extern "C" fn $wide(text: WideText<'_>) -> $result {
            guard(|| {
                text.with_name(|text| {
                    message::with_parsed(domain_name(None), text, |name, args| $record(None, name, args))
                })
            })
        }

        pub extern "C" fn $ex(attributes: AttributesPointer) -> $result {
            guard(|| $in_domain(None, attributes))
        }

        pub extern "C" fn $in_domain(domain: DomainHandle, attributes: AttributesPointer) -> $result {
            guard(|| attributes.with_event(domain_name(domain), |name, args| $record(domain, name, args)))
        }

        pub unsafe extern "C" fn $with_blobs(
            domain: DomainHandle,
            first: *const PayloadBlob,
            count: usize,
        ) -> $result {
            guard(|| {
                // SAFETY: the program passes null or `count` blobs.
                let blobs = unsafe { PayloadBlob::slice(first, count) };
                payload::with_event(domain_name(domain), blobs, |name, args| $record(domain, name, args))
            })
        }
    };
}

five_forms!(mark -> (): mark_narrow mark_wide mark_ex domain_mark mark_payload);
five_forms!(start -> u64: start_narrow start_wide start_ex domain_start start_payload);
five_forms!(push -> c_int: push_narrow push_wide push_ex domain_push push_payload);

pub extern "C" fn end(id: u64) {
    guard(|| open_ids::end(range_key(id), &[]));
}

pub extern "C" fn domain_end(_: DomainHandle, id: u64) {
    guard(|| end(id));
}

pub unsafe extern "C" fn end_payload(domain: DomainHandle, id: u64, first: *const PayloadBlob, count: usize) {
    guard(|| {
        // SAFETY: the program passes null or `count` blobs.
        let blobs = unsafe { PayloadBlob::slice(first, count) };
        payload::with_ending(domain_name(domain), blobs, |args| open_ids::end(range_key(id), args));
    })
}

pub extern "C" fn pop() -> c_int {
    guard(|| domain_pop(None))
}

#[inline(always)]
pub extern "C" fn domain_pop(domain: DomainHandle) -> c_int {
    guard(|| {
        recorder::pop(Lane::of(domain_name(domain)));
        close_level(domain)
    })
}

pub unsafe extern "C" fn pop_payload(domain: DomainHandle, first: *const PayloadBlob, count: usize) -> c_int {
    guard(|| {
        // SAFETY: the program passes null or `count` blobs.
        let blobs = unsafe { PayloadBlob::slice(first, count) };
        let name = domain_name(domain);
        payload::with_ending(name, blobs, |args| recorder::pop_with(Lane::of(name), args));
        close_level(domain)
    })
}

/// Clients ask once and keep the answer, so it cannot follow a pause.
pub extern "C" fn is_enabled(_: DomainHandle) -> u8 {
    1
}

/// Stands for both calls that submit events after the fact, and ignores their arguments.
pub extern "C" fn submit_deferred() {
    static NOTE: NoteOnce = NoteOnce::new();
    guard(|| {
        NOTE.note("events that the program passed to nvtxEventSubmit or nvtxEventBatchSubmit were left out")
    });
}

/// Defines the narrow and the wide form of a call whose last argument is text.
macro_rules! two_forms {
    ($narrow:ident $wide:ident = $function:ident($($argument:ident: $type:ty),*) -> $result:ty) => {
        pub extern "C" fn $narrow($($argument: $type,)* text: CText<'_>) -> $result {
            guard(|| $function($($argument,)* text.name()))
        }

        pub extern "C" fn $wide($($argument: $type,)* text: WideText<'_>) -> $result {
            guard(|| text.with_name(|text| $function($($argument,)* text)))
        }
    };
}

two_forms!(name_category_narrow name_category_wide = name_category(id: u32) -> ());
two_forms!(domain_name_category_narrow domain_name_category_wide = name_category_in(domain: DomainHandle, id: u32) -> ());
two_forms!(name_thread_narrow name_thread_wide = name_thread(tid: u32) -> ());
two_forms!(register_narrow register_wide = register(domain: DomainHandle) -> Option<&'static RegisteredString>);
two_forms!(create_domain_narrow create_domain_wide = create_domain() -> DomainHandle);

fn name_category(id: u32, text: &[u8]) {
    name_category_in(None, id, text);
}

fn name_category_in(domain: DomainHandle, id: u32, text: &[u8]) {
    handles::name_category(domain_name(domain), id, text);
}

fn name_thread(tid: u32, text: &[u8]) {
    if tid == recorder::thread_id() {
        recorder::name_thread(text)
    } else {
        recorder::name_other_thread(tid, text)
    }
}

fn register(_: DomainHandle, text: &[u8]) -> Option<&'static RegisteredString> {
    Some(RegisteredString::register(text))
}
