//! One table of names for all files.
//!
//! A file has its names in two places: in name blocks, by id, and inline, in the blocks of events. Both are read here,
//! before any event is, so that every sink knows all names from the start.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use rangemark_format::block::{FLAG_NAMES, NameHead, OpenTask, TaskName};
use rangemark_format::record;
use rangemark_format::text::Lossy;

use super::{File, fold};
use crate::order::Order;
use crate::records::{self, Record};
use crate::{Name, Naming, Site, Source};

/// The index of the name that stands for those which a damaged file has lost.
pub(crate) const NAME_LOST: u32 = 0;
const LOST_TEXT: &str = "(name lost)";
/// In a file's map of ids: events of this name are in the trace already, from another file.
pub(crate) const HIDDEN: u32 = u32::MAX;
/// Bounds the memory that a file's map can take.
const MAX_IDS: usize = 1 << 23;

/// What a name has besides its text.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Scope {
    source: Source,
    domain: String,
    site: Option<Site>,
}

#[derive(Default)]
struct Texts {
    /// The index of each, in order of arrival.
    indices: HashMap<String, u32>,
    /// How many of them each [pattern](fold) has. Once that is too many, no more are kept.
    patterns: HashMap<String, u32>,
}

pub(super) struct Table<'a> {
    naming: &'a Naming,
    scopes: HashMap<Scope, usize>,
    /// By the numbers in `scopes`, with whether they may be folded.
    texts: Vec<(Texts, bool)>,
    count: u32,
    pattern: String,
}

/// Gives a file its map of ids, from the bodies of its name blocks, and the indices of its inline names.
pub(super) fn add(
    table: &Mutex<Table<'_>>,
    file: &mut File,
    handle: &fs::File,
    bodies: &[Vec<u8>],
    tasks: &[(OpenTask, TaskName)],
) -> io::Result<()> {
    let lock = || table.lock().unwrap_or_else(PoisonError::into_inner);
    let entries: HashMap<u32, &[u8]> =
        bodies.iter().filter_map(|body| Some((NameHead::decode(body)?.0.id, &body[..]))).collect();
    let ids = entries.keys().map(|&id| id as usize + 1).filter(|&ids| ids <= MAX_IDS).max().unwrap_or(0);
    file.names = vec![NAME_LOST; ids.max(record::FIRST_NAME as usize)];
    let mut table = lock();
    for (&id, body) in entries.iter().filter(|(id, _)| (**id as usize) < ids) {
        if let Some((scope, text)) = describe(body, &entries) {
            let scope = table.scope(scope);
            file.names[id as usize] = table.index(scope, &text);
        }
    }

    let mut scopes = HashMap::new();
    let mut inline = |table: &mut Table<'_>, scope: u32, text: &[u8]| {
        let scope = *scopes.entry(scope).or_insert_with(|| {
            let (scope, text) = describe(entries.get(&scope)?, &entries)?;
            Some(table.scope(if scope.domain.is_empty() { Scope { domain: text, ..scope } } else { scope }))
        });
        match (scope, std::str::from_utf8(text)) {
            (Some(scope), Ok(text)) => table.index(scope, text),
            (Some(scope), Err(_)) => table.index(scope, &Lossy(text).to_string()),
            (None, _) => NAME_LOST,
        }
    };
    for &(mut task, name) in tasks {
        if task.name == record::INLINE_NAME {
            task.name = file.names.len() as u32;
            file.names.push(inline(&mut table, name.scope(), name.text()));
        }
        file.open_tasks.0.push(task);
    }
    // The flight recorder's are few, and needed for what began before its oldest block.
    if matches!(table.naming, Naming::InDetails) && !file.flight {
        return Ok(());
    }
    drop(table);
    let (mut body, blocks) = (Vec::new(), file.streams.iter_mut().flat_map(|stream| &mut stream.blocks));
    for block in blocks.filter(|block| block.head.flags & FLAG_NAMES != 0) {
        block.read(handle, &mut body)?;
        let (mut table, mut at) = (lock(), 0);
        while let Some((record, _, next)) = records::decode(&body, at, 0) {
            if let Record::Other { kind: record::NAME_TEXT, payload, .. } = record {
                let name = records::name_text(payload);
                block.names.push(name.map_or(NAME_LOST, |(scope, text)| inline(&mut table, scope, text)));
            }
            at = next;
        }
        block.names.shrink_to_fit();
    }
    Ok(())
}

/// The scope and text in a name block's body.
fn describe(body: &[u8], entries: &HashMap<u32, &[u8]>) -> Option<(Scope, String)> {
    let (head, parts) = NameHead::decode(body)?;
    let [text, module, file] = parts.map(|part| Lossy(part).to_string());
    let domain = match entries.get(&head.domain).and_then(|body| NameHead::decode(body)) {
        Some((_, [text, ..])) => Lossy(text).to_string(),
        None if head.domain == 0 => String::new(),
        None => LOST_TEXT.into(),
    };
    let is_placed = !(module.is_empty() && file.is_empty());
    let site = is_placed.then(|| Site { module, file, line: head.line, is_function: head.is_function(body) });
    Some((Scope { source: Source::from_number(head.source).unwrap_or(Source::Rust), domain, site }, text))
}

impl<'a> Table<'a> {
    pub fn new(naming: &'a Naming) -> Self {
        Self { naming, scopes: HashMap::new(), texts: Vec::new(), count: 0, pattern: String::new() }
    }

