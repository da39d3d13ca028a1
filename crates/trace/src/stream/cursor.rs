//! A position in one stream, and what each record does.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, io};

use rangemark_format::text::Lossy;
use rangemark_format::{record, u32_at, u64_at};

use super::Out;
use super::attributes::{Attributes, Origin};
use super::keyed::Keyed;
use super::plain::{Level, Position, Stretch};
use super::stack::Stack;
use crate::index::{Block, NAME_LOST};
use crate::records::{self, Record};
use crate::{Kind, NameId, Sink, Trace};

/// Twice what the recorder allows. A file that goes deeper is damaged.
const MAX_OPEN: usize = 2 * rangemark_format::limits::DEPTH;

/// An open range, as the stream knows it.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// 0 if the filter leaves it out.
    pub id: u64,
    pub tick: u64,
    pub name: u32,
}

pub(super) struct Cursor<'a> {
    pub source: Origin<'a>,
    blocks: &'a [Block],
    body: Vec<u8>,
    position: Position,
    /// The part of `body` with the arguments of the next record.
    args: std::ops::Range<usize>,
    /// The indices of the block's inline names that are still to come.
    names: &'a [u32],
    /// Inline names that the next record is to use.
    inline: VecDeque<Named>,
    open: VecDeque<Slot>,
    levels: Vec<Level>,
}

/// A name, with its text if the trace's names lack that.
#[derive(Default)]
struct Named {
    name: NameId,
    text: Option<Box<str>>,
}

impl<'a> Cursor<'a> {
    pub fn new(trace: &'a Trace, file: usize, stream: usize) -> Self {
        let source = Origin::new(trace, file);
        let stream = &source.file.streams[stream];
        let position = Position { tick: stream.first_tick, ..Position::default() };
        let (body, inline, open, levels) = Default::default();
        Self { source, blocks: &stream.blocks, body, position, args: 0..0, names: &[], inline, open, levels }
    }

    pub fn first_ns(&self) -> u64 {
        self.source.ns(self.position.tick)
    }

    #[inline(always)]
    fn ns(&mut self, tick: u64) -> u64 {
        match self.position.piece.at(tick) {
            Some(ns) => ns.wrapping_add(self.source.offset_ns),
            None => {
                self.position.piece = self.source.clock.tick_to_boot.piece(tick);
                self.source.ns(tick)
            }
        }
    }

    /// Goes through the records up to `until_ns`. Gives the time of the next, or `None` at the end.
    pub fn run<S: Sink>(
        &mut self,
        until_ns: u64,
        handle: &fs::File,
        progress: &AtomicU64,
        stack: &mut Stack,
        keyed: &mut Keyed,
        out: &mut Out<'_, S>,
    ) -> io::Result<Option<u64>> {
        let mut body = std::mem::take(&mut self.body);
        loop {
            if let Some(next_ns) = self.run_block(&body, until_ns, stack, keyed, out) {
                self.body = body;
                return Ok(Some(next_ns));
            }
            let mut intact = self.position.at == body.len();
            loop {
                if !intact && self.source.file.growing {
                    // It was being written. So was all that follows.
                    self.blocks = &[];
                } else if !intact {
                    *out.tally.damaged_blocks.entry(self.source.index).or_default() += 1;
                }
                let Some((block, rest)) = self.blocks.split_first().filter(|_| !out.sink.is_done()) else {
                    out.left_open |= !self.open.is_empty() && !out.plan.trace.thread(stack.thread).ended;
                    self.open = VecDeque::new();
                    return Ok(None);
                };
                self.blocks = rest;
                progress.fetch_add(block.head.length.into(), Ordering::Relaxed);
                intact = block.read(handle, &mut body)?;
                if intact {
                    (self.position.at, self.args, self.position.first_id, self.position.tick) =
                        (0, 0..0, block.first_id, block.head.first_tick);
                    self.names = &block.names;
                    self.inline.clear();
                    break;
                }
            }
        }
    }

