//! Reading one stream, block after block, and doing what each record says.
//!
//! An end record names its range only by how many newer ones are open *in this stream*. So the reader keeps its own list
//! of open ranges, beside the thread's [`RangeStack`], which merges all recorders and lacks what the filter leaves out.
//! Each block starts with the writer's version of that list, and the reader brings its own into line. That is how it goes
//! on after a damaged block, or in a flight recorder that has dropped the begins.
//!
//! Allocations are charged by that list too, since each copy of the crate has an allocator of its own, and writes its
//! totals only at its own records.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, io};

use rangemark_format::block::{FLAG_KEYED, KindAndName};
use rangemark_format::record::{self, Action, Allocations, InlineName, ListedRange, Record, RecordPosition};
use rangemark_format::text::Lossy;
use rangemark_format::{Kind, limits};

use super::anomalies::Anomalies;
use super::attributes::{EventAttributes, FileView};
use super::causes::Targets;
use super::open_event::OpenEvent;
use super::open_events::KeyedRecord;
use super::plain_ranges::{PlainRange, PlainRun};
use super::stack::{EnteredLink, RangeStack, infer_caller};
use crate::clock::Segment;
use crate::index::{IndexedBlock, NAME_LOST};
use crate::model::{Measured, NameId, Usage};

/// Twice what the recorder allows. A file that goes deeper is damaged.
const MAX_OPEN: usize = 2 * limits::DEPTH;

/// An open range, as the stream knows it.
#[derive(Clone, Copy)]
struct StreamRange {
    /// 0 if the filter leaves it out, or it is an entered link.
    id: u64,
    listed: ListedRange,
    allocated_before: Allocations,
}

/// A name, with its text if the trace's names lack that.
#[derive(Default)]
struct ResolvedName {
    id: NameId,
    text: Option<Box<str>>,
}

/// When a record was made, and the id of what it begins.
#[derive(Clone, Copy)]
struct RecordStamp {
    id: u64,
    tick: u64,
    ns: u64,
}

/// A record contradicts those before it, so the rest of its block cannot be trusted.
struct Contradiction;

pub(super) struct StreamReader<'a> {
    file: FileView<'a>,
    progress: &'a AtomicU64,
    blocks: &'a [IndexedBlock],
    /// The index of the block after the one in `body`.
    next_block: usize,
    /// The indices of those that are still to be read, the next one last. `None` is all.
    chosen: Option<Vec<usize>>,
    body: Vec<u8>,
    /// The id of the block's first word.
    first_id: u64,
    /// How much of it was in an earlier part of a followed trace. Only its ranges are read again.
    already_read: usize,
    position: RecordPosition,
    /// The part of the clock's curve that was last of use.
    segment: Segment,
    /// The part of `body` with the arguments for the next action.
    arguments: Range<usize>,
    /// The inline names for the next action or list, and how many of them it has used.
    inline_names: Vec<ResolvedName>,
    inline_names_used: usize,
    /// The ids that the index gave to the block's inline names that are still to come.
    inline_ids: &'a [NameId],
    /// The reading of the CPU clock for the next action.
    cpu_ns: Option<u64>,
    /// Whether its actions have the readings that are due.
    has_cpu_time: bool,
    /// The thread's latest totals.
    allocated: Allocations,
    open: VecDeque<StreamRange>,
    /// Room for a [`PlainRun`]'s stack.
    plain_ranges: Vec<PlainRange>,
}

impl<'a> StreamReader<'a> {
    pub fn new(
        file: FileView<'a>,
        stream: usize,
        mut chosen: Option<Vec<usize>>,
        progress: &'a AtomicU64,
    ) -> Self {
        let stream = &file.file.streams[stream];
        if let Some(chosen) = &mut chosen {
            chosen.reverse();
        }
        Self {
            file,
            progress,
            blocks: &stream.blocks,
            next_block: 0,
            chosen,
            body: Vec::new(),
            first_id: 0,
            already_read: 0,
            position: RecordPosition { offset: 0, tick: stream.first_tick },
            segment: Segment::default(),
            arguments: 0..0,
            inline_names: Vec::new(),
            inline_names_used: 0,
            inline_ids: &[],
            cpu_ns: None,
            has_cpu_time: false,
            allocated: Allocations::NONE,
            open: VecDeque::new(),
            plain_ranges: Vec::new(),
        }
    }

