//! One table of names for all files.
//!
//! A name is a text within a *scope*: its source, domain and site. The label of a device or queue is a name too, whose
//! scope is what the file says of that device or queue.
//!
//! Files are opened side by side, so names arrive in no set order, and get a provisional id. [`NameTable::finish`] sorts
//! them and gives the final ids, which so depend only on what the trace holds.
//!
//! With [`Naming::Folded`], the table counts the texts of each [pattern](crate::fold) and, once there are too many,
//! keeps only the pattern. So its size does not follow the number of requests that a server named.

use std::cmp::Ordering;

use rangemark_format::Source;
use rangemark_format::text::Lossy;

use super::file::{IndexedFile, NAME_LOST};
use crate::device::{ARGUMENT_NAMES, ArgumentKeys, Device, Queue};
use crate::fold;
use crate::maps::{TextMap, index_of_text};
use crate::model::{Name, NameId, Naming, Site};
use crate::sort::sort_by;

pub(super) const LOST_TEXT: &str = "(name lost)";
/// In place of a pattern's count: it has been folded.
const FOLDED: usize = usize::MAX;

/// What a name has besides its text.
pub(super) struct NameScope {
    pub source: Source,
    pub domain: String,
    pub site: Option<Site>,
    pub device: Option<Device>,
    pub queue: Option<Queue>,
    /// The bytes that all this was read from, which tell it from other scopes.
    pub identity: Vec<u8>,
}

impl NameScope {
    /// That of domains and the keys of arguments.
    pub fn of_labels() -> Self {
        Self {
            source: Source::Rust,
            domain: String::new(),
            site: None,
            device: None,
            queue: None,
            identity: Vec::new(),
        }
    }
}

struct ScopeEntry {
    scope: NameScope,
    /// The provisional id of each text.
    ids: TextMap,
    /// How many texts each pattern has had.
    patterns: TextMap,
}

pub(super) struct NameTable<'a> {
    pub naming: &'a Naming,
    scopes: Vec<ScopeEntry>,
    scope_indices: TextMap,
    /// The last provisional id.
    last_id: usize,
    /// Whether any name is from a GPU runtime.
    has_device_work: bool,
    /// Room for the pattern of the text at hand.
    pattern: String,
}

/// The finished table.
#[derive(Default)]
pub(crate) struct SortedNames {
    pub names: Vec<Name>,
    /// Both in the order of their labels.
    pub devices: Vec<Device>,
    pub queues: Vec<Queue>,
    pub argument_keys: ArgumentKeys,
    pub folded_patterns: Vec<String>,
}

struct ProvisionalName {
    id: usize,
    scope: usize,
    text: String,
}

impl<'a> NameTable<'a> {
    pub fn new(naming: &'a Naming) -> Self {
        Self {
            naming,
            scopes: Vec::new(),
            scope_indices: TextMap::default(),
            last_id: NAME_LOST.0 as usize,
            has_device_work: false,
            pattern: String::new(),
        }
    }

    /// The index by which [`add`](Self::add) knows the scope.
    pub fn add_scope(&mut self, scope: NameScope) -> usize {
        let index = index_of_text(&mut self.scope_indices, &scope.identity, self.scopes.len());
        if index == self.scopes.len() {
            self.has_device_work |= scope.source.is_gpu_runtime();
            self.scopes.push(ScopeEntry { scope, ids: TextMap::default(), patterns: TextMap::default() });
        }
        index
    }

    /// Gives the provisional id.
    pub fn add(&mut self, scope: usize, text: &[u8]) -> NameId {
        if let Some(&id) = self.scopes[scope].ids.get(text) {
            return NameId(id as u32);
        }
        let has_pattern = self.find_pattern(scope, text);
        let entry = &mut self.scopes[scope];
        let mut text = text;
        if has_pattern {
            match entry.patterns.get_mut(self.pattern.as_bytes()) {
                Some(count) if *count >= fold::MAX_ALIKE => {
                    *count = FOLDED;
                    text = self.pattern.as_bytes();
                }
                Some(count) => *count += 1,
                None => drop(entry.patterns.insert(self.pattern.as_bytes().to_vec(), 1)),
            }
        }
        let id = index_of_text(&mut entry.ids, text, self.last_id + 1);
        self.last_id = self.last_id.max(id);
        NameId(id as u32)
    }

    /// Leaves the text's pattern in `self.pattern`, if it may be folded.
    fn find_pattern(&mut self, scope: usize, text: &[u8]) -> bool {
        let Naming::Folded(globs) = self.naming else { return false };
        let scope = &self.scopes[scope].scope;
        // A label is no event's name, and the numbers in a kernel's name are what tell it from others.
        if scope.domain.is_empty() || scope.source.is_gpu_runtime() {
            return false;
        }
        match std::str::from_utf8(text) {
            Ok(text) => fold::to_pattern(text, globs, &mut self.pattern),
            Err(_) => fold::to_pattern(&String::from(Lossy(text)), globs, &mut self.pattern),
        }
    }

