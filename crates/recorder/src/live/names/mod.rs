//! Names, looked up by content in a table that is only ever added to.
//!
//! A lookup only loads, and an insertion is one compare-and-swap, so no thread ever waits for
//! another, and a forked child or a signal handler finds the table whole. A name is written to the
//! file when it is first recorded, and only then gets an id that records may use.
#![allow(unsafe_code)]

mod store;

use std::ffi::CStr;
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

pub(super) use store::forget_ids;
use store::store;

use super::config::settings;
use super::process::{Process, count};
use crate::format::block::{self, Head};
use crate::format::{Count, Source};
use crate::limits::{NAME_BYTES, NAMES, TOO_MANY_NAMES};
use crate::text::prefix;

/// A name, a domain or a label. It lives for good.
#[repr(C)]
pub struct Name {
    key: Key,
    /// 0 until the name is in this process's file, and for good if the filter leaves it out.
    id: AtomicU32,
    wanted: bool,
    source: Source,
    /// A name block's body: the head, then the text, module and file.
    body: &'static [u8],
    /// The text with a NUL after it.
    text: &'static [u8],
    domain: Option<&'static Name>,
    older: AtomicPtr<Name>,
    slots: [AtomicUsize; 2],
}

/// What a lookup compares. With up to 16 bytes of text, that is the whole of it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
struct Key {
    /// The address of the domain, or for other entries an odd number that tells their sort.
    scope: usize,
    len: usize,
    ends: [u64; 2],
}

#[inline(always)]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x2D35_8DCC_AA6C_78A5) * u128::from(b ^ 0x8BB8_4B93_962E_ACC9);
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
fn long_at(text: &[u8], at: usize) -> u64 {
    crate::format::u64_at(text, at).unwrap_or(0)
}

impl Key {
    #[inline(always)]
    fn new(scope: usize, text: &[u8]) -> Self {
        let word = |at| u64::from(crate::format::u32_at(text, at).unwrap_or(0));
        let ends = match text.len() {
            len @ 8.. => [long_at(text, 0), long_at(text, len - 8)],
            len @ 4.. => [word(0), word(len - 4)],
            len @ 1.. => [u64::from(text[0]) | u64::from(text[len / 2]) << 8, text[len - 1].into()],
            0 => [0, 0],
        };
        Self { scope, len: text.len(), ends }
    }

    #[inline(always)]
    fn hash(self, text: &[u8]) -> usize {
        let mut hash = mix(self.ends[0] ^ self.scope as u64, self.ends[1].wrapping_add(self.len as u64));
        let mut at = 8;
        while at + 8 < text.len() {
            hash = mix(hash, long_at(text, at));
            at += 8;
        }
        hash as usize
    }
}

/// Small enough to stay in the CPU's caches. The names that find no room here go to the store's far table.
static NEAR: [AtomicPtr<Name>; 8192] = [const { AtomicPtr::new(null_mut()) }; 8192];
const NEAR_PROBES: usize = 4;
const FAR_SLOTS: usize = 2 * NAMES as usize;
#[inline(always)]
fn load(slot: &AtomicPtr<Name>) -> Option<&'static Name> {
    // SAFETY: null, or a name that was complete before the release that put it here, and is never freed.
    unsafe { slot.load(Acquire).as_ref() }
}

/// Stands for what the filter leaves out when there is no room for it.
static UNWANTED: Name = Name::homeless(false);
/// Stands for a name when there is no memory at all. Its events are counted as lost.
static HOMELESS: Name = Name::homeless(true);

/// What a new entry needs besides its text.
#[derive(Clone, Copy)]
struct About<'a> {
    scope: usize,
    source: Source,
    domain: Option<&'static Name>,
    site: Site<'a>,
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
    const LABEL: Self = Self { scope: 1, source: Source::Rust, domain: None, site: Site::NONE };

    fn within(domain: &'static Name) -> Self {
        Self {
            scope: ptr::from_ref(domain) as usize,
            source: domain.source,
            domain: Some(domain),
            ..Self::LABEL
        }
    }

    fn is_wanted(&self, text: &[u8]) -> bool {
        self.domain.is_none_or(|domain| {
            let texts = [text, domain.text(), self.site.module];
            crate::filter::admits(settings().filter, &texts[..if texts[2].is_empty() { 2 } else { 3 }])
        })
    }
}

/// The domain called `text`.
pub fn domain(source: Source, text: &[u8]) -> &'static Name {
    intern(About { scope: 3 + 2 * source as usize, source, ..About::LABEL }, text)
}

/// Text that belongs to no domain and is never filtered: the key of an argument, a device or a queue.
#[inline]
pub fn label(text: &[u8]) -> &'static Name {
    find_near(About::LABEL.scope, text).unwrap_or_else(|| intern(About::LABEL, text))
}

