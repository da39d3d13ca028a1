//! Where a pass over a group puts what it finds.

use std::sync::atomic::Ordering;

use super::anomalies::Anomalies;
use super::corrections::Corrections;
use super::plain_ranges::PlainRun;
use super::selector::Selector;
use crate::model::{Event, ThreadId};
use crate::sink::Sink;

/// Any [`Sink`], behind a pointer.
pub(crate) trait DynSink {
    fn wants_begins(&self) -> bool;
    fn begin(&mut self, range: &Event<'_>);
    fn event(&mut self, event: &Event<'_>);
    fn thread_done(&mut self, thread: ThreadId);
    fn records_missing(&mut self, thread: ThreadId, from_ns: u64, to_ns: u64);
    fn set_repeating(&mut self, is_repeating: bool);
    fn is_done(&self) -> bool;
    fn read_plain_run(&mut self, run: &mut PlainRun<'_>);
}

impl<S: Sink> DynSink for S {
    fn wants_begins(&self) -> bool {
        S::NESTED
    }

    fn begin(&mut self, range: &Event<'_>) {
        Sink::begin(self, range);
    }

    fn event(&mut self, event: &Event<'_>) {
        Sink::event(self, event);
    }

    fn thread_done(&mut self, thread: ThreadId) {
        Sink::thread_done(self, thread);
    }

    fn records_missing(&mut self, thread: ThreadId, from_ns: u64, to_ns: u64) {
        Sink::records_missing(self, thread, from_ns, to_ns);
    }

    fn set_repeating(&mut self, is_repeating: bool) {
        Sink::set_repeating(self, is_repeating);
    }

    fn is_done(&self) -> bool {
        Sink::is_done(self)
    }

    fn read_plain_run(&mut self, run: &mut PlainRun<'_>) {
        run.read(self);
    }
}

/// The sink of a first pass.
pub(super) struct Discard;

impl Sink for Discard {
    fn event(&mut self, _: &Event<'_>) {}
}

pub(super) struct Delivery<'a> {
    pub selector: &'a Selector<'a>,
    pub sink: &'a mut dyn DynSink,
    /// The sink's [`NESTED`](Sink::NESTED).
    pub wants_begins: bool,
    pub corrections: &'a mut Corrections,
    pub anomalies: &'a mut Anomalies,
    /// Whether a task, or a range on a live thread, was open when the records ended.
    pub was_left_open: bool,
    /// The ends of the ranges that a slice has cut. The sink does not get them.
    pub last_pieces: Vec<Event<'static>>,
}

impl<'a> Delivery<'a> {
    pub fn new(
        selector: &'a Selector<'a>,
        sink: &'a mut dyn DynSink,
        corrections: &'a mut Corrections,
        anomalies: &'a mut Anomalies,
    ) -> Self {
        Self {
            selector,
            wants_begins: sink.wants_begins(),
            sink,
            corrections,
            anomalies,
            was_left_open: false,
            last_pieces: Vec::new(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.sink.is_done() || self.selector.cancelled.load(Ordering::Relaxed)
    }

    /// The time up to which the inner loop may read, from a record at `now_ns`. It does not cut ranges, and it gives a
    /// sink that wants begins each at once, without waiting to see how its range ends.
    pub fn plain_until_ns(&self, now_ns: u64) -> Option<u64> {
        let times = self.selector.times;
        if !self.wants_begins && !times.is_clipped {
            return Some(u64::MAX);
        }
        let may_cross = self.wants_begins && !self.corrections.crossing.is_empty();
        if times.selects(now_ns, now_ns) && !may_cross { Some(times.to_ns) } else { None }
    }

    /// Delivers an event that is not stacked, whose times may be the wrong way round.
    pub fn deliver_unstacked(&mut self, mut event: Event<'_>) {
        if event.end_ns < event.start_ns {
            self.anomalies.reversed += 1;
            if self.selector.discard_reversed {
                return;
            }
            std::mem::swap(&mut event.start_ns, &mut event.end_ns);
        }
        self.selector.times.clip(&mut event);
        event.self_ns = event.self_ns.min(event.duration_ns());
        if self.selector.admits(event.kind, event.name)
            && self.selector.times.selects(event.start_ns, event.end_ns)
        {
            self.sink.event(&event);
        }
    }
}
