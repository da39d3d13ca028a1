//! The open ranges of one thread, from all its recorders: the source of parents, depths and self time.
//!
//! Ranges usually end newest first, but a program that keeps guards in a queue ends them oldest first, with
//! thousands open. So the stack is a deque that is searched from both ends: a range costs its distance from the
//! nearer one. A range that ends below a newer one *crosses* it, and is delivered alone, as not `stacked`.

use std::collections::VecDeque;

use super::Out;
use super::attributes::{Attributes, TaskRef};
use crate::{Details, Event, Kind, NameId, Sink, ThreadId};

const MAX_ANCESTORS: usize = 256;
const MAX_LAUNCHED: usize = 4096;

/// A poll that has ended.
pub(super) struct Poll {
    pub task: TaskRef,
    pub self_ns: u64,
}

struct Open {
    id: u64,
    parent: u64,
    start_ns: u64,
    self_ns: u64,
    attributes: Option<Box<Attributes>>,
    name: NameId,
    parent_name: NameId,
    depth: u32,
    kind: Kind,
    stacked: bool,
}

impl Open {
    #[inline(always)]
    fn poll(&self) -> Option<Poll> {
        Some(Poll { task: self.attributes.as_ref()?.task?, self_ns: self.self_ns })
    }

    #[inline(always)]
    fn event(&self, thread: ThreadId, end_ns: u64, unfinished: bool) -> Event<'_> {
        let Self { id, parent, start_ns, self_ns, name, parent_name, depth, kind, stacked, .. } = *self;
        let details = self.attributes.as_ref().map_or(Details::NONE, |attributes| &attributes.details);
        Event {
            kind,
            name,
            thread,
            id,
            parent,
            parent_name,
            start_ns,
            end_ns,
            self_ns,
            depth,
            unfinished,
            stacked,
            details,
        }
    }
}

pub(super) struct Stack {
    pub thread: ThreadId,
    /// The oldest first.
    open: VecDeque<Open>,
    /// Those of `open` that are polls: the id of each, and its task.
    polls: VecDeque<(u64, TaskRef)>,
    /// How many of `open` the sink has been told of. It is told only once something selected lies
    /// within them, since a range's length is not known at its begin.
    announced: usize,
    now_ns: u64,
    streams: usize,
}

impl Stack {
    pub fn new(thread: ThreadId, streams: usize) -> Self {
        Self { thread, open: VecDeque::new(), polls: VecDeque::new(), announced: 0, now_ns: 0, streams }
    }

    /// Charges the time since the last record to the innermost range.
    #[inline(always)]
    fn advance(&mut self, ns: u64) -> u64 {
        let ns = ns.max(self.now_ns);
        if let Some(top) = self.open.back_mut() {
            top.self_ns += ns - self.now_ns;
        }
        self.now_ns = ns;
        ns
    }

    /// Passes over time in which nothing is known.
    pub fn skip_to(&mut self, ns: u64) {
        self.now_ns = self.now_ns.max(ns);
    }

    #[inline(always)]
    pub fn parent(&self) -> (u64, NameId) {
        self.open.back().map_or((0, NameId(0)), |top| (top.id, top.name))
    }

    pub fn depth(&self) -> u32 {
        self.open.len() as u32
    }

    /// The time of the last record.
    pub fn now_ns(&self) -> u64 {
        self.now_ns
    }

    /// Goes on to `ns` after a stretch in which the sink was told of every range as it began.
    pub fn catch_up<S: Sink>(&mut self, ns: u64) {
        self.advance(ns);
        if S::NESTED {
            self.announced = self.open.len();
        }
    }

    pub fn ancestors(&self) -> Vec<NameId> {
        self.names_below(self.open.len())
    }

    fn names_below(&self, index: usize) -> Vec<NameId> {
        self.open.range(index.saturating_sub(MAX_ANCESTORS)..index).map(|open| open.name).collect()
    }

    /// The task of the innermost poll.
    pub fn polled_task(&self) -> Option<TaskRef> {
        self.polls.back().map(|&(_, task)| task)
    }

    pub fn attributes(&mut self, id: u64) -> Option<&mut Attributes> {
        let index = position_from_ends(&self.open, |open| open.id == id)?;
        Some(self.open[index].attributes.get_or_insert_default())
    }

