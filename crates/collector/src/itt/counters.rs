//! Counters. The running total is kept by name, so that all handles of one counter agree.

use std::ffi::{c_long, c_void};
use std::mem::offset_of;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use rangemark_recorder::{self as recorder, Arg, Count, Name, NameMap, Value, guard};
use static_assertions::const_assert_eq;

use super::clock::{ClockDomain, time};
use super::domains::{IttDomain, domain_called, domain_name};
use super::string_handles::{StringHandle, event_name};
use super::values::MetadataType;
use crate::cached_name::CachedName;
use crate::registry::Registry;
use crate::strings::{CText, WideText};

/// Each counter's running total: an integer, or for float types the bits of an `f64`.
static TOTALS: NameMap<AtomicU64> = NameMap::new();

/// `__itt_counter_info_t`. One that was made before the collector was loaded is a static part's own.
#[repr(C)]
pub struct IttCounter {
    text: CText<'static>,
    wide_text: WideText<'static>,
    domain: CText<'static>,
    wide_domain: WideText<'static>,
    kind: MetadataType,
    /// ITT's `index`, a `long`, is the only spare field that a static part clears. On Windows it holds no pointer.
    index_alignment: [c_long; 0],
    has_name: AtomicBool,
    rest_of_index_and_reserved: [u8; size_of::<c_long>() + 3],
    /// It is garbage until `has_name`.
    name: CachedName,
    next: usize,
}

const_assert_eq!(offset_of!(IttCounter, has_name), 32 + size_of::<c_long>());
const_assert_eq!(size_of::<IttCounter>(), 56 + 2 * size_of::<c_long>());

impl IttCounter {
    /// There is one handle for each name and type.
    fn get(name: &'static Name, kind: MetadataType) -> Option<&'static Self> {
        static ALL: Registry<IttCounter> = Registry::new();
        ALL.get_or_insert([name.number().into(), kind.0 as u64], || {
            let counter = Self {
                text: CText::new(name.c_str()),
                wide_text: WideText::NULL,
                domain: name.domain().map_or(CText::NULL, |domain| CText::new(domain.c_str())),
                wide_domain: WideText::NULL,
                kind,
                index_alignment: [],
                has_name: AtomicBool::new(true),
                rest_of_index_and_reserved: Default::default(),
                name: CachedName::new(),
                next: 0,
            };
            counter.name.set(name);
            counter
        })
    }

    fn name(&self) -> &'static Name {
        if self.has_name.load(Acquire) {
            if let Some(name) = self.name.get() {
                return name;
            }
        }
        let domain = self.domain.or_wide(self.wide_domain, domain_called);
        let name =
            self.name.set(self.text.or_wide(self.wide_text, |text| recorder::name(domain, text.name())));
        self.has_name.store(true, Release);
        name
    }
}

pub extern "C" fn counter_create(text: CText<'_>, domain: CText<'_>) -> Option<&'static IttCounter> {
    guard(|| counter_create_typed(text, domain, MetadataType::U64))
}

pub extern "C" fn counter_create_typed(
    text: CText<'_>,
    domain: CText<'_>,
    kind: MetadataType,
) -> Option<&'static IttCounter> {
    guard(|| IttCounter::get(recorder::name(domain_called(domain), text.name()), kind))
}

pub extern "C" fn counter_create_v3(
    domain: Option<&IttDomain>,
    text: CText<'_>,
    kind: MetadataType,
) -> Option<&'static IttCounter> {
    guard(|| IttCounter::get(recorder::name(domain_name(domain), text.name()), kind))
}

pub unsafe extern "C" fn counter_set_value(counter: Option<&IttCounter>, value: *const c_void) {
    // SAFETY: ITT passes null or a value of the counter's type.
    guard(|| unsafe { set(counter, value, &[]) });
}

pub unsafe extern "C" fn counter_set_value_ex(
    counter: Option<&IttCounter>,
    clock: Option<&ClockDomain>,
    at: u64,
    value: *const c_void,
) {
    guard(|| {
        let args = [Arg::start(time(clock, at))];
        // SAFETY: ITT passes null or a value of the counter's type.
        unsafe { set(counter, value, &args) }
    });
}

/// # Safety
/// `value` must be null or point to a number of the counter's type.
unsafe fn set(counter: Option<&IttCounter>, value: *const c_void, args: &[Arg<'_>]) {
    let Some(counter) = counter else { return recorder::count(Count::UnknownId) };
    let name = counter.name();
    // SAFETY: one number is an array that has an element 0.
    let Some(value) = (unsafe { counter.kind.read(value, 0) }) else {
        return recorder::count(Count::UnknownId);
    };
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

/// The total moves while recording is paused too, so that it is right afterwards.
fn add(name: &'static Name, kind: MetadataType, change: i64) {
    let Some(total) = TOTALS.get(name) else { return recorder::count(Count::LostWriteFailed) };
    let value = if kind.is_float() {
        let sum = |bits: u64| f64::from_bits(bits) + change as f64;
        let (Ok(old) | Err(old)) = total.fetch_update(Relaxed, Relaxed, |bits| Some(sum(bits).to_bits()));
        Value::Float(sum(old))
    } else {
        let old = total.fetch_add(change as u64, Relaxed);
        kind.wrap(old.wrapping_add_signed(change))
    };
    recorder::counter(name.into(), value, &[]);
}

pub extern "C" fn counter_inc(counter: Option<&IttCounter>) {
    guard(|| counter_inc_delta(counter, 1));
}

pub extern "C" fn counter_dec(counter: Option<&IttCounter>) {
    guard(|| counter_dec_delta(counter, 1));
}

pub extern "C" fn counter_inc_delta(counter: Option<&IttCounter>, delta: u64) {
    guard(|| match counter {
        Some(counter) => add(counter.name(), counter.kind, delta as i64),
        None => recorder::count(Count::UnknownId),
    });
}

pub extern "C" fn counter_dec_delta(counter: Option<&IttCounter>, delta: u64) {
    guard(|| counter_inc_delta(counter, delta.wrapping_neg()));
}

pub extern "C" fn counter_inc_v3(domain: Option<&IttDomain>, handle: Option<&StringHandle>) {
    guard(|| counter_inc_delta_v3(domain, handle, 1));
}

pub extern "C" fn counter_dec_v3(domain: Option<&IttDomain>, handle: Option<&StringHandle>) {
    guard(|| counter_dec_delta_v3(domain, handle, 1));
}

pub extern "C" fn counter_inc_delta_v3(
    domain: Option<&IttDomain>,
    handle: Option<&StringHandle>,
    delta: u64,
) {
    guard(|| add(event_name(domain, handle).intern(), MetadataType::U64, delta as i64));
}

pub extern "C" fn counter_dec_delta_v3(
    domain: Option<&IttDomain>,
    handle: Option<&StringHandle>,
    delta: u64,
) {
    guard(|| counter_inc_delta_v3(domain, handle, delta.wrapping_neg()));
}
