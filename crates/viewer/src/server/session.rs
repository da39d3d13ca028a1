//! The trace that is being shown, and its index.
//!
//! The index is built on a thread, while the page shows the progress. A running job is followed by opening and indexing it
//! again, when a page asks, with the last index in use meanwhile.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result};
use rangemark_trace::lock;
use serde_json::{Value, json};

use crate::index::TimelineIndex;
use crate::input::Input;

/// Following may keep the cores busy for one part in this many of the time.
const DUTY_CYCLE: u32 = 3;

/// Opens the trace as it is now.
pub type OpenTrace = Box<dyn Fn() -> Result<Input> + Send + Sync>;

pub struct Indexed {
    pub input: Input,
    pub index: TimelineIndex,
}

pub struct Session {
    title: String,
    reopen: OpenTrace,
    /// In bytes, of the first indexing.
    progress: AtomicU64,
    total: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Option<Arc<Indexed>>,
    /// How many there have been.
    version: u64,
    error: Option<String>,
    /// When the next indexing may start. `None` while one is under way.
    idle_from: Option<Instant>,
}

impl Session {
    pub fn start(input: Input, reopen: OpenTrace) -> Result<Arc<Self>> {
        let session = Arc::new(Self {
            title: input.title.clone(),
            reopen,
            progress: AtomicU64::new(0),
            total: input.trace.bytes(),
            state: Mutex::default(),
        });
        session.index_in_background(Some(input))?;
        Ok(session)
    }

    fn index_in_background(self: &Arc<Self>, input: Option<Input>) -> Result<()> {
        let session = Arc::clone(self);
        thread::Builder::new().spawn(move || session.index(input)).context("cannot start a thread")?;
        Ok(())
    }

    fn index(&self, input: Option<Input>) {
        let started = Instant::now();
        let indexed = input.map_or_else(&self.reopen, Ok).and_then(|input| {
            Ok(Indexed { index: TimelineIndex::build(input.events(&self.progress))?, input })
        });
        let mut state = lock(&self.state);
        state.idle_from = Some(started + DUTY_CYCLE * started.elapsed());
        state.error = indexed.as_ref().err().map(|error| format!("{error:#}"));
        if let Ok(indexed) = indexed {
            state.current = Some(Arc::new(indexed));
            state.version += 1;
        }
    }

    /// As `Status` in `web/types.d.ts`. With `wants_newer`, it also has the trace read again, unless that is too soon.
    pub fn status(self: &Arc<Self>, wants_newer: bool) -> Result<Value> {
        let mut state = lock(&self.state);
        if wants_newer && state.idle_from.is_some_and(|from| from <= Instant::now()) {
            self.index_in_background(None)?;
            state.idle_from = None;
        }
        let progress = self.progress.load(Ordering::Relaxed) as f64 / self.total.max(1) as f64;
        Ok(json!({
            "title": self.title,
            "bytes": self.total,
            "progress": progress,
            "version": state.version,
            "error": state.error,
        }))
    }

    pub fn current(&self) -> Result<Arc<Indexed>> {
        lock(&self.state).current.clone().context("the trace has not been read yet")
    }
}
