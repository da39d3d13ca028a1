//! `RANGEMARK=summary` and `RANGEMARK=perfetto`: reading a process's own trace as it exits.
//!
//! A folder may hold earlier runs and other ranks, so only this process and its forks are read.
//!
//! Where the system allows, the reading is done in a child process, so the program ends as it would have whatever becomes
//! of it. Outside `sys::run_apart`, nothing here may use the heap.
//!
//! Each module uses only those before it: `sys`, `family`.

mod family;
mod sys;

use std::fmt::Display;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use rangemark_recorder::{self as recorder, Claim, Level, log};
use sys::ClosedStderr;

use crate::model::Naming;
use crate::summary::summary_in_style;
use crate::sys::os_str;
use crate::text::Style;
use crate::trace::Trace;
use crate::{parallel, perfetto};

const SUMMARY: &str = "summary";
const PERFETTO: &str = "Perfetto file";

static ARMED_PID: AtomicU32 = AtomicU32::new(0);
static ARMED_NS: AtomicU64 = AtomicU64::new(0);

/// Has this process, and none of its forks, do at a normal exit what its settings ask for.
/// It is as safe to call as the recorder is.
pub fn arm() {
    ARMED_NS.store(recorder::boot_ns(), Relaxed);
    ARMED_PID.store(std::process::id(), Relaxed);
    recorder::read_at_exit(at_exit);
}

extern "C" fn at_exit() {
    recorder::guard(|| {
        let modes = recorder::settings().modes;
        let is_wanted = (modes.summary || modes.perfetto) && ARMED_PID.load(Relaxed) == std::process::id();
        if !is_wanted || recorder::trace_file().is_none() {
            return;
        }
        if let Err(failure) = sys::on_safe_thread(finish) {
            warn_of_no(if modes.summary { SUMMARY } else { PERFETTO }, &failure);
        }
    });
}

/// Each output is made apart from the other, so that one can be had if the other is too large.
fn finish() {
    let modes = recorder::settings().modes;
    let own = own_file();
    if modes.summary && recorder::claim(Claim::Summary) {
        if let Err(failure) = sys::run_apart(&|| produce(SUMMARY, own, print_summary)) {
            warn_of_no(SUMMARY, &failure);
        }
    }
    if modes.perfetto && recorder::claim(Claim::Perfetto) {
        if let Err(failure) = sys::run_apart(&|| produce(PERFETTO, own, write_perfetto)) {
            failure.remove_partial_file(own);
            warn_of_no(PERFETTO, &failure);
        }
    }
}

/// The trace file of the calling process, or an empty path.
fn own_file() -> &'static Path {
    Path::new(os_str(recorder::trace_file().unwrap_or_default()))
}

fn warn_of_no(what: &str, why: &dyn Display) {
    log::warn(format_args!("no {what}: {why}; `rangemark report` can read the trace"));
}

/// What is run apart. `own` is the traced process's file.
fn produce(what: &str, own: &Path, output: fn(&Path) -> Result<(), String>) {
    // The recorder has said so if the trace was deleted.
    if !own.try_exists().unwrap_or(true) {
        return;
    }
    if let Err(why) = output(own) {
        warn_of_no(what, &why);
    }
}

fn print_summary(own: &Path) -> Result<(), String> {
    let style = Style::stderr();
    let closed = ClosedStderr::new();
    let trace = open(own, &Naming::Folded(Vec::new()))?;
    let summary = summary_in_style(&trace, &AtomicU64::new(0), style).map_err(|error| format!("{error}"))?;
    let text = format!("\n{summary}");
    drop(closed);
    sys::print(&text);
    Ok(())
}

fn write_perfetto(own: &Path) -> Result<(), String> {
    let closed = ClosedStderr::new();
    let path = own.with_extension("pftrace");
    if let Err(error) = perfetto::write_file(&open(own, &Naming::Exact)?, &path) {
        return Err(format!("cannot write {}: {error}", path.display()));
    }
    drop(closed);
    log::at(Level::Info, format_args!("wrote {}; open it at https://ui.perfetto.dev", path.display()));
    Ok(())
}

/// On one thread, which bounds the memory.
fn open(own: &Path, naming: &Naming) -> Result<Trace, String> {
    let files = family::files(own, ARMED_NS.load(Relaxed))
        .map_err(|error| format!("cannot read {}: {error}", own.display()))?;
    let mut paths = Vec::new();
    let mut bytes = 0;
    for file in &files {
        paths.push(file.as_path());
        bytes += file.metadata().map_or(0, |metadata| metadata.len());
    }
    sys::allow_time_for(bytes);
    Trace::open_on(&paths, naming, parallel::on_this_thread).map_err(|error| format!("{error}"))
}
