//! Telling what a file is from its contents, since users rename files.
//!
//! The files of other tools are known here only so that a refusal can say what they are.

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;
use rangemark_format::{control, header};

use super::csv::Table;
use super::{decode, files, json};

pub enum Format {
    /// SQLite, whose tables will say more.
    Database,
    Json,
    Table(Content),
    Other(Other),
}

/// What a CSV table holds. In the order of reading: agents and calls say whom device work belongs to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    Agents,
    Calls,
    Kernels,
    Copies,
    Other(Other),
}

/// A file that is not imported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Other {
    pub relation: Relation,
    /// The rest of a sentence that starts with the file's name.
    pub description: &'static str,
}

/// What such a file is to rocprofv3's output, which decides how loudly it is passed over.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// No part of it. It is an error if the user named it, and gets a note in a folder.
    Foreign,
    /// Likewise, but the note is only for a file whose extension is one of rocprofv3's.
    Unknown,
    /// A part that a shell's `*` picks up beside the others, so it only ever gets a note.
    Companion,
    /// Likewise, but with no events of its own, so in a folder it needs no note.
    Redundant,
}

impl Relation {
    pub const fn that(self, description: &'static str) -> Other {
        Other { relation: self, description }
    }
}

use Relation::{Companion, Foreign, Redundant, Unknown};

const ARCHIVE: Other = Foreign.that("is an archive; unpack it first");
const COMPRESSED: Other = Foreign.that("is compressed with xz, zstd or bzip2; decompress it first");
const WORKBOOK: Other = Foreign.that("is a spreadsheet's own file; import the original, or save it as CSV");
const OUR_TRACE: Other =
    Foreign.that("is part of a rangemark trace, which `rangemark report` reads as it is");

/// How files start.
const SIGNATURES: [(&[u8], Other); 13] = [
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
const TAR_SIGNATURE_AT: usize = 257;

pub fn format(path: &Path) -> Result<Format> {
    let mut file = decode::text(path)?;
    let start = file.fill_buf()?;
    if start.starts_with(b"SQLite format 3\0") {
        return Ok(Format::Database);
    }
    if let Some(other) = by_signature(path, start) {
        return Ok(Format::Other(other));
    }
    let text = start.trim_ascii_start();
    if text.starts_with(b"{") && holds(text, &format!("\"{}\"", json::ROOT)) {
        return Ok(Format::Json);
    }
    Ok(match Table::open(path)?.map(|table| table.content) {
        Some(Content::Other(other)) => Format::Other(other),
        Some(content) => Format::Table(content),
        None => Format::Other(by_appearance(start)),
    })
}

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

fn by_signature(path: &Path, start: &[u8]) -> Option<Other> {
    // These may be empty, or start with zeros.
    let name = files::without_gz(path).to_string_lossy().into_owned();
    if ["-wal", "-shm", "-journal"].iter().any(|ending| name.ends_with(ending)) {
        return Some(Redundant.that("is the journal of an SQLite database, and is read along with that"));
    }
    if start.starts_with(b"PK") && (holds(start, "xl/") || holds(start, "opendocument.spreadsheet")) {
        return Some(WORKBOOK);
    }
    if start.get(TAR_SIGNATURE_AT..).is_some_and(|rest| rest.starts_with(b"ustar")) {
        return Some(ARCHIVE);
    }
    SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)).map(|&(_, other)| other)
}

/// For formats that have no signature, once the file is known to be none of rocprofv3's tables.
fn by_appearance(start: &[u8]) -> Other {
    let text = start.trim_ascii_start();
    let is_json = text.starts_with(b"{") || text.starts_with(b"[");
    let is_binary = start.iter().any(|&byte| byte < b'\t');
    // Each packet of a Perfetto trace starts with the tag of field 1, which is a line feed.
    if is_binary && start.starts_with(b"\n") {
        Companion.that("is a Perfetto trace, which is not read; use rocpd, JSON or CSV")
    } else if text.is_empty() {
        Unknown.that("is empty")
    } else if is_json && (holds(text, "\"traceEvents\"") || holds(text, "\"ph\"")) {
        Foreign.that(
            "is not rocprofv3's JSON but a Chrome trace, as PyTorch, unitrace and rocprof v1 and v2 write; \
             Perfetto opens it",
        )
    } else if holds(&text[..text.len().min(20)].to_ascii_lowercase(), "html") {
        Unknown.that("is a web page, perhaps saved in place of the file that it shows")
    } else {
        Unknown.that("is not rocprofv3's JSON, and has no header of one of its CSV tables or of a database")
    }
}

/// What a table with these titles holds. They are in small letters, without spaces or underscores.
pub fn content(columns: &[String]) -> Option<Content> {
    let has = |title: &str| columns.iter().any(|column| column == title);
    let has_any = |titles: &[&str]| titles.iter().any(|title| has(title));
    let is_timed = has_any(&["starttimestamp", "endtimestamp", "correlationid"]);
    let is_older_kernels = has("kernelname") && has_any(&["gpuid", "beginns"]);
    let is_older_calls = has_any(&["roctxid", "stoptimestamp"])
        || (is_timed && has("domain") && has("function") && !has_any(&["processid", "threadid"]));
    let counters = Companion.that("has hardware counters, which are not imported");
    let older = Foreign.that("is a table of rocprof v1 or v2, or of rocprof-compute; profile with rocprofv3");
    let nsight = Foreign.that("is a table of NVIDIA Nsight, not of rocprofv3");
    let statistics = Redundant.that("has statistics, not events");
    let rest = Companion.that("is a table that is not imported: it has no markers, calls, kernels or copies");
    // The first that fits.
    let rules = [
        (has("countername"), Content::Other(counters)),
        (is_older_kernels || is_older_calls, Content::Other(older)),
        (is_timed && has("function"), Content::Calls),
        (is_timed && has("kernelname"), Content::Kernels),
        (is_timed && has("direction"), Content::Copies),
        (has("logicalnodeid") && has("agenttype"), Content::Agents),
        (has("calls") && has_any(&["totaldurationns", "durationnsec"]), Content::Other(statistics)),
        (is_timed && has_any(&["operation", "instruction"]), Content::Other(rest)),
        // These three lack the column of names, and reading them says so.
        (is_timed && has("domain") && has("processid"), Content::Calls),
        (is_timed && has("dispatchid"), Content::Kernels),
        (is_timed && has("sourceagentid"), Content::Copies),
        (is_timed && has("kind"), Content::Other(rest)),
        (has("corrid") && has("startns") || has("totaltimens") && has("medns"), Content::Other(nsight)),
    ];
    rules.into_iter().find(|rule| rule.0).map(|rule| rule.1)
}
