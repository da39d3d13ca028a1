//! The sampler's files: stack samples in one or more, and the names of the code in them in another.
//!
//! Both kinds are [`MAGIC`] and then *chunks*, each with its length and checksum, which hold whole [records](SampleRecord).
//! A stack is a node of a tree, so a sample names it by one number. Its frames are *locations*, which only the file of
//! symbols describes.

use crate::checksum::checksum;
use crate::decode::{Decoder, u32_at};
use crate::encode::Encoder;

/// The first bytes of both kinds of file.
pub const MAGIC: [u8; 8] = *b"\x89RMS\r\n\x1a\n";
/// The bytes before a chunk's records.
pub const CHUNK_HEAD_SIZE: usize = 8;
/// The most bytes of records in a chunk.
pub const MAX_CHUNK_SIZE: usize = 16 << 20;
/// The stack with no frames, which is the root of the tree.
pub const EMPTY_STACK: u32 = 0;
/// The location that stands for the outer frames of a stack that could not be walked to its end.
pub const UNKNOWN_CALLERS: u32 = 0;
/// Samples of a thread in a second. It is prime, so that samples do not keep step with a program's own timers.
pub const DEFAULT_HZ: u32 = 199;
/// Above this, the kernel may throttle the samples.
pub const MAX_HZ: u32 = 10_000;

const ABOUT: u32 = 1;
const THREAD: u32 = 2;
const STACK: u32 = 3;
const SAMPLE: u32 = 4;
const LOST: u32 = 5;
const NOTE: u32 = 6;
const TEXT: u32 = 7;
const LOCATION: u32 = 8;

/// The symbols that go with a file of samples: `NAME.symbols` for `NAME.3.samples`.
pub fn symbols_path(samples: &std::path::Path) -> std::path::PathBuf {
    samples.with_extension("").with_extension("symbols")
}

/// The first record of a file of samples.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct About {
    /// As in a trace file's header.
    pub boot: u64,
    /// The wall time at which `CLOCK_BOOTTIME` was 0.
    pub boot_moment_ns: u64,
    /// The time that one sample stands for.
    pub period_ns: u64,
    /// The launcher's rank in its job.
    pub rank: Option<u32>,
    /// Whether threads were sampled while they ran in the kernel too.
    pub has_kernel: bool,
    /// Whether running threads have stacks. If not, those that only wait for a core count as running.
    pub has_running_stacks: bool,
    pub host: String,
}

/// A thread. A later record with its number renames it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SampledThread {
    pub number: u32,
    /// The number of its process, which is new after an `exec`.
    pub process: u32,
    pub pid: u32,
    pub tid: u32,
    pub name: String,
    pub program: String,
}

/// What a thread was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ThreadActivity {
    Running,
    /// Running a system call, or handling a fault.
    InKernel,
    /// Blocked.
    Waiting,
}

/// One or more samples that are alike. The thread made no annotation between the first and the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub thread: u32,
    pub stack: u32,
    pub activity: ThreadActivity,
    /// At most [`MAX_COUNT`](Self::MAX_COUNT) is kept. With 0, it only says until when the process had its pid.
    pub count: u32,
    /// The time of the first, on `CLOCK_BOOTTIME`.
    pub ns: u64,
    /// From the first to the last.
    pub span_ns: u32,
}

impl Sample {
    pub const MAX_COUNT: u32 = (1 << 24) - 1;
}

/// A function at a location. The texts are given by their numbers, and 0 is the empty one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceFrame {
    pub name: u32,
    pub file: u32,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SampleRecord {
    About(About),
    Thread(SampledThread),
    /// The file's next stack, counting from 1: an earlier one, with a call to this location on top.
    Stack {
        caller: u32,
        location: u32,
    },
    Sample(Sample),
    /// This many more samples were lost.
    Lost(u64),
    /// A sentence for the user.
    Note(String),
    /// The file's next text, counting from 1.
    Text(String),
    /// The code at an address: the text with its library's file name, and the function there, followed by those that were
    /// inlined into it.
    Location {
        number: u32,
        library: u32,
        frames: Vec<SourceFrame>,
    },
    /// One that a later release has added.
    Unknown,
}

impl SampleRecord {
    /// Appends a word with the type in its low byte and the number of words that follow above that, and then those.
    pub fn write(&self, out: &mut Vec<u8>) {
        let start = out.offset();
        out.skip_word();
        let record_type = self.write_body(out);
        let words = (out.offset() - start) / 4 - 1;
        out.set_word(start, (words as u32) << 8 | record_type);
    }

    fn write_body(&self, out: &mut Vec<u8>) -> u32 {
        match self {
            Self::About(about) => {
                for long in [about.boot, about.boot_moment_ns, about.period_ns] {
                    out.long(long);
                }
                out.word(about.rank.unwrap_or(u32::MAX));
                out.word(u32::from(about.has_running_stacks) | u32::from(about.has_kernel) << 1);
                out.text(about.host.as_bytes());
                ABOUT
            }
            Self::Thread(thread) => {
                for word in [thread.number, thread.process, thread.pid, thread.tid] {
                    out.word(word);
                }
                out.text(thread.name.as_bytes());
                out.text(thread.program.as_bytes());
                THREAD
            }
            Self::Stack { caller, location } => {
                out.word(*caller);
                out.word(*location);
                STACK
            }
            Self::Sample(sample) => {
                let counted = sample.count.min(Sample::MAX_COUNT) << 8 | sample.activity as u32;
                for word in [sample.thread, sample.stack, counted, sample.span_ns] {
                    out.word(word);
                }
                out.long(sample.ns);
                SAMPLE
            }
            Self::Lost(count) => {
                out.long(*count);
                LOST
            }
            Self::Note(text) => {
                out.text(text.as_bytes());
                NOTE
            }
            Self::Text(text) => {
                out.text(text.as_bytes());
                TEXT
            }
            Self::Location { number, library, frames } => {
                for word in [*number, *library, frames.len() as u32] {
                    out.word(word);
                }
                for word in frames.iter().flat_map(|frame| [frame.name, frame.file, frame.line]) {
                    out.word(word);
                }
                LOCATION
            }
            Self::Unknown => 0,
        }
    }

