//! One device's span, split into compute, exposed communication, exposed copies and idle time.
//!
//! Work on several streams overlaps, so these come from unions, never sums. With C, N and M for all compute,
//! communication and copies, three unions are measured: C, C with N, and all three. The parts are their differences.
//!
//! A gap in the last union ends when some work starts. If that had been launched before the gap began, the device was
//! only passing from one piece to the next. Otherwise it was waiting for the thread that launched it.

use std::ops::Range;

use rangemark_trace::{NameId, ThreadId};
use rustc_hash::FxHashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::gaps::Gaps;

/// Each is in its own union and in those after it.
pub(super) const COMPUTE: u32 = 0;
pub(super) const COMMUNICATION: u32 = 1;
pub(super) const COPY: u32 = 2;

/// A gap of this length is no part of a steady loop. It is start-up, compiling, a checkpoint or a stall.
pub(super) const LONG_GAP_NS: u64 = 100_000_000;

/// A kernel or copy. Rows sort by their start, and of those that start together the first launched comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct WorkRow {
    pub start_ns: u64,
    pub submitted_ns: u64,
    pub end_ns: u64,
    pub device: u32,
    pub class: u32,
    /// The thread that launched it, or else the one for which that seems to have done so.
    pub thread: u32,
    pub name: u32,
}

impl WorkRow {
    pub fn thread(&self) -> ThreadId {
        ThreadId(self.thread)
    }

    pub fn name(&self) -> NameId {
        NameId(self.name)
    }
}

#[derive(Clone, Copy, Default)]
struct Union {
    ns: u64,
    end_ns: u64,
}

#[derive(Default)]
pub(super) struct DeviceSweep {
    first_ns: Option<u64>,
    unions: [Union; 3],
    pub kernels: u64,
    /// The gaps before work that had been launched already.
    pub queued_ns: u64,
    /// The others, by the thread that was waited for.
    pub gaps: FxHashMap<ThreadId, Gaps>,
    /// Those of either sort that are long, in order.
    pub long_gaps: Vec<Range<u64>>,
}

impl DeviceSweep {
    /// The rows must come in order.
    pub fn add(&mut self, work: &WorkRow) {
        let idle_since_ns = self.unions[COPY as usize].end_ns;
        if self.first_ns.is_none() {
            self.first_ns = Some(work.start_ns);
        } else if work.start_ns > idle_since_ns {
            self.add_gap(idle_since_ns, work);
        }
        for union in &mut self.unions[work.class as usize..] {
            union.ns += work.end_ns.saturating_sub(work.start_ns.max(union.end_ns));
            union.end_ns = union.end_ns.max(work.end_ns);
        }
        self.kernels += u64::from(work.class != COPY);
    }

    fn add_gap(&mut self, start_ns: u64, next: &WorkRow) {
        if next.submitted_ns <= start_ns {
            self.queued_ns += next.start_ns - start_ns;
        } else {
            self.gaps.entry(next.thread()).or_default().push(start_ns, next.start_ns);
        }
        if next.start_ns - start_ns >= LONG_GAP_NS {
            self.long_gaps.push(start_ns..next.start_ns);
        }
    }

    pub fn span_ns(&self) -> u64 {
        self.unions[COPY as usize].end_ns - self.first_ns.unwrap_or(0)
    }

    /// The time in which work of this class ran, and none of an earlier class.
    pub fn exposed_ns(&self, class: u32) -> u64 {
        let hidden_ns = if class == COMPUTE { 0 } else { self.unions[class as usize - 1].ns };
        self.unions[class as usize].ns - hidden_ns
    }

    pub fn idle_ns(&self) -> u64 {
        self.span_ns() - self.unions[COPY as usize].ns
    }
}
