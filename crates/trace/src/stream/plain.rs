//! The fast way through the usual stretch of a block: begins and ends with nothing else among them.
//!
//! Ranges that begin in the stretch are kept here, in a small form, and most end here too. Those still
//! open when it stops move to the [`Stack`], as if they had been there all along.

use std::collections::VecDeque;

use rangemark_format::{record, u32_at};

use super::attributes::Origin;
use super::cursor::Slot;
use super::stack::Stack;
use super::{Out, Plan};
use crate::clock::Piece;
use crate::index::NAME_LOST;
use crate::{Details, Event, Kind, NameId, Sink};

/// Where a cursor stands.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    /// The next record's offset in the block.
    pub at: usize,
    /// The time of the record before it.
    pub tick: u64,
    /// The id of the block's first word.
    pub first_id: u64,
    /// The part of the clock's curve that was last of use.
    pub piece: Piece,
}

/// An open range or, at the bottom, whatever was innermost when the stretch began.
#[derive(Clone, Copy)]
pub(super) struct Level {
    slot: Slot,
    name: NameId,
    kind: Kind,
    start_ns: u64,
    /// The time of the ranges directly within it that have ended.
    children_ns: u64,
}

/// What a stretch works on.
pub(super) struct Stretch<'a> {
    pub source: &'a Origin<'a>,
    pub position: &'a mut Position,
    /// The stream's open ranges.
    pub slots: &'a mut VecDeque<Slot>,
    /// Empty between stretches.
    pub levels: &'a mut Vec<Level>,
    pub stack: &'a mut Stack,
}

impl Stretch<'_> {
    /// Goes as far as it can, which may be nowhere. At most `room` ranges are open in it at once.
    #[inline(never)]
    pub fn run<S: Sink>(self, body: &[u8], until_ns: u64, room: usize, out: &mut Out<'_, S>) {
        let Self { source, position, slots, levels, stack } = self;
        stack.announce(out);
        let ((id, name), mut now_ns) = (stack.parent(), stack.now_ns());
        let mut top = Level {
            slot: Slot { id, tick: 0, name: 0 },
            name,
            kind: Kind::Range,
            start_ns: now_ns,
            children_ns: 0,
        };
        let Position { mut at, mut tick, first_id, piece } = *position;
        let (plan, sink, thread, depth) = (out.plan, &mut *out.sink, stack.thread, stack.depth());
        let (names, kinds, offset_ns) = (&source.file.names[..], &plan.range_kinds[..], source.offset_ns);

        // The tick and time of a record, unless the cursor has to deal with it.
        let time = |ticks: u32, tick: u64, now_ns: u64| {
            let tick = tick.wrapping_add(ticks.into());
            let ns = piece.at(tick)?.wrapping_add(offset_ns);
            (now_ns <= ns && ns <= until_ns).then_some((tick, ns))
        };
        let look_up = |number: u32| {
            let name = *names.get(number as usize).filter(|&&name| name != NAME_LOST)?;
            Some((NameId(name), (*kinds.get(name as usize)?)?))
        };
        let event = |range: &Level, parent: &Level, above: usize, end_ns: u64| Event {
            kind: range.kind,
            name: range.name,
            thread,
            id: range.slot.id,
            parent: parent.slot.id,
            parent_name: parent.name,
            start_ns: range.start_ns,
            end_ns,
            self_ns: end_ns - range.start_ns - range.children_ns,
            depth: depth + above as u32,
            unfinished: false,
            stacked: true,
            details: Details::NONE,
        };
        while let Some(word) = u32_at(body, at) {
            if word & 3 == record::END {
                let Some(end) = time(word >> 2, tick, now_ns) else { break };
                let Some(parent) = levels.pop() else { break };
                (tick, now_ns, at) = (end.0, end.1, at + 4);
                let ended = std::mem::replace(&mut top, parent);
                top.children_ns += now_ns - ended.start_ns;
                deliver(plan, sink, event(&ended, &top, levels.len(), now_ns));
                continue;
            }
            let Some((ticks, number, size)) = record::read_begin(body, at) else { break };
            // The cursor takes a begin that is the block's last record.
            let (Some((name, kind)), Some(next)) = (look_up(number), u32_at(body, at + size)) else { break };
            let Some(start) = time(ticks, tick, now_ns).filter(|_| levels.len() < room) else { break };
            let slot = Slot { id: first_id + at as u64 / 4, tick: start.0, name: number };
            let range = Level { slot, name, kind, start_ns: start.1, children_ns: 0 };
            if S::NESTED {
                sink.begin(&event(&range, &top, levels.len(), range.start_ns));
            }
            // A range with nothing in it never becomes a level.
            if let Some(end) = (next & 3 == record::END).then(|| time(next >> 2, start.0, start.1)).flatten()
            {
                (tick, now_ns, at) = (end.0, end.1, at + size + 4);
                top.children_ns += now_ns - range.start_ns;
                deliver(plan, sink, event(&range, &top, levels.len(), now_ns));
            } else {
                (tick, now_ns, at) = (start.0, start.1, at + size);
                levels.push(std::mem::replace(&mut top, range));
            }
        }

        (position.at, position.tick) = (at, tick);
        for (index, level) in levels.drain(..).chain([top]).enumerate() {
            if index > 0 {
                stack.begin(level.slot.id, level.name, level.start_ns, None, out);
                slots.push_back(level.slot);
            }
            stack.skip_to(level.start_ns + level.children_ns);
        }
        stack.catch_up::<S>(now_ns);
    }
}

#[inline(always)]
fn deliver<S: Sink>(plan: &Plan<'_>, sink: &mut S, event: Event<'_>) {
    if plan.selects_all || plan.selects(event.start_ns, event.end_ns) {
        sink.event(&event);
    }
}