/// The name `text` in `domain`.
#[inline(always)]
pub fn name(domain: &'static Name, text: &[u8]) -> &'static Name {
    #[cold]
    #[inline(never)]
    fn slowly(domain: &'static Name, text: &[u8]) -> &'static Name {
        intern(About::within(domain), text)
    }
    find_near(ptr::from_ref(domain) as usize, text).unwrap_or_else(|| slowly(domain, text))
}

/// The name of an annotation at a place in the source. This is slower than [`name`]; keep the result.
pub fn site(domain: &'static Name, text: &[u8], site: Site<'_>) -> &'static Name {
    let site = Site { module: prefix(site.module, 1024), file: prefix(site.file, 1024), ..site };
    let within = About::within(domain);
    let scope = [site.module, site.file]
        .iter()
        .fold(within.scope ^ (site.line as usize) << 44, |scope, text| Key::new(scope, text).hash(text));
    intern(About { scope: scope | 1 << 63 | 1, site, ..within }, text)
}

/// Only the usual case is inline: short text, found at the first probe. It has no loop, and needs few registers.
#[inline(always)]
fn find_near(scope: usize, text: &[u8]) -> Option<&'static Name> {
    #[inline(never)]
    fn generally(scope: usize, text: &[u8]) -> Option<&'static Name> {
        if text.len() > NAME_BYTES { None } else { probe_near(scope, text, NEAR_PROBES) }
    }
    if text.len() <= size_of::<[u64; 2]>() {
        if let Some(name) = probe_near(scope, text, 1) {
            return Some(name);
        }
    }
    generally(scope, text)
}

#[inline(always)]
fn probe_near(scope: usize, text: &[u8], probes: usize) -> Option<&'static Name> {
    let key = Key::new(scope, text);
    let hash = key.hash(text);
    for probe in 0..probes {
        let name = load(&NEAR[hash.wrapping_add(probe) % NEAR.len()])?;
        if name.matches(key, text) {
            return Some(name);
        }
    }
    None
}

#[inline(never)]
fn intern(about: About<'_>, text: &[u8]) -> &'static Name {
    if text.len() > NAME_BYTES {
        count(Count::CutText);
    }
    let text = prefix(text, NAME_BYTES);
    find_or_add(about, text, false).unwrap_or_else(|| {
        if !about.is_wanted(text) {
            return &UNWANTED;
        }
        count(Count::TooManyNames);
        // A scope of its own keeps it apart from a user's name with the same text.
        let scope = about.domain.map_or(about.scope, |domain| About::within(domain).scope) | 1 << 62;
        find_or_add(About { scope, site: Site::NONE, ..about }, TOO_MANY_NAMES.as_bytes(), true)
            .unwrap_or(&HOMELESS)
    })
}

fn find_or_add(about: About<'_>, text: &[u8], spare: bool) -> Option<&'static Name> {
    let (store, key) = (store()?, Key::new(about.scope, text));
    let hash = key.hash(text);
    let near = (0..NEAR_PROBES).map(|probe| &NEAR[hash.wrapping_add(probe) % NEAR.len()]);
    let far = (0..FAR_SLOTS).map(|probe| &store.far[(hash >> 13).wrapping_add(probe) % FAR_SLOTS]);
    let mut made = None;
    for slot in near.chain(far) {
        if load(slot).is_none() {
            let new = made.or_else(|| store.make(about, key, text, spare))?;
            made = Some(new);
            // If another thread fills the slot first, it may be with this very name.
            let _ = slot.compare_exchange(null_mut(), ptr::from_ref(new).cast_mut(), Release, Relaxed);
        }
        if let Some(name) = load(slot).filter(|name| name.matches(key, text)) {
            return Some(name);
        }
    }
    None
}

impl Name {
    const fn homeless(wanted: bool) -> Self {
        Self {
            key: Key { scope: 0, len: TOO_MANY_NAMES.len(), ends: [0; 2] },
            id: AtomicU32::new(0),
            wanted,
            source: Source::Rust,
            body: b"",
            text: b"(too many names)\0",
            domain: None,
            older: AtomicPtr::new(null_mut()),
            slots: [const { AtomicUsize::new(0) }; 2],
        }
    }

    #[inline(always)]
    fn matches(&self, key: Key, text: &[u8]) -> bool {
        let same = |own: &Key| {
            own.ends[0] == key.ends[0]
                && own.ends[1] == key.ends[1]
                && own.len == key.len
                && own.scope == key.scope
        };
        // Word by word and with no call, so that the caller need not save registers.
        same(&self.key) && {
            let mut at = 8;
            while at + 8 < text.len() && long_at(self.text, at) == long_at(text, at) {
                at += 8;
            }
            at + 8 >= text.len()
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

    /// Two words for the caller to use, such as for a vendor's handles. They start as 0.
    #[inline(always)]
    pub fn slots(&self) -> &[AtomicUsize; 2] {
        &self.slots
    }

    /// A small number that no other name has.
    #[inline]
    pub fn number(&self) -> u32 {
        crate::format::u32_at(self.body, 0).unwrap_or(0)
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
                file.append(Head { kind: block::NAME, ..Head::default() }, self.body, shield)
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
