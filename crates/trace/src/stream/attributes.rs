//! Turning a file's numbers into the trace's: names, times and arguments.

use rangemark_format::Kind;
use rangemark_format::argument::{Arguments, RawValue, Time, key};
use rangemark_format::device::{DeviceCopy, Launch};
use rangemark_format::record::FIRST_NAME;
use rangemark_format::text::Lossy;

use super::anomalies::Anomalies;
use crate::clock::HostClock;
use crate::device;
use crate::index::{HIDDEN, IndexedFile, NAME_LOST};
use crate::model::{Details, NameId, PartKey, Value};
use crate::trace::Trace;

/// Arguments kept per event, however many calls add to it.
const MAX_ARGUMENTS: usize = 1024;

/// Refers to a task for as long as it is open, and to nothing afterwards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TaskRef {
    /// Its place among the open events.
    pub slot: usize,
    /// Its event's id, which tells it from others that have had that place.
    pub id: u64,
}

/// What the arguments of an event's records have said.
#[derive(Default)]
pub(super) struct EventAttributes {
    pub details: Details,
    /// The true times, where those are not the records'.
    pub start_ns: Option<u64>,
    pub end_ns: Option<u64>,
    /// The name and kind, where those were not known at the open.
    pub name: Option<NameId>,
    pub kind: Option<Kind>,
    /// Its kind is one that a later release has added, so it is passed over.
    pub has_unknown_kind: bool,
    /// For a poll: the key of its task, and the task that this has been found to mean.
    pub task_key: Option<u64>,
    pub task: Option<TaskRef>,
    /// The [`key::CAUSE`] of the record at hand.
    pub cause_key: Option<u64>,
    /// What a close in the flight recorder repeats of its open.
    pub opened: Option<u64>,
    pub opened_ns: Option<u64>,
    /// For a launch, the kernel's id of the thread on whose behalf it seems to have been made.
    pub caller_tid: Option<u64>,
}

/// A file, with what it takes to understand its records.
#[derive(Clone, Copy)]
pub(crate) struct FileView<'a> {
    trace: &'a Trace,
    pub index: usize,
    pub file: &'a IndexedFile,
    pub clock: &'a HostClock,
    /// From `CLOCK_BOOTTIME` to the trace's clock, as a wrapping sum.
    pub offset_ns: u64,
}

impl<'a> FileView<'a> {
    pub fn new(trace: &'a Trace, index: usize) -> Self {
        let file = &trace.files[index];
        Self { trace, index, file, clock: &trace.clocks[file.clock], offset_ns: trace.offset_of(file) }
    }

    pub fn ns(&self, tick: u64) -> u64 {
        self.clock.tick_to_boot.at(tick).wrapping_add(self.offset_ns)
    }

    /// `None` unless the file is a part of a followed trace.
    pub fn part_key(&self, key: u64, began_earlier: bool) -> Option<Box<PartKey>> {
        if !self.file.is_part {
            return None;
        }
        // A recorder's first anchor stays, and tells it from the process's others.
        let recorder = self.file.process_key ^ self.file.anchors.first()?.tick;
        Some(Box::new(PartKey { key: [recorder, key], began_earlier }))
    }

    pub fn name(&self, id: u32) -> NameId {
        *self.file.names.get(id as usize).unwrap_or(&NAME_LOST)
    }

    /// Adds what the body of an arguments record says.
    pub(super) fn apply(&self, arguments: &[u8], to: &mut EventAttributes, anomalies: &mut Anomalies) {
        if let Some(id) = self.apply_own(arguments, to, anomalies) {
            self.apply_shared(id, to, anomalies);
        }
    }

    /// Adds what a block of fields says. One that refers to another is not followed.
    pub(super) fn apply_shared(&self, id: u32, to: &mut EventAttributes, anomalies: &mut Anomalies) {
        if let Some(fields) = self.file.shared_fields.get(id as usize) {
            self.apply_own(fields, to, anomalies);
        }
    }

