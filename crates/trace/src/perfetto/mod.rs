//! Perfetto's protobuf format. It is linked into traced programs, so it has its own small encoder.
//!
//! Each module uses only those before it: `proto`, `track_id`, `sequence`.

pub mod proto;
mod sequence;
mod track_id;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use proto::{Message, clock, packet, track};
use sequence::Sequence;
use track_id::{TrackId, describe_track};

use crate::chunks::{Deliver, ExportInput};
use crate::findings::Findings;
use crate::model::ThreadId;
use crate::parallel::lock;
use crate::sink::Selection;
use crate::timeline::{Timeline, TimelineOptions};
use crate::trace::Trace;

/// Writes the selected events. Each chunk holds whole packets.
pub fn write(input: ExportInput<'_>, options: TimelineOptions, deliver: Deliver<'_>) -> io::Result<Findings> {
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
    let deliver = |chunk: Vec<u8>| lock(&file).write_all(&chunk);
    let input = ExportInput { trace, selection: &Selection::default(), progress: &AtomicU64::new(0) };
    let mut result = write(input, TimelineOptions::default(), &deliver);
    if result.is_ok() {
        result = std::fs::rename(&partial, path).and(result);
    }
    if result.is_err() {
        let _ = std::fs::remove_file(&partial);
    }
    result
}

/// A packet that can stand in for a chunk, given the chunk as a zlib stream.
#[inline]
pub fn compressed_packet(zlib: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(zlib.len() + 16);
    bytes.packet(|packet| packet.bytes(packet::COMPRESSED_PACKETS, zlib));
    bytes
}

/// The wall time, the processes and the threads.
fn preamble(timeline: &Timeline<'_>) -> Vec<u8> {
    let trace = timeline.trace;
    let mut bytes = Vec::new();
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
        describe_track(&mut bytes, TrackId::Process(index).uuid(), &|track| {
            track.message(track::PROCESS, |process| {
                process.uint(track::PID, pid.into());
                process.text(track::PROCESS_NAME, &timeline.process_title(index));
            });
        });
    }
    for (index, thread) in trace.threads.iter().enumerate() {
        let id = ThreadId(index as u32);
        describe_track(&mut bytes, TrackId::Thread(id).uuid(), &|track| {
            track.message(track::THREAD, |about| {
                about.uint(track::PID, timeline.pids[thread.process].into());
                about.uint(track::TID, timeline.tid(id).into());
                about.text(track::THREAD_NAME, &thread.name);
            });
        });
    }
    bytes
}