    pub fn first_ns(&self) -> u64 {
        self.file.ns(self.position.tick)
    }

    fn ns(&mut self, tick: u64) -> u64 {
        if let Some(ns) = self.segment.at(tick) {
            return ns.wrapping_add(self.file.offset_ns);
        }
        self.segment = self.file.clock.tick_to_boot.segment(tick);
        self.file.ns(tick)
    }

    /// Goes through these blocks of the stream, and leaves open what is open after them.
    #[cfg(feature = "seek")]
    pub fn read_blocks(
        &mut self,
        blocks: Range<usize>,
        progress: &'a AtomicU64,
        handle: &fs::File,
        targets: &mut Targets<'_, '_, '_>,
    ) -> io::Result<()> {
        let all = self.blocks;
        (self.blocks, self.next_block, self.progress) = (&all[..blocks.end], blocks.start, progress);
        self.read_until(u64::MAX, handle, targets)?;
        (self.blocks, self.position.offset) = (all, 0);
        Ok(())
    }

    /// Before a [cut](RangeStack::cut): gives the open ranges what has been allocated in them, and counts anew.
    #[cfg(feature = "seek")]
    pub fn charge_allocations(&mut self, stack: &mut RangeStack) {
        for index in 0..self.open.len() {
            let before = std::mem::replace(&mut self.open[index].allocated_before, self.allocated);
            if let Some(entry) = stack.find(self.open[index].id) {
                entry.event.usage = self.allocated_since(before);
            }
        }
    }

    /// Goes through the records up to `until_ns`. Gives the time of the next, or `None` at the end.
    pub fn read_until(
        &mut self,
        until_ns: u64,
        handle: &fs::File,
        targets: &mut Targets<'_, '_, '_>,
    ) -> io::Result<Option<u64>> {
        let mut body = std::mem::take(&mut self.body);
        loop {
            let mut next_ns = None;
            if self.position.offset < self.already_read {
                targets.delivery.sink.set_repeating(true);
                next_ns = self.read_block_until(until_ns, &body[..self.already_read], targets);
                targets.delivery.sink.set_repeating(false);
            }
            if let Some(next_ns) = next_ns.or_else(|| self.read_block_until(until_ns, &body, targets)) {
                self.body = body;
                return Ok(Some(next_ns));
            }
            if self.position.offset != body.len() {
                self.note_damage(targets.delivery.anomalies);
            }
            if !self.load_next_block(handle, &mut body, targets)? {
                return Ok(None);
            }
        }
    }

    /// For after its last record.
    pub fn finish(&mut self, Targets { stack, delivery, .. }: &mut Targets<'_, '_, '_>) {
        if !self.open.is_empty() && !delivery.selector.trace.thread(stack.thread).ended {
            delivery.was_left_open = true;
        }
        // A process may have had many thousands of threads, one after the other.
        self.open = VecDeque::new();
        self.plain_ranges = Vec::new();
    }

