//! The sink that builds the trees, in one reading of the trace.
//!
//! Nearly every event is a range that its thread's block tells all about, and that only lengthens the open run of its
//! lane. A run ends when its thread has written [`RUN_BYTES`], by the average rate of the block. So a picture needs to decode
//! a block only if that is wider than a pixel for each run, and the bytes decoded follow the pixels.

use rangemark_trace::timeline::{Timeline, Track};
use rangemark_trace::{Event, Kind, NameId, RecordingRate, Sink, ThreadId, ThreadReader};
use rustc_hash::{FxHashMap, FxHashSet};

use super::event::LaneEvent;
use super::node::{Node, RUN, name_bit};
use super::pages::PageFile;
use super::placer::Placer;
use super::tree::{EventEncoder, TreeBuilder};

const RUN_BYTES: f64 = 2048.0;
const OVERVIEW_BINS: usize = 2048;

/// A lane of a process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum LaneKey {
    Depth(ThreadId, usize),
    Marks(ThreadId),
    Placed(Track, usize),
    Counter(NameId),
}

pub struct BuiltTree {
    pub process: usize,
    pub lane: LaneKey,
    pub root: Node,
    /// If its leaves are runs, their thread.
    pub runs_of: Option<ThreadId>,
}

/// How many events began in each of some equal parts of the trace.
#[derive(Clone)]
pub struct Overview {
    pub from_ns: u64,
    /// A part lasts 2 to the power of this.
    pub shift: u32,
    pub counts: Vec<u64>,
}

impl Overview {
    pub fn new(from_ns: u64, to_ns: u64) -> Self {
        let span_ns = to_ns.saturating_sub(from_ns);
        let shift = u64::BITS - (span_ns / OVERVIEW_BINS as u64).leading_zeros();
        Self { from_ns, shift, counts: vec![0; (span_ns >> shift) as usize + 1] }
    }

    #[inline(always)]
    fn add(&mut self, ns: u64) {
        if let Some(count) = self.counts.get_mut((ns.wrapping_sub(self.from_ns) >> self.shift) as usize) {
            *count += 1;
        }
    }
}

/// One depth of a thread.
#[derive(Default)]
struct DepthLane {
    run: Node,
    /// A range that ends before this joins the run. It is 0 while there is none.
    run_deadline_ns: u64,
    /// The reader's depth of the run's ranges, which also counts those that do not nest.
    run_depth: u32,
    runs: TreeBuilder,
    others: TreeBuilder,
}

impl DepthLane {
    fn end_run(&mut self, pages: &mut PageFile) {
        if self.run_deadline_ns > 0 {
            self.run_deadline_ns = 0;
            self.runs.add_node(0, self.run, pages);
        }
    }
}

#[derive(Default)]
struct ThreadLanes {
    /// How many ranges that nest are open.
    open: usize,
    last_begin_ns: u64,
    /// The last that was looked up.
    rate: RecordingRate,
    lanes: Vec<DepthLane>,
}

/// What one core has built.
pub struct IndexPart {
    pub pages: PageFile,
    pub trees: Vec<BuiltTree>,
    pub overview: Overview,
    /// By name.
    pub counts: Vec<u64>,
    pub missing: Vec<(ThreadId, u64, u64)>,
    /// When the last range of each thread began.
    pub last_begins: Vec<(ThreadId, u64)>,
    /// The processes that have unfinished events.
    pub left_open: FxHashSet<usize>,
}

pub struct IndexSink<'a> {
    timeline: &'a Timeline<'a>,
    reader: &'a ThreadReader,
    part: IndexPart,
    /// The thread of the latest event, and its lanes.
    thread: ThreadId,
    current: ThreadLanes,
    /// What follows is of this process.
    process: usize,
    other_threads: FxHashMap<ThreadId, ThreadLanes>,
    other_lanes: FxHashMap<LaneKey, TreeBuilder>,
    placer: Placer,
    encoder: EventEncoder,
}

impl<'a> IndexSink<'a> {
    pub fn new(timeline: &'a Timeline<'a>, reader: &'a ThreadReader, overview: Overview) -> Self {
        let counts = vec![0; timeline.trace.names.len()];
        Self {
            timeline,
            reader,
            part: IndexPart {
                pages: PageFile::default(),
                trees: Vec::new(),
                overview,
                counts,
                missing: Vec::new(),
                last_begins: Vec::new(),
                left_open: FxHashSet::default(),
            },
            thread: ThreadId(u32::MAX),
            current: ThreadLanes::default(),
            process: 0,
            other_threads: FxHashMap::default(),
            other_lanes: FxHashMap::default(),
            placer: Placer::default(),
            encoder: EventEncoder::default(),
        }
    }

    pub fn finish(mut self) -> IndexPart {
        self.other_threads.insert(self.thread, std::mem::take(&mut self.current));
        self.finish_process();
        self.part
    }

    #[cold]
    fn switch_to(&mut self, thread: ThreadId) {
        self.other_threads.insert(self.thread, std::mem::take(&mut self.current));
        let process = self.timeline.trace.thread(thread).process;
        if process != self.process {
            // A core reads a group to its end, and a group is of one process.
            self.finish_process();
            self.process = process;
        }
        self.current = self.other_threads.remove(&thread).unwrap_or_default();
        self.thread = thread;
    }

    /// False if none was held.
    fn place_earliest(&mut self) -> bool {
        let Some((track, lane, event)) = self.placer.take() else { return false };
        self.other_lanes
            .entry(LaneKey::Placed(track, lane))
            .or_default()
            .add_event(&event, &mut self.part.pages);
        true
    }

