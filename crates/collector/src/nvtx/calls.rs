//! The callbacks. The handle of a domain or a registered string is the address of its name.
//!
//! They are unsafe alike: NVTX passes strings that are null or terminated, and attributes that it filled in.

use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rangemark_recorder::{self as recorder, Arg, Kind, Lane, Name, Source};

use super::attributes::{self, Attributes, category_cell};
use crate::open::{self, Space};
use crate::session::{NameCell, name_bytes};
use crate::wide;

/// Null is the default domain.
type Domain = Option<&'static Name>;

/// Further domains share a count with an earlier one. Only the numbers that push and pop return suffer.
const COUNTED_DOMAINS: usize = 64;
thread_local!(static LEVELS: [Cell<c_int>; COUNTED_DOMAINS] = const { [const { Cell::new(0) }; COUNTED_DOMAINS] });

#[inline(always)]
fn resolve(domain: Domain) -> &'static Name {
    static DEFAULT: NameCell = NameCell::new();
    domain.or_else(|| DEFAULT.get()).unwrap_or_else(|| DEFAULT.set(create_domain(b"")))
}

#[cold]
fn create_domain(text: &[u8]) -> &'static Name {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    let domain = recorder::domain(Source::Nvtx, if text.is_empty() { b"nvtx" } else { text });
    let _ = domain.slots()[0]
        .fetch_update(Relaxed, Relaxed, |index| (index == 0).then(|| NEXT.fetch_add(1, Relaxed)));
    domain
}

/// Moves the thread's depth in a domain, and gives the level that was opened or closed; -1 if there is none.
#[inline(always)]
fn step_level(domain: &Name, step: c_int) -> c_int {
    LEVELS.with(|levels| {
        let level = &levels[domain.slots()[0].load(Relaxed) % COUNTED_DOMAINS];
        let after = level.get().saturating_add(step);
        level.replace(after.max(0)).min(after)
    })
}

fn mark(_: &Name, name: &Name, args: &[Arg<'_>]) {
    recorder::mark(name, args);
}

fn start(_: &Name, name: &Name, args: &[Arg<'_>]) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Relaxed);
    open::begin(open::key(Space::Nvtx, &[id]), Kind::Task, name, args);
    id
}

#[inline(always)]
fn push(domain: &Name, name: &Name, args: &[Arg<'_>]) -> c_int {
    if args.is_empty() {
        recorder::push(Lane::of(domain), name);
    } else {
        push_with(domain, name, args);
    }
    step_level(domain, 1)
}

#[inline(never)]
fn push_with(domain: &Name, name: &Name, args: &[Arg<'_>]) {
    recorder::push_with(Lane::of(domain), name, args);
}

/// Defines the four forms of a call: with narrow text, wide text, attributes, and attributes in a domain.
macro_rules! four_forms {
    ($record:ident -> $result:ty: $narrow:ident $wide:ident $ex:ident $in_domain:ident) => {
        pub unsafe extern "C" fn $narrow(text: *const c_char) -> $result {
            let domain = resolve(None);
            // SAFETY: see the module's note.
            $record(domain, recorder::name(domain, unsafe { name_bytes(text) }), &[])
        }

        pub unsafe extern "C" fn $wide(text: *const u32) -> $result {
            let domain = resolve(None);
            // SAFETY: see the module's note.
            $record(domain, unsafe { wide::with_name(text, |text| recorder::name(domain, text)) }, &[])
        }

        pub unsafe extern "C" fn $ex(attributes: *const Attributes) -> $result {
            // SAFETY: see the module's note.
            unsafe { $in_domain(None, attributes) }
        }

        pub unsafe extern "C" fn $in_domain(domain: Domain, attributes: *const Attributes) -> $result {
            let domain = resolve(domain);
            // SAFETY: see the module's note.
            unsafe { attributes::with(domain, attributes, |name, args| $record(domain, name, args)) }
        }
    };
}

four_forms!(mark -> (): mark_narrow mark_wide mark_ex domain_mark);
four_forms!(start -> u64: start_narrow start_wide start_ex domain_start);
four_forms!(push -> c_int: push_narrow push_wide push_ex domain_push);

pub extern "C" fn end(id: u64) {
    open::end(open::key(Space::Nvtx, &[id]), &[]);
}

pub extern "C" fn domain_end(_: Domain, id: u64) {
    end(id);
}

pub extern "C" fn pop() -> c_int {
    domain_pop(None)
}

#[inline(always)]
pub extern "C" fn domain_pop(domain: Domain) -> c_int {
    let domain = resolve(domain);
    recorder::pop(Lane::of(domain));
    step_level(domain, -1)
}

/// Defines the narrow and the wide form of a call whose last argument is text.
macro_rules! two_forms {
    ($narrow:ident $wide:ident ($($argument:ident: $type:ty),*) -> $result:ty, |$text:ident| $body:expr) => {
        pub unsafe extern "C" fn $narrow($($argument: $type,)* text: *const c_char) -> $result {
            // SAFETY: see the module's note.
            let $text = unsafe { name_bytes(text) };
            $body
        }

        pub unsafe extern "C" fn $wide($($argument: $type,)* text: *const u32) -> $result {
            // SAFETY: see the module's note.
            unsafe { wide::with_name(text, |$text| $body) }
        }
    };
}

fn name_category(domain: Domain, category: u32, text: &[u8]) {
    category_cell(resolve(domain), category).map(|cell| cell.set(recorder::label(text)));
}

fn name_thread(tid: u32, text: &[u8]) {
    if tid == recorder::thread_id() {
        recorder::name_thread(text)
    } else {
        recorder::name_other_thread(tid, text)
    }
}

two_forms!(name_category_narrow name_category_wide (id: u32) -> (), |text| name_category(None, id, text));
two_forms!(domain_name_category_narrow domain_name_category_wide (domain: Domain, id: u32) -> (), |text| name_category(domain, id, text));
two_forms!(name_thread_narrow name_thread_wide (tid: u32) -> (), |text| name_thread(tid, text));
two_forms!(register_narrow register_wide (domain: Domain) -> &'static Name, |text| recorder::name(resolve(domain), text));
two_forms!(create_domain_narrow create_domain_wide () -> &'static Name, |text| create_domain(text));