    /// False if the filter leaves it out.
    #[inline(always)]
    pub fn begin<S: Sink>(
        &mut self,
        id: u64,
        name: NameId,
        ns: u64,
        attributes: Option<Box<Attributes>>,
        out: &Out<'_, S>,
    ) -> bool {
        let Some(kind) = out.plan.range_kind(name) else { return false };
        let start_ns = self.advance(ns);
        let stacked = attributes.as_ref().is_none_or(|attributes| attributes.start_ns.is_none())
            && !(S::NESTED && out.hindsight.crossing.contains(id));
        let ((parent, parent_name), depth) = (self.parent(), self.open.len() as u32);
        if let Some(task) = attributes.as_ref().and_then(|attributes| attributes.task) {
            self.polls.push_back((id, task));
        }
        self.open.push_back(Open {
            id,
            parent,
            start_ns,
            self_ns: 0,
            attributes,
            name,
            parent_name,
            depth,
            kind,
            stacked,
        });
        true
    }

    /// Takes up a range whose begin is not in the trace, but which a block lists as open.
    pub fn resume<S: Sink>(&mut self, id: u64, name: NameId, start_ns: u64, out: &Out<'_, S>) -> bool {
        if start_ns >= self.now_ns {
            self.skip_to(start_ns);
            return self.begin(id, name, start_ns, None, out);
        }
        // Another recorder's part of this thread has been read past its start.
        let Some(kind) = out.plan.range_kind(name) else { return false };
        let index = self.open.partition_point(|open| open.start_ns <= start_ns);
        let (parent, parent_name) =
            self.open.range(..index).next_back().map_or((0, NameId(0)), |below| (below.id, below.name));
        self.open.insert(
            index,
            Open {
                id,
                parent,
                start_ns,
                self_ns: 0,
                attributes: None,
                name,
                parent_name,
                depth: index as u32,
                kind,
                stacked: false,
            },
        );
        self.announced += usize::from(index < self.announced);
        true
    }

    #[inline(always)]
    pub fn announce<S: Sink>(&mut self, out: &mut Out<'_, S>) {
        if S::NESTED {
            for open in self.open.range(self.announced..).filter(|open| open.stacked) {
                out.sink.begin(&open.event(self.thread, open.start_ns, false));
            }
            self.announced = self.open.len();
        }
    }

    /// Ends a range, and says so if it was a poll.
    #[inline(always)]
    pub fn end<S: Sink>(&mut self, id: u64, ns: u64, unfinished: bool, out: &mut Out<'_, S>) -> Option<Poll> {
        let end_ns = self.advance(ns);
        let poll = if self.open.back().is_some_and(|top| top.id == id && top.stacked) {
            self.end_top(end_ns, unfinished, out)
        } else {
            self.end_irregular(id, end_ns, unfinished, out)
        };
        if poll.is_some() {
            self.forget_poll(id);
        }
        poll
    }

    fn forget_poll(&mut self, id: u64) {
        if self.polls.back().is_some_and(|&(poll, _)| poll == id) {
            self.polls.pop_back();
        } else if let Some(index) = position_from_ends(&self.polls, |&(poll, _)| poll == id) {
            self.polls.remove(index);
        }
    }

    #[inline(always)]
    fn end_top<S: Sink>(&mut self, end_ns: u64, unfinished: bool, out: &mut Out<'_, S>) -> Option<Poll> {
        let is_announced = S::NESTED && self.announced == self.open.len();
        if is_announced || out.plan.selects(self.open.back()?.start_ns, end_ns) {
            self.announce(out);
            out.sink.event(&self.open.back()?.event(self.thread, end_ns, unfinished));
        }
        let top = self.open.pop_back()?;
        self.announced = self.announced.min(self.open.len());
        top.poll()
    }

