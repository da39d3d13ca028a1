//! The index of what one recorder wrote: its header, names, notes, and the blocks of each stream in order.
//!
//! That is all of a file, unless it has guests. Each of those is a [`File`] of its own, with the same path.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use rangemark_format::block::{Head, OpenTask};
use rangemark_format::header::{self, Anchor, Header, Refusal};
use rangemark_format::text::Lossy;
use rangemark_format::{checksum, control, u64_at};

use super::blocks::Contents;
use super::liveness;
use super::names::{self, Table};
use super::scan::read_at;
use crate::{Count, Ending, Problem, Process};

pub(crate) struct Block {
    pub head: Head,
    /// Where the body is.
    pub offset: u64,
    /// It is still in a thread's buffer, and so has no checksum.
    pub buffered: bool,
    /// The body, where a running writer may change the file's.
    pub copy: Option<Box<[u8]>>,
    /// The id of what its first word begins. Each word has an id, so ids need no counting.
    pub first_id: u64,
    /// The indices of its inline names, in order.
    pub names: Vec<u32>,
}

impl Block {
    pub fn new(head: Head, offset: u64, buffered: bool, copy: Option<Box<[u8]>>) -> Self {
        Self { head, offset, buffered, copy, first_id: 0, names: Vec::new() }
    }

    /// Puts the body into `body`; false if it is damaged.
    pub fn read(&self, file: &fs::File, body: &mut Vec<u8>) -> io::Result<bool> {
        if let Some(copy) = &self.copy {
            copy[..].clone_into(body);
            return Ok(true);
        }
        read_at(file, self.offset, self.head.length as usize, body)?;
        Ok(self.buffered || checksum(body) == self.head.body_sum)
    }
}

/// The blocks of one thread in one file; at least one.
pub(crate) struct Stream {
    pub blocks: Vec<Block>,
    pub tid: u32,
    pub first_tick: u64,
    pub last_tick: u64,
    /// The flags of all its blocks.
    pub flags: u16,
    /// The thread's name, and whether the program chose it.
    pub name: (bool, String),
}

pub(crate) struct File {
    pub path: PathBuf,
    pub about: Process,
    pub process_key: u64,
    pub boot: u64,
    pub clock_kind: u32,
    /// The writer may have been running while the file was indexed.
    pub growing: bool,
    pub flight: bool,
    /// The flight recorder has dropped old events.
    pub wrapped: bool,
    pub counts: Vec<(Count, u64)>,
    pub anchors: Vec<Anchor>,
    pub notes: Vec<String>,
    pub streams: Vec<Stream>,
    /// The flight recorder's open tasks, and the id of the first.
    pub open_tasks: (Vec<OpenTask>, u64),
    /// Names given by other threads: tid, tick, name.
    pub thread_names: Vec<(u32, u64, String)>,
    /// From the file's ids to the trace's.
    pub names: Vec<u32>,
    pub missing_blocks: u64,
    pub garbage: u64,
    /// Bytes missing from the end.
    pub cut: u64,
    pub clock: usize,
    pub process: usize,
}

impl File {
    /// The inner error says why a file is of no use, though it may well have been a trace.
    pub(super) fn open(
        path: &Path,
        table: &Mutex<Table<'_>>,
    ) -> Result<Result<Vec<Self>, &'static str>, Problem> {
        if !fs::metadata(path)?.is_file() {
            return Err(Problem::NotATrace);
        }
        let (handle, mut page) = (fs::File::open(path)?, Vec::new());
        read_at(&handle, 0, header::SIZE, &mut page)?;
        let about = match Header::decode(&page) {
            Ok(about) if about.ring_size < 1 << 61 => about,
            Err(Refusal::NotATrace) => return Err(Problem::NotATrace),
            Err(Refusal::Newer(version)) => return Err(Problem::Newer(version)),
            _ if page.is_empty() && !super::is_trace_file(path) => return Err(Problem::NotATrace),
            _ if page.is_empty() => {
                return Ok(Err(
                    "it is empty: its process could not write to it (a full disk?) or had only just begun",
                ));
            }
            _ => return Ok(Err("its header is damaged")),
        };
        let long = |at| u64_at(&page, at).unwrap_or(0);
        let is_for_guests = about.flags & header::FLAG_GUESTS_ONLY != 0;
        let locked = liveness::is_locked(&handle);
        let own = Self::new(path, &about, &page, locked);
        let guests = u32::try_from(long(header::GUESTS)).unwrap_or(u32::MAX);
        let may_guests_write = guests > 0
            && liveness::ending(liveness::is_locked_by_guest(&handle, 1, guests), about.host, &[])
                != Ending::CutShort;
        // A process goes on recording after its exit handlers.
        let growing = locked == Some(true) || own.about.ending.may_be_running() || may_guests_write;
        let cut = long(header::WRITTEN).max(header::SIZE as u64).saturating_sub(handle.metadata()?.len());

