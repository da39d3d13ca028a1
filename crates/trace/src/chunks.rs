//! Output that several sinks make side by side, a chunk at a time.

use std::io;
use std::sync::atomic::AtomicU64;

use crate::findings::Findings;
use crate::sink::{Selection, Sink};
use crate::trace::Trace;

const CHUNK_BYTES: usize = 256 << 10;

/// Takes a chunk of whole records. Those of one sink must reach the file in the order given.
pub type Deliver<'a> = &'a (dyn Fn(Vec<u8>) -> io::Result<()> + Sync);

/// What is to be exported.
#[derive(Clone, Copy)]
pub struct ExportInput<'a> {
    pub trace: &'a Trace,
    pub selection: &'a Selection,
    /// See [`Trace::read_with_progress`].
    pub progress: &'a AtomicU64,
}

impl ExportInput<'_> {
    /// Feeds the events to sinks, then hands each sink to `finish`.
    pub fn read<S: Sink>(
        &self,
        new_sink: impl Fn() -> S + Sync,
        mut finish: impl FnMut(S) -> io::Result<()>,
    ) -> io::Result<Findings> {
        let reading = self.trace.read_with_progress(self.selection, self.progress, new_sink);
        let reading = reading.map_err(io::Error::other)?;
        for sink in reading.sinks {
            finish(sink)?;
        }
        Ok(reading.findings)
    }
}

/// One sink's buffer. It keeps the first error, since a sink cannot return one.
pub struct Chunks<'a> {
    /// Append to this, and call [`pass_on`](Self::pass_on) between records.
    pub bytes: Vec<u8>,
    deliver: Deliver<'a>,
    result: io::Result<()>,
}

impl<'a> Chunks<'a> {
    pub fn new(deliver: Deliver<'a>) -> Self {
        Self { bytes: Vec::new(), deliver, result: Ok(()) }
    }

    /// Delivers the buffer if it is full.
    #[inline]
    pub fn pass_on(&mut self) {
        if self.bytes.len() >= CHUNK_BYTES {
            self.flush(Vec::with_capacity(CHUNK_BYTES + 4096));
        }
    }

    #[cold]
    fn flush(&mut self, next: Vec<u8>) {
        let full = std::mem::replace(&mut self.bytes, next);
        if self.result.is_ok() && !full.is_empty() {
            self.result = (self.deliver)(full);
        }
    }

    pub fn has_failed(&self) -> bool {
        self.result.is_err()
    }

    /// Delivers the rest.
    pub fn finish(mut self) -> io::Result<()> {
        self.flush(Vec::new());
        self.result
    }
}
