//! The reader's inner loop: a run of begins and ends with no other record among them, which is most of most traces.
//!
//! It is the only part of the reader that is compiled for each type of sink, so that the sink is inlined into it. It
//! keeps the ranges that begin within the run on a small stack of its own, and most end there too. It stops before
//! anything out of the ordinary, and the [`StreamReader`](super::reader::StreamReader) then takes over those still open.

use rangemark_format::Kind;
use rangemark_format::record::{self, END_SIZE, RecordPosition};

use super::selector::TimeSelector;
use crate::clock::Segment;
use crate::index::NAME_LOST;
use crate::model::{Details, Event, Measured, NameId, ThreadId, Usage};
use crate::sink::Sink;

/// A range that began within the run or, at the bottom of the stack, whatever was innermost when the run began.
#[derive(Clone, Copy)]
pub(crate) struct PlainRange {
    pub id: u64,
    pub start_tick: u64,
    pub start_ns: u64,
    /// The time of the ranges directly within it that have ended.
    pub children_ns: u64,
    pub name_in_file: u32,
    pub name: NameId,
    pub kind: Kind,
}

pub(crate) struct PlainRun<'a> {
    pub body: &'a [u8],
    /// The id of the block's first word.
    pub first_id: u64,
    /// The file's map of names, and the selector's kinds of ranges.
    pub names: &'a [NameId],
    pub kinds: &'a [Option<Kind>],
    pub times: TimeSelector,
    /// The run stops where this part of the clock's curve does, or at `until_ns`.
    pub segment: Segment,
    pub offset_ns: u64,
    pub until_ns: u64,
    pub thread: ThreadId,
    /// No record of the run tells of waiting or allocating, so each of its ranges ran throughout and allocated nothing.
    pub measured: Measured,
    /// How many ranges were open when the run began, and how many more may be.
    pub depth: u32,
    pub max_open: usize,

    // These are left as they stand where the run stops.
    pub position: RecordPosition,
    pub now_ns: u64,
    pub innermost: PlainRange,
    /// The ranges around `innermost`, outermost first.
    pub outer: &'a mut Vec<PlainRange>,
}

#[derive(Clone, Copy)]
struct Moment {
    tick: u64,
    ns: u64,
}

impl PlainRun<'_> {
    /// Goes as far as it can, which may be nowhere.
    #[inline(always)]
    pub fn read<S: Sink>(&mut self, sink: &mut S) {
        // Everything is a local, so that it can stay in a register across the calls to the sink.
        let Self {
            body,
            first_id,
            names,
            kinds,
            times,
            segment,
            offset_ns,
            until_ns,
            thread,
            measured,
            depth,
            max_open,
            ..
        } = *self;
        let mut offset = self.position.offset;
        let mut now = Moment { tick: self.position.tick, ns: self.now_ns };
        let mut innermost = self.innermost;
        let outer = &mut *self.outer;

        let later = |moment: Moment, ticks: u32| {
            let tick = moment.tick.wrapping_add(ticks.into());
            let ns = segment.at(tick)?.wrapping_add(offset_ns);
            if moment.ns <= ns && ns <= until_ns { Some(Moment { tick, ns }) } else { None }
        };
        let event = |range: &PlainRange, parent: &PlainRange, levels: usize, end_ns: u64| Event {
            kind: range.kind,
            name: range.name,
            thread,
            id: range.id,
            parent: parent.id,
            parent_name: parent.name,
            start_ns: range.start_ns,
            end_ns,
            self_ns: end_ns - range.start_ns - range.children_ns,
            usage: Usage::of_cpu(end_ns - range.start_ns),
            self_usage: Usage::of_cpu(end_ns - range.start_ns - range.children_ns),
            measured,
            depth: depth + levels as u32,
            unfinished: false,
            stacked: true,
            details: Details::NONE,
        };
        loop {
            if let Some(ticks) = record::decode_end(body, offset) {
                let Some(end) = later(now, ticks) else { break };
                let Some(parent) = outer.pop() else { break };
                let range = std::mem::replace(&mut innermost, parent);
                offset += END_SIZE;
                now = end;
                innermost.children_ns += end.ns - range.start_ns;
                if times.selects(range.start_ns, end.ns) {
                    sink.event(&event(&range, &innermost, outer.len(), end.ns));
                }
                continue;
            }

            let Some(begin) = record::decode_begin(body, offset) else { break };
            let Some(&name) = names.get(begin.name as usize) else { break };
            let Some(&Some(kind)) = kinds.get(name.0 as usize) else { break };
            let Some(start) = later(now, begin.ticks) else { break };
            if name == NAME_LOST || outer.len() >= max_open {
                break;
            }
            let id = first_id + offset as u64 / 4;
            let range = PlainRange {
                id,
                start_tick: start.tick,
                start_ns: start.ns,
                children_ns: 0,
                name_in_file: begin.name,
                name,
                kind,
            };
            offset += begin.size;
            now = start;
            if S::NESTED {
                sink.begin(&event(&range, &innermost, outer.len(), start.ns));
            }

            // A range with nothing in it never goes on the stack.
            if let Some(end) = record::decode_end(body, offset).and_then(|ticks| later(start, ticks)) {
                offset += END_SIZE;
                now = end;
                innermost.children_ns += end.ns - start.ns;
                if times.selects(start.ns, end.ns) {
                    sink.event(&event(&range, &innermost, outer.len(), end.ns));
                }
            } else {
                outer.push(std::mem::replace(&mut innermost, range));
            }
        }
        self.position = RecordPosition { offset, tick: now.tick };
        self.now_ns = now.ns;
        self.innermost = innermost;
    }
}
