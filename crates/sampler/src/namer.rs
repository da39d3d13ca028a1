//! The process that names each location, and writes the file of symbols.
//!
//! It works while the program runs, so the names are there whatever is rebuilt or killed later. It is a process of its
//! own because debug information can take gigabytes and seconds: if it dies, only names are lost, and the sampler never
//! waits for it. It takes requests from a pipe, and ends when that is closed and all are answered.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use rangemark_format::samples::{SampleRecord, SourceFrame};
use rangemark_format::text::prefix;
use rangemark_format::{Encoder, limits, u64_at};
use rangemark_recorder::{BlockedSignals, log};
use rustc_hash::FxHashMap;
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Pid, WaitOptions, nice, waitpid};

use crate::binary::stamp;
use crate::chunk_file::ChunkFile;
use crate::perf_map::PerfMap;
use crate::symbols::{NamedFrame, SymbolTable};

/// The library and the name of generated code that no perf map names.
const GENERATED: &str = "[generated code]";
/// Where the program keeps every core busy, this gets about a tenth of one.
const NICENESS: i32 = 10;
/// Beyond these many, what has been read or written is forgotten.
const MAX_OPEN_FILES: usize = 256;
const MAX_TEXTS: usize = 1 << 18;

/// A location that needs its names.
pub struct NameRequest {
    pub location: u32,
    pub address: u64,
    /// The start of the function, which stands for its name if it has none.
    pub function_start: u64,
    /// That of the binary, or a number for the process whose generated code this is.
    pub stamp: u64,
    /// The binary's name, or nothing for generated code.
    pub library: String,
    /// The binary, or the perf map.
    pub path: PathBuf,
}

impl NameRequest {
    fn encode(&self) -> Vec<u8> {
        let texts = [self.library.as_bytes(), self.path.as_os_str().as_bytes()];
        let mut bytes = Vec::new();
        let lengths = texts.map(|text| text.len() as u64);
        for number in
            [self.location.into(), self.address, self.function_start, self.stamp, lengths[0], lengths[1]]
        {
            bytes.long(number);
        }
        [bytes, texts.concat()].concat()
    }

    fn read(input: &mut impl Read) -> io::Result<Self> {
        let mut head = [0; 48];
        input.read_exact(&mut head)?;
        let number = |index: usize| u64_at(&head, 8 * index).unwrap_or(0);
        let mut texts = vec![0; (number(4) + number(5)) as usize];
        input.read_exact(&mut texts)?;
        let (library, path) = texts.split_at(number(4) as usize);
        Ok(Self {
            location: number(0) as u32,
            address: number(1),
            function_start: number(2),
            stamp: number(3),
            library: String::from_utf8_lossy(library).into(),
            path: OsStr::from_bytes(path).into(),
        })
    }
}

/// The launcher's end.
pub struct Namer {
    pid: Option<Pid>,
    pipe: File,
    /// Requests that the pipe had no room for yet.
    unsent: VecDeque<u8>,
}

impl Namer {
    /// This process must have only one thread.
    pub fn start(symbols: &Path) -> io::Result<Self> {
        let (requests, pipe) = pipe_with(PipeFlags::CLOEXEC)?;
        // They stay blocked in the child, which is to outlive the signals that end the job.
        let _signals = BlockedSignals::new();
        // SAFETY: there is no other thread whose locks the child could inherit.
        let pid = unsafe { libc::fork() };
        if pid == 0 {
            drop(pipe);
            let _ = nice(NICENESS);
            if let Ok(Err(error)) = panic::catch_unwind(AssertUnwindSafe(|| serve(requests.into(), symbols)))
            {
                log::warn(format_args!("some samples will have no names: {}: {error}", symbols.display()));
            }
            // SAFETY: `_exit` runs none of the handlers and destructors, which are the parent's.
            unsafe { libc::_exit(0) }
        }
        if pid < 0 {
            return Err(io::Error::last_os_error());
        }
        fcntl_setfl(&pipe, OFlags::NONBLOCK)?;
        Ok(Self { pid: Pid::from_raw(pid), pipe: pipe.into(), unsent: VecDeque::new() })
    }

