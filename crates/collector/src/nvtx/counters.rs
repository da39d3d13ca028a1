//! The counters extension. A counter is one number, or a schema whose entries are counters called `GROUP.ENTRY`.
//!
//! The callbacks are unsafe alike: the program passes attributes and samples as `nvToolsExtCounters.h` demands.

use std::ffi::c_char;
use std::mem::offset_of;

use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Arg, Count, Name, Time, Value, boot_ns, guard};

use super::handles::{self, Domain, resolve};
use super::layout::{Role, Schema, Type, note_undecoded};
use super::number::{Number, unsigned};
use super::schema::{Semantics, clock_in, id_for, type_of};
use crate::registry::Registry;
use crate::session::{NoteOnce, name_bytes};

/// The clock of `nvtxTimestampGet`.
const TOOL_CLOCK: u64 = 1;
/// The one reason for a sample without a value that still tells the value.
const SAMPLE_IS_ZERO: u8 = 0;
// The upper half of `Batch::flags`, if its times are only a first or last one and an interval.
const FROM_FIRST: u64 = 1;
const UP_TO_LAST: u64 = 2;

/// `nvtxCounterAttr_t`. Older headers lack the id.
#[repr(C)]
pub struct Attributes {
    size: usize,
    schema: u64,
    name: *const c_char,
    description: *const c_char,
    scope: u64,
    semantics: *const Semantics,
    id: u64,
}

/// `nvtxCounterBatch_t`.
#[repr(C)]
pub struct Batch {
    counter: u64,
    samples: *const u8,
    samples_size: usize,
    flags: u64,
    times: *const u8,
    times_size: usize,
}

struct Counter {
    domain: &'static Name,
    name: &'static Name,
    kind: Type,
    clock: u64,
}

static COUNTERS: Registry<Counter> = Registry::new();

pub extern "C" fn timestamp() -> i64 {
    guard(|| boot_ns() as i64)
}

pub unsafe extern "C" fn register(domain: Domain, attributes: *const Attributes) -> u64 {
    guard(|| {
        if attributes.is_null() {
            return 0;
        }
        // SAFETY: every version of the struct has these fields.
        let (size, schema, name, semantics) = unsafe {
            ((*attributes).size, (*attributes).schema, (*attributes).name, (*attributes).semantics)
        };
        // SAFETY: the struct says that it reaches this far.
        let id = id_for(if size > offset_of!(Attributes, id) { unsafe { (*attributes).id } } else { 0 });
        let domain = resolve(domain);
        let counter = Counter {
            domain,
            // SAFETY: the name is null or a C string.
            name: recorder::name(domain, unsafe { name_bytes(name) }),
            kind: type_of(domain, schema).unwrap_or(Type::UNKNOWN),
            // SAFETY: the semantics are null or a list of whole items.
            clock: unsafe { clock_in(semantics) }.unwrap_or(TOOL_CLOCK),
        };
        if COUNTERS.insert(handles::key(domain, id), counter).is_some() { id } else { 0 }
    })
}

/// An unknown id is counted as misuse.
fn find(domain: Domain, id: u64) -> Option<&'static Counter> {
    let counter = COUNTERS.get(handles::key(resolve(domain), id));
    if counter.is_none() {
        recorder::count(Count::UnknownId);
    }
    counter
}

pub extern "C" fn sample_int(domain: Domain, id: u64, value: i64) {
    guard(|| {
        let Some(counter) = find(domain, id) else { return };
        let is_unsigned = matches!(counter.kind, Type::Number(Number::Unsigned, _));
        recorder::counter(
            counter.name.into(),
            if is_unsigned { Value::Uint(value as u64) } else { Value::Int(value) },
            &[],
        );
    })
}

pub extern "C" fn sample_float(domain: Domain, id: u64, value: f64) {
    guard(|| {
        if let Some(counter) = find(domain, id) {
            recorder::counter(counter.name.into(), Value::Float(value), &[]);
        }
    })
}

pub unsafe extern "C" fn sample(domain: Domain, id: u64, data: *const u8, size: usize) {
    guard(|| {
        if let Some(counter) = find(domain, id) {
            // SAFETY: the sample is this large.
            let sample = unsafe { bytes(data, size) };
            // SAFETY: it follows the counter's schema.
            unsafe { counter.record(sample, None) };
        }
    })
}

/// A plot holds its last value anyway, so "unchanged" and "unavailable" record nothing.
pub extern "C" fn sample_no_value(domain: Domain, id: u64, reason: u8) {
    static ZEROS: [u8; 4096] = [0; 4096];
    guard(|| {
        let Some(counter) = find(domain, id) else { return };
        if reason == SAMPLE_IS_ZERO {
            // SAFETY: any pointer in these bytes is null.
            unsafe { counter.record(&ZEROS, Some(Time::Boot(boot_ns()))) };
        }
    })
}

