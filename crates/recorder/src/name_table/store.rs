//! Making the entries of the table, within its limits.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, AtomicU64};

use rangemark_format::block::{self, NameEntry};
use rangemark_format::limits::{NAME_MEMORY, NAMES};
use rangemark_format::text::prefix;
use rangemark_format::{Source, filter, record};

use super::entry::Name;
use super::key::{LookupKey, hash, mix};
use super::trie;
use crate::arena::Arena;
use crate::config::settings;
use crate::sync::{AtomicRef, add_within};

/// Entries kept back for `(too many names)`, one per domain.
const RESERVED_NAMES: u32 = 1024;
/// Memory kept back for those, and for what callers [keep with names](crate::NameMap).
const RESERVED_MEMORY: usize = 16 << 20;
/// Above every entry's number.
pub(super) const NUMBER_LIMIT: u32 = record::FIRST_NAME + NAMES + RESERVED_NAMES;
/// Bytes of a site's module or file; the rest is cut.
const MAX_SITE_TEXT: usize = 1024;

pub(super) static MEMORY: Arena = Arena::new(NAME_MEMORY + RESERVED_MEMORY);
static ENTRIES: AtomicU64 = AtomicU64::new(0);

// The scope of a name in a domain is the domain's address, which is even and has its top bits clear. These bits keep
// every other scope apart from those, and from each other.
const NO_ADDRESS: usize = 1;
const OF_DEFINITIONS: usize = 1 << 61;
const OF_OVERFLOW: usize = 1 << 62;
const OF_SITE: usize = 1 << 63;

/// Where an annotation stands in the source.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// As `module_path!` gives it.
    pub module: &'a [u8],
    /// As `file!` gives it.
    pub file: &'a [u8],
    /// From 1, or 0 if it is not known.
    pub line: u32,
    /// Whether the name is the function's own, and not one that the programmer chose.
    pub is_function: bool,
}

const NO_SITE: Site<'_> = Site { module: b"", file: b"", line: 0, is_function: false };

/// All that an entry needs besides its text.
#[derive(Clone, Copy)]
pub(crate) struct NameSpec<'a> {
    /// For its [`LookupKey`].
    pub scope: usize,
    source: Source,
    pub domain: Option<&'static Name>,
    site: Site<'a>,
    block_kind: u16,
    /// It only holds other names, so the filter has no say.
    pub is_site_scope: bool,
    /// It stands for others that found the table full, and may use what was kept back for that.
    is_overflow: bool,
}

impl<'a> NameSpec<'a> {
    /// Text that belongs to no domain.
    pub const LABEL: Self = Self {
        scope: NO_ADDRESS,
        source: Source::Rust,
        domain: None,
        site: NO_SITE,
        block_kind: block::NAME,
        is_site_scope: false,
        is_overflow: false,
    };

    pub fn domain(source: Source) -> Self {
        Self { scope: (source as usize + 1) << 1 | NO_ADDRESS, source, ..Self::LABEL }
    }

    /// A device, a queue or shared fields. Its text is the body of its block, after the id.
    pub fn definition(block_kind: u16) -> Self {
        Self { scope: OF_DEFINITIONS | usize::from(block_kind) << 1 | NO_ADDRESS, block_kind, ..Self::LABEL }
    }

    /// A name in a domain, or in the scope of a site.
    pub fn within(scope: &'static Name) -> Self {
        let site = match NameEntry::decode(scope.body) {
            Some(NameEntry { module, file, line, .. }) => Site { module, file, line, is_function: false },
            None => NO_SITE,
        };
        let domain = Some(scope.domain.unwrap_or(scope));
        Self { scope: scope.as_scope(), source: scope.source, domain, site, ..Self::LABEL }
    }

    /// The name of an annotation at a site.
    pub fn at(domain: &'static Name, site: Site<'a>) -> Self {
        let module = prefix(site.module, MAX_SITE_TEXT);
        let file = prefix(site.file, MAX_SITE_TEXT);
        let place = mix(mix(hash(module), hash(file)), site.line.into()) as usize;
        let scope = (domain.as_scope() ^ place) | OF_SITE | NO_ADDRESS;
        Self { scope, site: Site { module, file, ..site }, ..Self::within(domain) }
    }