    /// False if no intact one is left, or the sink wants no more.
    fn load_next_block(
        &mut self,
        handle: &fs::File,
        body: &mut Vec<u8>,
        Targets { stack, delivery, .. }: &mut Targets<'_, '_, '_>,
    ) -> io::Result<bool> {
        let blocks = self.blocks;
        while self.next_block < self.blocks.len() && !delivery.is_done() {
            let index = match &mut self.chosen {
                Some(chosen) => chosen.pop().unwrap_or(blocks.len()),
                None => self.next_block,
            };
            let Some(block) = blocks.get(index) else { break };
            stack.meter.start_block();
            stack.meter.has_skipped |= index > self.next_block;
            self.next_block = index + 1;
            self.progress.fetch_add(block.head.length.into(), Ordering::Relaxed);

            let first_ns = self.file.ns(block.head.first_tick);
            let (sequence_before, before_ns) = match blocks[..index].last() {
                Some(before) => (before.head.sequence, self.file.ns(before.head.last_tick)),
                None => (0, 0),
            };
            if block.head.sequence != sequence_before.wrapping_add(1) {
                delivery.sink.records_missing(stack.thread, before_ns, first_ns);
            }
            if block.read(handle, body)? {
                self.first_id = block.first_id;
                self.already_read = body.len().min(block.already_read as usize);
                self.position = RecordPosition { offset: 0, tick: block.head.first_tick };
                self.inline_ids = &block.names;
                self.cpu_ns = None;
                self.forget_prefixes();
                return Ok(true);
            }
            if !self.file.file.is_growing {
                delivery.sink.records_missing(stack.thread, first_ns, self.file.ns(block.head.last_tick));
            }
            self.note_damage(delivery.anomalies);
        }
        Ok(false)
    }

    fn note_damage(&mut self, anomalies: &mut Anomalies) {
        if self.file.file.is_growing {
            // The block was being written. So was all that follows.
            self.blocks = &[];
        } else {
            anomalies.damaged_blocks.push(self.file.index);
        }
    }

    /// Gives the time of the first record after `until_ns`, or `None` where decoding ends.
    fn read_block_until(
        &mut self,
        until_ns: u64,
        body: &[u8],
        targets: &mut Targets<'_, '_, '_>,
    ) -> Option<u64> {
        loop {
            let has_prefixes = !self.arguments.is_empty() || !self.inline_names.is_empty();
            let has_waited = self.cpu_ns.is_some() || targets.stack.meter.owed_ns > 0;
            if !has_prefixes
                && !has_waited
                && targets.stack.entered_link().is_none()
                && record::decode_begin(body, self.position.offset).is_some()
            {
                if let Some(plain_until_ns) = targets.delivery.plain_until_ns(targets.stack.now_ns) {
                    self.read_plain_run(until_ns.min(plain_until_ns), body, targets);
                }
            }
            let (record, next) = record::decode(body, self.position)?;
            let ns = self.ns(next.tick);
            if ns > until_ns {
                return Some(ns);
            }
            let id = self.first_id + self.position.offset as u64 / 4;
            match record {
                Record::Action(action) => {
                    self.take_cpu_time(ns, targets.stack);
                    let arguments = &body[self.arguments.clone()];
                    let (true_ns, ns) = (ns, targets.delivery.selector.times.clipped(ns));
                    targets.stack.is_beyond_window = ns != true_ns;
                    if let Err(Contradiction) =
                        self.act(action, arguments, RecordStamp { id, tick: next.tick, ns }, targets)
                    {
                        return None;
                    }
                    self.forget_prefixes();
                }
                Record::Arguments(arguments) => self.arguments = next.offset - arguments.len()..next.offset,
                Record::InlineName(name) => self.add_inline_name(name),
                Record::OpenRanges(list) => self.reconcile(list, id + 1, targets),
                Record::CpuTime(cpu_ns) => self.cpu_ns = Some(cpu_ns),
                Record::Allocations(totals) => self.take_allocations(totals, targets.stack),
                Record::Time | Record::Thread(_) => {}
                Record::Unknown { is_timed } => {
                    targets.delivery.anomalies.unknown_records += 1;
                    if is_timed {
                        self.take_cpu_time(ns, targets.stack);
                        self.forget_prefixes();
                    }
                }
            }
            self.position = next;
        }
    }

    /// Gives the stack the reading that goes with the record at `ns`, if there is one.
    fn take_cpu_time(&mut self, ns: u64, stack: &mut RangeStack) {
        if let Some(cpu_ns) = self.cpu_ns.take() {
            self.has_cpu_time = cpu_ns != 0;
            stack.advance_to_reading(ns, cpu_ns);
        }
        stack.meter.is_blind |= !self.has_cpu_time;
    }

