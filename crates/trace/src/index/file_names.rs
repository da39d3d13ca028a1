//! Putting one file's names into the table.
//!
//! A file has its names in two places: in blocks of their own, by id, and inline, in the blocks of events. Both are read
//! here, before any event is, so that every sink knows all names from the start.

use std::sync::Mutex;
use std::{fs, io};

use rangemark_format::block::{self, FLAG_NAMES, NameEntry, OpenTask, TaskName};
use rangemark_format::device::{DeviceEntry, QueueEntry};
use rangemark_format::record::{self, Record, RecordPosition};
use rangemark_format::text::Lossy;
use rangemark_format::{Encoder, Source, u32_at};

use super::contents::Definition;
use super::file::{HIDDEN, IndexedFile, NAME_LOST};
use super::name_table::{LOST_TEXT, NameScope, NameTable};
use crate::device::{Device, Queue, format_1_device, format_1_queue};
use crate::maps::{NumberMap, TextMap};
use crate::model::{Name, NameId, Naming, Site};
use crate::parallel::lock;

/// Bounds the memory that a file's map of ids can take.
const MAX_IDS: u32 = 1 << 23;

/// A file's definitions, by id.
struct Definitions<'a> {
    all: &'a [Definition],
    indices: NumberMap,
    /// From the id of an inline name's scope to the table's index for it.
    inline_scopes: NumberMap,
}

/// Fills in the file's map of ids, its open tasks, and its blocks' inline names.
pub(super) fn add_names(
    table: &Mutex<NameTable<'_>>,
    file: &mut IndexedFile,
    handle: &fs::File,
    all: &[Definition],
    open_tasks: &[(OpenTask, TaskName)],
) -> io::Result<()> {
    let mut definitions =
        Definitions { all, indices: NumberMap::default(), inline_scopes: NumberMap::default() };
    let mut id_limit = record::FIRST_NAME;
    for (index, definition) in all.iter().enumerate() {
        if let Some(id @ ..MAX_IDS) = u32_at(&definition.body, 0) {
            definitions.indices.insert([id.into(), 0], index);
            id_limit = id_limit.max(id + 1);
        }
    }
    file.names = vec![NAME_LOST; id_limit as usize];

    let mut locked = lock(table);
    for definition in all {
        let Some(id @ ..MAX_IDS) = u32_at(&definition.body, 0) else { continue };
        if definition.kind == block::FIELDS {
            file.shared_fields.resize(id_limit as usize, Vec::new());
            file.shared_fields[id as usize] = definition.body[4..].to_vec();
        } else if let Some((scope, text)) = definitions.describe(definition, file.is_format_1) {
            let scope = locked.add_scope(scope);
            file.names[id as usize] = locked.add(scope, text);
        }
    }
    for &(mut task, name) in open_tasks {
        if task.name == record::INLINE_NAME {
            task.name = file.names.len() as u32;
            file.names.push(definitions.add_inline_name(&mut locked, name.scope(), name.text()));
        }
        file.open_tasks.push(task);
    }
    // The flight recorder's inline names are few, and needed for what began before its oldest block.
    if matches!(locked.naming, Naming::InDetails) && !file.is_flight_recorder {
        return Ok(());
    }
    drop(locked);

    let mut body = Vec::new();
    for stream in &mut file.streams {
        for block in &mut stream.blocks {
            if block.head.flags & FLAG_NAMES != 0 {
                block.read(handle, &mut body)?;
                block.names = definitions.add_inline_names(&mut lock(table), &body);
            }
        }
    }
    Ok(())
}