    pub fn ask(&mut self, request: &NameRequest) {
        self.unsent.extend(request.encode());
    }

    /// Sends what the pipe has room for. If the process is gone, the reader will say that names are missing.
    pub fn send(&mut self) {
        while !self.unsent.is_empty() {
            match self.pipe.write(self.unsent.as_slices().0) {
                Ok(sent) => drop(self.unsent.drain(..sent)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(_) => self.unsent.clear(),
            }
        }
    }

    /// Waits until every request has been answered.
    pub fn finish(mut self) {
        let _ = fcntl_setfl(&self.pipe, OFlags::empty());
        self.send();
        drop(self.pipe);
        let _ = waitpid(self.pid, WaitOptions::empty());
    }
}

fn serve(pipe: File, symbols: &Path) -> io::Result<()> {
    let mut requests = BufReader::new(pipe);
    if requests.fill_buf()?.is_empty() {
        return Ok(());
    }
    let mut answers = Answers {
        out: ChunkFile::create(symbols)?,
        texts: FxHashMap::default(),
        text_count: 0,
        tables: FxHashMap::default(),
        perf_maps: FxHashMap::default(),
    };
    let mut unnamed = Vec::new();
    while let Ok(request) = NameRequest::read(&mut requests) {
        if !answers.answer(&request) && unnamed.len() < MAX_TEXTS {
            unnamed.push(request);
        }
        if requests.buffer().is_empty() || answers.out.is_chunk_full() {
            answers.out.flush()?;
        }
    }
    // Some runtimes write their perf map only as they exit.
    for request in &unnamed {
        answers.answer(request);
        if answers.out.is_chunk_full() {
            answers.out.flush()?;
        }
    }
    answers.out.flush()
}

struct Answers {
    out: ChunkFile,
    texts: FxHashMap<String, u32>,
    text_count: u32,
    /// By the requests' stamps.
    tables: FxHashMap<u64, SymbolTable>,
    perf_maps: FxHashMap<u64, PerfMap>,
}

impl Answers {
    /// False if it is generated code that may get its name later.
    fn answer(&mut self, request: &NameRequest) -> bool {
        let NameRequest { address, function_start, library, path, .. } = request;
        if self.tables.len() + self.perf_maps.len() > MAX_OPEN_FILES {
            self.tables.clear();
            self.perf_maps.clear();
        }
        if library.is_empty() {
            let name =
                self.perf_maps.entry(request.stamp).or_default().name(path, *address).map(String::from);
            let is_named = name.is_some();
            let frame = NamedFrame { name: name.unwrap_or(GENERATED.into()), ..NamedFrame::default() };
            self.write(request.location, GENERATED, &[frame]);
            return is_named;
        }
        let read = || {
            if stamp(path) == Some(request.stamp) { SymbolTable::read(path) } else { SymbolTable::default() }
        };
        let mut frames = self.tables.entry(request.stamp).or_insert_with(read).frames(*address);
        if frames[0].name.is_empty() {
            frames[0].name = format!("{library}+{function_start:#x}");
        }
        self.write(request.location, library, &frames);
        true
    }

    fn write(&mut self, number: u32, library: &str, frames: &[NamedFrame]) {
        let library = self.text(library);
        let numbered = |frame: &NamedFrame| SourceFrame {
            name: self.text(&frame.name),
            file: self.text(&frame.file),
            line: frame.line,
        };
        let frames = frames.iter().map(numbered).collect();
        self.out.add(&SampleRecord::Location { number, library, frames });
    }

    fn text(&mut self, text: &str) -> u32 {
        let text = &text[..prefix(text.as_bytes(), limits::TEXT_BYTES).len()];
        if text.is_empty() {
            return 0;
        }
        if let Some(&number) = self.texts.get(text) {
            return number;
        }
        if self.texts.len() >= MAX_TEXTS {
            self.texts.clear();
        }
        self.out.add(&SampleRecord::Text(text.into()));
        self.text_count += 1;
        self.texts.insert(text.into(), self.text_count);
        self.text_count
    }
}
