//! What the bindings for other languages need besides. Their callers have no guards, and may end a thing twice.

use std::num::NonZeroU64;

use rangemark_recorder::{self as recorder, Count, EventName, Key};

use super::events::{self, ActiveTask};
use super::flag::Flag;
use super::names::NameRef;
use super::startup::started;
use super::state::EngineState;
use crate::vendor::TaskIds;

/// Begins a range with no arguments, whose name the filter lets through.
#[inline(always)]
pub fn begin_named(name: EventName<'_>) -> Flag {
    if EngineState::only_records() {
        return events::recorded_range(recorder::begin(name));
    }
    events::begin_without_arguments(name)
}

/// Ends a range, or nothing for a flag that is off. One that this thread has not open is counted as misuse.
#[inline(always)]
pub fn end_foreign(range: Flag) {
    if range.is_off() {
        return;
    }
    if events::token_of(range).is_some_and(|token| !recorder::end(token)) {
        return count_misuse(Count::UnmatchedEnd);
    }
    if events::serial_of(range) != 0 {
        events::end_in_vendors(events::serial_of(range));
    }
}

/// It may be a program's first call.
#[cold]
#[inline(never)]
pub fn count_misuse(what: Count) {
    if started().records() {
        recorder::count(what);
    }
}

/// An [`ActiveTask`] as plain words, which C may copy or forget. The default is a task that has ended.
#[derive(Default)]
#[repr(C)]
pub struct PlainTask {
    /// [`OPEN`], and a bit for each of `vendor_ids` that holds an id.
    state: u64,
    /// `None` if nobody listens for it.
    name: Option<NameRef>,
    key: Option<NonZeroU64>,
    vendor_ids: [u64; 3],
}

/// It is unlike what a variable holds by chance.
const OPEN: u64 = 0x7461_736B_6F70_6500;
const VENDOR_BITS: u64 = 0b111;

impl PlainTask {
    pub fn open(task: Option<ActiveTask>) -> Self {
        let mut plain = Self { state: OPEN, ..Self::default() };
        let Some(ActiveTask { name, key, vendor_ids }) = task else { return plain };
        plain.name = Some(name);
        plain.key = key.map(|key| key.0);
        for (index, id) in vendor_ids.map_or([None; 3], |ids| ids.0).into_iter().enumerate() {
            if let Some(id) = id {
                plain.state |= 1 << index;
                plain.vendor_ids[index] = id;
            }
        }
        plain
    }

    pub fn is_open(&self) -> bool {
        self.state & !VENDOR_BITS == OPEN
    }

    /// For a task that is open. `None` if nobody listens for it.
    pub fn active(&self) -> Option<ActiveTask> {
        let mut vendor_ids = None;
        if self.state & VENDOR_BITS != 0 {
            let id =
                |index: usize| if self.state & 1 << index != 0 { Some(self.vendor_ids[index]) } else { None };
            vendor_ids = Some(Box::new(TaskIds([id(0), id(1), id(2)])));
        }
        Some(ActiveTask { name: self.name?, key: self.key.map(Key), vendor_ids })
    }
}