pub unsafe extern "C" fn submit_batch(domain: Domain, batch: Option<&Batch>) {
    guard(|| {
        let Some(batch) = batch else { return };
        let Some(counter) = find(domain, batch.counter) else { return };
        let size = counter.kind.size().filter(|_| !matches!(counter.kind, Type::Opaque { .. }));
        let Some(size) = size else { return note_undecoded() };
        // SAFETY: the batch says how large its samples are.
        let samples = unsafe { bytes(batch.samples, batch.samples_size) }.chunks_exact(size);
        // SAFETY: and how large its times are.
        let times = unsafe { bytes(batch.times, batch.times_size) };
        let count = samples.len();
        for (index, sample) in samples.enumerate() {
            let time =
                stamp_of(index, count, times, batch.flags).and_then(|stamp| time(counter.clock, stamp));
            // SAFETY: each sample follows the counter's schema.
            unsafe { counter.record(sample, time) };
        }
    })
}

/// The time of one of a batch's `count` samples, if the batch gives it.
fn stamp_of(index: usize, count: usize, times: &[u8], flags: u64) -> Option<u64> {
    let given = |index: usize| times.chunks_exact(size_of::<u64>()).nth(index).map(unsigned);
    match flags >> 32 {
        FROM_FIRST => Some(given(0)?.wrapping_add(given(1)?.wrapping_mul(index as u64))),
        UP_TO_LAST => Some(given(0)?.wrapping_sub(given(1)?.wrapping_mul((count - 1 - index) as u64))),
        _ => given(index),
    }
}

/// # Safety
/// `data` must be null or hold `size` bytes.
unsafe fn bytes<'a>(data: *const u8, size: usize) -> &'a [u8] {
    if data.is_null() || isize::try_from(size).is_err() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(data, size) }
}

impl Counter {
    /// # Safety
    /// `sample` must be as [`Schema::fields`] needs it.
    unsafe fn record(&self, sample: &[u8], time: Option<Time>) {
        match self.kind {
            Type::Number(number, size) if size <= sample.len() => {
                recorder::counter(
                    self.name.into(),
                    number.read(&sample[..size]),
                    time.map(Arg::start).as_slice(),
                );
            }
            // SAFETY: the caller's promise.
            Type::Struct(schema) => unsafe { self.record_group(schema, sample, time) },
            _ => note_undecoded(),
        }
    }

    /// # Safety
    /// As for [`record`](Self::record).
    unsafe fn record_group(&self, schema: &Schema, sample: &[u8], mut at: Option<Time>) {
        // SAFETY: the caller's promise.
        let fields = || unsafe { schema.fields(sample) };
        for field in fields() {
            if let (Role::Timestamp(clock), None) = (field.role, at) {
                at = time(clock.unwrap_or(self.clock), unsigned(field.bytes));
            }
        }
        let is_alone = fields().filter(|field| field.role == Role::Argument).count() == 1;
        for field in fields().filter(|field| field.role == Role::Argument) {
            let Type::Number(number, _) = field.kind else {
                note_undecoded();
                continue;
            };
            for (index, element) in field.elements().enumerate() {
                let mut text = Text::<512>::new();
                text.push(self.name.text());
                if !is_alone {
                    text.push(b".");
                    text.push(field.key.text());
                }
                if field.is_array {
                    text.print(format_args!("[{index}]"));
                }
                let name = recorder::event_name(self.domain, text.as_bytes());
                recorder::counter(name, number.read(element), at.map(Arg::start).as_slice());
            }
        }
    }
}

/// A stamp of one of NVTX's predefined clocks, as a time of ours.
fn time(clock: u64, stamp: u64) -> Option<Time> {
    static SAID: NoteOnce = NoteOnce::new();
    // The second and third of each are the coarse clock and its name in C++.
    let system_clock = match clock {
        TOOL_CLOCK | 17 => return Some(Time::Boot(stamp)),
        15 => return Some(Time::Raw(stamp)),
        12 | 13 | 52 => libc::CLOCK_REALTIME,
        14 | 16 | 50 => libc::CLOCK_MONOTONIC,
        _ => {
            SAID.note("NVTX counters on a clock that cannot be converted have the times of their calls");
            return None;
        }
    };
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the place for the result is live.
    unsafe { libc::clock_gettime(system_clock, &mut now) };
    let age_ns = (now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64).wrapping_sub(stamp);
    Some(Time::Boot(boot_ns().wrapping_sub(age_ns)))
}
