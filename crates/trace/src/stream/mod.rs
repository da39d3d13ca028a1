//! The event stream: reading one [`Unit`] in time order into a sink.

mod attributes;
mod cursor;
mod hindsight;
mod keyed;
mod pending;
mod plain;
mod stack;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::fs;
use std::sync::atomic::AtomicU64;

use cursor::Cursor;
use hindsight::Hindsight;
use keyed::Keyed;
use stack::Stack;

use crate::index::Unit;
use crate::{Error, Event, Kind, NameId, Selection, Sink, Trace};

/// What only reading the records can tell.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    /// By file: blocks that failed their checksum or could not be decoded.
    pub damaged_blocks: HashMap<usize, u64>,
    pub nameless: u64,
    pub reversed: u64,
    pub never_completed: u64,
    /// The processes whose records end in the middle of something.
    pub left_open: HashSet<usize>,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        for (file, blocks) in other.damaged_blocks {
            *self.damaged_blocks.entry(file).or_default() += blocks;
        }
        self.left_open.extend(other.left_open);
        self.nameless += other.nameless;
        self.reversed += other.reversed;
        self.never_completed += other.never_completed;
    }
}

/// A selection, worked out for one trace.
pub(crate) struct Plan<'a> {
    pub trace: &'a Trace,
    /// By name: the kind of a range with that name, or `None` if the filter leaves it out.
    range_kinds: Vec<Option<Kind>>,
    /// By name: a bit for each kind that is not left out.
    kinds: Vec<u16>,
    from_ns: u64,
    to_ns: u64,
    min_duration_ns: u64,
    /// Whether those three leave nothing out.
    selects_all: bool,
    discard_reversed: bool,
    /// Bytes read so far.
    pub progress: &'a AtomicU64,
}

impl<'a> Plan<'a> {
    pub fn new(trace: &'a Trace, selection: &Selection, progress: &'a AtomicU64) -> Self {
        let kinds = trace.names.iter().enumerate().map(|(index, name)| {
            let modules = name.site.iter().map(|site| &site.module);
            let texts: Vec<_> =
                [&name.text, &name.domain].into_iter().chain(modules).map(String::as_bytes).collect();
            let is_admitted = rangemark_format::filter::admits(selection.filter.as_bytes(), &texts);
            if is_admitted { !selection.left_out.get(index).unwrap_or(&0) } else { 0 }
        });
        let kinds: Vec<u16> = kinds.collect();
        let range_kind = |(name, kinds): (&crate::Name, &u16)| {
            let is_call = name.source.is_gpu_runtime();
            Some(if is_call { Kind::Api } else { Kind::Range }).filter(|&kind| kinds >> kind as u16 & 1 == 1)
        };
        Self {
            trace,
            range_kinds: trace.names.iter().zip(&kinds).map(range_kind).collect(),
            kinds,
            from_ns: selection.from_ns.unwrap_or(0),
            to_ns: selection.to_ns.unwrap_or(u64::MAX),
            min_duration_ns: selection.min_duration_ns,
            selects_all: selection.from_ns.or(selection.to_ns).is_none() && selection.min_duration_ns == 0,
            discard_reversed: selection.discard_reversed,
            progress,
        }
    }

    #[inline(always)]
    fn range_kind(&self, name: NameId) -> Option<Kind> {
        *self.range_kinds.get(name.0 as usize)?
    }

    #[inline(always)]
    fn admits(&self, kind: Kind, name: NameId) -> bool {
        self.kinds.get(name.0 as usize).is_some_and(|kinds| kinds >> kind as u16 & 1 == 1)
    }

    #[inline(always)]
    fn selects(&self, start_ns: u64, end_ns: u64) -> bool {
        end_ns >= self.from_ns && start_ns <= self.to_ns && end_ns - start_ns >= self.min_duration_ns
    }