    /// What has been allocated since the last totals is the innermost range's own.
    fn take_allocations(&mut self, totals: Allocations, stack: &mut RangeStack) {
        let before = std::mem::replace(&mut self.allocated, totals);
        let Some(innermost) = self.open.iter().rfind(|range| range.id != 0) else { return };
        if let Some(entry) = stack.find(innermost.id) {
            entry.event.self_usage.add(self.allocated_since(before));
        }
    }

    fn allocated_since(&self, before: Allocations) -> Usage {
        Usage {
            cpu_ns: 0,
            alloc_bytes: self.allocated.bytes.saturating_sub(before.bytes),
            alloc_calls: self.allocated.calls.saturating_sub(before.calls),
        }
    }

    /// What is known of a range that begins now.
    fn measured(&self, stack: &RangeStack) -> Measured {
        Measured { cpu: !stack.meter.is_blind, allocations: self.file.file.counts_allocations }
    }

    /// `id` is 0 if the filter leaves the range out.
    fn note_open(&mut self, id: u64, listed: ListedRange) {
        self.open.push_back(StreamRange { id, listed, allocated_before: self.allocated });
    }

    /// Lets the inner loop go as far as it can, and then takes over the ranges that it has left open.
    fn read_plain_run(
        &mut self,
        until_ns: u64,
        body: &[u8],
        Targets { stack, delivery, .. }: &mut Targets<'_, '_, '_>,
    ) {
        stack.announce(delivery);
        stack.meter.is_blind |= !self.has_cpu_time;
        let measured = self.measured(stack);
        let here = stack.event_here(Kind::Range, 0, NAME_LOST);
        let around = PlainRange {
            id: here.parent,
            start_tick: 0,
            start_ns: here.start_ns,
            children_ns: 0,
            name_in_file: 0,
            name: here.parent_name,
            kind: Kind::Range,
        };
        let mut run = PlainRun {
            body,
            first_id: self.first_id,
            names: &self.file.file.names,
            kinds: &delivery.selector.names.range_kinds,
            times: delivery.selector.times,
            segment: self.segment,
            offset_ns: self.file.offset_ns,
            until_ns,
            thread: stack.thread,
            measured,
            depth: here.depth,
            max_open: MAX_OPEN.saturating_sub(self.open.len()),
            position: self.position,
            now_ns: here.start_ns,
            innermost: around,
            outer: &mut self.plain_ranges,
        };
        delivery.sink.read_plain_run(&mut run);
        let PlainRun { position, now_ns, innermost, .. } = run;

        self.position = position;
        self.plain_ranges.push(innermost);
        for (level, range) in self.plain_ranges.iter().enumerate() {
            if level > 0 {
                stack.begin(range.id, range.name, range.start_ns, measured, None, delivery);
                let listed = ListedRange { name: range.name_in_file, start_tick: range.start_tick };
                self.open.push_back(StreamRange { id: range.id, listed, allocated_before: self.allocated });
            }
            // Only how long its children took matters, not when.
            stack.skip_to(range.start_ns + range.children_ns);
        }
        self.plain_ranges.clear();
        stack.advance(now_ns);
        stack.mark_announced(delivery);
    }

