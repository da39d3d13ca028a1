//! A progress bar for readings that take a while.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rangemark_trace::Trace;

/// Runs `read`, which counts the bytes of `trace` that it has read. The bar shows only on a terminal.
pub fn with_progress<T>(trace: &Trace, read: impl FnOnce(&AtomicU64) -> T) -> T {
    let done = &AtomicU64::new(0);
    if !io::stderr().is_terminal() {
        return read(done);
    }
    let (working, finished) = mpsc::channel::<()>();
    let draw = move || {
        let is_working_after =
            |ms| finished.recv_timeout(Duration::from_millis(ms)) == Err(RecvTimeoutError::Timeout);
        if is_working_after(300) {
            let style = ProgressStyle::with_template("reading {bar:40} {percent}%, {eta} left");
            let bar = ProgressBar::new(trace.bytes()).with_style(style.expect("the template is valid"));
            while is_working_after(100) {
                bar.set_position(done.load(Ordering::Relaxed));
            }
            bar.finish_and_clear();
        }
    };
    thread::scope(|scope| {
        let _working = working;
        // With no thread to spare there is no bar.
        let _ = thread::Builder::new().spawn_scoped(scope, draw);
        read(done)
    })
}