    fn finish_process(&mut self) {
        while self.place_earliest() {}
        self.placer = Placer::default();
        let IndexPart { pages, trees, last_begins, .. } = &mut self.part;
        let mut add = |lane, builder: TreeBuilder, runs_of, pages: &mut PageFile| {
            trees.extend(builder.finish(pages).map(|root| BuiltTree {
                process: self.process,
                lane,
                root,
                runs_of,
            }));
        };
        for (thread, ThreadLanes { lanes, last_begin_ns, .. }) in self.other_threads.drain() {
            if !lanes.is_empty() {
                last_begins.push((thread, last_begin_ns));
            }
            for (depth, mut lane) in lanes.into_iter().enumerate() {
                lane.end_run(pages);
                add(LaneKey::Depth(thread, depth), lane.runs, Some(thread), pages);
                add(LaneKey::Depth(thread, depth), lane.others, None, pages);
            }
        }
        for (lane, builder) in self.other_lanes.drain() {
            add(lane, builder, None, pages);
        }
    }

    fn note_unfinished(&mut self, event: &Event<'_>) {
        if event.unfinished {
            self.part.left_open.insert(self.process);
        }
    }

    /// A range that nests, but cannot join a run.
    #[inline(never)]
    fn add_stacked(&mut self, range: &Event<'_>) {
        self.note_unfinished(range);
        let ThreadLanes { open, lanes, rate, .. } = &mut self.current;
        if lanes.len() <= *open {
            lanes.resize_with(*open + 1, DepthLane::default);
        }
        // A range that began within one that has crossed it has the reader's depth of a lane below its own.
        for below in lanes.iter_mut().take(range.depth as usize + 1).skip(*open + 1) {
            if below.run_depth == range.depth {
                below.end_run(&mut self.part.pages);
            }
        }
        let lane = &mut lanes[*open];
        lane.end_run(&mut self.part.pages);
        if is_told_by_its_blocks(range) {
            if !(rate.from_ns..=rate.to_ns).contains(&range.start_ns) {
                *rate = self.reader.rate_at(self.timeline.trace, range.thread, range.start_ns);
            }
            let deadline_ns =
                range.start_ns.saturating_add((RUN_BYTES / rate.bytes_per_ns) as u64).min(rate.to_ns);
            if range.end_ns <= deadline_ns {
                lane.run = Node { content: RUN, place: range.id, ..Node::of(&LaneEvent::of(range)) };
                lane.run_deadline_ns = deadline_ns.saturating_add(1);
                lane.run_depth = range.depth;
                return;
            }
        }
        lane.others.add_event(self.encoder.encode(range), &mut self.part.pages);
    }

    #[inline(never)]
    fn add_unstacked(&mut self, event: &Event<'_>) {
        self.note_unfinished(event);
        if event.kind.is_range() {
            // The reader's depths have changed under the runs.
            self.end_runs();
        }
        let encoded = self.encoder.encode(event);
        let lane = match event.kind {
            Kind::Mark => LaneKey::Marks(event.thread),
            Kind::Counter => LaneKey::Counter(event.name),
            _ => {
                if self.placer.hold(self.timeline.track(event), encoded.clone()) {
                    self.place_earliest();
                }
                return;
            }
        };
        self.other_lanes.entry(lane).or_default().add_event(encoded, &mut self.part.pages);
    }

    fn end_runs(&mut self) {
        for lane in &mut self.current.lanes {
            lane.end_run(&mut self.part.pages);
        }
    }
}

/// Whether decoding its thread's blocks alone gives the same event.
#[inline(always)]
fn is_told_by_its_blocks(range: &Event<'_>) -> bool {
    let details = range.details;
    let is_alone = || {
        details.task.is_none()
            && details.cause.is_none()
            && details.last_link_ns.is_none()
            && details.inferred_ancestors.is_empty()
    };
    !range.unfinished && (range.is_bare() || is_alone())
}

impl Sink for IndexSink<'_> {
    const NESTED: bool = true;

    #[inline(always)]
    fn begin(&mut self, range: &Event<'_>) {
        if range.thread != self.thread {
            self.switch_to(range.thread);
        }
        self.current.open += 1;
        self.current.last_begin_ns = range.start_ns;
    }

    #[inline(always)]
    fn event(&mut self, event: &Event<'_>) {
        if event.thread != self.thread {
            self.switch_to(event.thread);
        }
        self.part.overview.add(event.start_ns);
        self.part.counts[event.name.0 as usize] += 1;
        // The slow paths get a copy, so that the usual event can stay in registers.
        if !event.stacked {
            return self.add_unstacked(&{ *event });
        }
        self.current.open -= 1;
        match self.current.lanes.get_mut(self.current.open) {
            Some(DepthLane { run, run_deadline_ns, run_depth, .. })
                if event.end_ns < *run_deadline_ns
                    && event.depth == *run_depth
                    && is_told_by_its_blocks(event) =>
            {
                run.end_ns = event.end_ns;
                run.count += 1;
                run.busy_ns += event.duration_ns();
                run.names |= name_bit(event.name.0);
                if event.duration_ns() > run.longest_ns {
                    run.longest_start_ns = event.start_ns;
                    run.longest_ns = event.duration_ns();
                    run.longest_name = event.name.0;
                    run.longest_kind = event.kind as u8;
                }
            }
            _ => self.add_stacked(&{ *event }),
        }
    }

    fn records_missing(&mut self, thread: ThreadId, from_ns: u64, to_ns: u64) {
        if thread != self.thread {
            self.switch_to(thread);
        }
        self.end_runs();
        self.part.missing.push((thread, from_ns, to_ns));
    }

    fn is_done(&self) -> bool {
        self.part.pages.error.is_some()
    }
}
