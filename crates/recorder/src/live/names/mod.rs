//! Names: those that the [table] holds, and those that travel in their records.
//!
//! An entry of the table is written to the file when it is first recorded, and only then gets an id that records
//! may use. A name made at run time gets an entry only if it is [worth one](admission).
#![allow(unsafe_code)]

mod admission;
mod map;
mod store;
mod table;

use std::ffi::CStr;
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32};

pub use map::NameMap;
use table::Key;
pub(super) use table::forget_ids;
pub use table::hash;

use super::config::settings;
use super::process::{Process, count};
use crate::format::block::{self, Head, NameHead};
use crate::format::{Count, Source, record};
use crate::limits::{NAME_BYTES, TOO_MANY_NAMES};
use crate::text::{Text, prefix};

/// An entry of the table: a name, a domain, a site or a label. It lives for good.
#[repr(C)]
pub struct Name {
    key: Key,
    /// 0 until the name is in this process's file, and for good if the filter leaves it out.
    id: AtomicU32,
    number: u32,
    children: [AtomicPtr<Name>; 2],
    wanted: bool,
    source: Source,
    block_kind: u16,
    /// A name block's body: the head, then the text, module and file.
    body: &'static [u8],
    /// The text with a NUL after it.
    text: &'static [u8],
    domain: Option<&'static Name>,
}

/// What an event is called.
#[derive(Clone, Copy, Debug)]
pub enum EventName<'a> {
    /// An entry of the table. The record has its id.
    Interned(&'static Name),
    /// Text that the filter lets through, in a domain or at a [`site_scope`]. The record has a copy.
    Inline(&'static Name, &'a [u8]),
}

/// Stands for what the filter leaves out when it has no entry.
static UNWANTED: Name = Name::outside_table(0, false);
/// Stands for a name when there is no memory at all. Its events are counted as lost.
static NO_MEMORY: Name = Name::outside_table(0, true);
/// For [`enter`](super::enter): the name of the task, whatever that is. It needs no text.
pub static NAME_OF_TASK: Name = Name::outside_table(record::NAME_OF_TASK, true);

/// What a new entry needs besides its text.
#[derive(Clone, Copy)]
struct About<'a> {
    /// For its [`Key`].
    scope: usize,
    source: Source,
    domain: Option<&'static Name>,
    site: Site<'a>,
    /// It only holds other names, so the filter has no say.
    is_scope: bool,
    block_kind: u16,
}

/// Where an annotation stands in the source.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// The module's path.
    pub module: &'a [u8],
    /// The file.
    pub file: &'a [u8],
    /// The line.
    pub line: u32,
    /// Whether the name is the function's own, and not one that the programmer chose.
    pub is_function: bool,
}

impl Site<'_> {
    const NONE: Self = Self { module: b"", file: b"", line: 0, is_function: false };
}

impl About<'_> {
    const LABEL: Self = Self {
        scope: 1,
        source: Source::Rust,
        domain: None,
        site: Site::NONE,
        is_scope: false,
        block_kind: block::NAME,
    };

    /// A name in a domain, or at a [`site_scope`].
    fn within(scope: &'static Name) -> Self {
        let site = match NameHead::decode(scope.body) {
            Some((head, [_, module, file])) => Site { module, file, line: head.line, is_function: false },
            None => Site::NONE,
        };
        let domain = Some(scope.domain.unwrap_or(scope));
        Self { scope: ptr::from_ref(scope) as usize, source: scope.source, domain, site, ..Self::LABEL }
    }

    fn is_wanted(&self, text: &[u8]) -> bool {
        self.domain.is_none_or(|domain| {
            let texts = [text, domain.text(), self.site.module];
            crate::filter::admits(settings().filter, &texts[..if texts[2].is_empty() { 2 } else { 3 }])
        })
    }
}

impl<'a> About<'a> {
    fn at(domain: &'static Name, site: Site<'a>) -> Self {
        let site = Site { module: prefix(site.module, 1024), file: prefix(site.file, 1024), ..site };
        let within = Self::within(domain);
        let place = table::mix(table::mix(hash(site.module), hash(site.file)), site.line.into()) as usize;
        Self { scope: (within.scope ^ place) | 1 << 63 | 1, site, ..within }
    }
}

/// The domain called `text`.
pub fn domain(source: Source, text: &[u8]) -> &'static Name {
    intern(About { scope: 3 + 2 * source as usize, source, ..About::LABEL }, text)
}

/// Text that belongs to no domain and is never filtered: the key of an argument, a device or a queue.
#[inline]
pub fn label(text: &[u8]) -> &'static Name {
    table::find_at_root(About::LABEL.scope, text).unwrap_or_else(|| intern(About::LABEL, text))
}

