//! The tally: one small file in a folder, which all processes share that have no trace file to count in.
//!
//! All zeros is a valid tally, so that whoever comes first need not finish before the next can start.

/// The file's name.
pub const FILE_NAME: &str = "lost.tally";
/// Offset of a `u64`: events lost.
pub const EVENTS: usize = 0;
/// Offset of a `u64`: when a process last had reason to warn, in seconds since 1970.
pub const WARNED: usize = 8;