        let mut contents = Contents::find(&handle, about.ring_size, growing)?;
        let mut writers = Vec::from_iter((!is_for_guests).then_some((0, 0, own)));
        let mut page = Vec::new();
        for &(guest, offset) in &contents.guests {
            read_at(&handle, offset, header::SIZE, &mut page)?;
            // One whose header is not there yet has written nothing else.
            let Ok(about) = Header::decode(&page) else { continue };
            let mut file = Self::new(path, &about, &page, liveness::is_locked_by_guest(&handle, guest, 1));
            file.about.control = (path.into(), offset + header::SIZE as u64);
            writers.push((guest, offset, file));
        }
        let mut files = Vec::new();
        for (guest, offset, mut file) in writers {
            let written = contents.by_writer.remove(&guest).unwrap_or_default();
            (file.growing, file.wrapped) = (growing, contents.wrapped);
            (file.notes, file.thread_names) = (written.notes, written.thread_names);
            file.garbage = if file.about.ending == Ending::Exited && !growing { written.torn } else { 0 };
            file.arrange(&handle, written.blocks)?;
            names::add(table, &mut file, &handle, &written.names, &written.open_tasks)?;
            if growing {
                read_at(&handle, offset, header::SIZE, &mut page)?;
                file.read_changing_fields(&page);
            }
            files.push(file);
        }
        if let Some(first) = files.first_mut() {
            // The blocks of a guest whose header is damaged are nobody's.
            let orphans = contents.by_writer.values().map(|written| written.blocks.len() as u64).sum::<u64>();
            first.missing_blocks = first.missing_blocks.saturating_add(if growing { 0 } else { orphans });
            (first.cut, first.garbage) = (cut, first.garbage + contents.garbage);
        }
        Ok(Ok(files))
    }

    fn new(path: &Path, about: &Header<'_>, page: &[u8], is_locked: Option<bool>) -> Self {
        let mut file = Self::blank(path, about);
        file.read_changing_fields(page);
        if file.about.ending != Ending::Exited {
            file.about.ending = liveness::ending(is_locked, about.host, &file.anchors);
        }
        file
    }

    fn blank(path: &Path, about: &Header<'_>) -> Self {
        Self {
            path: path.into(),
            about: Process {
                host: Lossy(about.host).to_string(),
                program: Lossy(about.program).to_string(),
                pid: about.pid,
                parent_pid: about.parent_pid,
                rank: about.rank,
                forked: about.flags & header::FLAG_FORKED != 0,
                imported: about.flags & header::FLAG_IMPORTED != 0,
                ending: Ending::CutShort,
                was_paused: false,
                was_filtered: about.flags & header::FLAG_FILTERED != 0,
                first_ns: 0,
                last_ns: 0,
                shift_ns: 0,
                files: vec![path.into()],
                control: (path.with_file_name(format!(".{:016x}.{}", about.process, control::EXTENSION)), 0),
            },
            process_key: about.process,
            boot: about.boot,
            clock_kind: about.clock,
            growing: false,
            flight: about.ring_size > 0,
            wrapped: false,
            counts: Vec::new(),
            anchors: Vec::new(),
            notes: Vec::new(),
            streams: Vec::new(),
            open_tasks: (Vec::new(), 0),
            thread_names: Vec::new(),
            names: Vec::new(),
            missing_blocks: 0,
            garbage: 0,
            cut: 0,
            clock: 0,
            process: 0,
        }
    }

    fn read_changing_fields(&mut self, page: &[u8]) {
        let long = |at| u64_at(page, at).unwrap_or(0);
        if long(header::STATE) & header::STATE_EXITED != 0 {
            self.about.ending = Ending::Exited;
        }
        self.about.was_paused = long(header::STATE) & header::STATE_PAUSED != 0;
        self.counts =
            Count::ALL.iter().map(|&count| (count, long(header::COUNTS + 8 * count as usize))).collect();
        self.counts.retain(|count| count.1 > 0);
        let slots = page.get(header::ANCHORS..).unwrap_or_default().chunks(Anchor::SIZE);
        self.anchors = slots.take(header::ANCHOR_SLOTS).filter_map(Anchor::decode).collect();
    }

    pub fn is_imported(&self) -> bool {
        self.about.imported
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.streams.iter().flat_map(|stream| &stream.blocks)
    }

    /// The first and last tick that the file knows of.
    pub fn span(&self) -> (u64, u64) {
        let of_streams = self.streams.iter().flat_map(|stream| [stream.first_tick, stream.last_tick]);
        let ticks = self.anchors.iter().map(|anchor| anchor.tick).chain(of_streams);
        (ticks.clone().min().unwrap_or(0), ticks.max().unwrap_or(0))
    }

    pub(super) fn number_records(&mut self, next_id: &mut u64) {
        for block in self.streams.iter_mut().flat_map(|stream| &mut stream.blocks) {
            block.first_id = *next_id;
            *next_id += u64::from(block.head.length / 4);
        }
        self.open_tasks.1 = *next_id;
        *next_id += self.open_tasks.0.len() as u64;
    }
}
