//! Reading a slice of one thread's blocks, so that several cores can share a busy thread.
//!
//! A slice's reader first goes through a few blocks before its own, and delivers nothing of them. That gives it the open
//! ranges, the allocations and the state of the CPU meter. Then it cuts the open ranges, and cuts them again at its end:
//!
//! ```text
//! main    ┌────────────────────┊───────────────────────┊─────────────────┐
//! step    ┌───────┐┌───────────┊──┐┌─────────┐┌────────┊───┐┌────────────┐
//!         │ first slice        ┊ second                ┊ third           │
//! ```
//!
//! A range within one slice goes to the sink as usual. The pieces of the others are added up by [`join`].
//!
//! The CPU meter depends on all that came before, though it soon forgets. So `join` checks that each slice began in the
//! very state in which the one before it ended. If so, the sums are exactly those of reading the thread in order.

use std::fs;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use rangemark_format::Kind;

use super::anomalies::Anomalies;
use super::attributes::FileView;
use super::causes::Targets;
use super::corrections::Corrections;
use super::cpu_meter::CpuMeter;
use super::delivery::{Delivery, Discard, DynSink};
use super::link_table::LinkTable;
use super::open_events::OpenEvents;
use super::reader::StreamReader;
use super::selector::Selector;
use super::stack::RangeStack;
use crate::error::Error;
use crate::index::ThreadGroup;
use crate::model::Event;
use crate::trace::Trace;

const LEAD_IN_BLOCKS: usize = 2;

/// A thread between two blocks.
struct Cut {
    now_ns: u64,
    meter: CpuMeter,
    /// The open ranges since their begin or the last cut, oldest first.
    pieces: Vec<Event<'static>>,
}

/// What a slice has not delivered.
pub(crate) struct SliceEdges {
    start: Cut,
    /// The last pieces of ranges that were open at its start, newest first.
    ended: Vec<Event<'static>>,
    end: Cut,
}

/// How many blocks the group has, if it is one stream whose ranges nest and depend on nothing else.
pub(crate) fn sliceable_blocks(trace: &Trace, group: &ThreadGroup) -> Option<usize> {
    let [only] = group.streams[..] else { return None };
    let file = &trace.files[only.file];
    let stream = &file.streams[only.stream];
    let is_plain = !group.is_keyed && !group.may_cross && !group.may_have_own_times;
    (is_plain && !file.is_growing && !file.is_part).then_some(stream.blocks.len())
}

/// The group must be [sliceable](sliceable_blocks), and the selector must select all times.
pub(crate) fn read_slice(
    selector: &Selector<'_>,
    group: &ThreadGroup,
    blocks: Range<usize>,
    sink: &mut dyn DynSink,
    progress: &AtomicU64,
    anomalies: &mut Anomalies,
) -> Result<SliceEdges, Error> {
    let (trace, stream) = (selector.trace, group.streams[0]);
    let file = FileView::new(trace, stream.file);
    let io_error = |error| Error::io(&file.file.path, error);
    let handle = fs::File::open(&file.file.path).map_err(io_error)?;
    let lead_in_progress = AtomicU64::new(0);
    let mut reader = StreamReader::new(file, stream.stream, None, &lead_in_progress);
    let mut stack = RangeStack::new(group.threads[0], selector.times);
    stack.add_stream();
    let (mut open_events, mut links) = (OpenEvents::new(trace, group), LinkTable::default());
    let is_last = blocks.end == file.file.streams[stream.stream].blocks.len();

    let mut read = |blocks, progress, is_last, sink: &mut dyn DynSink, anomalies: &mut Anomalies| {
        let mut corrections = Corrections::default();
        let mut delivery = Delivery::new(selector, sink, &mut corrections, anomalies);
        let (open_events, links) = (&mut open_events, &mut links);
        let others = [&[][..]; 2];
        let mut targets = Targets { stack: &mut stack, others, open_events, links, delivery: &mut delivery };
        reader.read_blocks(blocks, progress, &handle, &mut targets).map_err(io_error)?;
        if is_last {
            reader.finish(&mut targets);
            stack.end_stream(trace.processes[group.process].shifted_last_ns(), &mut delivery);
        }
        if delivery.was_left_open {
            delivery.anomalies.left_open.push(group.process);
        }
        reader.charge_allocations(&mut stack);
        let cut = Cut { now_ns: stack.now_ns, meter: stack.meter, pieces: stack.cut() };
        Ok((delivery.last_pieces, cut))
    };
    let lead_in = blocks.start.saturating_sub(LEAD_IN_BLOCKS)..blocks.start;
    let (_, start) = read(lead_in, &lead_in_progress, false, &mut Discard, &mut Anomalies::default())?;
    let (ended, end) = read(blocks, progress, is_last, sink, anomalies)?;
    Ok(SliceEdges { start, ended, end })
}

/// The ranges that were cut, without their details. `None` if the slices do not fit together, or cut a call to a GPU
/// runtime, whose details count. The slices are in order, and may be of several threads.
pub(crate) fn join(slices: &[SliceEdges]) -> Option<Vec<Event<'static>>> {
    let mut whole = Vec::new();
    let mut open: Vec<Event<'static>> = Vec::new();
    // A thread's last slice ends as the first of the next begins: with nothing.
    let (mut now_ns, mut meter) = (0, CpuMeter::default());
    for SliceEdges { start, ended, end } in slices {
        let is_same_stack =
            open.iter().map(|range| range.name).eq(start.pieces.iter().map(|range| range.name));
        if !is_same_stack || start.now_ns != now_ns || !start.meter.goes_on_like(&meter) {
            return None;
        }
        for piece in ended {
            let mut range =
                open.pop().filter(|range| range.depth == piece.depth && range.kind == Kind::Range)?;
            extend(&mut range, piece);
            whole.push(range);
        }
        for (range, piece) in open.iter_mut().zip(&end.pieces) {
            extend(range, piece);
        }
        open.extend(end.pieces.get(open.len()..)?);
        (now_ns, meter) = (end.now_ns, end.meter);
    }
    Some(whole)
}

fn extend(range: &mut Event<'_>, piece: &Event<'_>) {
    range.end_ns = piece.end_ns;
    range.self_ns += piece.self_ns;
    range.usage.add(piece.usage);
    range.self_usage.add(piece.self_usage);
    range.measured.cpu &= piece.measured.cpu;
    range.measured.allocations &= piece.measured.allocations;
    range.unfinished = piece.unfinished;
}