    fn act(
        &mut self,
        action: Action,
        arguments: &[u8],
        stamp: RecordStamp,
        targets: &mut Targets<'_, '_, '_>,
    ) -> Result<(), Contradiction> {
        let file = self.file;
        let keyed = |key: u64| KeyedRecord { file, key, spare_id: stamp.id, ns: stamp.ns };
        match action {
            _ if self.position.offset < self.already_read && action.block_flags() & FLAG_KEYED != 0 => {}
            Action::Begin { .. } if self.open.len() >= MAX_OPEN => return Err(Contradiction),
            Action::Begin { name: record::ENTERED_LINK } => self.enter_link(arguments, stamp, targets),
            Action::Begin { name } => self.begin(name, arguments, stamp, targets),
            Action::End { newer } => {
                let index = self.index_below(newer)?;
                let StreamRange { id, listed, allocated_before } = self.open[index];
                self.open.remove(index);
                self.leave_if_link(listed, targets.stack);
                if allocated_before != self.allocated {
                    if let Some(entry) = targets.stack.find(id) {
                        entry.event.usage = self.allocated_since(allocated_before);
                    }
                }
                self.annotate(id, arguments, targets);
                if let Some(poll) = targets.stack.end(id, stamp.ns, false, targets.delivery) {
                    targets.open_events.leave(&poll, targets.stack, stamp.ns);
                }
            }
            Action::Annotate { newer } => {
                self.annotate(self.open[self.index_below(newer)?].id, arguments, targets)
            }
            Action::Instant(what) => self.instant(what, arguments, stamp, targets),
            Action::Open { what, key } => {
                let mut open = self.open_event(what, arguments, stamp, targets);
                let mut cause = targets.entered_cause();
                if let (None, Some(cause_key)) = (&cause, open.attributes.cause_key) {
                    cause = targets.named_cause(&keyed(cause_key));
                }
                match cause {
                    Some(cause) => open.set_cause(cause),
                    None => open.attributes.details.ancestors = targets.stack.ancestors(),
                }
                targets.open_events.open(&keyed(key), open, targets.stack, targets.delivery);
            }
            Action::Close { key } => {
                let name = self.next_inline_name().map(|name| name.id);
                targets.open_events.close(
                    &keyed(key),
                    arguments,
                    name,
                    targets.stack.thread,
                    targets.delivery,
                );
            }
            Action::AnnotateKey { key } => annotate_key(&keyed(key), arguments, targets),
            Action::Link { key } => targets.take_link(&keyed(key)),
            Action::Cancel { key } => targets.open_events.cancel(&keyed(key), targets.delivery),
            Action::Ran(ran) => {
                let Targets { stack, open_events, delivery, .. } = targets;
                open_events.ran(&keyed(ran.key), &ran, stamp.tick, arguments, stack.thread, delivery);
            }
        }
        Ok(())
    }

    fn enter_link(&mut self, arguments: &[u8], stamp: RecordStamp, targets: &mut Targets<'_, '_, '_>) {
        let mut attributes = EventAttributes::default();
        self.file.apply(arguments, &mut attributes, targets.delivery.anomalies);
        let key = attributes.cause_key.unwrap_or(0);
        targets.stack.enter_link(EnteredLink { file: self.file.index, key, start_tick: stamp.tick });
        self.note_open(0, ListedRange { name: record::ENTERED_LINK, start_tick: stamp.tick });
    }

    fn leave_if_link(&self, ended: ListedRange, stack: &mut RangeStack) {
        if ended.name == record::ENTERED_LINK {
            stack.leave_link(self.file.index, ended.start_tick);
        }
    }

    fn index_below(&self, newer: u32) -> Result<usize, Contradiction> {
        if newer as usize >= self.open.len() {
            return Err(Contradiction);
        }
        Ok(self.open.len() - 1 - newer as usize)
    }