    pub fn read<S: Sink>(&self, unit: &Unit, sink: &mut S) -> Result<Tally, Error> {
        let mut hindsight = Hindsight::default();
        if unit.may_cancel || (S::NESTED && unit.may_cross) {
            hindsight = self.pass(unit, &mut Discard, hindsight, &AtomicU64::new(0))?.1;
        }
        Ok(self.pass(unit, sink, hindsight, self.progress)?.0)
    }

    fn pass<S: Sink>(
        &self,
        unit: &Unit,
        sink: &mut S,
        hindsight: Hindsight,
        progress: &AtomicU64,
    ) -> Result<(Tally, Hindsight), Error> {
        let process = &self.trace.processes[unit.process];
        let last_ns = process.last_ns.saturating_add_signed(process.shift_ns);
        let mut out = Out { plan: self, sink, tally: Tally::default(), hindsight, left_open: false };
        let mut stacks: Vec<_> =
            unit.threads.iter().map(|(thread, streams)| Stack::new(*thread, streams.len())).collect();
        let mut keyed = Keyed::new(self, unit);
        let mut handles = HashMap::new();
        let mut cursors = Vec::new();
        for (thread, (_, streams)) in unit.threads.iter().enumerate() {
            for &(file, stream) in streams {
                let path = &self.trace.files[file].path;
                if let std::collections::hash_map::Entry::Vacant(slot) = handles.entry(file) {
                    slot.insert(
                        fs::File::open(path)
                            .map_err(|error| Error { path: path.clone(), problem: error.into() })?,
                    );
                }
                cursors.push((thread, Cursor::new(self.trace, file, stream)));
            }
        }
        // The earliest stream runs until it passes the next. A stream alone runs to its end.
        let mut waiting: BinaryHeap<_> = cursors
            .iter()
            .enumerate()
            .map(|(index, (_, cursor))| Reverse((cursor.first_ns(), index)))
            .collect();
        while let Some(Reverse((_, index))) = waiting.pop().filter(|_| !out.sink.is_done()) {
            let until_ns = waiting.peek().map_or(u64::MAX, |next| next.0.0);
            let (thread, cursor) = &mut cursors[index];
            let (file, stack) = (cursor.source.index, &mut stacks[*thread]);
            match cursor.run(until_ns, &handles[&file], progress, stack, &mut keyed, &mut out) {
                Ok(Some(next_ns)) => waiting.push(Reverse((next_ns, index))),
                Ok(None) => stack.stream_done(last_ns, &mut out),
                Err(error) => {
                    return Err(Error { path: self.trace.files[file].path.clone(), problem: error.into() });
                }
            }
        }
        keyed.finish(last_ns, &mut out);
        if out.left_open {
            out.tally.left_open.insert(unit.process);
        }
        Ok((out.tally, out.hindsight))
    }
}

/// Where a pass puts what it finds.
struct Out<'a, S> {
    plan: &'a Plan<'a>,
    sink: &'a mut S,
    tally: Tally,
    hindsight: Hindsight,
    /// Whether a task, or a range on a live thread, was open when the records ended.
    left_open: bool,
}

impl<S: Sink> Out<'_, S> {
    /// Whether a sink that wants begins can have each at once, without waiting to see how its range ends.
    fn can_announce_at_once(&self) -> bool {
        !S::NESTED || (self.plan.selects_all && self.hindsight.crossing.is_empty())
    }

    /// Delivers an event that is not stacked, whose times may be the wrong way round.
    fn free_standing(&mut self, mut event: Event<'_>) {
        if event.end_ns < event.start_ns {
            self.tally.reversed += 1;
            if self.plan.discard_reversed {
                return;
            }
            (event.start_ns, event.end_ns) = (event.end_ns, event.start_ns);
        }
        event.self_ns = event.self_ns.min(event.duration_ns());
        if self.plan.admits(event.kind, event.name) && self.plan.selects(event.start_ns, event.end_ns) {
            self.sink.event(&event);
        }
    }
}

struct Discard;

impl Sink for Discard {
    fn event(&mut self, _: &Event<'_>) {}
}
