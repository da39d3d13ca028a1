//! One table of names for all files.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use rangemark_recorder::format::block::NameHead;
use rangemark_recorder::text::Lossy;

use super::File;
use crate::order::Order;
use crate::{Name, Site, Source};

/// The index of the name that stands for those which a damaged file has lost.
pub(crate) const NAME_LOST: u32 = 0;
const LOST_TEXT: &str = "(name lost)";
/// In a file's map of ids: events of this name are in the trace already, from another file.
pub(crate) const HIDDEN: u32 = u32::MAX;
/// Bounds the memory that a file's map can take.
const MOST_IDS: usize = 1 << 23;

/// By source, domain, text and site: the index in order of arrival.
#[derive(Default)]
pub(super) struct Table(HashMap<(Source, String, String, Option<Site>), u32>);

/// Adds the bodies of a file's name blocks, and gives the map from its ids.
pub(super) fn add(table: &Mutex<Table>, bodies: &[Vec<u8>]) -> Vec<u32> {
    let entries: Vec<_> = bodies
        .iter()
        .filter_map(|body| NameHead::decode(body).map(|(head, parts)| (head, parts, head.is_function(body))))
        .filter(|(head, ..)| (head.id as usize) < MOST_IDS)
        .collect();
    let texts: HashMap<u32, &[u8]> = entries.iter().map(|(head, parts, _)| (head.id, parts[0])).collect();
    let mut map = vec![NAME_LOST; entries.iter().map(|(head, ..)| head.id as usize + 1).max().unwrap_or(0)];
    let table = &mut table.lock().unwrap_or_else(PoisonError::into_inner).0;
    for (head, parts, is_function) in entries {
        let [text, module, file] = parts.map(|part| Lossy(part).to_string());
        let missing = if head.domain == 0 { "" } else { LOST_TEXT };
        let domain = texts.get(&head.domain).map_or(missing.into(), |text| Lossy(text).to_string());
        let next = table.len() as u32 + 1;
        let is_placed = !(module.is_empty() && file.is_empty());
        let site = if is_placed { Some(Site { module, file, line: head.line, is_function }) } else { None };
        let source = Source::from_number(head.source).unwrap_or(Source::Rust);
        map[head.id as usize] = *table.entry((source, domain, text, site)).or_insert(next);
    }
    map
}

impl Table {
    /// Numbers the names in sorted order, since files arrive in no set order.
    pub fn finish(self, files: &mut [File]) -> Vec<Name> {
        let mut entries: Vec<_> = self.0.into_iter().collect();
        entries.order_by(|a, b| a.0.cmp(&b.0));
        let mut renumbered = vec![NAME_LOST; entries.len() + 1];
        let lost = Name {
            text: LOST_TEXT.into(),
            mangled: None,
            domain: String::new(),
            source: Source::Rust,
            site: None,
        };
        let mut names = vec![lost];
        for ((source, domain, text, site), index) in entries {
            renumbered[index as usize] = names.len() as u32;
            names.push(match demangle(source, &text) {
                Some(plain) => Name { text: plain, mangled: Some(text), domain, source, site },
                None => Name { text, mangled: None, domain, source, site },
            });
        }
        for index in files.iter_mut().flat_map(|file| &mut file.names) {
            *index = renumbered[*index as usize];
        }
        names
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
            .flat_map(|file| &file.names)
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
