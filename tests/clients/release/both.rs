//! A released crate and today's in one program, as when a dependency has not been updated.

#[released::traced(crate = released)]
fn old_library(callback: impl FnOnce()) {
    released::mark!("old mark", rows = 3);
    callback();
}

#[rangemark::traced]
fn main() {
    old_library(|| drop(rangemark::range("new callback")));
    released::pause();
    rangemark::mark("while the old one paused");
    rangemark::resume();
    drop(released::task("old task"));
}
