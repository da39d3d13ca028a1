//! Opening a file that may be gzipped, and whose text may be UTF-16.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

const BUFFER_BYTES: usize = 64 << 10;

pub type TextReader = BufReader<Box<dyn Read>>;

pub fn is_gzip(path: &Path) -> io::Result<bool> {
    Ok(BufReader::new(File::open(path)?).fill_buf()?.starts_with(b"\x1f\x8b"))
}

/// The contents of a file, decompressed.
pub fn bytes(path: &Path) -> io::Result<Box<dyn Read>> {
    let file = File::open(path)?;
    Ok(if is_gzip(path)? { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
}

/// The same, as UTF-8 if there is a byte-order mark. Other bytes stay as they are, since rocprofv3 writes names
/// as they come. The first `fill_buf` gives a whole buffer, for callers that look ahead.
pub fn text(path: &Path) -> io::Result<TextReader> {
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes(path)?);
    let mut start = Vec::new();
    text.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut start)?;
    Ok(BufReader::with_capacity(BUFFER_BYTES, Box::new(Cursor::new(start).chain(text))))
}

/// gzip and JSON have their own words for a file that ends too soon. This puts ours in front.
pub fn explain_eof(error: anyhow::Error) -> anyhow::Error {
    let is_cut = error.downcast_ref().is_some_and(serde_json::Error::is_eof)
        || error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::UnexpectedEof);
    if is_cut { error.context("the file is cut off") } else { error }
}