    #[cold]
    fn end_irregular<S: Sink>(
        &mut self,
        id: u64,
        end_ns: u64,
        unfinished: bool,
        out: &mut Out<'_, S>,
    ) -> Option<Poll> {
        let index = position_from_ends(&self.open, |open| open.id == id)?;
        let crosses = || self.open.range(index + 1..).any(|open| open.stacked);
        // Only damage gets here with the sink already told of a range that crosses. The newer ones end with it then.
        let was_told = S::NESTED && index < self.announced;
        if self.open[index].stacked && (was_told || !crosses()) {
            let newer: Vec<_> = self.open.drain(index + 1..).collect();
            for open in
                newer.iter().take(self.announced.saturating_sub(index + 1)).rev().filter(|open| open.stacked)
            {
                out.sink.event(&open.event(self.thread, end_ns, true));
                self.forget_poll(open.id);
            }
            let told = self.announced.saturating_sub(index + 1);
            self.announced = self.announced.min(index + 1);
            let poll = self.end_top(end_ns, unfinished, out);
            let kept = newer.into_iter().enumerate().filter(|(place, open)| *place >= told || !open.stacked);
            self.open.extend(kept.map(|(_, open)| open));
            return poll;
        }
        let mut open = self.open.remove(index)?;
        self.announced -= usize::from(index < self.announced);
        if open.stacked {
            open.stacked = false;
            out.hindsight.crossing.insert(id);
        }
        let attributes = open.attributes.get_or_insert_default();
        attributes.details.ancestors = self.names_below(index);
        let (own_start, own_end) = (attributes.start_ns, attributes.end_ns);
        let mut event = open.event(self.thread, end_ns, unfinished);
        if let Some(start_ns) = own_start {
            // Its children are known only by the times of the calls.
            let children_ns = event.duration_ns().saturating_sub(event.self_ns);
            (event.start_ns, event.end_ns) = (start_ns, own_end.unwrap_or(end_ns.max(start_ns)));
            event.self_ns = event.start_ns.abs_diff(event.end_ns).saturating_sub(children_ns);
        }
        out.free_standing(event);
        open.poll()
    }

    /// An event that starts now on this thread, with no length yet.
    pub fn submit(&mut self, kind: Kind, id: u64, name: NameId, ns: u64) -> Event<'static> {
        let (start_ns, (parent, parent_name)) = (self.advance(ns), self.parent());
        if let Some(top) = self.open.back_mut().filter(|_| kind.is_device()) {
            let launched = &mut top.attributes.get_or_insert_default().details.launched;
            launched.extend(Some(id).filter(|_| launched.len() < MAX_LAUNCHED));
        }
        let (thread, depth, details) = (self.thread, self.open.len() as u32, Details::NONE);
        Event {
            kind,
            name,
            thread,
            id,
            parent,
            parent_name,
            start_ns,
            end_ns: start_ns,
            self_ns: 0,
            depth,
            unfinished: false,
            stacked: false,
            details,
        }
    }

    pub fn instant<S: Sink>(
        &mut self,
        kind: Kind,
        id: u64,
        name: NameId,
        ns: u64,
        attributes: &Attributes,
        out: &mut Out<'_, S>,
    ) {
        let event = self.submit(kind, id, name, ns);
        let ns = attributes.start_ns.unwrap_or(event.start_ns);
        if out.plan.admits(kind, name) && out.plan.selects(ns, ns) {
            self.announce(out);
            out.sink.event(&Event { start_ns: ns, end_ns: ns, details: &attributes.details, ..event });
        }
    }

    /// One of the thread's streams has ended. After the last, what is open is unfinished.
    pub fn stream_done<S: Sink>(&mut self, last_ns: u64, out: &mut Out<'_, S>) {
        self.streams -= 1;
        if self.streams == 0 {
            while let Some(id) = self.open.back().map(|top| top.id) {
                self.end(id, last_ns, true, out);
            }
            (self.open, self.polls) = (VecDeque::new(), VecDeque::new());
            out.sink.thread_done(self.thread);
        }
    }
}

/// Looks at the newest, the oldest, the second newest, and so on.
fn position_from_ends<T>(items: &VecDeque<T>, is_wanted: impl Fn(&T) -> bool) -> Option<usize> {
    for older in 0..items.len().div_ceil(2) {
        let newer = items.len() - 1 - older;
        if is_wanted(&items[newer]) {
            return Some(newer);
        }
        if is_wanted(&items[older]) {
            return Some(older);
        }
    }
    None
}
