//! What is to be shown.

use std::sync::atomic::{AtomicU64, Ordering};

use rangemark_analysis::profile::Samples;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Selection, Trace};

/// A trace, and the part of it that the user asked for.
pub struct Input {
    pub title: String,
    pub trace: Trace,
    pub selection: Selection,
    pub samples: Option<Samples>,
}

impl Input {
    pub(crate) fn events<'a>(&'a self, progress: &'a AtomicU64) -> ExportInput<'a> {
        ExportInput { trace: &self.trace, selection: &self.selection, progress }
    }
}

/// Sets the progress back, for one more reading.
pub(crate) fn afresh(input: ExportInput<'_>) -> ExportInput<'_> {
    input.progress.store(0, Ordering::Relaxed);
    input
}

/// Converts between the trace's clock and the pages'.
#[derive(Clone, Copy)]
pub(crate) struct PageClock {
    zero_ns: u64,
}

impl PageClock {
    pub fn of(trace: &Trace) -> Self {
        Self { zero_ns: trace.start_ns() }
    }

    pub fn to_page(self, ns: u64) -> i64 {
        ns.wrapping_sub(self.zero_ns) as i64
    }

    pub fn to_trace(self, page_ns: f64) -> u64 {
        self.zero_ns.saturating_add_signed(page_ns as i64)
    }
}

/// What the pages know each process by. Unlike an index, it stays the same as a running job grows.
pub(crate) fn process_keys(trace: &Trace) -> Vec<String> {
    let mut keys = UniqueKeys::default();
    trace.processes.iter().map(|process| keys.add(format!("{}.{}", process.host, process.pid))).collect()
}

#[derive(Default)]
pub(crate) struct UniqueKeys(rustc_hash::FxHashMap<String, usize>);

impl UniqueKeys {
    /// Numbers a key from its second use on.
    pub fn add(&mut self, key: String) -> String {
        let uses = self.0.entry(key.clone()).or_default();
        *uses += 1;
        if *uses == 1 { key } else { format!("{key}~{uses}") }
    }
}
