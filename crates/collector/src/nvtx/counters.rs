//! The counters extension. A counter is one number, or a schema whose entries are counters called `GROUP.ENTRY`.

use std::mem::offset_of;

use rangemark_nvtx_sys::counters::{
    CounterAttributes, CounterAttributesWithId, CounterBatch, SAMPLE_ZERO, batch_flag,
};
use rangemark_nvtx_sys::payload::timestamp_type;
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Arg, Count, Name, Time, Value, boot_ns, guard, real_ns};

use super::fields::{PayloadField, note_undecoded};
use super::handles::{DomainHandle, domain_name, key_in};
use super::layout::{ElementType, EntryRole};
use super::number::{NumberFormat, unsigned};
use super::schema::{NO_ID, assign_id, clock_in, type_of};
use crate::registry::Registry;
use crate::session::NoteOnce;
use crate::strings::CText;
use crate::sys;

struct NvtxCounter {
    domain: &'static Name,
    name: &'static Name,
    /// The type of a sample.
    kind: ElementType,
    /// The clock of the times that come with its samples.
    clock: u64,
}

static COUNTERS: Registry<NvtxCounter> = Registry::new();

pub extern "C" fn timestamp() -> i64 {
    guard(|| boot_ns() as i64)
}

/// # Safety
/// `attributes` must be null or filled in as NVTX demands.
pub unsafe extern "C" fn register(domain: DomainHandle, attributes: *const CounterAttributes) -> u64 {
    guard(|| {
        // SAFETY: every version of the struct begins with these fields.
        let Some(&CounterAttributes { size, schema, name, semantics, .. }) = (unsafe { attributes.as_ref() })
        else {
            return NO_ID;
        };
        let mut chosen_id = NO_ID;
        if size > offset_of!(CounterAttributesWithId, id) {
            // SAFETY: the struct says that it is long enough to have an id.
            chosen_id = unsafe { (*attributes.cast::<CounterAttributesWithId>()).id };
        }
        let domain = domain_name(domain);
        let counter = NvtxCounter {
            domain,
            // SAFETY: the name is null or a C string.
            name: recorder::name(domain, unsafe { CText::from_ptr(name) }.name()),
            kind: type_of(domain, schema).unwrap_or(ElementType::UNKNOWN),
            // SAFETY: the semantics are null or a list of whole items.
            clock: unsafe { clock_in(semantics) }.unwrap_or(timestamp_type::TOOL_PROVIDED),
        };
        let id = assign_id(chosen_id);
        if COUNTERS.insert(key_in(domain, id), counter).is_some() { id } else { NO_ID }
    })
}

pub extern "C" fn sample_int(domain: DomainHandle, id: u64, value: i64) {
    guard(|| {
        let Some(counter) = find(domain, id) else { return };
        let value = match counter.kind {
            ElementType::Number { format: NumberFormat::Unsigned, .. } => Value::Uint(value as u64),
            _ => Value::Int(value),
        };
        recorder::counter(counter.name.into(), value, &[]);
    })
}

pub extern "C" fn sample_float(domain: DomainHandle, id: u64, value: f64) {
    guard(|| {
        let Some(counter) = find(domain, id) else { return };
        recorder::counter(counter.name.into(), Value::Float(value), &[]);
    })
}

pub unsafe extern "C" fn sample(domain: DomainHandle, id: u64, data: *const u8, size: usize) {
    guard(|| {
        let Some(counter) = find(domain, id) else { return };
        // SAFETY: the program passes null or `size` bytes.
        let sample = unsafe { bytes(data, size) };
        // SAFETY: a program's sample is of its counter's type.
        counter.record(unsafe { PayloadField::new(counter.name, counter.kind, sample) }, None);
    })
}

/// A plot holds its last value anyway, so "unchanged" and "unavailable" record nothing.
pub extern "C" fn sample_no_value(domain: DomainHandle, id: u64, reason: u8) {
    static ZEROS: [u8; 4096] = [0; 4096];
    guard(|| {
        let Some(counter) = find(domain, id) else { return };
        if reason == SAMPLE_ZERO {
            // SAFETY: any pointer or handle in these bytes is null.
            let sample = unsafe { PayloadField::new(counter.name, counter.kind, &ZEROS) };
            counter.record(sample, Some(Time::Boot(boot_ns())));
        }
    })
}

pub unsafe extern "C" fn submit_batch(domain: DomainHandle, batch: Option<&CounterBatch>) {
    guard(|| {
        let Some(batch) = batch else { return };
        let Some(counter) = find(domain, batch.counter) else { return };
        let sample_size = match counter.kind.size() {
            Some(size) if !counter.kind.is_opaque() => size,
            _ => return note_undecoded(),
        };
        // SAFETY: the batch says how many bytes of samples it has.
        let samples = unsafe { bytes(batch.samples, batch.samples_size) };
        // SAFETY: the batch says how many bytes of times it has.
        let times = unsafe { bytes(batch.times, batch.times_size) };
        let count = samples.len() / sample_size;
        // SAFETY: a batch's samples are an array of its counter's type.
        let samples = unsafe { PayloadField::new(counter.name, counter.kind, samples) };
        for (index, sample) in samples.elements().enumerate() {
            let stamp = stamp_in_batch(index, count, times, batch.flags);
            counter.record(sample, stamp.and_then(|stamp| convert_time(counter.clock, stamp)));
        }
    })
}

