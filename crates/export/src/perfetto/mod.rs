//! Perfetto's format, compressed once it grows large.
//!
//! Each module uses only those before it: `samples`.

mod samples;

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use rangemark_analysis::profile::Samples;
use rangemark_trace::chunks::{Deliver, ExportInput};
use rangemark_trace::timeline::TimelineOptions;
use rangemark_trace::{Findings, perfetto};

use crate::pipeline;

/// Smaller traces are left plain, which tools other than Perfetto itself can read.
const MIN_COMPRESSED_BYTES: u64 = 2 << 20;

/// Writes the packets that [`rangemark_trace::perfetto`] encodes, and then any samples.
pub fn write(
    input: ExportInput<'_>,
    samples: Option<&Samples>,
    options: TimelineOptions,
    out: &mut dyn Write,
) -> io::Result<Findings> {
    let is_large = input.trace.bytes() >= MIN_COMPRESSED_BYTES;
    pipeline::run(
        |submit| encode(input, samples, options, submit),
        |chunk| if is_large { compress(&chunk) } else { Ok(chunk) },
        |bytes| out.write_all(&bytes),
    )
}

/// The same packets in chunks, never compressed.
pub fn encode(
    input: ExportInput<'_>,
    samples: Option<&Samples>,
    options: TimelineOptions,
    deliver: Deliver<'_>,
) -> io::Result<Findings> {
    let mut findings = perfetto::write(input, options, deliver)?;
    if let Some(samples) = samples {
        samples::write(input, samples, deliver)?;
        findings.notes.extend_from_slice(&samples.notes);
    }
    Ok(findings)
}

fn compress(chunk: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::with_capacity(chunk.len() / 3), Compression::fast());
    encoder.write_all(chunk)?;
    Ok(perfetto::compressed_packet(&encoder.finish()?))
}