/// The entry for a device or a queue: `bytes` are the body of its block, after the id.
pub(super) fn definition(block_kind: u16, bytes: &[u8]) -> &'static Name {
    intern(About { scope: 1 << 61 | usize::from(block_kind) << 1 | 1, block_kind, ..About::LABEL }, bytes)
}

/// A [`label`] of up to 127 bytes, made without the heap.
#[inline]
pub fn formatted_label(text: std::fmt::Arguments<'_>) -> &'static Name {
    let mut buffer = Text::<128>::new();
    buffer.print(text);
    label(buffer.as_bytes())
}

/// The entry for `text` in a domain or at a [`site_scope`], for a caller that keeps it. Others use [`event_name`].
#[inline]
pub fn name(scope: &'static Name, text: &[u8]) -> &'static Name {
    let key = Key::new(ptr::from_ref(scope) as usize, text);
    table::find(key, text).unwrap_or_else(|_| intern(About::within(scope), text))
}

/// What to call an event whose name may never come again. `scope` is a domain or a [`site_scope`].
#[inline(always)]
pub fn event_name<'a>(scope: &'static Name, text: &'a [u8]) -> EventName<'a> {
    /// `None` if it is to travel in its record.
    #[inline(never)]
    fn entry(scope: &'static Name, text: &[u8]) -> Option<&'static Name> {
        let text = within_limit(text);
        let key = Key::new(ptr::from_ref(scope) as usize, text);
        table::find(key, text).ok().or_else(|| entry_for_new(scope, text, key.hash(text)))
    }
    match table::find_at_root(ptr::from_ref(scope) as usize, text).or_else(|| entry(scope, text)) {
        Some(name) => EventName::Interned(name),
        None => EventName::Inline(scope, prefix(text, NAME_BYTES)),
    }
}

#[inline(never)]
fn entry_for_new(scope: &'static Name, text: &[u8], hash: u64) -> Option<&'static Name> {
    if admission::admits(hash, text) {
        if let Some(name) = store::make(About::within(scope), text, false) {
            return Some(table::insert(name));
        }
    }
    let is_wanted = settings().filter.is_empty() || About::within(scope).is_wanted(text);
    if is_wanted { None } else { Some(&UNWANTED) }
}

/// The name of an annotation at a place in the source. This is slower than [`name`]; keep the result.
pub fn site(domain: &'static Name, text: &[u8], site: Site<'_>) -> &'static Name {
    intern(About::at(domain, site), text)
}

/// The scope for names that are made at run time at a place in the source. Keep the result.
pub fn site_scope(domain: &'static Name, site: Site<'_>) -> &'static Name {
    let about = About::at(domain, site);
    intern(About { scope: about.scope ^ 2, is_scope: true, ..about }, b"")
}

#[inline(always)]
fn within_limit(text: &[u8]) -> &[u8] {
    if text.len() > NAME_BYTES {
        count(Count::CutText);
    }
    prefix(text, NAME_BYTES)
}

#[inline(never)]
fn intern(about: About<'_>, text: &[u8]) -> &'static Name {
    let text = within_limit(text);
    if let Some(name) = find_or_add(about, text, false) {
        return name;
    }
    if about.is_scope {
        // Its names lose only their site.
        return about.domain.unwrap_or(&NO_MEMORY);
    }
    if !about.is_wanted(text) {
        return &UNWANTED;
    }
    count(Count::TooManyNames);
    // A scope of its own keeps it apart from a user's name with the same text.
    let scope = about.domain.map_or(about.scope, |domain| ptr::from_ref(domain) as usize) | 1 << 62;
    find_or_add(
        About { scope, site: Site::NONE, block_kind: block::NAME, ..about },
        TOO_MANY_NAMES.as_bytes(),
        true,
    )
    .unwrap_or(&NO_MEMORY)
}

fn find_or_add(about: About<'_>, text: &[u8], spare: bool) -> Option<&'static Name> {
    let known = table::find(Key::new(about.scope, text), text).ok();
    known.or_else(|| store::make(about, text, spare).map(table::insert))
}

impl From<&'static Name> for EventName<'_> {
    #[inline(always)]
    fn from(name: &'static Name) -> Self {
        Self::Interned(name)
    }
}

impl EventName<'_> {
    /// Whether the filter lets it through.
    #[inline(always)]
    pub fn is_wanted(self) -> bool {
        match self {
            Self::Interned(name) => name.wanted,
            Self::Inline(..) => true,
        }
    }

    /// Its entry, made now if need be, for a caller that must have it after the text has gone.
    #[inline(always)]
    pub fn intern(self) -> &'static Name {
        match self {
            Self::Interned(name) => name,
            Self::Inline(scope, text) => intern(About::within(scope), text),
        }
    }
}

impl Name {
    /// It has a number that no [`NameMap`] takes.
    const fn outside_table(id: u32, wanted: bool) -> Self {
        Self {
            key: Key { scope: 0, len: TOO_MANY_NAMES.len(), ends: [0; 2] },
            id: AtomicU32::new(id),
            number: u32::MAX,
            children: [const { AtomicPtr::new(null_mut()) }; 2],
            wanted,
            source: Source::Rust,
            block_kind: block::NAME,
            body: b"",
            text: b"(too many names)\0",
            domain: None,
        }
    }

    /// The text.
    #[inline]
    pub fn text(&self) -> &'static [u8] {
        &self.text[..self.key.len]
    }

    /// The text up to its first NUL.
    pub fn c_str(&self) -> &'static CStr {
        CStr::from_bytes_until_nul(self.text).unwrap_or_default()
    }

    /// The same as [`c_str`](Self::c_str), without looking for its end.
    #[inline]
    pub fn c_ptr(&self) -> *const std::ffi::c_char {
        self.text.as_ptr().cast()
    }

    /// The domain; `None` for a domain or a label.
    #[inline]
    pub fn domain(&self) -> Option<&'static Name> {
        self.domain
    }

    /// Whether the filter lets it through. That was decided when the name was first seen.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.wanted
    }

    /// A number that no other entry of the table has. It is small, unless there was no memory for the name.
    #[inline]
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The id for records, or 0 if [`define`](Self::define) must come first.
    #[inline(always)]
    pub(super) fn id(&self) -> u32 {
        // Relaxed is enough: the name's block was with the kernel before the store.
        self.id.load(Relaxed)
    }

    /// Writes the name to the file, unless it is there. Threads that race write it twice, which is harmless.
    pub(super) fn define(&self, process: &Process) -> Result<(), Count> {
        if self.id() == 0 {
            if self.body.is_empty() {
                return Err(Count::LostWriteFailed);
            }
            self.domain.map_or(Ok(()), |domain| domain.define(process))?;
            process.store(|file, shield| {
                file.append(Head { kind: self.block_kind, ..Head::default() }, self.body, shield)
            })?;
            self.id.store(self.number(), Relaxed);
        }
        Ok(())
    }
}