    fn scope(&mut self, scope: Scope) -> usize {
        // A label is no event's name, and the numbers in a kernel's name are what tell it from others.
        let may_fold = !scope.domain.is_empty() && !scope.source.is_gpu_runtime();
        *self.scopes.entry(scope).or_insert_with(|| {
            self.texts.push((Texts::default(), may_fold));
            self.texts.len() - 1
        })
    }

    /// Leaves the text's pattern in `self.pattern`, if it may be folded.
    fn find_pattern(&mut self, scope: usize, text: &str) -> bool {
        let Naming::Folded(globs) = self.naming else { return false };
        self.texts[scope].1 && fold::to_pattern(text, globs, &mut self.pattern)
    }

    fn index(&mut self, scope: usize, text: &str) -> u32 {
        if let Some(&index) = self.texts[scope].0.indices.get(text) {
            return index;
        }
        let has_pattern = self.find_pattern(scope, text);
        let (Texts { indices, patterns }, mut text) = (&mut self.texts[scope].0, text);
        if has_pattern {
            match patterns.get_mut(&self.pattern) {
                Some(alike) if *alike >= fold::MAX_ALIKE => (*alike, text) = (u32::MAX, &self.pattern),
                Some(alike) => *alike += 1,
                None => _ = patterns.insert(self.pattern.clone(), 1),
            }
        }
        if let Some(&index) = indices.get(text) {
            return index;
        }
        self.count += 1;
        indices.insert(text.into(), self.count);
        self.count
    }

    /// Numbers the names in sorted order, since files arrive in no set order. Also gives the patterns that were folded.
    pub fn finish(mut self, files: &mut [File]) -> (Vec<Name>, Vec<String>) {
        let scopes: Vec<_> = std::mem::take(&mut self.scopes).into_iter().collect();
        let (mut entries, mut folded) = (Vec::with_capacity(self.count as usize), Vec::new());
        for (scope, number) in &scopes {
            let Texts { indices, mut patterns } = std::mem::take(&mut self.texts[*number].0);
            patterns.retain(|_, alike| *alike == u32::MAX);
            for (mut text, index) in indices {
                // The first names of a pattern were kept before it had too many.
                if !patterns.is_empty()
                    && self.find_pattern(*number, &text)
                    && patterns.contains_key(&self.pattern)
                {
                    text.clone_from(&self.pattern);
                }
                entries.push((scope, text, index));
            }
            folded.extend(patterns.into_keys());
        }
        fn key<'a>((scope, text, _): &'a (&Scope, String, u32)) -> impl Ord + 'a {
            (scope.source, &scope.domain, text, &scope.site)
        }
        entries.order_by(|a, b| key(a).cmp(&key(b)));
        let mut renumbered = vec![NAME_LOST; self.count as usize + 1];
        let mut names = Vec::with_capacity(entries.len() + 1);
        names.push(Name {
            text: LOST_TEXT.into(),
            mangled: None,
            domain: String::new(),
            source: Source::Rust,
            site: None,
        });
        let mut previous = None;
        for (scope, text, index) in entries {
            let is_repeat = previous.replace(scope) == Some(scope)
                && names.last().is_some_and(|last| last.mangled.as_ref().unwrap_or(&last.text) == &text);
            if !is_repeat {
                let Scope { source, domain, site } = scope.clone();
                names.push(match demangle(source, &text) {
                    Some(plain) => Name { text: plain, mangled: Some(text), domain, source, site },
                    None => Name { text, mangled: None, domain, source, site },
                });
            }
            renumbered[index as usize] = names.len() as u32 - 1;
        }
        for file in files {
            let blocks = file.streams.iter_mut().flat_map(|stream| &mut stream.blocks);
            for index in file.names.iter_mut().chain(blocks.flat_map(|block| &mut block.names)) {
                *index = renumbered[*index as usize];
            }
        }
        folded.order();
        folded.dedup();
        (names, folded)
    }
}

/// The readable form of a kernel's symbol, where it has one.
fn demangle(source: Source, text: &str) -> Option<String> {
    if !source.is_gpu_runtime() {
        return None;
    }
    // AMD's runtime names a kernel by its descriptor.
    let symbol = text.strip_suffix(".kd").unwrap_or(text);
    #[cfg(feature = "demangle")]
    if symbol.starts_with("_Z") {
        let plain = cpp_demangle::Symbol::new(symbol)
            .ok()
            .and_then(|symbol| symbol.demangle(&Default::default()).ok());
        if let Some(plain) = plain {
            // SYCL names a kernel by the type-name symbol of its class.
            return Some(plain.strip_prefix("typeinfo name for ").unwrap_or(&plain).into());
        }
    }
    (symbol != text).then(|| symbol.into())
}

/// Where a process was both recorded and imported, hides the imported markers that the recording has too.
pub(super) fn hide_doubled_markers(files: &mut [File], names: &[Name]) {
    let (recorded, imported) = files.split_at_mut(files.partition_point(|file| !file.is_imported()));
    for import in imported {
        let twins = recorded.iter().filter(|file| file.process == import.process);
        let known = twins
            .flat_map(|file| file.names.iter().chain(file.blocks().flat_map(|block| &block.names)))
            .map(|&index| &names[index as usize])
            .filter(|name| !name.domain.is_empty());
        // roctx has no domains, so the crate puts one in front of the name.
        let known: HashSet<String> =
            known.flat_map(|name| [name.text.clone(), format!("{}::{}", name.domain, name.text)]).collect();
        for index in &mut import.names {
            let name = &names[*index as usize];
            if name.source == Source::Roctx && !name.domain.is_empty() && known.contains(&name.text) {
                *index = HIDDEN;
            }
        }
    }
}
