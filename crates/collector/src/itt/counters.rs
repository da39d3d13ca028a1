//! Counters. The running value lives with the name, so that all handles of one counter agree.

use std::ffi::{c_char, c_void};
use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::{self as recorder, Arg, Count, Name, NameMap, Value, guard};
use static_assertions::const_assert_eq;

use super::clock::{ClockDomain, time};
use super::handles::{self, Domain, StringHandle, domain_name, domain_named};
use super::metadata::{Type, number};
use crate::registry::Registry;
use crate::session::{NameCell, name_bytes, optional_bytes};

/// Each counter's running value: an integer, or for float types the bits of an `f64`.
static TOTALS: NameMap<AtomicU64> = NameMap::new();

/// `__itt_counter_info_t`.
#[repr(C)]
pub struct Counter {
    text: *const c_char,
    wide_text: usize,
    domain: *const c_char,
    wide_domain: usize,
    kind: Type,
    /// ITT's `index`: the only spare field that a static part clears.
    name: NameCell,
    reserved: [usize; 3],
}

// SAFETY: a counter's texts are never written, and `name` is atomic.
unsafe impl Sync for Counter {}

const_assert_eq!(size_of::<Counter>(), 72);
const_assert_eq!(offset_of!(Counter, name), 40);

/// There is one handle for each name and type.
fn create(name: &'static Name, kind: Type) -> Option<&'static Counter> {
    static ALL: Registry<Counter> = Registry::new();
    let key = [name.number().into(), kind.0 as u64];
    ALL.get_or_insert(key, || {
        let (text, domain) = (name.c_ptr(), name.domain().map_or(std::ptr::null(), Name::c_ptr));
        let counter = Counter {
            text,
            wide_text: 0,
            domain,
            wide_domain: 0,
            kind,
            name: NameCell::new(),
            reserved: [0; 3],
        };
        counter.name.set(name);
        counter
    })
}

pub unsafe extern "C" fn counter_create(
    text: *const c_char,
    domain: *const c_char,
) -> Option<&'static Counter> {
    // SAFETY: the same arguments.
    guard(|| unsafe { counter_create_typed(text, domain, Type::U64) })
}

pub unsafe extern "C" fn counter_create_typed(
    text: *const c_char,
    domain: *const c_char,
    kind: Type,
) -> Option<&'static Counter> {
    // SAFETY: ITT passes nulls or C strings.
    guard(|| create(unsafe { recorder::name(domain_named(optional_bytes(domain)), name_bytes(text)) }, kind))
}

pub unsafe extern "C" fn counter_create_v3(
    domain: Option<&Domain>,
    text: *const c_char,
    kind: Type,
) -> Option<&'static Counter> {
    // SAFETY: ITT passes null or a C string.
    guard(|| create(recorder::name(domain_name(domain), unsafe { name_bytes(text) }), kind))
}

/// The counter's name and type. A null handle is counted as misuse.
fn resolve(counter: Option<&Counter>) -> Option<(&'static Name, Type)> {
    let Some(counter) = counter else {
        recorder::count(Count::UnknownId);
        return None;
    };
    // SAFETY: a counter's texts are null or C strings.
    let look_up =
        || unsafe { recorder::name(domain_named(optional_bytes(counter.domain)), name_bytes(counter.text)) };
    Some((counter.name.get().unwrap_or_else(|| counter.name.set(look_up())), counter.kind))
}

unsafe fn set(counter: Option<&Counter>, value: *const c_void, args: &[Arg<'_>]) {
    let Some((name, kind)) = resolve(counter) else { return };
    // SAFETY: ITT passes null or a value of the counter's type.
    let Some(value) = (unsafe { number(kind, value, 0) }) else { return recorder::count(Count::UnknownId) };
    let bits = match value {
        Value::Int(number) => number as u64,
        Value::Uint(number) => number,
        Value::Float(number) => number.to_bits(),
        _ => 0,
    };
    if let Some(total) = TOTALS.get(name) {
        total.store(bits, Relaxed);
    }
    recorder::counter(name.into(), value, args);
}

pub unsafe extern "C" fn counter_set_value(counter: Option<&Counter>, value: *const c_void) {
    // SAFETY: the same arguments.
    guard(|| unsafe { set(counter, value, &[]) });
}

pub unsafe extern "C" fn counter_set_value_ex(
    counter: Option<&Counter>,
    clock: Option<&ClockDomain>,
    at: u64,
    value: *const c_void,
) {
    // SAFETY: the same arguments.
    guard(|| unsafe { set(counter, value, &[Arg::start(time(clock, at))]) });
}

/// The total moves while recording is paused too, so that it is right afterwards.
fn add(counter: Option<(&'static Name, Type)>, change: i64) {
    let Some((name, kind)) = counter else { return };
    let Some(total) = TOTALS.get(name) else { return recorder::count(Count::LostWriteFailed) };
    let value = if kind.is_float() {
        let sum = |bits: u64| f64::from_bits(bits) + change as f64;
        let (Ok(old) | Err(old)) = total.fetch_update(Relaxed, Relaxed, |bits| Some(sum(bits).to_bits()));
        Value::Float(sum(old))
    } else {
        let sum = total.fetch_add(change as u64, Relaxed).wrapping_add(change as u64);
        // SAFETY: no type is larger than `sum`. Read from its low bytes, it has the type's sign and wraps as that does.
        unsafe { number(kind, (&raw const sum).cast(), 0) }.unwrap_or(Value::Uint(sum))
    };
    recorder::counter(name.into(), value, &[]);
}

pub extern "C" fn counter_inc(counter: Option<&Counter>) {
    guard(|| counter_inc_delta(counter, 1));
}

pub extern "C" fn counter_dec(counter: Option<&Counter>) {
    guard(|| counter_dec_delta(counter, 1));
}

pub extern "C" fn counter_inc_delta(counter: Option<&Counter>, delta: u64) {
    guard(|| add(resolve(counter), delta as i64));
}

pub extern "C" fn counter_dec_delta(counter: Option<&Counter>, delta: u64) {
    guard(|| counter_inc_delta(counter, delta.wrapping_neg()));
}

pub extern "C" fn counter_inc_v3(domain: Option<&Domain>, handle: Option<&StringHandle>) {
    guard(|| counter_inc_delta_v3(domain, handle, 1));
}

pub extern "C" fn counter_dec_v3(domain: Option<&Domain>, handle: Option<&StringHandle>) {
    guard(|| counter_dec_delta_v3(domain, handle, 1));
}

pub extern "C" fn counter_inc_delta_v3(domain: Option<&Domain>, handle: Option<&StringHandle>, delta: u64) {
    guard(|| add(Some((handles::name(domain_name(domain), handle).intern(), Type::U64)), delta as i64));
}

pub extern "C" fn counter_dec_delta_v3(domain: Option<&Domain>, handle: Option<&StringHandle>, delta: u64) {
    guard(|| counter_inc_delta_v3(domain, handle, delta.wrapping_neg()));
}