    /// Sorts the names, and replaces the provisional ids in the files.
    pub fn finish(&mut self, files: &mut [IndexedFile]) -> SortedNames {
        let mut sorted = SortedNames::default();
        if self.has_device_work {
            let scope = self.add_scope(NameScope::of_labels());
            for (index, text) in ARGUMENT_NAMES.iter().enumerate() {
                sorted.argument_keys.0[index] = self.add(scope, text.as_bytes());
            }
        }
        let mut names = self.take_names(&mut sorted.folded_patterns);
        sort_by(&mut names, |a, b| self.compare(a, b));

        let mut final_ids = vec![NAME_LOST; self.last_id + 1];
        sorted.names.reserve_exact(names.len() + 1);
        sorted.add(&NameScope::of_labels(), LOST_TEXT.into());
        let mut last_scope = None;
        for ProvisionalName { id, scope, text } in names {
            let last = &sorted.names[sorted.names.len() - 1];
            if last_scope != Some(scope) || *last.mangled.as_ref().unwrap_or(&last.text) != text {
                sorted.add(&self.scopes[scope].scope, text);
            }
            last_scope = Some(scope);
            final_ids[id] = NameId(sorted.names.len() as u32 - 1);
        }
        let mut renumber = |id: &mut NameId| *id = final_ids[id.0 as usize];
        for file in files {
            file.visit_names(&mut renumber);
        }
        for key in &mut sorted.argument_keys.0 {
            renumber(key);
        }
        sorted
    }

    /// Empties the table. A folded pattern comes out once for each id that it stands for.
    fn take_names(&mut self, folded: &mut Vec<String>) -> Vec<ProvisionalName> {
        let mut names = Vec::with_capacity(self.last_id);
        let mut noted = TextMap::default();
        for scope in 0..self.scopes.len() {
            let patterns = std::mem::take(&mut self.scopes[scope].patterns);
            let mut has_folded = false;
            for (pattern, count) in &patterns {
                has_folded |= *count == FOLDED;
                if *count == FOLDED && noted.insert(pattern.clone(), 0).is_none() {
                    folded.push(Lossy(pattern).into());
                }
            }
            for (text, &id) in &std::mem::take(&mut self.scopes[scope].ids) {
                // The first names of a pattern were kept before it had too many.
                let is_folded = has_folded
                    && self.find_pattern(scope, text)
                    && patterns.get(self.pattern.as_bytes()) == Some(&FOLDED);
                let text = if is_folded { self.pattern.clone() } else { Lossy(text).into() };
                names.push(ProvisionalName { id, scope, text });
            }
        }
        sort_by(folded, String::cmp);
        names
    }

    fn compare(&self, a: &ProvisionalName, b: &ProvisionalName) -> Ordering {
        if a.scope == b.scope {
            return a.text.cmp(&b.text);
        }
        let key = |name: &'_ ProvisionalName| &self.scopes[name.scope].scope;
        let (of_a, of_b) = (key(a), key(b));
        (of_a.source, &of_a.domain, &a.text, &of_a.site, &of_a.identity).cmp(&(
            of_b.source,
            &of_b.domain,
            &b.text,
            &of_b.site,
            &of_b.identity,
        ))
    }
}

impl SortedNames {
    fn add(&mut self, scope: &NameScope, text: String) {
        let label = NameId(self.names.len() as u32);
        if let Some(device) = &scope.device {
            self.devices.push(Device { label, ..device.clone() });
        }
        if let Some(queue) = &scope.queue {
            self.queues.push(Queue { label, number: queue.number });
        }
        let mut name = Name {
            text,
            mangled: None,
            domain: scope.domain.clone(),
            source: scope.source,
            site: scope.site.clone(),
        };
        if scope.source.is_gpu_runtime() {
            if let Some(readable) = demangle(&name.text) {
                name.mangled = Some(std::mem::replace(&mut name.text, readable));
            }
        }
        self.names.push(name);
    }
}

/// The readable form of a kernel's symbol, where it has one.
fn demangle(text: &str) -> Option<String> {
    // AMD's runtime names a kernel by its descriptor.
    let symbol = text.strip_suffix(".kd").unwrap_or(text);
    #[cfg(feature = "demangle")]
    if let Some(readable) = demangle_cpp(symbol) {
        return Some(readable);
    }
    if symbol == text { None } else { Some(symbol.into()) }
}

#[cfg(feature = "demangle")]
fn demangle_cpp(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_Z") {
        return None;
    }
    let readable = cpp_demangle::Symbol::new(symbol).ok()?.demangle(&Default::default()).ok()?;
    // SYCL names a kernel by the type-name symbol of its class.
    Some(readable.strip_prefix("typeinfo name for ").unwrap_or(&readable).into())
}
