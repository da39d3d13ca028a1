//! Turning a file's numbers into the trace's: names, times and arguments.

use rangemark_format::record::{self, key, value};
use rangemark_format::text::Lossy;
use rangemark_format::{u32_at, u64_at};

use crate::clock::Clock;
use crate::index::{File, HIDDEN, NAME_LOST};
use crate::{Details, Kind, NameId, Trace, Value, records};

/// Arguments kept per event, however many calls add to it.
const MAX_ARGUMENTS: usize = 1024;

/// An open task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TaskRef {
    /// The file's index, and the key in it.
    pub key: (usize, u64),
    /// Tells it from others that have or had this key.
    pub id: u64,
}

/// What the arguments of an event's records have said.
#[derive(Default)]
pub(super) struct Attributes {
    pub details: Details,
    pub start_ns: Option<u64>,
    pub end_ns: Option<u64>,
    pub name: Option<NameId>,
    pub kind: Option<Kind>,
    pub task_key: Option<u64>,
    /// The task that `task_key` has been found to mean.
    pub task: Option<TaskRef>,
    /// The word with the name, kind and tid of an open that the flight recorder may have dropped.
    pub opened: Option<u64>,
    pub opened_ns: Option<u64>,
}

/// A file, as its records see it.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    trace: &'a Trace,
    pub index: usize,
    pub file: &'a File,
    pub clock: &'a Clock,
    /// From `CLOCK_BOOTTIME` to the trace's clock, as a wrapping sum.
    pub offset_ns: u64,
}

impl<'a> Origin<'a> {
    pub fn new(trace: &'a Trace, index: usize) -> Self {
        let file = &trace.files[index];
        let (clock, shift_ns) = (&trace.clocks[file.clock], trace.processes[file.process].shift_ns);
        Self { trace, index, file, clock, offset_ns: clock.offset_ns.wrapping_add_signed(shift_ns) }
    }

    pub fn ns(&self, tick: u64) -> u64 {
        self.clock.tick_to_boot.at(tick).wrapping_add(self.offset_ns)
    }

    #[inline(always)]
    pub fn name(&self, id: u32) -> NameId {
        NameId(self.file.names.get(id as usize).copied().unwrap_or(NAME_LOST))
    }

    /// Adds the payload of an arguments record.
    pub fn apply(&self, payload: &[u8], to: &mut Attributes) {
        let mut raw_start = None;
        for (key, kind, bytes) in records::arguments(payload) {
            let (word, long) = (u32_at(bytes, 0).unwrap_or(0), u64_at(bytes, 0).unwrap_or(0));
            let name = Some(self.name(word)).filter(|name| kind == value::NAME && name.0 != HIDDEN);
            let ns = || match kind {
                value::TICKS => Some(self.ns(long)),
                value::BOOT_NS => Some(long.wrapping_add(self.offset_ns)),
                value::RAW_NS => Some(self.ns(self.clock.raw_to_tick.at(long))),
                _ => None,
            };
            let unsigned = |number: u64| number.try_into().map_or(Value::Uint(number), Value::Int);
            let value = || match kind {
                value::I32 => Value::Int((word as i32).into()),
                value::I64 => Value::Int(long as i64),
                value::F64 => Value::Float(f64::from_bits(long)),
                value::BOOL => Value::Bool(word != 0),
                value::TEXT => Value::Text(Lossy(bytes).to_string().into()),
                value::NAME => Value::Text(self.trace.name(name.unwrap_or_default()).text.as_str().into()),
                _ => unsigned(ns().unwrap_or(long)),
            };
            match key {
                key::START => (to.start_ns, raw_start) = (ns(), (kind == value::RAW_NS).then_some(long)),
                // Device work keeps the length that the device gave, however the host's clocks are slewed.
                key::END => {
                    let both = to.start_ns.zip(raw_start).filter(|_| kind == value::RAW_NS);
                    to.end_ns =
                        both.map(|(start, raw)| start.wrapping_add(long.wrapping_sub(raw))).or_else(ns);
                }
                key::NAME => to.name = name,
                key::KIND => to.kind = Kind::from_number(word),
                key::DEVICE => to.details.device = name,
                key::QUEUE => to.details.queue = name,
                key::TASK => to.task_key = value().as_u64(),
                key::VALUE => to.details.value = Some(value()),
                key::OPENED => to.opened = value().as_u64(),
                key::OPENED_AT => to.opened_ns = ns(),
                record::FIRST_NAME.. if self.name(key).0 != HIDDEN => {
                    let (key, args) = (self.name(key), &mut to.details.args);
                    match args.iter().position(|arg| arg.0 == key) {
                        Some(index) => args[index].1 = value(),
                        None if args.len() < MAX_ARGUMENTS => args.push((key, value())),
                        None => {}
                    }
                }
                _ => {}
            }
        }
    }

    /// The attributes that a record starts with.
    pub fn attributes(&self, payload: &[u8]) -> Attributes {
        let mut attributes = Attributes::default();
        self.apply(payload, &mut attributes);
        attributes
    }
}
