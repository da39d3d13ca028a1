//! The columns that say more of a kernel or a copy than its name and times. A table may lack any of them.

use anyhow::Result;
use rangemark_format::device::{Dim3, Launch};

use super::table::{CsvColumn, CsvTable, parse_number};
use crate::import::events::DeviceOperation;
use crate::rocprof::agents::AgentInfo;
use crate::rocprof::records::Axes;

pub struct WorkColumns {
    agent: Option<CsvColumn>,
    queue: Option<CsvColumn>,
    kernel_id: Option<CsvColumn>,
    dispatch_id: Option<CsvColumn>,
    group_segment: Option<CsvColumn>,
    private_segment: Option<CsvColumn>,
    workgroup: [Option<CsvColumn>; 3],
    grid: [Option<CsvColumn>; 3],
    scalar_registers: Option<CsvColumn>,
    vector_registers: Option<CsvColumn>,
    accumulation_registers: Option<CsvColumn>,
    bytes: Option<CsvColumn>,
    source_agent: Option<CsvColumn>,
    destination_agent: Option<CsvColumn>,
}

impl WorkColumns {
    pub fn find(table: &CsvTable) -> Self {
        let column = |title| table.optional_column(title);
        Self {
            agent: column("Agent_Id"),
            queue: column("Queue_Id"),
            kernel_id: column("Kernel_Id"),
            dispatch_id: column("Dispatch_Id"),
            // Releases differ in these two titles.
            group_segment: column("Group_Segment_Size").or(column("LDS_Block_Size")),
            private_segment: column("Private_Segment_Size").or(column("Scratch_Size")),
            workgroup: ["Workgroup_Size_X", "Workgroup_Size_Y", "Workgroup_Size_Z"].map(column),
            grid: ["Grid_Size_X", "Grid_Size_Y", "Grid_Size_Z"].map(column),
            scalar_registers: column("SGPR_Count"),
            vector_registers: column("VGPR_Count"),
            accumulation_registers: column("Accum_VGPR_Count"),
            bytes: column("Bytes"),
            source_agent: column("Source_Agent_Id"),
            destination_agent: column("Destination_Agent_Id"),
        }
    }

    pub fn kernel(&self, table: &CsvTable, agents: &[AgentInfo]) -> Result<DeviceOperation> {
        Ok(DeviceOperation::Kernel {
            agent: agent(table, self.agent, agents)?,
            queue: table.optional_number(self.queue)?,
            launch: Launch {
                kernel_id: table.optional_number(self.kernel_id)?,
                dispatch_id: table.optional_number(self.dispatch_id)?,
                shared_bytes: table.optional_number(self.group_segment)?,
                private_bytes: table.optional_number(self.private_segment)?,
                block: sizes(table, self.workgroup)?,
                grid_threads: sizes(table, self.grid)?,
                grid_blocks: None,
                scalar_registers: table.optional_number(self.scalar_registers)?,
                vector_registers: table.optional_number(self.vector_registers)?,
                accumulation_registers: table.optional_number(self.accumulation_registers)?,
            },
        })
    }

    pub fn copy(&self, table: &CsvTable, name: &[u8], agents: &[AgentInfo]) -> Result<DeviceOperation> {
        let source = agent(table, self.source_agent, agents)?;
        let destination = agent(table, self.destination_agent, agents)?;
        Ok(DeviceOperation::copy(name, table.optional_number(self.bytes)?, source, destination))
    }
}

fn sizes(table: &CsvTable, [x, y, z]: [Option<CsvColumn>; 3]) -> Result<Option<Dim3>> {
    let axes =
        Axes { x: table.optional_number(x)?, y: table.optional_number(y)?, z: table.optional_number(z)? };
    Ok(axes.sizes())
}

/// An agent's logical id. ROCm 6 has a bare number, and 7 a word before it.
/// `GPU 1` counts only the agents of that type.
fn agent(table: &CsvTable, column: Option<CsvColumn>, agents: &[AgentInfo]) -> Result<Option<u64>> {
    let Some(column) = column else { return Ok(None) };
    let cell = table.text(column).trim_ascii();
    if cell.is_empty() {
        return Ok(None);
    }
    let (word, digits) = cell.split_at(cell.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    let number = parse_number(column, if digits.is_empty() { cell } else { digits.trim_ascii() })?;
    let Some(agent_type) =
        ["GPU", "CPU"].into_iter().find(|known| word.eq_ignore_ascii_case(known.as_bytes()))
    else {
        return Ok(Some(number));
    };
    let mut of_type = agents.iter().filter(|agent| agent.cell("Agent_Type") == agent_type);
    Ok(Some(of_type.nth(number as usize).map_or(number, AgentInfo::logical_id)))
}