    fn begin(
        &mut self,
        name_in_file: u32,
        arguments: &[u8],
        stamp: RecordStamp,
        targets: &mut Targets<'_, '_, '_>,
    ) {
        let mut attributes: Option<Box<EventAttributes>> = None;
        let mut task = None;
        if !arguments.is_empty() {
            let attributes = attributes.get_or_insert_default();
            self.file.apply(arguments, attributes, targets.delivery.anomalies);
            if let Some(key) = attributes.task_key {
                // The last word of the arguments has no use for its id.
                let record = KeyedRecord { file: self.file, key, spare_id: stamp.id - 1, ns: stamp.ns };
                task = targets.open_events.enter(&record, targets.stack, targets.delivery);
            }
        }
        if let Some(cause) = targets.cause_of_range(task) {
            attributes.get_or_insert_default().details.cause = Some(cause);
        }
        let Targets { stack, open_events, delivery, .. } = targets;
        if let (Some(attributes), Some(open)) =
            (&mut attributes, task.and_then(|task| open_events.find(task)))
        {
            if open.is_withdrawn {
                open.entered_as = Some(stamp.id);
            } else {
                attributes.task = task;
                attributes.details.task = Some(open.event.id);
                attributes.details.part_key.clone_from(&open.attributes.details.part_key);
            }
        }

        let mut name = ResolvedName::default();
        if name_in_file != record::NAME_OF_TASK {
            name = self.resolve(name_in_file, delivery.anomalies);
        } else if let Some(task) = task.and_then(|task| open_events.find(task)) {
            name = ResolvedName { id: task.event.name, text: task.attributes.details.name.clone() };
        }
        if name.text.is_some() {
            attributes.get_or_insert_default().details.name = name.text;
        }
        let is_selected =
            stack.begin(stamp.id, name.id, stamp.ns, self.measured(stack), attributes, delivery);
        let listed = ListedRange { name: name_in_file, start_tick: stamp.tick };
        self.note_open(if is_selected { stamp.id } else { 0 }, listed);
    }

    fn annotate(&self, id: u64, arguments: &[u8], targets: &mut Targets<'_, '_, '_>) {
        if arguments.is_empty() {
            return;
        }
        let Some(range) = targets.stack.find(id) else { return };
        let event = range.event;
        let attributes = range.attributes();
        self.file.apply(arguments, attributes, targets.delivery.anomalies);
        if event.kind == Kind::Api {
            self.file.complete_device_details(event.name, &mut attributes.details);
        }
    }

    fn instant(
        &mut self,
        what: KindAndName,
        arguments: &[u8],
        stamp: RecordStamp,
        targets: &mut Targets<'_, '_, '_>,
    ) {
        let cause = if what.kind() == Some(Kind::Mark) { targets.entered_cause() } else { None };
        let Targets { stack, delivery, .. } = targets;
        let Some(kind) = what.kind() else {
            delivery.anomalies.unknown_kinds += 1;
            return;
        };
        let name = self.resolve(what.name(), delivery.anomalies);
        let mut attributes = EventAttributes::default();
        attributes.details.name = name.text;
        if let Some(cause) = cause {
            attributes.details.ancestors = cause.path.to_vec();
            attributes.details.cause = Some(cause);
        }
        self.file.apply(arguments, &mut attributes, delivery.anomalies);
        let event = stack.start_other(kind, stamp.id, name.id, stamp.ns);
        stack.deliver_instant(event, &attributes, delivery);
    }

    fn open_event(
        &mut self,
        what: KindAndName,
        arguments: &[u8],
        stamp: RecordStamp,
        targets: &mut Targets<'_, '_, '_>,
    ) -> Box<OpenEvent> {
        let name = self.resolve(what.name(), targets.delivery.anomalies);
        // One of an unknown kind must still be paired with its close. As a mark it affects nothing else.
        let event = targets.stack.start_other(what.kind().unwrap_or(Kind::Mark), stamp.id, name.id, stamp.ns);
        let mut open = OpenEvent::new(self.file.index, event);
        open.attributes.has_unknown_kind = what.kind().is_none();
        open.attributes.details.name = name.text;
        self.file.apply(arguments, &mut open.attributes, targets.delivery.anomalies);
        if let Some(tid) = open.attributes.caller_tid {
            let details = &mut open.attributes.details;
            infer_caller(tid, targets.others, targets.delivery.selector.trace, details);
            match targets.stack.find(event.parent) {
                Some(call) if call.event.kind == Kind::Api => {
                    call.attributes().details.inferred_ancestors.clone_from(&details.inferred_ancestors);
                }
                _ => {}
            }
        }
        open
    }

