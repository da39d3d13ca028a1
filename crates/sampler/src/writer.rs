//! Writing samples, within the limits on size.
//!
//! Each location, stack and thread is written once and is then known by a number. The tables for that are emptied when
//! they grow large, which costs only some repeats, so memory is flat however long the program runs.

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rangemark_format::SAMPLES_EXTENSION;
use rangemark_format::samples::{About, EMPTY_STACK, Sample, SampleRecord, SampledThread};
use rangemark_recorder::{has_room_in, log};
use rustc_hash::FxHashMap;

use crate::chunk_file::ChunkFile;
use crate::namer::{NameRequest, Namer};

/// As many as a hash table of 2^17 slots holds without growing.
const MAX_TABLE_ENTRIES: usize = 7 << 14;

/// What becomes of samples that take too much room.
#[derive(Clone, Copy)]
pub enum SizeLimit {
    /// Those after this many bytes are counted as lost.
    Stop(u64),
    /// The oldest are dropped. Two files take turns, each with half of this many bytes.
    KeepLast(u64),
}

/// A thread, and the number of the file that has its record, or 0.
pub struct WrittenThread {
    pub about: SampledThread,
    pub in_file: u32,
}

pub struct SampleWriter {
    /// The files' names, without their numbers and extensions.
    stem: PathBuf,
    about: About,
    limit: SizeLimit,
    file: ChunkFile,
    /// The number of that file, from 1. A stack's number is good only while this stays the same.
    pub file_number: u32,
    is_stopped: bool,
    notes: Vec<String>,
    /// Since the last chunk.
    lost: u64,
    /// By the caller's stack and the location.
    stacks: FxHashMap<(u32, u32), u32>,
    stack_count: u32,
    /// By the code's owner and the address.
    locations: FxHashMap<(u64, u64), u32>,
    location_count: u32,
    pub namer: Namer,
}

pub fn samples_path(stem: &std::path::Path, number: u32) -> PathBuf {
    let mut path = stem.as_os_str().to_owned();
    path.push(format!(".{number}.{SAMPLES_EXTENSION}"));
    path.into()
}

impl SampleWriter {
    pub fn new(stem: PathBuf, about: About, limit: SizeLimit, file: ChunkFile, namer: Namer) -> Self {
        let mut writer = Self {
            stem,
            about,
            limit,
            file,
            file_number: 1,
            is_stopped: false,
            notes: Vec::new(),
            lost: 0,
            stacks: FxHashMap::default(),
            stack_count: 0,
            locations: FxHashMap::default(),
            location_count: 0,
            namer,
        };
        writer.file.add(&SampleRecord::About(writer.about.clone()));
        writer
    }

    /// Says a sentence now, and keeps it for every reader.
    pub fn warn(&mut self, note: String) {
        log::warn(format_args!("{note}"));
        self.keep_note(note);
    }

    pub fn keep_note(&mut self, note: String) {
        self.file.add(&SampleRecord::Note(note.clone()));
        self.notes.push(note);
    }

    pub fn count_lost(&mut self, samples: u64) {
        self.lost += samples;
    }

    /// The number of an address in some binary or process. `describe` is called with a new one.
    pub fn location(&mut self, owner: u64, address: u64, describe: impl FnOnce(u32) -> NameRequest) -> u32 {
        if self.locations.len() >= MAX_TABLE_ENTRIES {
            self.locations.clear();
        }
        *self.locations.entry((owner, address)).or_insert_with(|| {
            self.location_count += 1;
            if !self.is_stopped {
                self.namer.ask(&describe(self.location_count));
            }
            self.location_count
        })
    }

    /// The number of the stack with these locations, innermost first.
    pub fn stack(&mut self, locations: &[u32]) -> u32 {
        if self.is_stopped {
            return EMPTY_STACK;
        }
        let mut caller = EMPTY_STACK;
        for &location in locations.iter().rev() {
            if self.stacks.len() >= MAX_TABLE_ENTRIES {
                self.stacks.clear();
            }
            caller = *self.stacks.entry((caller, location)).or_insert_with(|| {
                self.file.add(&SampleRecord::Stack { caller, location });
                self.stack_count += 1;
                self.stack_count
            });
        }
        caller
    }

    pub fn add(&mut self, thread: &mut WrittenThread, sample: Sample) {
        if self.is_stopped {
            return self.count_lost(sample.count.into());
        }
        if std::mem::replace(&mut thread.in_file, self.file_number) != self.file_number {
            self.file.add(&SampleRecord::Thread(thread.about.clone()));
        }
        self.file.add(&SampleRecord::Sample(sample));
        if self.file.is_chunk_full() {
            let written = self.file.flush();
            self.stop_on(written);
        }
    }

    /// Whether the file has reached its size, which [`flush`](Self::flush) will see to.
    pub fn is_file_full(&self) -> bool {
        let (SizeLimit::Stop(bytes) | SizeLimit::KeepLast(bytes)) = self.limit;
        let files = if matches!(self.limit, SizeLimit::KeepLast(_)) { 2 } else { 1 };
        !self.is_stopped && self.file.size() >= bytes / files
    }

    /// Puts what has been added into the file, where a kill of this process cannot take it.
    pub fn flush(&mut self) {
        if !self.is_stopped {
            let written = self.write_chunk().and_then(|()| self.keep_within_limits());
            self.stop_on(written);
        }
    }

    fn write_chunk(&mut self) -> io::Result<()> {
        if self.lost > 0 {
            self.file.add(&SampleRecord::Lost(std::mem::take(&mut self.lost)));
        }
        self.file.flush()
    }

    fn keep_within_limits(&mut self) -> io::Result<()> {
        let folder = self.stem.parent().unwrap_or(&self.stem);
        if !has_room_in(&CString::new(folder.as_os_str().as_bytes())?) {
            return Err(io::Error::other("the disk is nearly full"));
        }
        match self.limit {
            _ if !self.is_file_full() => Ok(()),
            SizeLimit::Stop(_) => Err(io::Error::other("the samples have reached the size limit")),
            SizeLimit::KeepLast(_) => self.start_next_file(),
        }
    }

    fn start_next_file(&mut self) -> io::Result<()> {
        if self.file_number > 1 {
            std::fs::remove_file(samples_path(&self.stem, self.file_number - 1))?;
        }
        self.file = ChunkFile::create(&samples_path(&self.stem, self.file_number + 1))?;
        self.file_number += 1;
        self.stacks.clear();
        self.stack_count = 0;
        self.file.add(&SampleRecord::About(self.about.clone()));
        for note in &self.notes {
            self.file.add(&SampleRecord::Note(note.clone()));
        }
        Ok(())
    }

    fn stop_on(&mut self, written: io::Result<()>) {
        if let Err(error) = written {
            self.is_stopped = true;
            self.warn(format!("sampling stopped: {error}"));
            let _ = self.file.flush();
        }
    }

    /// Waits for the last names too.
    pub fn finish(mut self) {
        let written = self.write_chunk();
        if !self.is_stopped {
            self.stop_on(written);
        }
        self.namer.finish();
    }
}
