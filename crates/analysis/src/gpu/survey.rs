//! The first reading: all that the kernels, copies and calls tell by themselves.

use std::io;
use std::sync::Mutex;

use anyhow::{Context, Result};
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::{Event, Findings, Kind, NameId, Selection, Sink, Trace, lock};
use rustc_hash::FxHashMap;

use super::blocking::{BlockingCall, BlockingCalls};
use super::collectives::Collectives;
use super::devices::{DeviceTable, UsedDevice};
use super::names::NameMeanings;
use super::short::{ShortKernel, ShortKernels};
use super::sweep::{COMMUNICATION, COMPUTE, COPY, DeviceSweep, WorkRow};
use crate::sorter::ExternalSorter;

/// How many rows a core gathers before it takes the sorter's lock.
const BATCH_ROWS: usize = 4096;

/// The first three are by device.
pub(super) struct Survey<'a> {
    pub devices: Vec<UsedDevice<'a>>,
    pub sweeps: Vec<DeviceSweep>,
    pub short_kernels: Vec<Vec<ShortKernel>>,
    pub blocking_calls: Vec<BlockingCall>,
    pub collectives: Collectives,
    pub findings: Findings,
}

pub(super) fn read(input: ExportInput<'_>) -> Result<Survey<'_>> {
    let ExportInput { trace, selection, progress } = input;
    let scratch = std::env::temp_dir();
    let cannot_sort =
        || format!("cannot sort the device's work in {} (TMPDIR moves that)", scratch.display());
    let shared = Shared {
        trace,
        selection,
        meanings: NameMeanings::new(trace),
        devices: Mutex::default(),
        sorter: Mutex::new(ExternalSorter::new(&scratch)),
    };
    let reading = trace.read_with_progress(selection, progress, || SurveySink::new(&shared))?;
    let mut blocking_calls = Vec::new();
    let mut short_kernels = Vec::new();
    for mut sink in reading.sinks {
        sink.pass_on();
        sink.result.with_context(cannot_sort)?;
        blocking_calls.push(sink.blocking_calls);
        short_kernels.push(sink.short_kernels);
    }

    let devices = std::mem::take(&mut lock(&shared.devices).devices);
    let mut sweeps: Vec<_> = devices.iter().map(|_| DeviceSweep::default()).collect();
    let mut collectives = Collectives::default();
    let mut rows = lock(&shared.sorter).finish().with_context(cannot_sort)?;
    while let Some(work) = rows.next_row().with_context(cannot_sort)? {
        sweeps[work.device as usize].add(&work);
        if let (COMMUNICATION, Some(rank)) = (work.class, trace.process_of(work.thread()).rank) {
            collectives.add(work.name(), rank, work.end_ns - work.start_ns);
        }
    }
    Ok(Survey {
        short_kernels: ShortKernels::rows(&short_kernels, devices.len(), trace),
        blocking_calls: BlockingCalls::rows(&blocking_calls, trace),
        devices,
        sweeps,
        collectives,
        findings: reading.findings,
    })
}

/// What the cores have in common.
struct Shared<'a> {
    trace: &'a Trace,
    selection: &'a Selection,
    meanings: NameMeanings,
    devices: Mutex<DeviceTable<'a>>,
    sorter: Mutex<ExternalSorter<WorkRow>>,
}

struct SurveySink<'a, 'b> {
    shared: &'b Shared<'a>,
    /// By process and label: an index into the shared table.
    devices: FxHashMap<(usize, Option<NameId>), u32>,
    rows: Vec<WorkRow>,
    result: io::Result<()>,
    blocking_calls: BlockingCalls,
    short_kernels: ShortKernels,
}

impl<'a, 'b> SurveySink<'a, 'b> {
    fn new(shared: &'b Shared<'a>) -> Self {
        Self {
            shared,
            devices: FxHashMap::default(),
            rows: Vec::new(),
            result: Ok(()),
            blocking_calls: BlockingCalls::default(),
            short_kernels: ShortKernels::default(),
        }
    }

    fn add_call(&mut self, call: &Event<'_>) {
        self.blocking_calls.add(self.shared.trace, &self.shared.meanings, call);
        self.short_kernels.add_call(call);
    }

    fn add_work(&mut self, event: &Event<'_>) {
        let Shared { trace, selection, meanings, devices, .. } = self.shared;
        let details = event.details;
        let process = trace.thread(event.thread).process;
        let device = self.devices.entry((process, details.device));
        let device = *device.or_insert_with(|| lock(devices).add(trace, process, details.device));
        self.short_kernels.add_work(device, event);
        let start_ns = event.start_ns.max(selection.from_ns.unwrap_or(0));
        self.rows.push(WorkRow {
            start_ns,
            submitted_ns: details.submitted_ns.unwrap_or(event.start_ns),
            end_ns: event.end_ns.min(selection.to_ns.unwrap_or(u64::MAX)).max(start_ns),
            device,
            class: match event.kind {
                Kind::Copy => COPY,
                _ if meanings.is_communication(event.name) => COMMUNICATION,
                _ => COMPUTE,
            },
            thread: details.caller.unwrap_or(event.thread).0,
            name: event.name.0,
        });
        if self.rows.len() >= BATCH_ROWS {
            self.pass_on();
        }
    }

    fn pass_on(&mut self) {
        let mut sorter = lock(&self.shared.sorter);
        for row in self.rows.drain(..) {
            if self.result.is_ok() {
                self.result = sorter.push(row);
            }
        }
    }
}

impl Sink for SurveySink<'_, '_> {
    #[inline]
    fn event(&mut self, event: &Event<'_>) {
        match event.kind {
            Kind::Api if !event.unfinished => self.add_call(event),
            Kind::Kernel | Kind::Copy => self.add_work(event),
            _ => {}
        }
    }

    fn is_done(&self) -> bool {
        self.result.is_err()
    }
}
