//! Turning events into records.

use std::io;
use std::sync::Mutex;

use rangemark_trace::{Event, Sink, lock};

use super::kinds::{COPY_KIND, DISPATCH_COMPLETE, KERNEL_KIND, OperationIndex, RecordKinds};
use super::spool::{ArraySpool, SpooledArray};
use crate::json::Append;
use crate::rocprof::marker_text;
use crate::rocprof::records::{Axes, BufferRecord, CorrelationId, DispatchInfo, SdkHandle};
use crate::rocprof::stats::{SinkDurations, StatsSubject};
use crate::rocprof::survey::{CopyColumns, DispatchColumns, Survey};
use crate::rocprof::tables::RocprofTable;

const CHUNK_BYTES: usize = 256 << 10;

// The sizes of the C structs in ROCm 7.0.
const CALL_RECORD_SIZE: u64 = 64;
const KERNEL_RECORD_SIZE: u64 = 184;
const DISPATCH_INFO_SIZE: u64 = 72;
const COPY_RECORD_SIZE: u64 = 96;

pub struct JsonSink<'a> {
    survey: &'a Survey<'a>,
    kinds: &'a RecordKinds<'a>,
    spool: &'a Mutex<ArraySpool>,
    /// The process whose elements the buffers hold.
    process: usize,
    records: [Vec<u8>; RocprofTable::ALL.len()],
    marker_texts: Vec<u8>,
    durations: SinkDurations,
    result: io::Result<()>,
}

impl<'a> JsonSink<'a> {
    pub fn new(survey: &'a Survey<'a>, kinds: &'a RecordKinds<'a>, spool: &'a Mutex<ArraySpool>) -> Self {
        Self {
            survey,
            kinds,
            spool,
            process: 0,
            records: Default::default(),
            marker_texts: Vec::new(),
            durations: SinkDurations::default(),
            result: Ok(()),
        }
    }

    pub fn finish(mut self) -> io::Result<SinkDurations> {
        self.flush();
        self.result?;
        Ok(self.durations)
    }

    fn flush(&mut self) {
        let mut spool = lock(self.spool);
        let mut drain = |array, elements: &mut Vec<u8>| {
            if self.result.is_ok() {
                self.result = spool.add(self.process, array, elements);
            }
            elements.clear();
        };
        for table in RocprofTable::ALL {
            drain(SpooledArray::Records(table), &mut self.records[table as usize]);
        }
        drain(SpooledArray::MarkerTexts, &mut self.marker_texts);
    }

    fn add_marker_text(&mut self, event: &Event<'_>, correlation: u64) {
        let trace = self.survey.trace;
        let with_fields = marker_text::with_fields(trace, event);
        let text = with_fields.as_ref().unwrap_or(&trace.name(event.name).text);
        self.marker_texts.raw(r#",{"key":"#).number(correlation).raw(r#","value":"#).json(text).raw("}");
    }
}

fn describe_call(record: &mut BufferRecord, index: OperationIndex) {
    record.size = CALL_RECORD_SIZE;
    record.kind = index.kind;
    record.operation = index.operation;
}

fn describe_dispatch(record: &mut BufferRecord, dispatch: &DispatchColumns) {
    record.size = KERNEL_RECORD_SIZE;
    record.kind = KERNEL_KIND;
    record.operation = DISPATCH_COMPLETE;
    record.stream_id = Some(SdkHandle { handle: dispatch.stream });
    record.dispatch_info = Some(DispatchInfo {
        size: DISPATCH_INFO_SIZE,
        agent_id: SdkHandle::of_agent(dispatch.agent),
        queue_id: SdkHandle { handle: dispatch.queue },
        kernel_id: dispatch.kernel_id,
        dispatch_id: Some(dispatch.dispatch_id),
        private_segment_size: Some(dispatch.private_segment_bytes),
        group_segment_size: Some(dispatch.group_segment_bytes),
        workgroup_size: Axes::new(dispatch.workgroup),
        grid_size: Axes::new(dispatch.grid),
    });
}

fn describe_copy(record: &mut BufferRecord, copy: &CopyColumns) {
    record.size = COPY_RECORD_SIZE;
    record.kind = COPY_KIND;
    record.operation = copy.operation as usize;
    record.stream_id = Some(SdkHandle { handle: copy.stream });
    record.src_agent_id = Some(SdkHandle::of_agent(copy.source_agent));
    record.dst_agent_id = Some(SdkHandle::of_agent(copy.destination_agent));
    record.bytes = Some(copy.bytes);
}

impl Sink for JsonSink<'_> {
    fn event(&mut self, event: &Event<'_>) {
        let survey = self.survey;
        let Some(table) = RocprofTable::of(survey.trace, event) else { return };
        let thread = survey.trace.thread(event.thread);
        let is_full = self.records[table as usize].len().max(self.marker_texts.len()) >= CHUNK_BYTES;
        if is_full || thread.process != self.process {
            self.flush();
            self.process = thread.process;
        }

        let correlation = survey.correlation(table, event);
        let mut record = BufferRecord {
            correlation_id: CorrelationId {
                internal: correlation,
                external: 0,
                ancestor: survey.ancestor(event),
            },
            start_timestamp: event.start_ns,
            end_timestamp: event.end_ns,
            thread_id: thread.tid,
            ..BufferRecord::default()
        };
        let mut subject = StatsSubject::Name(event.name);
        match table {
            RocprofTable::Kernel => describe_dispatch(&mut record, &survey.dispatch(event)),
            RocprofTable::Copy => {
                let copy = survey.copy(event);
                describe_copy(&mut record, &copy);
                subject = StatsSubject::Copies(copy.operation);
            }
            _ => describe_call(&mut record, self.kinds.of_host_event(table, event)),
        }
        if table == RocprofTable::Marker {
            self.add_marker_text(event, correlation);
        }
        // A record has no text, so it needs none of the escapes for terminals.
        serde_json::to_writer(self.records[table as usize].raw(","), &record).expect("a Vec takes any bytes");
        self.durations.add(thread.process, table, subject, event.duration_ns());
    }

    fn is_done(&self) -> bool {
        self.result.is_err()
    }
}
