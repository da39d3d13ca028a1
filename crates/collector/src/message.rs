//! From the message of an NVTX or roctx call to a name and arguments.
//!
//! PyTorch and XLA write values into their messages, as in `aten::mm, seq = 1, op_id = 5`, which would make every name
//! unique. Such fields are split off and become arguments.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use rangemark_recorder::fields::{self, FieldValue, Fields, PYTORCH_KEYS, Split};
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Arg, Count, EventName, Lane, Name, Value};

use crate::cached_name::CachedName;

/// Arguments of one call. Further ones are left out and counted.
const MAX_ARGUMENTS: usize = 48;

/// The arguments of one call, gathered on the stack.
pub struct ArgumentList<'a> {
    /// The first `len` are set. Filling the rest would cost more than recording the event.
    list: [MaybeUninit<Arg<'a>>; MAX_ARGUMENTS],
    len: usize,
}

impl<'a> ArgumentList<'a> {
    pub fn new() -> Self {
        Self { list: [const { MaybeUninit::uninit() }; MAX_ARGUMENTS], len: 0 }
    }

    pub fn add(&mut self, key: &'static Name, value: Value<'a>) {
        let Some(free) = self.list.get_mut(self.len) else { return recorder::count(Count::CutText) };
        free.write(Arg::new(key, value));
        self.len += 1;
    }

    pub fn as_slice(&self) -> &[Arg<'a>] {
        // SAFETY: `add` has initialised the first `len` elements.
        unsafe { std::slice::from_raw_parts(self.list.as_ptr().cast(), self.len) }
    }

    /// Adds the [fields] in a message, and gives the name that is left.
    #[inline]
    pub fn take_fields(&mut self, domain: &'static Name, message: &'a [u8]) -> EventName<'a> {
        match fields::split(message) {
            None => recorder::event_name(domain, message),
            Some(Split { name: [name, _], fields: Fields::PyTorch(values) }) => {
                for (index, field) in values.into_iter().enumerate() {
                    if let Some(field) = field {
                        self.add(pytorch_key(index), value(field));
                    }
                }
                recorder::event_name(domain, name)
            }
            Some(split) => self.take_any_fields(domain, split),
        }
    }

    #[inline(never)]
    fn take_any_fields(&mut self, domain: &'static Name, split: Split<'a>) -> EventName<'a> {
        for (key, field) in split.fields {
            self.add(recorder::label(key), value(field));
        }
        let [stem, subject] = split.name;
        if subject.is_empty() {
            return recorder::event_name(domain, stem);
        }
        // It names a part of a compiled program, and so will come again.
        let mut joined = Text::<1024>::new();
        joined.push(stem);
        joined.push(subject);
        if joined.is_cut() {
            recorder::count(Count::CutText);
        }
        recorder::name(domain, joined.as_bytes()).into()
    }
}

/// These have a cache of their own: between two operators, PyTorch pushes the name table out of the CPU's caches.
#[inline]
fn pytorch_key(index: usize) -> &'static Name {
    static LABELS: [CachedName; PYTORCH_KEYS.len()] = [const { CachedName::new() }; PYTORCH_KEYS.len()];
    match LABELS[index].get() {
        Some(label) => label,
        None => LABELS[index].set(recorder::label(PYTORCH_KEYS[index].as_bytes())),
    }
}

fn value(field: FieldValue<'_>) -> Value<'_> {
    match field {
        FieldValue::Number(number) => Value::Uint(number),
        FieldValue::Text(text) => Value::Text(text),
    }
}

/// Calls `record` with the name in a message, and its fields as arguments.
#[inline(always)]
pub fn with_parsed<T>(
    domain: &'static Name,
    message: &[u8],
    record: impl FnOnce(EventName<'_>, &[Arg<'_>]) -> T,
) -> T {
    // Out of line, so that a plain name does not pay for the list.
    #[inline(never)]
    fn with_fields<T>(
        domain: &'static Name,
        message: &[u8],
        record: impl FnOnce(EventName<'_>, &[Arg<'_>]) -> T,
    ) -> T {
        let mut arguments = ArgumentList::new();
        let name = arguments.take_fields(domain, message);
        record(name, arguments.as_slice())
    }
    if fields::may_have_fields(message) {
        return with_fields(domain, message, record);
    }
    record(recorder::event_name(domain, message), &[])
}

/// Begins a range on the domain's stack. Only the path without arguments is inline.
#[inline(always)]
pub fn push(domain: &Name, name: EventName<'_>, args: &[Arg<'_>]) {
    #[inline(never)]
    fn push_with(domain: &Name, name: EventName<'_>, args: &[Arg<'_>]) {
        recorder::push_with(Lane::of(domain), name, args);
    }
    if args.is_empty() {
        recorder::push(Lane::of(domain), name);
    } else {
        push_with(domain, name, args);
    }
}
