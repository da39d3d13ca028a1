//! What a program creates once and then refers to: domains, categories and registered strings.
//!
//! A registered string stays out of the name table until it is used, since XLA registers several for each
//! instruction, some of 64 KB, that never name anything.

use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::limits::{NAME_BYTES, TEXT_BYTES, TOO_MANY_NAMES};
use rangemark_recorder::text::prefix;
use rangemark_recorder::{self as recorder, Count, EventName, Name, Source, Value};

use crate::cached_name::CachedName;
use crate::message::ArgumentList;
use crate::registry::Registry;
use crate::session::{MAX_MEMORY, MEMORY};

const DEFAULT_DOMAIN: &[u8] = b"nvtx";
/// What is kept of a string once memory runs short: enough for nearly any name.
const SHORT_STRING_BYTES: usize = 256;
/// The share of the name table that strings in payloads may take. Each counts as at least [`SHORT_STRING_BYTES`].
const MAX_LABEL_BYTES: usize = 16 << 20;

pub struct NvtxDomain {
    name: &'static Name,
    /// A small number that no other domain has. The default domain's is 0.
    pub index: usize,
}

/// `nvtxDomainHandle_t`. Null is the default domain.
pub type DomainHandle = Option<&'static NvtxDomain>;

#[inline(always)]
pub fn domain_name(domain: DomainHandle) -> &'static Name {
    static DEFAULT: CachedName = CachedName::new();
    #[cold]
    fn look_up_default() -> &'static Name {
        DEFAULT.set(recorder::domain(Source::Nvtx, DEFAULT_DOMAIN))
    }
    match domain {
        Some(domain) => domain.name,
        None => DEFAULT.get().unwrap_or_else(look_up_default),
    }
}

/// The default domain stands in for one that there is no memory for.
pub fn create_domain(text: &[u8]) -> DomainHandle {
    static ALL: Registry<NvtxDomain> = Registry::new();
    static NEXT_INDEX: AtomicUsize = AtomicUsize::new(1);
    let is_default = text.is_empty() || text == DEFAULT_DOMAIN;
    let name = recorder::domain(Source::Nvtx, if is_default { DEFAULT_DOMAIN } else { text });
    let handle = ALL.get_or_insert(key_in(name, 0), || {
        let index = if is_default { 0 } else { NEXT_INDEX.fetch_add(1, Relaxed) };
        NvtxDomain { name, index }
    });
    if handle.is_none() {
        recorder::count(Count::TooManyNames);
    }
    handle
}

/// The registry's key for something that has an id within a domain.
pub fn key_in(domain: &Name, id: u64) -> [u64; 2] {
    [ptr::from_ref(domain) as u64, id]
}

static CATEGORIES: Registry<CachedName> = Registry::new();

pub fn name_category(domain: &Name, category: u32, text: &[u8]) {
    if let Some(name) = CATEGORIES.get_or_insert(key_in(domain, category.into()), CachedName::new) {
        name.set(recorder::label(text));
    }
}

/// The name that the program gave to a category, or else its number.
pub fn category(domain: &Name, category: u32) -> Value<'static> {
    match CATEGORIES.get(key_in(domain, category.into())).and_then(CachedName::get) {
        Some(name) => Value::Name(name),
        None => Value::Uint(category.into()),
    }
}

/// What an `nvtxStringHandle_t` points to. It works in any domain.
pub struct RegisteredString {
    text: &'static [u8],
    is_cut: bool,
    /// Its name in the domain that it was last used with, unless it has fields.
    name: CachedName,
    /// Its text as a label, once it has been a value in a payload.
    label: CachedName,
}

impl RegisteredString {
    const fn new(text: &'static [u8], is_cut: bool) -> Self {
        Self { text, is_cut, name: CachedName::new(), label: CachedName::new() }
    }

    /// The same text gives the same handle, so that registering it for every range takes no memory.
    pub fn register(whole: &[u8]) -> &'static Self {
        static ALL: Registry<RegisteredString> = Registry::new();
        static NO_MEMORY: RegisteredString = RegisteredString::new(TOO_MANY_NAMES.as_bytes(), false);
        let mut text = prefix(whole, NAME_BYTES);
        let key = [recorder::hash(text), text.len() as u64];
        if let Some(known) = ALL.get(key) {
            if text.starts_with(known.text) {
                return known;
            }
        }
        if MEMORY.bytes() > MAX_MEMORY / 2 {
            text = prefix(text, SHORT_STRING_BYTES);
        }
        if let Some(copy) = MEMORY.keep_all(text.iter().copied()) {
            if let Some(string) = ALL.insert(key, Self::new(copy, copy.len() < whole.len())) {
                return string;
            }
        }
        recorder::count(Count::TooManyNames);
        &NO_MEMORY
    }

    pub fn text(&self) -> &'static [u8] {
        self.text
    }

    /// Its name, if that needs no lookup and brings no arguments.
    #[inline(always)]
    pub fn cached_name(&self, domain: &Name) -> Option<&'static Name> {
        self.name.get_in(domain)
    }

    /// Its name. The fields in its text are added to `arguments`.
    pub fn name<'a>(&self, domain: &'static Name, arguments: &mut ArgumentList<'a>) -> EventName<'a> {
        if let Some(name) = self.cached_name(domain) {
            return name.into();
        }
        if self.is_cut {
            recorder::count(Count::CutText);
        }
        let name = arguments.take_fields(domain, self.text);
        if recorder::fields::split(self.text).is_none() {
            self.name.remember(name);
        }
        name
    }

    /// As an argument. It goes into the file once, as a label, while there is room; after that, into each record.
    pub fn value(&self) -> Value<'static> {
        static LABEL_BYTES: AtomicUsize = AtomicUsize::new(0);
        if let Some(label) = self.label.get() {
            return Value::Name(label);
        }
        let text = prefix(self.text, TEXT_BYTES);
        if LABEL_BYTES.fetch_add(text.len().max(SHORT_STRING_BYTES), Relaxed) >= MAX_LABEL_BYTES {
            return Value::Text(self.text);
        }
        if self.is_cut || text.len() < self.text.len() {
            recorder::count(Count::CutText);
        }
        Value::Name(self.label.set(recorder::label(text)))
    }
}
