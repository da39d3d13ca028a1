//! Tracy starts threads in any program that links it, so it has one of its own.

use rangemark_benches::{Job, until_idle};
use tracy_client::{Client, span};

fn main() {
    let _client = Client::start();
    while !Client::is_connected() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    until_idle();
    Job::from_arguments().time_with_flush(|_| drop(span!("step")), until_idle);
    // SAFETY: no preconditions. At a normal exit Tracy would wait for the viewer's goodbye.
    unsafe { libc::_exit(0) }
}
