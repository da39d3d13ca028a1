//! Internal to `rangemark`: every layout of a trace, each with its one encoder and its one decoder. It makes no system
//! calls, and nothing that a recorder uses of it needs the heap. `docs/format.md` gives the format byte by byte.
//!
//! A file is a [header] page, then [blocks](block). Blocks of events hold [records](record), and a record may have
//! [arguments](argument), some of which describe work on a [device]. Every number is little-endian, and every length a
//! multiple of four.
//!
//! What writers and readers must agree on about names is here too: [limits], [text], [filter]s and the [fields] that
//! frameworks put into a name.
//!
//! Each module uses only those before it: `limits`, `text`, `filter`, `fields`, `numbers`, `encode`, `decode`,
//! `checksum`, `control`, `tally`, `header`, `block`, `device`, `argument`, `record`, `samples`.

pub mod argument;
pub mod block;
mod checksum;
pub mod control;
mod decode;
pub mod device;
mod encode;
pub mod fields;
pub mod filter;
pub mod header;
pub mod limits;
mod numbers;
pub mod record;
#[cfg(feature = "samples")]
pub mod samples;
pub mod tally;
pub mod text;

pub use checksum::checksum;
pub use decode::{u32_at, u64_at};
pub use encode::{ArrayEncoder, Encoder};
pub use numbers::{Count, CountClass, Kind, Memory, Source, Vendor};

/// The extension of trace files.
pub const EXTENSION: &str = "rmk";
/// The extension of a trace file that is only for [guests](block::GUEST).
pub const GUESTS_EXTENSION: &str = "guests";
/// The extension of a file of stack samples.
pub const SAMPLES_EXTENSION: &str = "samples";
/// The folder, within a trace's, that has its snapshots.
pub const SNAPSHOTS_FOLDER: &str = "snapshots";

/// The byte of its file that a writer on Windows keeps locked for as long as it lives.
pub const WINDOWS_LOCK_OFFSET: u64 = 1 << 62;

/// Whether the path has the extension of a trace file.
pub fn is_trace_file(path: &std::path::Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION || extension == GUESTS_EXTENSION)
}