/// An unknown id is counted as misuse.
fn find(domain: DomainHandle, id: u64) -> Option<&'static NvtxCounter> {
    let counter = COUNTERS.get(key_in(domain_name(domain), id));
    if counter.is_none() {
        recorder::count(Count::UnknownId);
    }
    counter
}

/// The time of one of a batch's `count` samples, if the batch gives it.
fn stamp_in_batch(index: usize, count: usize, times: &[u8], flags: u64) -> Option<u64> {
    let word = |index: usize| times.chunks_exact(size_of::<u64>()).nth(index).map(unsigned);
    let intervals = |number: usize| Some(word(1)?.wrapping_mul(number as u64));
    match flags & batch_flag::TIMES {
        batch_flag::BEGINTIME_INTERVAL_PAIR => Some(word(0)?.wrapping_add(intervals(index)?)),
        batch_flag::ENDTIME_INTERVAL_PAIR => Some(word(0)?.wrapping_sub(intervals(count - 1 - index)?)),
        _ => word(index),
    }
}

/// # Safety
/// `data` must be null or hold `size` bytes.
unsafe fn bytes<'a>(data: *const u8, size: usize) -> &'a [u8] {
    if data.is_null() || isize::try_from(size).is_err() {
        return &[];
    }
    // SAFETY: the pointer is not null, so it leads to `size` bytes, and a slice may be that long.
    unsafe { std::slice::from_raw_parts(data, size) }
}

fn own_time(time: Option<Time>) -> Option<Arg<'static>> {
    let time = time?;
    recorder::note_own_time();
    Some(Arg::start(time))
}

impl NvtxCounter {
    /// Without a time, the sample is of now, unless it is a struct that holds a timestamp.
    fn record(&self, sample: PayloadField<'_>, time: Option<Time>) {
        match self.kind {
            ElementType::Number { format, size } if size <= sample.bytes().len() => {
                let value = format.read(&sample.bytes()[..size]);
                recorder::counter(self.name.into(), value, own_time(time).as_slice());
            }
            ElementType::Struct(_) => self.record_group(sample, time),
            _ => note_undecoded(),
        }
    }

    fn record_group(&self, sample: PayloadField<'_>, mut time: Option<Time>) {
        let mut value_count = 0;
        for member in sample.members() {
            match member.role {
                EntryRole::Timestamp { clock } if time.is_none() => {
                    time = convert_time(clock.unwrap_or(self.clock), unsigned(member.bytes()));
                }
                EntryRole::Argument => value_count += 1,
                _ => {}
            }
        }
        for member in sample.members() {
            if member.role != EntryRole::Argument {
                continue;
            }
            let ElementType::Number { format, .. } = member.kind() else {
                note_undecoded();
                continue;
            };
            for (index, element) in member.elements().enumerate() {
                let mut text = Text::<512>::new();
                text.push(self.name.text());
                if value_count > 1 {
                    text.push(b".");
                    text.push(member.key.text());
                }
                if member.is_array() {
                    text.print(format_args!("[{index}]"));
                }
                let name = recorder::event_name(self.domain, text.as_bytes());
                recorder::counter(name, format.read(element.bytes()), own_time(time).as_slice());
            }
        }
    }
}

/// A stamp of one of NVTX's predefined clocks, as a time of ours.
fn convert_time(clock: u64, stamp: u64) -> Option<Time> {
    use timestamp_type as c;
    static NOTE: NoteOnce = NoteOnce::new();
    let now_ns = match clock {
        c::TOOL_PROVIDED | c::BOOTTIME => return Some(Time::Boot(stamp)),
        c::MONOTONIC_RAW => return Some(Time::Raw(stamp)),
        c::REALTIME | c::REALTIME_COARSE => real_ns(),
        c::CPP_SYSTEM_CLOCK if sys::SYSTEM_CLOCK_IS_IN_NS => real_ns(),
        c::MONOTONIC | c::MONOTONIC_COARSE | c::CPP_STEADY_CLOCK => sys::steady_ns(),
        _ => {
            NOTE.note("NVTX counters on a clock that cannot be converted have the times of their calls");
            return None;
        }
    };
    Some(Time::Boot(boot_ns().wrapping_sub(now_ns.wrapping_sub(stamp))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_gives_each_time_or_one_end_and_an_interval() {
        let times = [100, 10].map(u64::to_le_bytes).concat();
        let stamps = |flags| [0, 1, 2].map(|index| stamp_in_batch(index, 3, &times, flags));
        assert_eq!(stamps(0), [Some(100), Some(10), None]);
        assert_eq!(stamps(batch_flag::BEGINTIME_INTERVAL_PAIR), [Some(100), Some(110), Some(120)]);
        assert_eq!(stamps(batch_flag::ENDTIME_INTERVAL_PAIR | 2), [Some(80), Some(90), Some(100)]);
    }
}
