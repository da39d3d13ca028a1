//! Perfetto's protobuf format. It is linked into traced programs, so it has its own small encoder.

mod proto;
mod sequence;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use proto::{Message, clock, packet, track};
use sequence::Sequence;

use crate::chunks::{Deliver, Input};
use crate::timeline::{Options, Timeline};
use crate::{Findings, NameId, Selection, ThreadId, Trace};

/// Writes the selected events. Each chunk holds whole packets.
pub fn write(input: Input<'_>, options: Options, deliver: Deliver<'_>) -> io::Result<Findings> {
    let timeline = Timeline::new(input.trace, options);
    deliver(preamble(&timeline))?;
    let next_id = AtomicU64::new(1);
    input
        .read(|| Sequence::new(&timeline, next_id.fetch_add(1, Ordering::Relaxed), deliver), Sequence::finish)
}

/// Writes all of a trace to `path`, which appears, or is replaced, only once the file is complete.
pub fn write_file(trace: &Trace, path: &Path) -> io::Result<Findings> {
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    let file = Mutex::new(File::create(&partial)?);
    let deliver = |chunk: Vec<u8>| file.lock().unwrap_or_else(|error| error.into_inner()).write_all(&chunk);
    let input = Input { trace, selection: &Selection::default(), progress: &AtomicU64::new(0) };
    write(input, Options::default(), &deliver)
        .and_then(|findings| std::fs::rename(&partial, path).map(|()| findings))
        .inspect_err(|_| drop(std::fs::remove_file(&partial)))
}

/// A packet that can stand in for a chunk, given the chunk as a zlib stream.
pub fn compressed_packet(zlib: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(zlib.len() + 16);
    bytes.packet(|packet| packet.text(packet::COMPRESSED_PACKETS, zlib));
    bytes
}

/// The kinds of track. Threads get the smallest uuids, since nearly every packet names one.
enum Uuid {
    Thread(ThreadId),
    Process(usize),
    Lane(u64),
    Counter(usize, NameId),
}

impl Uuid {
    #[inline(always)]
    fn get(self) -> u64 {
        match self {
            Self::Thread(thread) => u64::from(thread.0) << 2 | 1,
            Self::Process(process) => (process as u64) << 2 | 2,
            Self::Lane(lane) => lane << 2 | 3,
            Self::Counter(process, name) => ((process as u64 + 1) << 32 | u64::from(name.0)) << 2,
        }
    }
}

fn describe_track(bytes: &mut Vec<u8>, uuid: u64, fill: impl FnOnce(&mut Vec<u8>)) {
    bytes.packet(|packet| {
        packet.message(packet::TRACK_DESCRIPTOR, |track| {
            track.uint(track::UUID, uuid);
            fill(track);
        });
    });
}

/// The wall time, the processes and the threads.
fn preamble(timeline: &Timeline<'_>) -> Vec<u8> {
    let (trace, mut bytes) = (timeline.trace, Vec::new());
    if let Some(boot_moment_ns) = trace.boot_moment_ns {
        let now = trace.start_ns();
        bytes.packet(|packet| {
            packet.message(packet::CLOCK_SNAPSHOT, |snapshot| {
                for (id, ns) in [(clock::BOOTTIME, now), (clock::REALTIME, now.wrapping_add(boot_moment_ns))]
                {
                    snapshot.message(clock::ENTRY, |entry| {
                        entry.uint(clock::ID, id);
                        entry.uint(clock::TIMESTAMP, ns);
                    });
                }
            });
        });
    }
    for (index, &pid) in timeline.pids.iter().enumerate() {
        describe_track(&mut bytes, Uuid::Process(index).get(), |track| {
            track.message(track::PROCESS, |process| {
                process.uint(track::PID, pid.into());
                process.text(track::PROCESS_NAME, timeline.process_title(index));
            });
        });
    }
    for (thread, id) in trace.threads.iter().zip((0..).map(ThreadId)) {
        describe_track(&mut bytes, Uuid::Thread(id).get(), |track| {
            track.message(track::THREAD, |about| {
                about.uint(track::PID, timeline.pids[thread.process].into());
                about.uint(track::TID, timeline.tid(id).into());
                about.text(track::THREAD_NAME, &thread.name);
            });
        });
    }
    bytes
}
