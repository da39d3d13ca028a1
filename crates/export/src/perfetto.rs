//! Perfetto's format, compressed once it grows large.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::timeline::TimelineOptions;
use rangemark_trace::{Findings, perfetto};

use crate::pipeline;

/// Smaller traces are left plain, which tools other than Perfetto itself can read.
const MIN_COMPRESSED_BYTES: u64 = 2 << 20;

/// Writes the packets that [`rangemark_trace::perfetto`] encodes.
pub fn write(input: ExportInput<'_>, options: TimelineOptions, out: &mut dyn Write) -> io::Result<Findings> {
    let is_large = input.trace.bytes() >= MIN_COMPRESSED_BYTES;
    pipeline::run(
        |submit| perfetto::write(input, options, submit),
        |chunk| if is_large { compress(&chunk) } else { Ok(chunk) },
        |bytes| out.write_all(&bytes),
    )
}

fn compress(chunk: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::with_capacity(chunk.len() / 3), Compression::fast());
    encoder.write_all(chunk)?;
    Ok(perfetto::compressed_packet(&encoder.finish()?))
}
