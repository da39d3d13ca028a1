//! The domains and texts of the events' names. They are the one thing that grows with the input and stays in memory.

use std::io;

use rangemark_format::limits::TOO_MANY_NAMES;
use rangemark_trace::Source;
use rustc_hash::FxHashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Each text counts for its length and this much more.
const BYTES_PER_TEXT: usize = 64;
const MAX_BYTES: usize = 96 << 20;
const MAX_DOMAINS: usize = 1000;

/// A name, as the indices of its two parts.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct InternedName {
    pub domain: u32,
    pub text: u32,
}

pub struct ImportedDomain {
    /// As rocprofv3 names it, such as `HIP_RUNTIME_API`.
    original: Vec<u8>,
    pub source: Source,
    /// As the trace names it, such as `hip`.
    pub name: String,
}

impl ImportedDomain {
    fn new(original: &[u8]) -> Self {
        let words = String::from_utf8_lossy(original).to_lowercase();
        let (source, name) = match words.split('_').next().unwrap_or_default() {
            "marker" => (Source::Roctx, "roctx"),
            "hsa" => (Source::Hsa, "hsa"),
            "level" => (Source::LevelZero, "level-zero"),
            "" => (Source::Hip, "hip"),
            library => (Source::Hip, library),
        };
        Self { original: original.into(), source, name: name.into() }
    }
}

#[derive(Default)]
pub struct NameInterner {
    domains: Vec<ImportedDomain>,
    texts: FxHashMap<Box<[u8]>, u32>,
    bytes: usize,
    /// How many events have come past the limit with a new name.
    pub lost: u64,
}

impl NameInterner {
    pub fn intern(&mut self, domain: &[u8], text: &[u8]) -> io::Result<InternedName> {
        Ok(InternedName { domain: self.intern_domain(domain)?, text: self.intern_text(text) })
    }

    fn intern_domain(&mut self, domain: &[u8]) -> io::Result<u32> {
        if let Some(index) = self.domains.iter().position(|known| known.original == domain) {
            return Ok(index as u32);
        }
        if self.domains.len() > MAX_DOMAINS {
            return Err(io::Error::other(format!("more than {MAX_DOMAINS} different domains")));
        }
        self.domains.push(ImportedDomain::new(domain));
        Ok(self.domains.len() as u32 - 1)
    }

    fn intern_text(&mut self, mut text: &[u8]) -> u32 {
        if let Some(&index) = self.texts.get(text) {
            return index;
        }
        if self.bytes < MAX_BYTES {
            self.bytes += text.len() + BYTES_PER_TEXT;
        } else {
            self.lost += 1;
            text = TOO_MANY_NAMES.as_bytes();
        }
        let next = self.texts.len() as u32;
        *self.texts.entry(text.into()).or_insert(next)
    }

    pub fn source(&self, name: InternedName) -> Source {
        self.domains[name.domain as usize].source
    }

    pub fn finish(self) -> NameLookup {
        let mut texts = vec![Box::default(); self.texts.len()];
        for (text, index) in self.texts {
            texts[index as usize] = text;
        }
        NameLookup { domains: self.domains, texts }
    }
}

pub struct NameLookup {
    domains: Vec<ImportedDomain>,
    texts: Vec<Box<[u8]>>,
}

impl NameLookup {
    pub fn domain(&self, name: InternedName) -> &ImportedDomain {
        &self.domains[name.domain as usize]
    }

    pub fn text(&self, name: InternedName) -> &[u8] {
        &self.texts[name.text as usize]
    }
}
