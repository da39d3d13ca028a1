//! What is said about a file that is not imported.

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SkippedFile {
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
    pub const fn that(self, description: &'static str) -> SkippedFile {
        SkippedFile { relation: self, description }
    }
}
