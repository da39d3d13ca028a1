//! The event stream: reading one [`ThreadGroup`] in time order into a sink.
//!
//! A group has a [`StreamReader`] for each stream, a [`RangeStack`] for each thread, and one set of [`OpenEvents`] for
//! what may end on any thread. The reader whose next record is the earliest runs until it passes the second earliest.
//!
//! A later record can change what an earlier one meant: a range turns out to end below a newer one, or a task is
//! cancelled after its polls. A sink gets each event once, so a group whose blocks' flags warn of that is read twice,
//! and the first pass only collects the [`Corrections`].
//!
//! Nothing here is generic but the loop in `plain_ranges`, so that the rest is compiled once for all sinks.
//!
//! Each module uses only those before it: `anomalies`, `corrections`, `selector`, `attributes`, `seek`, `cpu_meter`,
//! `plain_ranges`, `delivery`, `stack`, `open_event`, `open_events`, `link_table`, `causes`, `reader`, `slice`.

mod anomalies;
mod attributes;
mod causes;
mod corrections;
mod cpu_meter;
mod delivery;
mod link_table;
mod open_event;
mod open_events;
mod plain_ranges;
mod reader;
#[cfg(feature = "seek")]
mod seek;
mod selector;
#[cfg(feature = "seek")]
mod slice;
mod stack;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs;
use std::sync::atomic::AtomicU64;

pub(crate) use anomalies::Anomalies;
pub(crate) use attributes::FileView;
use causes::Targets;
use corrections::Corrections;
use delivery::Delivery;
pub(crate) use delivery::DynSink;
use link_table::LinkTable;
use open_events::OpenEvents;
use reader::StreamReader;
pub(crate) use selector::{Seek, SelectedNames, Selector};
#[cfg(feature = "seek")]
pub(crate) use slice::{join, read_slice, sliceable_blocks};
use stack::RangeStack;

use crate::error::Error;
use crate::index::ThreadGroup;
use crate::maps::{NumberMap, index_of_numbers};

/// Feeds the group's events to the sink, and adds the bytes that it reads to `progress`.
pub(crate) fn read(
    selector: &Selector<'_>,
    group: &ThreadGroup,
    sink: &mut dyn DynSink,
    progress: &AtomicU64,
    anomalies: &mut Anomalies,
) -> Result<(), Error> {
    let mut corrections = Corrections::default();
    if group.may_cancel || (group.may_cross && sink.wants_begins()) {
        let (mut discard, mut ignored) = (delivery::Discard, Anomalies::default());
        let mut first_pass = Delivery::new(selector, &mut discard, &mut corrections, &mut ignored);
        read_once(group, &AtomicU64::new(0), &mut first_pass)?;
    }
    let mut delivery = Delivery::new(selector, sink, &mut corrections, anomalies);
    read_once(group, progress, &mut delivery)?;
    if delivery.was_left_open {
        anomalies.left_open.push(group.process);
    }
    Ok(())
}

fn read_once(group: &ThreadGroup, progress: &AtomicU64, delivery: &mut Delivery<'_>) -> Result<(), Error> {
    let trace = delivery.selector.trace;
    let process = &trace.processes[group.process];
    let times = delivery.selector.times;
    let last_ns = times.clipped(process.shifted_last_ns());
    let mut open_events = OpenEvents::new(trace, group);
    let mut links = LinkTable::default();
    let mut stacks = Vec::new();
    for &thread in &group.threads {
        stacks.push(RangeStack::new(thread, times));
    }

    let mut handles = Vec::new();
    let mut handle_indices = NumberMap::default();
    let mut readers = Vec::new();
    // The time of each reader's next record, and its index.
    let mut waiting = BinaryHeap::new();
    for stream in &group.streams {
        let handle = index_of_numbers(&mut handle_indices, [stream.file as u64, 0], handles.len());
        if handle == handles.len() {
            let path = &trace.files[stream.file].path;
            handles.push(fs::File::open(path).map_err(|error| Error::io(path, error))?);
        }
        let file = FileView::new(trace, stream.file);
        let chosen = choose_blocks(delivery.selector, group, file, stream.stream, &handles[handle]);
        let reader = StreamReader::new(file, stream.stream, chosen, progress);
        waiting.push(Reverse((reader.first_ns(), readers.len())));
        readers.push((reader, handle));
        stacks[stream.thread].add_stream();
    }

    while let Some(Reverse((_, index))) = waiting.pop() {
        if delivery.is_done() {
            break;
        }
        let until_ns = match waiting.peek() {
            Some(&Reverse((next_ns, _))) => next_ns,
            None => u64::MAX,
        };
        let stream = group.streams[index];
        let (reader, handle) = &mut readers[index];
        let (before, rest) = stacks.split_at_mut(stream.thread);
        let Some((stack, after)) = rest.split_first_mut() else { break };
        let (open_events, links) = (&mut open_events, &mut links);
        let mut targets = Targets { stack, others: [before, after], open_events, links, delivery };
        match reader.read_until(until_ns, &handles[*handle], &mut targets) {
            Ok(Some(next_ns)) => waiting.push(Reverse((next_ns, index))),
            Ok(None) => {
                reader.finish(&mut targets);
                stacks[stream.thread].end_stream(last_ns, delivery);
            }
            Err(error) => return Err(Error::io(&trace.files[stream.file].path, error)),
        }
    }
    open_events.finish(last_ns, delivery);
    Ok(())
}

/// The indices of the stream's blocks that the selected time needs. `None` is all.
#[cfg_attr(not(feature = "seek"), expect(unused_variables))]
fn choose_blocks(
    selector: &Selector<'_>,
    group: &ThreadGroup,
    file: FileView<'_>,
    stream: usize,
    handle: &fs::File,
) -> Option<Vec<usize>> {
    let mut seek = selector.seek?;
    let mut keyed_window = [(0, 0)];
    if group.is_keyed {
        let (first_ns, last_ns) = selector.keyed_records_ns?;
        // A task that is cancelled later is no event, so the caller cannot have counted with it.
        keyed_window[0] = (first_ns, if group.may_cancel { u64::MAX } else { last_ns });
        seek = Seek { windows: &keyed_window, keeps_edges: false };
    }
    if group.may_have_own_times || (seek.keeps_edges && group.may_cross) {
        return None;
    }
    #[cfg(feature = "seek")]
    return Some(seek::needed_blocks(selector, seek, file, &file.file.streams[stream], handle));
    #[cfg(not(feature = "seek"))]
    None
}
