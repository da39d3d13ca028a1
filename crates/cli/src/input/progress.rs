//! A progress bar for readings that take a while.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rangemark_trace::Trace;

/// A reading that is over sooner than this shows no bar.
const DELAY: Duration = Duration::from_millis(300);
const REDRAW_PERIOD: Duration = Duration::from_millis(100);

/// Runs `read`, which counts the bytes of `trace` that it has read. The bar shows only on a terminal.
pub fn with_progress<T>(trace: &Trace, read: impl FnOnce(&AtomicU64) -> T) -> T {
    let done = &AtomicU64::new(0);
    if !io::stderr().is_terminal() {
        return read(done);
    }
    thread::scope(|scope| {
        // Nothing is sent. Dropping the sender ends the bar, after a panic too.
        let (_sender, reading) = mpsc::channel();
        // With no thread to spare there is no bar.
        let _ = thread::Builder::new().spawn_scoped(scope, move || draw(done, trace.bytes(), &reading));
        read(done)
    })
}

fn draw(done: &AtomicU64, total: u64, reading: &mpsc::Receiver<()>) {
    let is_reading_after = |wait| reading.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    if !is_reading_after(DELAY) {
        return;
    }
    let style = ProgressStyle::with_template("reading {bar:40} {percent}%, {eta} left");
    let bar = ProgressBar::new(total).with_style(style.expect("the template is valid"));
    while is_reading_after(REDRAW_PERIOD) {
        bar.set_position(done.load(Ordering::Relaxed));
    }
    bar.finish_and_clear();
}
