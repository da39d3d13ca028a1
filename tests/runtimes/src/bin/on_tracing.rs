//! Spans and events of `tracing`, among our own ranges.

use tracing::{Instrument, field, info, info_span};
use tracing_subscriber::prelude::*;

struct Unprintable;

impl std::fmt::Debug for Unprintable {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("half").and(Err(std::fmt::Error))
    }
}

fn main() {
    tracing_subscriber::registry().with(rangemark::TracingLayer::new()).init();
    rangemark::scope!("ours");

    let span = info_span!(target: "dependency", "theirs", rows = 3, shape = ?[1, 2], late = field::Empty);
    span.in_scope(|| {
        rangemark::scope!("inside");
        info!(name: "retry", attempt = 2, odd = ?Unprintable, "trying again");
    });
    span.record("rows", 4).record("late", true);
    span.in_scope(|| ());

    let (first, second) = (info_span!("first").entered(), info_span!("second").entered());
    drop((first, second));

    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(tokio::task::yield_now().instrument(info_span!("polled")));
}
