//! Turning a process's records into events.

use anyhow::{Context, Result, bail, ensure};
use rangemark_format::device::Launch;
use rustc_hash::FxHashMap;

use super::head::{ProcessHead, ProcessStrings, SymbolInfo};
use crate::import::events::{self, DeviceEvent, DeviceOperation, HostEvent, RowTimes};
use crate::import::runs::ProfilerRun;
use crate::import::store::RowStore;
use crate::rocprof::records::{BufferRecord, DispatchInfo, SdkHandle};

/// What the numbers in a process's records stand for.
pub struct JsonProcess {
    pub run: usize,
    pid: u32,
    strings: ProcessStrings,
    logical_id_of_handle: FxHashMap<u64, u64>,
    symbol_of_kernel_id: FxHashMap<u64, SymbolInfo>,
}

impl JsonProcess {
    /// Adds it to the store as a run.
    pub fn new(head: ProcessHead, store: &mut RowStore) -> Self {
        let ProcessHead { metadata, agents, strings, kernel_symbols } = head;
        let logical_id_of_handle =
            agents.iter().filter_map(|agent| Some((agent.handle()?, agent.logical_id()))).collect();
        let pid = metadata.pid;
        let mut run =
            ProfilerRun { host: metadata.node.hostname, pid: Some(pid), agents, ..ProfilerRun::default() };
        if let Some(program) = metadata.command.first() {
            run.set_program(&String::from_utf8_lossy(program));
        }
        Self {
            run: store.add_run(run),
            pid,
            strings: strings.unwrap_or_default(),
            logical_id_of_handle,
            symbol_of_kernel_id: kernel_symbols
                .into_iter()
                .map(|symbol| (symbol.kernel_id, symbol))
                .collect(),
        }
    }

    pub fn add(&self, record: &BufferRecord, store: &mut RowStore) -> Result<()> {
        let Some(names) = self.strings.buffer_records.get(record.kind) else {
            bail!("kind {} has no name", record.kind);
        };
        let times = RowTimes { start_ns: record.start_timestamp, end_ns: record.end_timestamp };
        ensure!(i64::try_from(times.start_ns.max(times.end_ns)).is_ok(), "a record has an impossible time");
        let tid = record.thread_id;
        let correlation = record.correlation_id.internal;
        let stream = record.stream_id.map(|stream| stream.handle);
        let mut add_work = |name: &[u8], operation| {
            Ok(store.add_device_event(
                self.run,
                &DeviceEvent { name, tid, correlation, times, stream, operation },
            )?)
        };

        if let Some(dispatch) = &record.dispatch_info {
            let symbol = self.symbol_of_kernel_id.get(&dispatch.kernel_id);
            let name = symbol.map_or(&b"(unknown kernel)"[..], SymbolInfo::name);
            return add_work(name, self.kernel(dispatch, symbol));
        }
        let operation = names.operations.get(record.operation).map(String::as_bytes);
        let operation = operation
            .with_context(|| format!("operation {} of {} has no name", record.operation, names.kind))?;
        if names.kind == "MEMORY_COPY" {
            let source = record.src_agent_id.map(|agent| self.logical_id(agent));
            let destination = record.dst_agent_id.map(|agent| self.logical_id(agent));
            return add_work(operation, DeviceOperation::copy(operation, record.bytes, source, destination));
        }
        let marker_kind = events::marker_kind(operation);
        let text = if marker_kind.is_some() { self.strings.marker_api.get(correlation)? } else { None };
        let name = text.as_deref().unwrap_or(operation);
        let domain = names.kind.as_bytes();
        let event = HostEvent { domain, name, marker_kind, pid: self.pid, tid, correlation, times };
        Ok(store.add_host_event(self.run, &event)?)
    }

    /// An agent that is not listed goes by its handle.
    fn logical_id(&self, SdkHandle { handle }: SdkHandle) -> u64 {
        self.logical_id_of_handle.get(&handle).copied().unwrap_or(handle)
    }

    fn kernel(&self, dispatch: &DispatchInfo, symbol: Option<&SymbolInfo>) -> DeviceOperation {
        let mut launch = Launch {
            kernel_id: Some(dispatch.kernel_id),
            dispatch_id: dispatch.dispatch_id,
            shared_bytes: dispatch.group_segment_size,
            private_bytes: dispatch.private_segment_size,
            block: dispatch.workgroup_size.sizes(),
            grid_threads: dispatch.grid_size.sizes(),
            ..Launch::default()
        };
        if let Some(symbol) = symbol {
            launch.scalar_registers = symbol.sgpr_count;
            launch.vector_registers = symbol.arch_vgpr_count;
            launch.accumulation_registers = symbol.accum_vgpr_count;
        }
        let agent = Some(self.logical_id(dispatch.agent_id));
        DeviceOperation::Kernel { agent, queue: Some(dispatch.queue_id.handle), launch }
    }
}
