//! What is wrong with a trace that only reading its records can tell.

#[derive(Default)]
pub(crate) struct Anomalies {
    /// For each block that failed its checksum or could not be decoded, the index of its file.
    pub damaged_blocks: Vec<usize>,
    /// Processes whose records end in the middle of something. One may be there several times.
    pub left_open: Vec<usize>,
    /// Events whose names are lost.
    pub nameless: u64,
    /// Events that end before they start.
    pub reversed: u64,
    /// Device work whose times never came.
    pub never_completed: u64,
    /// Uses of links that the reader no longer knew.
    pub forgotten_links: u64,
    /// These three count what a later release has added, and this one passed over.
    pub unknown_kinds: u64,
    pub unknown_records: u64,
    pub unknown_arguments: u64,
}

impl Anomalies {
    pub fn add(&mut self, other: &Self) {
        self.damaged_blocks.extend_from_slice(&other.damaged_blocks);
        self.left_open.extend_from_slice(&other.left_open);
        self.nameless += other.nameless;
        self.reversed += other.reversed;
        self.never_completed = self.never_completed.saturating_add(other.never_completed);
        self.forgotten_links += other.forgotten_links;
        self.unknown_kinds += other.unknown_kinds;
        self.unknown_records += other.unknown_records;
        self.unknown_arguments += other.unknown_arguments;
    }
}
