//! The index of one file: its header, names, notes, and the blocks of each stream in order.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use rangemark_recorder::format::block::{Head, OpenTask};
use rangemark_recorder::format::header::{self, Anchor, Header, Refusal};
use rangemark_recorder::format::{checksum, control, u64_at};
use rangemark_recorder::text::Lossy;

use super::names::Table;
use super::scan::{is_locked, read_at};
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
}

impl Block {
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
    pub(super) fn open(path: &Path, table: &Mutex<Table>) -> Result<Result<Self, &'static str>, Problem> {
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
        let locked = is_locked(&handle);
        let exited = u64_at(&page, header::STATE).unwrap_or(0) & header::STATE_EXITED != 0;
        let mut file = Self::new(path, &about, locked == Some(true), locked.unwrap_or(!exited));
        let written = u64_at(&page, header::WRITTEN).unwrap_or(0).max(header::SIZE as u64);
        file.cut = written.saturating_sub(handle.metadata()?.len());
        file.read_changing_fields(&page);
        let found = file.find_blocks(&handle, about.ring_size, table)?;
        file.arrange(&handle, found)?;
        if file.growing {
            read_at(&handle, 0, header::SIZE, &mut page)?;
            file.read_changing_fields(&page);
        }
        Ok(Ok(file))
    }

    fn new(path: &Path, about: &Header<'_>, running: bool, growing: bool) -> Self {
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
                ending: if running { Ending::Running } else { Ending::CutShort },
                was_paused: false,
                was_filtered: about.flags & header::FLAG_FILTERED != 0,
                first_ns: 0,
                last_ns: 0,
                shift_ns: 0,
                files: vec![path.into()],
                control: path.with_file_name(format!(".{:016x}.{}", about.process, control::EXTENSION)),
            },
            process_key: about.process,
            boot: about.boot,
            clock_kind: about.clock,
            growing,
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
