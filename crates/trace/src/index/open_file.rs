//! Indexing one file, which may have been written by several recorders: its own process's, and its guests'.

use std::path::Path;
use std::sync::Mutex;
use std::{fs, io};

use rangemark_format::header::{self, Header, HeaderError, LiveFields};
use rangemark_format::is_trace_file;

use super::contents::FileContents;
use super::file::IndexedFile;
use super::file_names::add_names;
use super::liveness;
use super::name_table::NameTable;
use super::scan::read_at;
use super::streams::add_streams;
use crate::error::Problem;
use crate::model::Ending;
use crate::sys;

/// A ring this large is damage, and would overflow the offsets after it.
const MAX_RING_SIZE: u64 = 1 << 61;

pub(super) enum OpenedFile {
    Recorders(Vec<IndexedFile>),
    /// Why it is of no use, though it may well have been a trace.
    Unusable(&'static str),
}

/// A recorder's header, and where it is.
struct HeaderInFile {
    guest: u32,
    offset: u64,
    file: IndexedFile,
}

/// Finds the blocks of a file, given the size of its ring and whether it may be growing.
pub(crate) type FindContents<'a> =
    &'a (dyn Fn(&Path, &fs::File, u64, bool) -> io::Result<FileContents> + Sync);

pub(super) fn open_file(
    path: &Path,
    table: &Mutex<NameTable<'_>>,
    find: FindContents<'_>,
) -> Result<OpenedFile, Problem> {
    if !fs::metadata(path)?.is_file() {
        return Err(Problem::NotATrace);
    }
    let handle = fs::File::open(path)?;
    let mut page = Vec::new();
    read_at(&handle, 0, header::SIZE, &mut page)?;
    let header = match Header::decode(&page) {
        Ok(header) if header.ring_size < MAX_RING_SIZE => header,
        Err(HeaderError::NotATrace) => return Err(Problem::NotATrace),
        Err(HeaderError::Newer(version)) => return Err(Problem::Newer(version)),
        _ if !page.is_empty() => return Ok(OpenedFile::Unusable("its header is damaged")),
        _ if !is_trace_file(path) => return Err(Problem::NotATrace),
        _ => {
            let why = "it is empty: its process could not write to it (a full disk?) or had only just begun";
            return Ok(OpenedFile::Unusable(why));
        }
    };

    let is_snapshot = LiveFields(&page).has_state(header::STATE_SNAPSHOT);
    let is_locked = if is_snapshot { None } else { sys::is_locked(&handle) };
    let own = from_header(path, &header, &page, is_locked);
    let guests = u32::try_from(LiveFields(&page).guests()).unwrap_or(u32::MAX);
    let may_guests_write = guests > 0
        && liveness::ending(sys::is_locked_by_guest(&handle, 1, guests), header.host, &[])
            != Ending::CutShort;
    // A process goes on recording after its exit handlers.
    let is_live =
        !is_snapshot && (is_locked == Some(true) || own.about.ending.may_be_running() || may_guests_write);
    let is_growing = is_live || is_snapshot;
    let cut_bytes =
        LiveFields(&page).written().max(header::SIZE as u64).saturating_sub(handle.metadata()?.len());
    let mut contents = find(path, &handle, header.ring_size, is_live)?;

    let mut headers = Vec::new();
    if header.flags & header::FLAG_GUESTS_ONLY == 0 {
        headers.push(HeaderInFile { guest: 0, offset: 0, file: own });
    }
    for block in &contents.guests {
        read_at(&handle, block.offset, header::SIZE, &mut page)?;
        // A guest whose header is not there yet has written nothing else.
        let Ok(header) = Header::decode(&page) else { continue };
        let guest = block.head.guest;
        let mut file = from_header(path, &header, &page, sys::is_locked_by_guest(&handle, guest, 1));
        file.about.control_file = path.into();
        file.about.control_offset = block.offset + header::SIZE as u64;
        headers.push(HeaderInFile { guest, offset: block.offset, file });
    }

    let mut files = Vec::new();
    for HeaderInFile { guest, offset, mut file } in headers {
        let written = std::mem::take(contents.of_guest(guest));
        file.is_growing = is_growing;
        if is_snapshot && file.about.ending != Ending::Exited {
            file.about.ending = Ending::Copied;
        }
        file.has_wrapped = contents.has_wrapped;
        file.is_part = contents.is_part;
        file.notes = written.notes;
        file.given_thread_names = written.given_thread_names;
        file.unknown_blocks = written.unknown_blocks;
        if file.about.ending == Ending::Exited && !is_growing {
            file.damage.unreadable_bytes = written.torn_bytes;
        }
        add_streams(&mut file, &handle, written.blocks)?;
        add_names(table, &mut file, &handle, &written.definitions, &written.open_tasks)?;
        if is_live {
            // The counters and anchors must be no older than the events.
            read_at(&handle, offset, header::SIZE, &mut page)?;
            file.read_live_fields(LiveFields(&page));
        }
        files.push(file);
    }

    // Damage that is no one recorder's is told once.
    if let Some(IndexedFile { damage, .. }) = files.first_mut() {
        damage.cut_bytes = cut_bytes;
        if !is_growing {
            damage.unreadable_bytes += contents.unreadable_bytes;
            // What is left are the blocks of guests whose headers are damaged.
            for orphan in &contents.recorders {
                damage.missing_blocks = damage.missing_blocks.saturating_add(orphan.blocks.len() as u64);
            }
        }
    }
    Ok(OpenedFile::Recorders(files))
}

fn from_header(path: &Path, header: &Header<'_>, page: &[u8], is_locked: Option<bool>) -> IndexedFile {
    let mut file = IndexedFile::new(path, header);
    file.read_live_fields(LiveFields(page));
    if file.about.ending != Ending::Exited {
        file.about.ending = liveness::ending(is_locked, header.host, &file.anchors);
    }
    file
}
