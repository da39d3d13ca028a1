//! What a program creates once and then refers to: domains, categories and registered strings.
//!
//! A registered string is kept apart from the names until it
//! is used, since XLA registers several for each instruction, some of 64 KB, that never name anything.

use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::limits::{NAME_BYTES, TEXT_BYTES, TOO_MANY_NAMES};
use rangemark_recorder::text::prefix;
use rangemark_recorder::{self as recorder, Count, EventName, Name, Source, Value, fields};

use crate::message::Arguments;
use crate::registry::Registry;
use crate::session::{MAX_MEMORY, MEMORY, NameCell};

const DEFAULT_TEXT: &[u8] = b"nvtx";
/// What is kept of a string once memory runs short: enough for nearly any name.
const SHORT_STRING: usize = 256;
/// The share of the name table that strings in payloads may take. Each counts as at least [`SHORT_STRING`].
const MAX_LABEL_BYTES: usize = 16 << 20;

/// What a domain's handle points to.
pub struct DomainHandle {
    pub name: &'static Name,
    /// A small number that no other domain has.
    pub index: usize,
}

/// A domain's handle. Null is the default domain.
pub type Domain = Option<&'static DomainHandle>;

#[inline(always)]
pub fn resolve(domain: Domain) -> &'static Name {
    static DEFAULT: NameCell = NameCell::new();
    #[cold]
    fn default() -> &'static Name {
        DEFAULT.set(recorder::domain(Source::Nvtx, DEFAULT_TEXT))
    }
    domain.map(|domain| domain.name).or_else(|| DEFAULT.get()).unwrap_or_else(default)
}

/// The default domain stands in for one that there is no memory for.
pub fn create_domain(text: &[u8]) -> Domain {
    static ALL: Registry<DomainHandle> = Registry::new();
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    let is_default = text.is_empty() || text == DEFAULT_TEXT;
    let name = recorder::domain(Source::Nvtx, if is_default { DEFAULT_TEXT } else { text });
    let handle = ALL.get_or_insert(key(name, 0), || {
        let index = if is_default { 0 } else { NEXT.fetch_add(1, Relaxed) };
        DomainHandle { name, index }
    });
    if handle.is_none() {
        recorder::count(Count::TooManyNames);
    }
    handle
}

/// The key of something that has an id within a domain.
pub fn key(domain: &Name, id: u64) -> [u64; 2] {
    [ptr::from_ref(domain) as u64, id]
}

static CATEGORIES: Registry<NameCell> = Registry::new();

pub fn name_category(domain: &Name, category: u32, text: &[u8]) {
    let key = key(domain, category.into());
    if let Some(cell) = CATEGORIES.get_or_insert(key, NameCell::new) {
        cell.set(recorder::label(text));
    }
}

/// The name that the program gave to a category, or else its number.
pub fn category(domain: &Name, category: u32) -> Value<'static> {
    match CATEGORIES.get(key(domain, category.into())).and_then(NameCell::get) {
        Some(name) => Value::Name(name),
        None => Value::Uint(category.into()),
    }
}

/// A registered string. Its address is its handle, which works in any domain.
pub struct Registered {
    text: &'static [u8],
    is_cut: bool,
    /// Its name in the domain that it was last used with, unless it has fields.
    name: NameCell,
    /// Its text as a label, once it has been a value in a payload.
    label: NameCell,
}

impl Registered {
    const fn of(text: &'static [u8], is_cut: bool) -> Self {
        Self { text, is_cut, name: NameCell::new(), label: NameCell::new() }
    }

    /// The same text gives the same handle, so that registering it for every range takes no memory.
    pub fn new(whole: &[u8]) -> &'static Self {
        static ALL: Registry<Registered> = Registry::new();
        static NO_ROOM: Registered = Registered::of(TOO_MANY_NAMES.as_bytes(), false);
        let text = prefix(whole, NAME_BYTES);
        let key = [recorder::hash(text), text.len() as u64];
        if let Some(known) = ALL.get(key).filter(|known| text.starts_with(known.text)) {
            return known;
        }
        let text = if MEMORY.bytes() > MAX_MEMORY / 2 { prefix(text, SHORT_STRING) } else { text };
        let kept = MEMORY.keep_all(text.iter().copied());
        kept.and_then(|kept| ALL.insert(key, Self::of(kept, kept.len() < whole.len()))).unwrap_or_else(|| {
            recorder::count(Count::TooManyNames);
            &NO_ROOM
        })
    }

    pub fn text(&self) -> &'static [u8] {
        self.text
    }

    /// Its name, if that needs no lookup and brings no arguments.
    #[inline(always)]
    pub fn known_name(&self, domain: &Name) -> Option<&'static Name> {
        self.name.get().filter(|name| name.domain().is_some_and(|own| ptr::eq(own, domain)))
    }

    /// Its name. Its fields are added to `arguments`.
    pub fn name<'a>(&self, domain: &'static Name, arguments: &mut Arguments<'a>) -> EventName<'a> {
        if let Some(name) = self.known_name(domain) {
            return name.into();
        }
        if self.is_cut {
            recorder::count(Count::CutText);
        }
        let name = arguments.take_fields(domain, self.text);
        if fields::split(self.text).is_none() { self.name.remember(name) } else { name }
    }

    /// As an argument. It goes into the file once, as a label, while there is room; after that, into each record.
    pub fn value(&self) -> Value<'static> {
        static LABEL_BYTES: AtomicUsize = AtomicUsize::new(0);
        if let Some(label) = self.label.get() {
            return Value::Name(label);
        }
        let text = prefix(self.text, TEXT_BYTES);
        if LABEL_BYTES.fetch_add(text.len().max(SHORT_STRING), Relaxed) >= MAX_LABEL_BYTES {
            return Value::Text(self.text);
        }
        if self.is_cut || text.len() < self.text.len() {
            recorder::count(Count::CutText);
        }
        Value::Name(self.label.set(recorder::label(text)))
    }
}
