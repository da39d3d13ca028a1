//! Telling what a file is from its contents, since users rename files.
//!
//! The files of other tools are known here only so that a refusal can say what they are.

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;
use rangemark_format::{control, header};

use super::csv::{CsvContent, CsvTable};
use super::skipped::Relation::{Companion, Foreign, Redundant, Unknown};
use super::skipped::SkippedFile;
use super::{decode, files, json};

pub enum Identified {
    /// SQLite, whose tables will say more.
    Database,
    Json,
    Csv(CsvContent),
    Other(SkippedFile),
}

const ARCHIVE: SkippedFile = Foreign.that("is an archive; unpack it first");
const COMPRESSED: SkippedFile = Foreign.that("is compressed with xz, zstd or bzip2; decompress it first");
const WORKBOOK: SkippedFile =
    Foreign.that("is a spreadsheet's own file; import the original, or save it as CSV");
const OUR_TRACE: SkippedFile =
    Foreign.that("is part of a rangemark trace, which `rangemark report` reads as it is");

/// How files start.
const SIGNATURES: [(&[u8], SkippedFile); 13] = [
    (&header::MAGIC, OUR_TRACE),
    (&control::MAGIC.to_le_bytes(), OUR_TRACE),
    (b"\x03\x42", Companion.that("is part of an OTF2 archive, which is not read; use rocpd, JSON or CSV")),
    (b"NVIDIA Tegra Profiler Report", Foreign.that("is a report of NVIDIA Nsight Systems, not of rocprofv3")),
    (b"NVR\0", Foreign.that("is a report of NVIDIA Nsight Compute, not of rocprofv3")),
    (b"version https://git-lfs", Foreign.that("is a Git LFS pointer; `git lfs pull` gets the file itself")),
    (b"PAR1", Foreign.that("is a Parquet file, which rocprofv3 does not write")),
    (b"\xD0\xCF\x11\xE0", WORKBOOK),
    (b"PK\x03\x04", ARCHIVE),
    (b"7z\xBC\xAF", ARCHIVE),
    (b"\xFD7zXZ", COMPRESSED),
    (b"\x28\xB5\x2F\xFD", COMPRESSED),
    (b"BZh", COMPRESSED),
];
const TAR_SIGNATURE_OFFSET: usize = 257;

pub fn identify(path: &Path) -> Result<Identified> {
    let mut file = decode::text(path)?;
    let start = file.fill_buf()?;
    if start.starts_with(b"SQLite format 3\0") {
        return Ok(Identified::Database);
    }
    if let Some(other) = by_signature(path, start) {
        return Ok(Identified::Other(other));
    }
    let text = start.trim_ascii_start();
    if text.starts_with(b"{") && contains(text, &format!("\"{}\"", json::ROOT)) {
        return Ok(Identified::Json);
    }
    Ok(match CsvTable::open(path)?.map(|table| table.content) {
        Some(CsvContent::Other(other)) => Identified::Other(other),
        Some(content) => Identified::Csv(content),
        None => Identified::Other(by_appearance(start)),
    })
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

fn by_signature(path: &Path, start: &[u8]) -> Option<SkippedFile> {
    // These may be empty, or start with zeros.
    let name = files::without_gz(path).to_string_lossy().into_owned();
    if ["-wal", "-shm", "-journal"].iter().any(|ending| name.ends_with(ending)) {
        return Some(Redundant.that("is the journal of an SQLite database, and is read along with that"));
    }
    if start.starts_with(b"PK") && (contains(start, "xl/") || contains(start, "opendocument.spreadsheet")) {
        return Some(WORKBOOK);
    }
    if start.get(TAR_SIGNATURE_OFFSET..).is_some_and(|rest| rest.starts_with(b"ustar")) {
        return Some(ARCHIVE);
    }
    SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)).map(|&(_, other)| other)
}

/// For formats that have no signature, once the file is known to be none of rocprofv3's tables.
fn by_appearance(start: &[u8]) -> SkippedFile {
    let text = start.trim_ascii_start();
    let is_json = text.starts_with(b"{") || text.starts_with(b"[");
    let is_binary = start.iter().any(|&byte| byte < b'\t');
    // Each packet of a Perfetto trace starts with the tag of field 1, which is a line feed.
    if is_binary && start.starts_with(b"\n") {
        Companion.that("is a Perfetto trace, which is not read; use rocpd, JSON or CSV")
    } else if text.is_empty() {
        Unknown.that("is empty")
    } else if is_json && (contains(text, "\"traceEvents\"") || contains(text, "\"ph\"")) {
        Foreign.that(
            "is not rocprofv3's JSON but a Chrome trace, as PyTorch, unitrace and rocprof v1 and v2 write; \
             Perfetto opens it",
        )
    } else if contains(&text[..text.len().min(20)].to_ascii_lowercase(), "html") {
        Unknown.that("is a web page, perhaps saved in place of the file that it shows")
    } else {
        Unknown.that("is not rocprofv3's JSON, and has no header of one of its CSV tables or of a database")
    }
}
