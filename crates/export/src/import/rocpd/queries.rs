//! The queries, each with the function that reads its rows.
//!
//! In a query `@` stands for the uuid. Each starts with the id of its row and that of its process, which the caller
//! takes. Those of events go on with the columns of [`EventColumns`].

use anyhow::{Context, Result};
use rangemark_format::device::Launch;
use serde::Deserialize;
use serde_bytes::ByteBuf;

use super::columns::ColumnCursor;
use crate::import::events::{self, DeviceEvent, DeviceOperation, HostEvent, RowTimes};
use crate::import::runs::ProfilerRun;
use crate::import::store::RowStore;
use crate::rocprof::agents::AgentInfo;

pub const PROCESSES: &str = "
    SELECT p.id, p.id, p.pid, p.command, p.guid, n.hostname
    FROM `rocpd_info_process@` p LEFT JOIN `rocpd_info_node@` n ON n.id = p.nid";

pub fn process(row: &mut ColumnCursor<'_>) -> Result<ProfilerRun> {
    let mut run = ProfilerRun { pid: Some(row.required()?), ..ProfilerRun::default() };
    run.set_program(row.text().split(' ').next().unwrap_or_default());
    run.guid = row.text();
    run.host = row.text();
    Ok(run)
}

pub const AGENTS: &str = "
    SELECT id, pid, absolute_index, logical_index, type, name, extdata FROM `rocpd_info_agent@` ORDER BY id";

pub fn add_agent(row: &mut ColumnCursor<'_>, store: &mut RowStore, run: usize) -> Result<()> {
    let absolute_index: Option<u64> = row.optional()?;
    let logical_index: Option<u64> = row.optional()?;
    let agent_type = row.text();
    let name = row.text();
    let mut agent = AgentInfo::from_cells(|title| match title {
        "Node_Id" => Some(absolute_index?.into()),
        "Logical_Node_Id" => Some(logical_index?.into()),
        "Agent_Type" => Some(agent_type.as_str().into()),
        "Name" => Some(name.as_str().into()),
        _ => None,
    });
    // rocprofv3 puts there the whole agent, as its JSON has it.
    agent.merge(serde_json::from_str(&row.text()).context("its extdata is not JSON")?);
    store.runs[run].agents.push(agent);
    Ok(())
}

struct EventColumns<'a> {
    tid: u32,
    correlation: u64,
    times: RowTimes,
    name: &'a [u8],
}

impl<'a> EventColumns<'a> {
    fn take(row: &mut ColumnCursor<'a>) -> Result<Self> {
        Ok(Self {
            tid: row.optional()?.unwrap_or(0),
            correlation: row.optional()?.unwrap_or(0),
            times: RowTimes { start_ns: row.required()?, end_ns: row.required()? },
            name: row.bytes().context("its name is not in rocpd_string")?,
        })
    }
}

pub const REGIONS: &str = "
    SELECT r.id, r.pid, coalesce(t.tid, r.tid), e.stack_id, r.start, r.end, n.string, c.string, e.extdata
    FROM `rocpd_region@` r
    LEFT JOIN `rocpd_info_thread@` t ON t.id = r.tid
    LEFT JOIN `rocpd_event@` e ON e.id = r.event_id
    LEFT JOIN `rocpd_string@` n ON n.id = r.name_id
    LEFT JOIN `rocpd_string@` c ON c.id = e.category_id";

/// The same columns. Other samples are the values of counters.
pub const SAMPLES: &str = "
    SELECT s.id, k.pid, coalesce(t.tid, k.tid), e.stack_id, s.timestamp, s.timestamp, n.string, c.string, e.extdata
    FROM `rocpd_sample@` s
    LEFT JOIN `rocpd_track@` k ON k.id = s.track_id
    LEFT JOIN `rocpd_info_thread@` t ON t.id = k.tid
    LEFT JOIN `rocpd_event@` e ON e.id = s.event_id
    LEFT JOIN `rocpd_string@` n ON n.id = k.name_id
    LEFT JOIN `rocpd_string@` c ON c.id = e.category_id
    WHERE c.string GLOB '*_API*'";