    /// The entry that holds the names which are made at run time at a site.
    pub fn site_scope(domain: &'static Name, site: Site<'a>) -> Self {
        let at_site = Self::at(domain, site);
        // It must differ from an empty name at the same site.
        Self { scope: at_site.scope ^ 2, is_site_scope: true, ..at_site }
    }

    /// The entry that stands for this one when the table is full. A scope of its own keeps it apart from a user's name
    /// with the same text.
    pub fn overflow(&self) -> Self {
        let scope = match self.domain {
            Some(domain) => domain.as_scope(),
            None => self.scope,
        };
        Self {
            scope: scope | OF_OVERFLOW,
            site: NO_SITE,
            block_kind: block::NAME,
            is_overflow: true,
            ..*self
        }
    }

    /// Whether the filter lets a name with this text through. It has no say over what belongs to no domain.
    pub fn is_wanted(&self, text: &[u8]) -> bool {
        let Some(domain) = self.domain else { return true };
        if self.site.module.is_empty() {
            return filter::admits(settings().filter, &[text, domain.text()]);
        }
        filter::admits(settings().filter, &[text, domain.text(), self.site.module])
    }

    /// The entry with this text, made now if need be. `None` if the table is full.
    pub fn find_or_add(&self, text: &[u8]) -> Option<&'static Name> {
        match trie::find(LookupKey::new(self.scope, text), text) {
            Ok(name) => Some(name),
            Err(_) => self.add(text),
        }
    }

    /// The same, for a caller that has just looked for it in vain.
    pub fn add(&self, text: &[u8]) -> Option<&'static Name> {
        if !self.is_overflow && MEMORY.bytes() >= NAME_MEMORY {
            return None;
        }
        let max_entries = if self.is_overflow { NAMES + RESERVED_NAMES } else { NAMES };
        let number = record::FIRST_NAME + add_within(&ENTRIES, 1, max_entries.into())? as u32;
        let stored = if self.block_kind == block::NAME {
            self.store_name(number, text)?
        } else {
            store_definition(number, text)?
        };
        let name = MEMORY.keep(Name {
            key: LookupKey::new(self.scope, text),
            id: AtomicU32::new(0),
            number,
            children: [AtomicRef::new(), AtomicRef::new()],
            is_wanted: self.is_overflow || self.is_site_scope || self.is_wanted(text),
            source: self.source,
            block_kind: self.block_kind,
            body: stored.body,
            text_with_nul: stored.text_with_nul,
            domain: self.domain,
        })?;
        Some(trie::insert(name))
    }

    fn store_name(&self, number: u32, text: &[u8]) -> Option<StoredName> {
        let Site { module, file, line, is_function } = self.site;
        let has_site = !module.is_empty() || !file.is_empty();
        let entry = NameEntry {
            id: number,
            domain: match self.domain {
                Some(domain) => domain.number,
                None => 0,
            },
            source: self.source as u32,
            line,
            text,
            module,
            file,
            is_function: is_function && has_site,
        };
        let body = allocate(entry.size())?;
        entry.encode(body);
        if !has_site {
            // Only zeros follow the text in the body, so that copy serves C callers too.
            let text_with_nul = &body[NameEntry::TEXT_OFFSET..NameEntry::TEXT_OFFSET + text.len() + 1];
            return Some(StoredName { body, text_with_nul });
        }
        let text_with_nul = allocate(text.len() + 1)?;
        text_with_nul[..text.len()].copy_from_slice(text);
        Some(StoredName { body, text_with_nul })
    }
}

/// The bytes that an entry points to. They may overlap.
struct StoredName {
    body: &'static [u8],
    text_with_nul: &'static [u8],
}

fn store_definition(number: u32, encoded: &[u8]) -> Option<StoredName> {
    let id = number.to_le_bytes();
    let body_size = id.len() + encoded.len();
    let bytes = allocate(body_size + 1)?;
    bytes[..id.len()].copy_from_slice(&id);
    bytes[id.len()..body_size].copy_from_slice(encoded);
    Some(StoredName { body: &bytes[..body_size], text_with_nul: &bytes[id.len()..] })
}

fn allocate(size: usize) -> Option<&'static mut [u8]> {
    let start = MEMORY.allocate(size)?;
    // SAFETY: the arena gave this thread alone that many zeroed bytes, and never frees them.
    Some(unsafe { std::slice::from_raw_parts_mut(start.as_ptr(), size) })
}