impl std::fmt::Debug for Name {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "\"{}\"", crate::text::Lossy(self.text()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_that_differ_in_any_byte_or_in_domain_are_different_names() {
        let [one, two] = [Source::Rust, Source::Itt].map(|source| domain(source, b"d"));
        for len in 0..48 {
            let text = vec![b'a'; len];
            let plain = name(one, &text);
            assert!(ptr::eq(plain, name(one, &text.clone())) && !ptr::eq(plain, name(two, &text)));
            assert_eq!(plain.c_str().to_bytes(), text);
            for at in 0..len {
                let mut other = text.clone();
                other[at] = 0;
                assert_eq!(name(one, &other).text(), other);
            }
        }
        let at =
            |line| site(one, b"f", Site { module: b"module", file: b"file.rs", line, is_function: true });
        assert_eq!(at(1).c_str(), c"f");
        assert!(!ptr::eq(at(1), at(2)));
    }

    #[test]
    fn a_name_is_interned_once_it_recurs_and_never_at_its_only_use() {
        let scope = domain(Source::Roctx, b"admission");
        let is_interned = |text: String| matches!(event_name(scope, text.as_bytes()), EventName::Interned(_));
        let once: Vec<_> = (0..20_000).map(|n| is_interned(format!("user {n}"))).collect();
        assert!(once[0] && !once[1000..].contains(&true));
        for _ in 0..1000 {
            (0..500).for_each(|n| _ = is_interned(format!("layer {n}")));
        }
        assert!((0..500).all(|n| is_interned(format!("layer {n}"))));
    }

    #[test]
    fn a_map_keeps_nothing_for_a_name_that_had_no_memory() {
        static MAP: NameMap<AtomicU32> = NameMap::new();
        MAP.get(label(b"one")).unwrap().store(1, Relaxed);
        assert_eq!([b"one", b"two"].map(|text| MAP.get(label(text)).unwrap().load(Relaxed)), [1, 0]);
        assert!(MAP.get(&NO_MEMORY).is_none());
    }

    #[test]
    fn threads_that_race_agree_on_each_name() {
        let all = || {
            (0..20_000)
                .map(|n| name(domain(Source::Nvtx, b""), format!("n{n}").as_bytes()).number())
                .collect::<Vec<_>>()
        };
        let [first, second] =
            std::thread::scope(|scope| [scope.spawn(all), scope.spawn(all)].map(|run| run.join().unwrap()));
        assert_eq!(first, second);
        assert_eq!(first.iter().collect::<std::collections::HashSet<_>>().len(), 20_000);
    }
}
