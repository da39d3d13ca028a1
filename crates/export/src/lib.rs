//! Internal to rangemark: every format but Perfetto, out and in, and export plugins.

pub mod chrome;
pub mod folded;
pub mod import;
pub mod jsonl;
pub mod otf2;
pub mod parquet;
pub mod perfetto;
pub mod plugin;
pub mod rocprof;

mod json;
mod pipeline;
mod table;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Where a format that is one file goes.
pub type Out<'a> = &'a mut (dyn std::io::Write + Send);

/// A panic on another thread ends the export anyway, so poison means nothing here.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
