//! What consumes a trace's events, and which events it gets.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rangemark_format::Kind;

use crate::model::{Event, Name, ThreadId};

/// A consumer of the event stream. Each reading thread has its own, and all events of a traced thread
/// go to one of them, though mixed with those of other traced threads.
pub trait Sink: Send {
    /// Set this to get [`begin`](Self::begin). Then, for each thread, the begins and ends of `stacked`
    /// events, and its marks and counters, come in time order and properly nested. A range that ends while
    /// a newer one is open, or that the program timed itself, is not `stacked`; finding those may take a
    /// second pass. A mark that could still change comes late, and has its [`ancestors`](crate::Details::ancestors).
    const NESTED: bool = false;

    /// A `stacked` event has begun. Its end, self time and details may not be known yet.
    fn begin(&mut self, _range: &Event<'_>) {}

    /// An event is complete. This is called once for each, when it ends.
    fn event(&mut self, event: &Event<'_>);

    /// No more `stacked` events or counters will come for this thread. Its tasks, device work and late marks may.
    fn thread_done(&mut self, _thread: ThreadId) {}

    /// The thread's records between these times are gone: damaged, or dropped by a flight recorder.
    fn records_missing(&mut self, _thread: ThreadId, _from_ns: u64, _to_ns: u64) {}

    /// Only in a part of a followed trace: whether the events that come next were in an earlier part too.
    fn set_repeating(&mut self, _is_repeating: bool) {}

    /// Asked now and then; true ends the reading, as after a write error.
    fn is_done(&self) -> bool {
        false
    }
}

/// Which events a sink gets. The default is all.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Leave out what ended before this. What reaches into the window keeps its true times.
    pub from_ns: Option<u64>,
    /// Leave out what began after this.
    pub to_ns: Option<u64>,
    /// Cut what reaches past the window at its edges instead. What is cut has no usage, and nothing is unfinished.
    pub is_clipped: bool,
    /// If the caller knows it: the time in which the window's tasks, links and device work have all their records. Without
    /// it, threads that have any are read whole.
    pub keyed_records_ns: Option<(u64, u64)>,
    /// A list like `RANGEMARK_FILTER`. What it leaves out is nobody's parent either.
    pub filter: String,
    /// Leave out what is shorter, marks and counters included.
    pub min_duration_ns: u64,
    /// Leave out what ends before it starts, instead of swapping its times.
    pub discard_reversed: bool,
    /// Deliver the launches that have no times, as unfinished events that start and end at their submission.
    pub with_untimed_work: bool,
    /// By name, a bit for each kind that is left out as if by the filter. It may be empty.
    pub left_out: Vec<u16>,
    /// Setting this ends the reading early, for a result that is no longer wanted.
    pub cancelled: Arc<AtomicBool>,
}

impl Selection {
    /// Whether it has no window and no least duration.
    pub(crate) fn selects_all_times(&self) -> bool {
        self.from_ns.is_none() && self.to_ns.is_none() && self.min_duration_ns == 0
    }

    /// Also leaves out the events whose kind and name `is_unwanted` picks.
    pub fn leave_out(&mut self, names: &[Name], is_unwanted: impl Fn(Kind, &Name) -> bool) {
        self.left_out.resize(names.len(), 0);
        for (bits, name) in self.left_out.iter_mut().zip(names) {
            for &kind in Kind::ALL {
                if is_unwanted(kind, name) {
                    *bits |= 1 << kind as u16;
                }
            }
        }
    }
}