    /// Takes the record at the front of a chunk's `rest`. `None` at its end, and at anything malformed.
    pub fn take(rest: &mut &[u8]) -> Option<Self> {
        let mut chunk = Decoder::new(rest);
        let first = chunk.word()?;
        let body = Decoder::new(chunk.bytes(4 * (first >> 8) as usize)?);
        let record = Self::decode(first & 0xFF, body)?;
        *rest = chunk.rest;
        Some(record)
    }

    fn decode(record_type: u32, mut input: Decoder<'_>) -> Option<Self> {
        let text = |input: &mut Decoder<'_>| Some(String::from_utf8_lossy(input.text()?).into_owned());
        Some(match record_type {
            ABOUT => {
                let [boot, boot_moment_ns, period_ns] = [input.long()?, input.long()?, input.long()?];
                let rank = Some(input.word()?).filter(|&rank| rank != u32::MAX);
                let flags = input.word()?;
                let (has_running_stacks, has_kernel) = (flags & 1 != 0, flags & 2 != 0);
                let host = text(&mut input)?;
                Self::About(About {
                    boot,
                    boot_moment_ns,
                    period_ns,
                    rank,
                    has_kernel,
                    has_running_stacks,
                    host,
                })
            }
            THREAD => Self::Thread(SampledThread {
                number: input.word()?,
                process: input.word()?,
                pid: input.word()?,
                tid: input.word()?,
                name: text(&mut input)?,
                program: text(&mut input)?,
            }),
            STACK => Self::Stack { caller: input.word()?, location: input.word()? },
            SAMPLE => {
                let [thread, stack, counted, span_ns] =
                    [input.word()?, input.word()?, input.word()?, input.word()?];
                let activity = match counted & 0xFF {
                    0 => ThreadActivity::Running,
                    1 => ThreadActivity::InKernel,
                    2 => ThreadActivity::Waiting,
                    _ => return Some(Self::Unknown),
                };
                Self::Sample(Sample {
                    thread,
                    stack,
                    activity,
                    count: counted >> 8,
                    ns: input.long()?,
                    span_ns,
                })
            }
            LOST => Self::Lost(input.long()?),
            NOTE => Self::Note(text(&mut input)?),
            TEXT => Self::Text(text(&mut input)?),
            LOCATION => {
                let [number, library, count] = [input.word()?, input.word()?, input.word()?];
                let frame =
                    |_| Some(SourceFrame { name: input.word()?, file: input.word()?, line: input.word()? });
                Self::Location { number, library, frames: (0..count).map(frame).collect::<Option<_>>()? }
            }
            _ => Self::Unknown,
        })
    }
}

/// A chunk with these records.
pub fn chunk(records: &[u8]) -> Vec<u8> {
    let mut chunk = Vec::with_capacity(CHUNK_HEAD_SIZE + records.len());
    chunk.word(records.len() as u32);
    chunk.word(checksum(records));
    chunk.padded(records);
    chunk
}

/// The bytes of records that follow this head, unless no chunk can have so many.
pub fn chunk_size(head: &[u8]) -> Option<usize> {
    Some(u32_at(head, 0)? as usize).filter(|&size| size <= MAX_CHUNK_SIZE)
}

/// Whether these are the records that the head was made for.
pub fn is_intact(head: &[u8], records: &[u8]) -> bool {
    u32_at(head, 4) == Some(checksum(records))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_record_reads_back_and_a_cut_one_does_not() {
        let about =
            About { boot: 1 << 40, rank: Some(3), has_kernel: true, host: "node".into(), ..About::default() };
        let thread =
            SampledThread { number: 1, process: 2, pid: 3, tid: 4, name: "é".into(), program: "a".into() };
        let activity = ThreadActivity::Waiting;
        for record in [
            SampleRecord::About(about),
            SampleRecord::Thread(thread),
            SampleRecord::Stack { caller: 1, location: 2 },
            SampleRecord::Sample(Sample {
                thread: 1,
                stack: 2,
                activity,
                count: 40,
                ns: 1 << 50,
                span_ns: 7,
            }),
            SampleRecord::Lost(9),
            SampleRecord::Note("why".into()),
            SampleRecord::Text(String::new()),
            SampleRecord::Location {
                number: 5,
                library: 1,
                frames: vec![SourceFrame { name: 2, file: 3, line: 4 }],
            },
            SampleRecord::Unknown,
        ] {
            let mut bytes = Vec::new();
            record.write(&mut bytes);
            assert_eq!(SampleRecord::take(&mut &bytes[..bytes.len() - 1]), None);
            let mut rest = &bytes[..];
            assert_eq!((SampleRecord::take(&mut rest), rest.len()), (Some(record), 0));
        }
    }
}
