//! Perfetto's format, compressed once it grows large.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use rangemark_trace::chunks::Input;
use rangemark_trace::timeline::Options;
use rangemark_trace::{Findings, perfetto};

use crate::{Out, pipeline};

/// Smaller traces are left plain, which tools other than Perfetto itself can read.
const COMPRESS_FROM: u64 = 2 << 20;

/// Writes the events.
pub fn write(input: Input<'_>, options: Options, out: Out<'_>) -> io::Result<Findings> {
    let is_large = input.trace.bytes() >= COMPRESS_FROM;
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