    /// Gives the time of the first record after `until_ns`, or `None` where decoding ends.
    fn run_block<S: Sink>(
        &mut self,
        body: &[u8],
        until_ns: u64,
        stack: &mut Stack,
        keyed: &mut Keyed,
        out: &mut Out<'_, S>,
    ) -> Option<u64> {
        let has_stretches = out.can_announce_at_once();
        loop {
            let is_at_begin = record::read_begin(body, self.position.at).is_some();
            if has_stretches && is_at_begin && self.args.is_empty() {
                let Self { source, position, open: slots, levels, .. } = self;
                let room = MAX_OPEN.saturating_sub(slots.len());
                Stretch { source, position, slots, levels, stack }.run(body, until_ns, room, out);
            }
            let (record, tick, next) = records::decode(body, self.position.at, self.position.tick)?;
            let ns = self.ns(tick);
            if ns > until_ns {
                return Some(ns);
            }
            let id = self.position.first_id + self.position.at as u64 / 4;
            match record {
                Record::Begin { name } if self.open.len() < MAX_OPEN => {
                    let mut attributes = (!self.args.is_empty())
                        .then(|| self.begin_attributes(body, (id, ns), stack, keyed, out));
                    let Named { name: shown_as, text } = match name {
                        record::NAME_OF_TASK => {
                            let task =
                                attributes.as_ref().and_then(|attributes| keyed.find(attributes.task?));
                            task.map_or_else(Named::default, |task| Named {
                                name: task.event.name,
                                text: task.attributes.details.name.clone(),
                            })
                        }
                        _ => self.name(name, out),
                    };
                    if text.is_some() {
                        attributes.get_or_insert_default().details.name = text;
                    }
                    let shown = stack.begin(id, shown_as, ns, attributes, out);
                    self.open.push_back(Slot { id: if shown { id } else { 0 }, tick, name });
                }
                Record::Begin { .. } => return None,
                Record::End => {
                    let slot = self.open.pop_back()?;
                    self.end(slot, body, ns, stack, keyed, out);
                }
                Record::Other { kind: record::ARGS, payload, .. } => self.args = next - payload.len()..next,
                Record::Other { kind, timed, payload } => {
                    self.other(kind, payload, body, (id, ns), stack, keyed, out)?;
                    if timed {
                        self.inline.clear();
                        self.args = 0..0;
                    }
                }
            }
            (self.position.at, self.position.tick) = (next, tick);
        }
    }

    #[inline(always)]
    fn name<S>(&mut self, id: u32, out: &mut Out<'_, S>) -> Named {
        let named = match id {
            record::INLINE_NAME => self.inline.pop_front().unwrap_or_default(),
            _ => Named { name: self.source.name(id), text: None },
        };
        if named.name.0 == NAME_LOST {
            out.tally.nameless += 1;
        }
        named
    }

    fn add_inline_name(&mut self, payload: &[u8]) -> Option<()> {
        let (scope, text) = records::name_text(payload)?;
        self.inline.push_back(match self.names.split_first() {
            Some((&index, rest)) => {
                self.names = rest;
                Named { name: NameId(index), text: None }
            }
            None => Named { name: self.source.name(scope), text: Some(Lossy(text).to_string().into()) },
        });
        Some(())
    }