    /// Forgets the arguments and inline names that were waiting for an action.
    fn forget_prefixes(&mut self) {
        self.arguments = 0..0;
        self.inline_names.clear();
        self.inline_names_used = 0;
    }

    fn add_inline_name(&mut self, name: InlineName<'_>) {
        if let [id, rest @ ..] = self.inline_ids {
            self.inline_ids = rest;
            self.inline_names.push(ResolvedName { id: *id, text: None });
        } else {
            let text = Some(String::from(Lossy(name.text)).into());
            self.inline_names.push(ResolvedName { id: self.file.name(name.scope), text });
        }
    }

    fn next_inline_name(&mut self) -> Option<ResolvedName> {
        let name = std::mem::take(self.inline_names.get_mut(self.inline_names_used)?);
        self.inline_names_used += 1;
        Some(name)
    }

    fn resolve(&mut self, name_in_file: u32, anomalies: &mut Anomalies) -> ResolvedName {
        let name = match name_in_file {
            record::INLINE_NAME => self.next_inline_name().unwrap_or_default(),
            _ => ResolvedName { id: self.file.name(name_in_file), text: None },
        };
        // The begin that has its name may be in a block that was passed over.
        if name.id == NAME_LOST && (self.chosen.is_none() || name_in_file != record::NAME_NOT_REPEATED) {
            anomalies.nameless += 1;
        }
        name
    }

    /// Makes the open ranges agree with the list at the start of a block. They differ only when the block before it is
    /// missing or incomplete. `first_id` is that of the list's first word.
    fn reconcile(
        &mut self,
        list: &[u8],
        first_id: u64,
        Targets { stack, delivery, .. }: &mut Targets<'_, '_, '_>,
    ) {
        let mut kept = 0;
        let mut ended = Vec::new();
        for index in 0..self.open.len() {
            let range = self.open[index];
            match ListedRange::read(list, kept) {
                Some(listed) if is_same_range(range.listed, listed) => {
                    if listed.name == record::INLINE_NAME {
                        self.next_inline_name();
                    }
                    self.open[kept] = range;
                    kept += 1;
                }
                _ => {
                    self.leave_if_link(range.listed, stack);
                    ended.push(range.id);
                }
            }
        }
        self.open.truncate(kept);
        // When these ended is not known, so they end at the last record, unfinished.
        while let Some(id) = ended.pop() {
            stack.end(id, 0, true, delivery);
        }

        for index in kept..MAX_OPEN {
            let Some(listed) = ListedRange::read(list, index) else { break };
            if listed.name == record::ENTERED_LINK {
                self.note_open(0, listed);
                continue;
            }
            let id = first_id + (index * ListedRange::SIZE / 4) as u64;
            let name = self.resolve(listed.name, delivery.anomalies);
            let is_selected = stack.resume(id, name.id, self.file.ns(listed.start_tick), delivery);
            self.note_open(if is_selected { id } else { 0 }, listed);
        }
        if self.open.len() > kept {
            stack.skip_to(self.file.ns(self.position.tick));
        }
        self.forget_prefixes();
    }
}

fn annotate_key(record: &KeyedRecord<'_>, arguments: &[u8], targets: &mut Targets<'_, '_, '_>) {
    let Some(open) = targets.open_events.newest_under(record) else { return };
    let earlier_key = open.attributes.cause_key.take();
    record.file.apply(arguments, &mut open.attributes, targets.delivery.anomalies);
    let Some(key) = open.attributes.cause_key else {
        open.attributes.cause_key = earlier_key;
        return;
    };
    let cause = targets.named_cause(&KeyedRecord { key, ..*record });
    match (cause, targets.open_events.newest_under(record)) {
        (Some(cause), Some(open)) if cause.id != open.event.id => open.set_cause(cause),
        _ => {}
    }
}

fn is_same_range(known: ListedRange, listed: ListedRange) -> bool {
    known.start_tick == listed.start_tick
        && (known.name == listed.name || listed.name == record::NAME_NOT_REPEATED)
}
