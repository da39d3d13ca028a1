//! Which names ask for a snapshot, and after how long.
//!
//! An open range has only the id of its name. So the globs are tried once, as the name goes into the file, and the verdict
//! is kept by id. A name that travels in its record is tried whenever it is asked about.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use rangemark_format::filter::glob;
use rangemark_format::limits::{NAMES, TRIGGERS};
use rangemark_format::record::FIRST_NAME;
use rangemark_format::text::items;

use crate::name_table::Name;
use crate::settings::{Settings, Trigger};

const IDS: usize = (FIRST_NAME + NAMES) as usize + 1;

/// By the id of a name: the number of its trigger, from 1, or 0.
static TRIGGER_NUMBERS: [AtomicU8; IDS] = [const { AtomicU8::new(0) }; IDS];

pub(crate) struct Triggers {
    /// The shortest time first.
    list: [Trigger<'static>; TRIGGERS],
    length: usize,
}

impl Triggers {
    /// Only a flight recorder has any.
    pub fn new(settings: &Settings<'static>) -> Self {
        let mut triggers = Self { list: Default::default(), length: 0 };
        for item in items(if settings.keep_last.is_some() { settings.snapshot } else { b"" }) {
            let (Some(trigger), ..TRIGGERS) = (Trigger::parse(item), triggers.length) else { break };
            let mut place = triggers.length;
            while place > 0 && triggers.list[place - 1].ns > trigger.ns {
                triggers.list[place] = triggers.list[place - 1];
                place -= 1;
            }
            triggers.list[place] = trigger;
            triggers.length += 1;
        }
        triggers
    }

    /// `None` if there is no trigger.
    #[inline]
    pub fn least_ns(&self) -> Option<u64> {
        if self.length == 0 { None } else { Some(self.list[0].ns) }
    }

    fn number_of(&self, text: &[u8]) -> u8 {
        for index in 0..self.length {
            if glob(self.list[index].glob, text) {
                return index as u8 + 1;
            }
        }
        0
    }

    /// Must come before the name's id is used.
    pub fn note(&self, name: &Name) {
        if let (number @ 1.., Some(slot)) =
            (self.number_of(name.text()), TRIGGER_NUMBERS.get(name.number() as usize))
        {
            slot.store(number, Relaxed);
        }
    }

    /// The trigger of the name with this id or, if it is inline, with this text.
    pub fn of(&self, id: u32, inline_text: Option<&[u8]>) -> Option<Trigger<'static>> {
        let number = match inline_text {
            Some(text) => self.number_of(text),
            None => TRIGGER_NUMBERS.get(id as usize)?.load(Relaxed),
        };
        Some(self.list[usize::from(number.checked_sub(1)?)])
    }
}