    /// Gives the id of the block of fields that the arguments refer to.
    fn apply_own(
        &self,
        arguments: &[u8],
        to: &mut EventAttributes,
        anomalies: &mut Anomalies,
    ) -> Option<u32> {
        let mut start = None;
        let mut shared = None;
        for (key, value) in Arguments::new(arguments) {
            match (key, value) {
                (key::LAUNCH, RawValue::Bytes(bytes)) => {
                    to.details.launch = Some(Box::new(Launch::decode(bytes)))
                }
                (key::COPY, RawValue::Bytes(bytes)) => {
                    to.details.copy = Some(Box::new(DeviceCopy::decode(bytes)))
                }
                (_, RawValue::Bytes(_) | RawValue::Unknown(..)) => anomalies.unknown_arguments += 1,
                (FIRST_NAME.., _) => set_argument(&mut to.details, self.name(key), self.value(value)),
                (key::START, RawValue::Time(time)) => {
                    to.start_ns = Some(self.time_ns(time));
                    start = Some(time);
                }
                (key::END, RawValue::Time(time)) => to.end_ns = Some(self.end_ns(start, time)),
                (key::NAME, RawValue::Name(id)) => to.name = self.visible_name(id),
                (key::DEVICE, RawValue::Name(id)) => to.details.device = self.visible_name(id),
                (key::QUEUE, RawValue::Name(id)) => to.details.queue = self.visible_name(id),
                (key::TASK, _) => to.task_key = unsigned(value),
                (key::CAUSE, _) => to.cause_key = unsigned(value),
                (key::STREAM, _) => to.details.stream = unsigned(value),
                (key::SHARED, RawValue::Name(id)) => shared = Some(id),
                (key::PARTS, _) => to.details.parts = unsigned(value),
                (key::CALLER, _) => to.caller_tid = unsigned(value),
                (key::VALUE, _) => to.details.value = Some(self.value(value)),
                (key::OPENED, _) => to.opened = unsigned(value),
                (key::OPENED_AT, RawValue::Time(time)) => to.opened_ns = Some(self.time_ns(time)),
                (key::KIND, RawValue::Int(number)) => {
                    to.kind = Kind::from_number(number as u32);
                    to.has_unknown_kind = to.kind.is_none();
                }
                (key::RESULT, _) => {
                    to.details.result = Some(self.value(value));
                    set_argument(
                        &mut to.details,
                        device::result_key(&self.trace.argument_keys),
                        self.value(value),
                    );
                }
                _ => anomalies.unknown_arguments += 1,
            }
        }
        shared
    }

    fn visible_name(&self, id: u32) -> Option<NameId> {
        if self.name(id) == HIDDEN { None } else { Some(self.name(id)) }
    }

    fn time_ns(&self, time: Time) -> u64 {
        match time {
            Time::Ticks(tick) => self.ns(tick),
            Time::Boot(ns) => ns.wrapping_add(self.offset_ns),
            Time::Raw(ns) => self.ns(self.clock.raw_to_tick.at(ns)),
        }
    }

    /// Device work keeps the length that the device gave, however the host's clocks are slewed.
    fn end_ns(&self, start: Option<Time>, end: Time) -> u64 {
        match (start, end) {
            (Some(Time::Raw(start)), Time::Raw(end)) => {
                self.time_ns(Time::Raw(start)).wrapping_add(end.wrapping_sub(start))
            }
            _ => self.time_ns(end),
        }
    }

    fn value(&self, value: RawValue<'_>) -> Value {
        match value {
            RawValue::Int(number) => Value::Int(number),
            RawValue::Uint(number) => Value::unsigned(number),
            RawValue::Float(number) => Value::Float(number),
            RawValue::Bool(truth) => Value::Bool(truth),
            RawValue::Time(time) => Value::unsigned(self.time_ns(time)),
            RawValue::Name(id) => {
                Value::Text(self.trace.name(self.visible_name(id).unwrap_or(NAME_LOST)).text.as_str().into())
            }
            RawValue::Text(text) | RawValue::Bytes(text) | RawValue::Unknown(_, text) => {
                Value::Text(String::from(Lossy(text)).into())
            }
        }
    }

    /// Gives a call or a piece of device work whichever it lacks of its typed fields and their arguments.
    pub fn complete_device_details(&self, name: NameId, details: &mut Details) {
        let Some(name) = self.trace.names.get(name.0 as usize) else { return };
        if self.file.is_format_1 {
            device::type_format_1_arguments(details, &self.trace.names);
        } else {
            device::add_work_arguments(details, name.source, &self.trace.argument_keys);
            device::add_inferred_argument(details, &self.trace.names, &self.trace.argument_keys);
        }
    }
}

fn unsigned(value: RawValue<'_>) -> Option<u64> {
    match value {
        RawValue::Int(number @ 0..) => Some(number as u64),
        RawValue::Uint(number) => Some(number),
        _ => None,
    }
}

fn set_argument(details: &mut Details, key: NameId, value: Value) {
    for (known_key, known_value) in &mut details.args {
        if *known_key == key {
            *known_value = value;
            return;
        }
    }
    if key != HIDDEN && details.args.len() < MAX_ARGUMENTS {
        details.args.push((key, value));
    }
}
