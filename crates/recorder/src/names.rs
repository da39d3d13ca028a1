//! Looking names up. An event's name is either an entry of the [table](crate::name_table), or text that travels in
//! its record.

use std::fmt;

use rangemark_format::limits::{NAME_BYTES, TOO_MANY_NAMES};
use rangemark_format::text::{Text, prefix};
use rangemark_format::{Count, Source};

use crate::config::settings;
use crate::name_table::{self, LookupKey, NO_MEMORY, Name, NameSpec, Site, UNWANTED};
use crate::recording::count;

/// What an event is called.
#[derive(Clone, Copy, Debug)]
pub enum EventName<'a> {
    /// An entry of the table. The record has its id.
    Interned(&'static Name),
    /// Text that the filter lets through, in a domain or at a [`site_scope`]. The record has a copy.
    Inline(&'static Name, &'a [u8]),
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
            Self::Interned(name) => name.is_wanted(),
            Self::Inline(..) => true,
        }
    }

    /// Its entry, made now if need be, for a caller that must have it after the text has gone.
    #[inline(always)]
    pub fn intern(self) -> &'static Name {
        match self {
            Self::Interned(name) => name,
            Self::Inline(scope, text) => intern_within(scope, text),
        }
    }
}

/// The domain called `text`. Each source has domains of its own.
pub fn domain(source: Source, text: &[u8]) -> &'static Name {
    intern(&NameSpec::domain(source), text)
}

/// Text that belongs to no domain and is never filtered, such as the key of an argument.
#[inline]
pub fn label(text: &[u8]) -> &'static Name {
    match name_table::find_at_root(NameSpec::LABEL.scope, text) {
        Some(label) => label,
        None => intern(&NameSpec::LABEL, text),
    }
}

/// A [`label`] of up to 127 bytes, made without the heap.
#[inline]
pub fn formatted_label(text: fmt::Arguments<'_>) -> &'static Name {
    let mut buffer = Text::<128>::new();
    buffer.print(text);
    label(buffer.as_bytes())
}

/// The entry for `text` in a domain or at a [`site_scope`], for a caller that keeps it. Others use [`event_name`].
#[inline]
pub fn name(scope: &'static Name, text: &[u8]) -> &'static Name {
    match name_table::find(LookupKey::new(scope.as_scope(), text), text) {
        Ok(name) => name,
        Err(_) => intern_within(scope, text),
    }
}

/// The name of an annotation at a place in the source. This is slower than [`name`]; keep the result.
pub fn site(domain: &'static Name, text: &[u8], site: Site<'_>) -> &'static Name {
    intern(&NameSpec::at(domain, site), text)
}

/// The scope for names that are made at run time at a place in the source. Keep the result.
pub fn site_scope(domain: &'static Name, site: Site<'_>) -> &'static Name {
    intern(&NameSpec::site_scope(domain, site), b"")
}

/// What to call an event whose name may never come again. `scope` is a domain or a [`site_scope`].
#[inline(always)]
pub fn event_name<'a>(scope: &'static Name, text: &'a [u8]) -> EventName<'a> {
    if let Some(name) = name_table::find_at_root(scope.as_scope(), text) {
        return EventName::Interned(name);
    }
    match find_or_admit(scope, text) {
        Some(name) => EventName::Interned(name),
        None => EventName::Inline(scope, prefix(text, NAME_BYTES)),
    }
}

/// `None` if the name is to travel in its record.
#[inline(never)]
fn find_or_admit(scope: &'static Name, text: &[u8]) -> Option<&'static Name> {
    let text = cut_to_limit(text);
    let key = LookupKey::new(scope.as_scope(), text);
    match name_table::find(key, text) {
        Ok(name) => Some(name),
        Err(_) => admit(scope, text, key.hash(text)),
    }
}

/// This is out of line, so that a lookup that succeeds saves no registers for it.
#[inline(never)]
fn admit(scope: &'static Name, text: &[u8], hash: u64) -> Option<&'static Name> {
    if name_table::admits(hash, text) {
        if let Some(name) = NameSpec::within(scope).add(text) {
            return Some(name);
        }
    }
    let is_wanted = settings().filter.is_empty() || NameSpec::within(scope).is_wanted(text);
    if is_wanted { None } else { Some(&UNWANTED) }
}

#[inline(never)]
fn intern_within(scope: &'static Name, text: &[u8]) -> &'static Name {
    intern(&NameSpec::within(scope), text)
}

/// The entry for `text`, or what stands for it if the table is full.
#[inline(never)]
pub(crate) fn intern(spec: &NameSpec<'_>, text: &[u8]) -> &'static Name {
    let text = cut_to_limit(text);
    if let Some(name) = spec.find_or_add(text) {
        return name;
    }
    if spec.is_site_scope {
        // Its names go into the domain, and lose only their site.
        return spec.domain.unwrap_or(&NO_MEMORY);
    }
    if !spec.is_wanted(text) {
        return &UNWANTED;
    }
    count(Count::TooManyNames);
    spec.overflow().find_or_add(TOO_MANY_NAMES.as_bytes()).unwrap_or(&NO_MEMORY)
}

#[inline(always)]
fn cut_to_limit(text: &[u8]) -> &[u8] {
    if text.len() > NAME_BYTES {
        count(Count::CutText);
    }
    prefix(text, NAME_BYTES)
}

#[cfg(test)]
mod tests {
    use std::ptr;
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use super::*;
    use crate::name_table::NameMap;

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
