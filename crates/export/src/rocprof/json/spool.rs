//! A temporary file that holds the elements of many JSON arrays, mixed, until each array can be written whole.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use rangemark_trace::sys::FileAt;

use crate::rocprof::tables::RocprofTable;

/// One of a process's arrays.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SpooledArray {
    Records(RocprofTable),
    MarkerTexts,
}

pub struct ArraySpool {
    file: File,
    length: u64,
    /// By process and array, where in the file its elements lie.
    extents: BTreeMap<(usize, SpooledArray), Vec<Range<u64>>>,
}

impl ArraySpool {
    pub fn new(scratch: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(scratch)?, length: 0, extents: BTreeMap::new() })
    }

    /// Each element must start with a comma.
    pub fn add(&mut self, process: usize, array: SpooledArray, elements: &[u8]) -> io::Result<()> {
        if elements.is_empty() {
            return Ok(());
        }
        let start = self.length;
        self.length += elements.len() as u64;
        self.extents.entry((process, array)).or_default().push(start..self.length);
        self.file.write_all_at(elements, start)
    }

    pub fn write_array(&self, process: usize, array: SpooledArray, out: &mut dyn Write) -> io::Result<()> {
        let Some(extents) = self.extents.get(&(process, array)) else { return out.write_all(b"[]") };
        let mut elements = Vec::new();
        for (index, extent) in extents.iter().enumerate() {
            elements.resize((extent.end - extent.start) as usize, 0);
            self.file.read_exact_at(&mut elements, extent.start)?;
            if index == 0 {
                // In place of the first comma.
                elements[0] = b'[';
            }
            out.write_all(&elements)?;
        }
        out.write_all(b"]")
    }
}