    fn take_args<'b>(&mut self, body: &'b [u8]) -> &'b [u8] {
        &body[std::mem::take(&mut self.args)]
    }

    #[inline(never)]
    fn begin_attributes<S>(
        &mut self,
        body: &[u8],
        (id, ns): (u64, u64),
        stack: &Stack,
        keyed: &mut Keyed,
        out: &Out<'_, S>,
    ) -> Box<Attributes> {
        let payload = self.take_args(body);
        let mut attributes = Box::new(self.source.attributes(payload));
        if let Some(key) = attributes.task_key {
            // The last word of the arguments has no use for its id, so a task first seen here may have it.
            attributes.task = keyed.enter(&self.source, key, (id - 1, ns), stack, out);
            attributes.details.task = attributes.task.map(|task| task.id);
        }
        attributes
    }

    #[inline(always)]
    fn end<S: Sink>(
        &mut self,
        slot: Slot,
        body: &[u8],
        ns: u64,
        stack: &mut Stack,
        keyed: &mut Keyed,
        out: &mut Out<'_, S>,
    ) {
        if !self.args.is_empty() {
            self.annotate(slot, body, stack);
        }
        if slot.id != 0 {
            if let Some(poll) = stack.end(slot.id, ns, false, out) {
                keyed.leave(poll, ns);
            }
        }
    }

    #[inline(never)]
    fn annotate(&mut self, slot: Slot, body: &[u8], stack: &mut Stack) {
        let payload = self.take_args(body);
        if let Some(attributes) = stack.attributes(slot.id) {
            self.source.apply(payload, attributes);
        }
    }

    /// Handles the rarer records, and skips those of later releases. `None` if one is malformed.
    #[inline(never)]
    #[expect(clippy::too_many_arguments, reason = "the parts of a pass are borrowed apart")]
    fn other<S: Sink>(
        &mut self,
        kind: u32,
        payload: &[u8],
        body: &[u8],
        (id, ns): (u64, u64),
        stack: &mut Stack,
        keyed: &mut Keyed,
        out: &mut Out<'_, S>,
    ) -> Option<()> {
        let source = self.source;
        let below =
            |open: &VecDeque<Slot>| open.len().checked_sub(1)?.checked_sub(u32_at(payload, 0)? as usize);
        match kind {
            record::NAME_TEXT => self.add_inline_name(payload)?,
            record::OPEN_RANGES => self.reconcile(payload, id + 1, stack, out),
            record::END_BELOW => {
                let slot = self.open.remove(below(&self.open)?)?;
                self.end(slot, body, ns, stack, keyed, out);
            }
            record::ANNOTATE => self.annotate(self.open[below(&self.open)?], body, stack),
            record::INSTANT | record::OPEN => {
                let (what, name) = record::split_named(u32_at(payload, 0)?);
                let Some(what) = Kind::from_number(what) else { return Some(()) };
                let (Named { name, text }, mut attributes) =
                    (self.name(name, out), source.attributes(self.take_args(body)));
                attributes.details.name = text;
                if kind == record::INSTANT {
                    stack.instant(what, id, name, ns, &attributes, out);
                } else {
                    let key = record::read_key(&payload[4..])?;
                    keyed.open(&source, key, stack.submit(what, id, name, ns), stack, attributes, out);
                }
            }
            record::CLOSE => keyed.close(
                &source,
                record::read_key(payload)?,
                (self.take_args(body), self.inline.pop_front().map(|inline| inline.name)),
                (id, ns),
                stack.thread,
                out,
            ),
            record::ANNOTATE_KEY => keyed.annotate(&source, record::read_key(payload)?, self.take_args(body)),
            record::CANCEL => keyed.cancel(&source, record::read_key(payload)?, ns, out),
            _ => {}
        }
        Some(())
    }

    /// Makes the open ranges agree with the list at the start of a block. They differ only when the
    /// block before it is missing or incomplete.
    fn reconcile<S: Sink>(&mut self, payload: &[u8], first_id: u64, stack: &mut Stack, out: &mut Out<'_, S>) {
        let entries = payload.chunks_exact(12).take(MAX_OPEN).zip((first_id..).step_by(3));
        let listed: Vec<_> = entries
            .map(|(entry, id)| Slot {
                id,
                name: u32_at(entry, 0).unwrap_or(0),
                tick: u64_at(entry, 4).unwrap_or(0),
            })
            .collect();
        let (mut kept, mut gone) = (0, Vec::new());
        self.open.retain(|slot| {
            // A list that does not repeat an inline name has 0 for it.
            let is_same = |next: &Slot| next.tick == slot.tick && (next.name == slot.name || next.name == 0);
            let is_listed = listed.get(kept).is_some_and(is_same);
            kept += usize::from(is_listed);
            gone.extend(Some(slot.id).filter(|&id| !is_listed && id != 0));
            is_listed
        });
        for &id in gone.iter().rev() {
            stack.end(id, 0, true, out);
        }
        let known_names = listed[..kept].iter().filter(|slot| slot.name == record::INLINE_NAME).count();
        self.inline.drain(..known_names.min(self.inline.len()));
        for &slot in &listed[kept..] {
            let shown = stack.resume(slot.id, self.name(slot.name, out).name, self.source.ns(slot.tick), out);
            self.open.push_back(Slot { id: if shown { slot.id } else { 0 }, ..slot });
        }
        if kept < listed.len() {
            stack.skip_to(self.source.ns(self.position.tick));
        }
    }
}