impl<'a> Definitions<'a> {
    fn name(&self, id: u32) -> Option<NameEntry<'a>> {
        let definition = &self.all[*self.indices.get(&[id.into(), 0])?];
        if definition.kind == block::NAME { NameEntry::decode(&definition.body) } else { None }
    }

    /// The scope and the text. `None` if the block is malformed.
    fn describe(&self, definition: &'a Definition, is_format_1: bool) -> Option<(NameScope, &'a [u8])> {
        let after_id = definition.body.get(4..)?;
        match definition.kind {
            block::DEVICE => return Some(describe_device(DeviceEntry::decode(after_id)?)),
            block::QUEUE => return Some(describe_queue(QueueEntry::decode(after_id)?)),
            _ => {}
        }
        let name = NameEntry::decode(&definition.body)?;
        if is_format_1 && name.domain == 0 && name.source == Source::Rust as u32 {
            if let Some(device) = format_1_device(name.text) {
                return Some(describe_device(device));
            }
            if let Some(queue) = format_1_queue(name.text) {
                return Some(describe_queue(queue));
            }
        }
        Some((name_scope(&name, self.domain_of(&name)), name.text))
    }

    fn domain_of(&self, name: &NameEntry<'_>) -> &'a [u8] {
        match self.name(name.domain) {
            Some(domain) => domain.text,
            None if name.domain == 0 => b"",
            None => LOST_TEXT.as_bytes(),
        }
    }

    fn add_inline_name(&mut self, table: &mut NameTable<'_>, scope_id: u32, text: &[u8]) -> NameId {
        let key = [scope_id.into(), 0];
        if let Some(&scope) = self.inline_scopes.get(&key) {
            return table.add(scope, text);
        }
        // The id is that of a domain, or of a name whose domain and site this one shares.
        let Some(name) = self.name(scope_id) else { return NAME_LOST };
        let domain = self.domain_of(&name);
        let scope = table.add_scope(name_scope(&name, if domain.is_empty() { name.text } else { domain }));
        self.inline_scopes.insert(key, scope);
        table.add(scope, text)
    }

    fn add_inline_names(&mut self, table: &mut NameTable<'_>, body: &[u8]) -> Vec<NameId> {
        let mut names = Vec::new();
        let mut position = RecordPosition::default();
        while let Some((record, next)) = record::decode(body, position) {
            if let Record::InlineName(name) = record {
                names.push(self.add_inline_name(table, name.scope, name.text));
            }
            position = next;
        }
        names.shrink_to_fit();
        names
    }
}

fn name_scope(name: &NameEntry<'_>, domain: &[u8]) -> NameScope {
    let mut scope = NameScope::of_labels();
    scope.source = Source::from_number(name.source).unwrap_or(Source::Unknown);
    scope.domain = Lossy(domain).into();
    if !(name.module.is_empty() && name.file.is_empty()) {
        let module = Lossy(name.module).into();
        let file = Lossy(name.file).into();
        scope.site = Some(Site { module, file, line: name.line, is_function: name.is_function });
    } else if scope.source == Source::Rust && domain.is_empty() {
        return scope;
    }
    let identity = &mut scope.identity;
    identity.word(block::NAME.into());
    identity.word(scope.source as u32);
    identity.text(domain);
    if let Some(site) = &scope.site {
        identity.text(name.module);
        identity.text(name.file);
        identity.word(site.line);
        identity.word(site.is_function.into());
    }
    scope
}

fn describe_device(entry: DeviceEntry<'_>) -> (NameScope, &[u8]) {
    let DeviceEntry { label, vendor, product, uuid, index, tile } = entry;
    let mut scope = NameScope::of_labels();
    scope.identity.word(block::DEVICE.into());
    scope.identity.padded(entry.encode().as_bytes());
    scope.device =
        Some(Device { label: NAME_LOST, vendor, product: Lossy(product).into(), uuid, index, tile });
    (scope, label)
}

fn describe_queue(entry: QueueEntry<'_>) -> (NameScope, &[u8]) {
    let mut scope = NameScope::of_labels();
    scope.identity.word(block::QUEUE.into());
    scope.identity.padded(entry.encode().as_bytes());
    scope.queue = Some(Queue { label: NAME_LOST, number: entry.number });
    (scope, entry.label)
}

/// Where a process was both recorded and imported, hides the imported markers that the recording has too.
/// The imports must come last among the files.
pub(super) fn hide_doubled_markers(files: &mut [IndexedFile], names: &[Name]) {
    let (recordings, imports) = files.split_at_mut(files.partition_point(|file| !file.about.imported));
    for import in imports {
        let mut recorded = TextMap::default();
        for recording in &mut *recordings {
            if recording.process != import.process {
                continue;
            }
            recording.visit_names(&mut |id| {
                let Name { text, domain, .. } = &names[id.0 as usize];
                if !domain.is_empty() {
                    recorded.insert(text.as_bytes().to_vec(), 0);
                    // roctx has no domains, so the crate puts one in front of the name.
                    recorded.insert(format!("{domain}::{text}").into_bytes(), 0);
                }
            });
        }
        for id in &mut import.names {
            let name = &names[id.0 as usize];
            if name.source == Source::Roctx
                && !name.domain.is_empty()
                && recorded.contains_key(name.text.as_bytes())
            {
                *id = HIDDEN;
            }
        }
    }
}