pub fn add_call(row: &mut ColumnCursor<'_>, store: &mut RowStore, run: usize) -> Result<()> {
    #[derive(Default, Deserialize)]
    struct Extdata {
        message: Option<ByteBuf>,
    }
    let EventColumns { tid, correlation, times, mut name } = EventColumns::take(row)?;
    let domain = row.bytes().unwrap_or_default();
    let mut marker_kind = None;
    let mut extdata = Extdata::default();
    if events::is_marker(domain) {
        extdata = serde_json::from_slice(row.bytes().unwrap_or(b"{}"))
            .context("its event's extdata is not JSON")?;
        marker_kind = events::marker_kind(name);
    }
    // ROCm 7.0 has the roctx function for a name, and the marker's text in the message. Later ones swap the two.
    if let Some(message) = &extdata.message {
        let is_swapped = marker_kind.is_none() && name != domain && events::marker_kind(message).is_some();
        if is_swapped {
            marker_kind = events::marker_kind(message);
        } else {
            name = message;
        }
    }
    let pid = store.runs[run].pid.unwrap_or(0);
    Ok(store.add_host_event(run, &HostEvent { domain, name, marker_kind, pid, tid, correlation, times })?)
}

pub const KERNELS: &str = "
    SELECT k.id, k.pid, coalesce(t.tid, k.tid), e.stack_id, k.start, k.end,
        coalesce(nullif(s.display_name, ''), s.kernel_name, '(unknown kernel)'),
        coalesce(a.logical_index, k.agent_id), k.queue_id, k.stream_id, k.kernel_id, k.dispatch_id,
        k.group_segment_size, k.private_segment_size, k.workgroup_size_x, k.workgroup_size_y, k.workgroup_size_z,
        k.grid_size_x, k.grid_size_y, k.grid_size_z, s.sgpr_count, s.arch_vgpr_count, s.accum_vgpr_count
    FROM `rocpd_kernel_dispatch@` k
    LEFT JOIN `rocpd_info_thread@` t ON t.id = k.tid
    LEFT JOIN `rocpd_event@` e ON e.id = k.event_id
    LEFT JOIN `rocpd_info_kernel_symbol@` s ON s.id = k.kernel_id
    LEFT JOIN `rocpd_info_agent@` a ON a.id = k.agent_id";

pub fn add_kernel(row: &mut ColumnCursor<'_>, store: &mut RowStore, run: usize) -> Result<()> {
    let EventColumns { tid, correlation, times, name } = EventColumns::take(row)?;
    let agent = row.optional()?;
    let queue = row.optional()?;
    let stream = row.optional()?;
    let launch = Launch {
        kernel_id: row.optional()?,
        dispatch_id: row.optional()?,
        shared_bytes: row.optional()?,
        private_bytes: row.optional()?,
        block: row.sizes()?,
        grid_threads: row.sizes()?,
        grid_blocks: None,
        scalar_registers: row.optional()?,
        vector_registers: row.optional()?,
        accumulation_registers: row.optional()?,
    };
    let operation = DeviceOperation::Kernel { agent, queue, launch };
    Ok(store.add_device_event(run, &DeviceEvent { name, tid, correlation, times, stream, operation })?)
}

pub const COPIES: &str = "
    SELECT m.id, m.pid, coalesce(t.tid, m.tid), e.stack_id, m.start, m.end, n.string,
        m.stream_id, m.size, coalesce(s.logical_index, m.src_agent_id), coalesce(d.logical_index, m.dst_agent_id)
    FROM `rocpd_memory_copy@` m
    LEFT JOIN `rocpd_info_thread@` t ON t.id = m.tid
    LEFT JOIN `rocpd_event@` e ON e.id = m.event_id
    LEFT JOIN `rocpd_string@` n ON n.id = m.name_id
    LEFT JOIN `rocpd_info_agent@` s ON s.id = m.src_agent_id
    LEFT JOIN `rocpd_info_agent@` d ON d.id = m.dst_agent_id";

pub fn add_copy(row: &mut ColumnCursor<'_>, store: &mut RowStore, run: usize) -> Result<()> {
    let EventColumns { tid, correlation, times, name } = EventColumns::take(row)?;
    let stream = row.optional()?;
    let bytes = row.optional()?;
    let source = row.optional()?;
    let destination = row.optional()?;
    let operation = DeviceOperation::copy(name, bytes, source, destination);
    Ok(store.add_device_event(run, &DeviceEvent { name, tid, correlation, times, stream, operation })?)
}
